// Package testenv finds the outside programs and data that some tests need.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing skips the test for want of something. Where SORSA_TEST_STRICT is set, as
// it is in CI, which installs everything, the test fails instead.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("SORSA_TEST_STRICT") != "" {
		t.Fatalf("missing %s", what)
	}
	t.Skipf("missing %s", what)
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "the program "+name+" on PATH")
	}
	return path
}

// root is found before a test can change the working folder. The path of this file
// will not do, since -trimpath takes it out of the program.
var root = findRoot()

func findRoot() string {
	dir, _ := os.Getwd()
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "sorsa")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// Root returns the root of the checkout in which the program was started.
func Root() string { return root }

// Data returns the path of other projects' data, which is not kept in this
// repository, and skips the test where it is absent. It is looked for under
// SORSA_TEST_DATA, or else in a folder named shared beside the checkout.
func Data(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("SORSA_TEST_DATA")
	if dir == "" {
		dir = filepath.Join(Root(), "..", "shared")
	}
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("missing test data %s: set SORSA_TEST_DATA to the folder that holds it", name)
	}
	return path
}
