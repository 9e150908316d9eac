package testbed

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const progressPeriod = 20 * time.Second

// built holds the paths of the programs that this process has built.
var built sync.Map

// Binary builds cmd/<name>, "sorsa" or "sorsa-operator", into bin/ and returns
// its path. A test that runs under the race detector gets a program that does.
func Binary(t T, name string) string {
	t.Helper()
	path, flags := Path("bin/"+name), []string{}
	if raceDetectorOn() {
		path, flags = Path("bin/race/"+name), []string{"-race"}
	}
	defer lock(t, path)()
	if _, ok := built.Load(path); !ok {
		goBuild(t, name, Path("cmd/"+name), path, flags...)
		built.Store(path, true)
	}
	return path
}

func raceDetectorOn() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// ClusterBinary returns the path of the local cluster's program.
func ClusterBinary(t T) string {
	t.Helper()
	return ModuleBinary(t, "cluster", ".", "the local cluster (the first build compiles Kubernetes: about 7 minutes on 2 cores)")
}

// ModuleBinary builds a package in the module e2e/<module>, and returns the program's path.
// Such a program is slow even to link, so all checkouts share one copy for each version of
// the module's source. what names it for a person who waits.
func ModuleBinary(t T, module, pkg, what string) string {
	t.Helper()
	source := Path("e2e/" + module)
	cache, err := os.UserCacheDir()
	Must(t, err)
	path := filepath.Join(cache, "sorsa", module+"-"+sourceHash(t, source))
	defer lock(t, path)()
	if _, err := os.Stat(path); err != nil {
		goBuild(t, what, source, path+".partial", "-race=false", "-ldflags=-s -w", pkg)
		Must(t, os.Rename(path+".partial", path))
	}
	return path
}

// GatewayAPIDefinitions returns the folder with the CRDs of the Gateway API's standard channel.
func GatewayAPIDefinitions(t T) string {
	t.Helper()
	return moduleDir(t, ".", "sigs.k8s.io/gateway-api") + "/config/crd/standard"
}

// CloudNativePGSource returns the folder of CloudNativePG's module, which holds its CRDs and manifests.
func CloudNativePGSource(t T) string {
	t.Helper()
	return moduleDir(t, "e2e/cloudnativepg", "github.com/cloudnative-pg/cloudnative-pg")
}

// moduleDir downloads a dependency of the module in a folder of the checkout, and returns where it is.
func moduleDir(t T, folder, dependency string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "go", "-C", Path(folder), "mod", "download", "-json", dependency).Output()
	if err != nil {
		t.Fatalf("download %s: %v\n%s", dependency, err, output)
	}
	var module struct{ Dir string }
	Must(t, json.Unmarshal(output, &module))
	return module.Dir
}

func sourceHash(t T, dir string) string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	Must(t, err)
	hash := sha256.New()
	fmt.Fprintln(hash, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	for _, entry := range entries {
		name := entry.Name()
		if name == "go.mod" || strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			content, err := os.ReadFile(filepath.Join(dir, name))
			Must(t, err)
			fmt.Fprintf(hash, "%s %d\n%s", name, len(content), content)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// lock excludes other goroutines and processes from building path.
func lock(t T, path string) (unlock func()) {
	t.Helper()
	dir, name := filepath.Split(path)
	Must(t, os.MkdirAll(dir, 0o755))
	file, err := os.Create(filepath.Join(dir, "."+name+".lock"))
	Must(t, err)
	defer showProgress("waiting for another build of " + name)()
	EventuallyWithin(t, time.Hour, "another build of "+name, func() error {
		return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	})
	return func() { file.Close() }
}

func goBuild(t T, what, dir, target string, args ...string) {
	t.Helper()
	defer showProgress("building " + what)()
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "go", slices.Concat([]string{"build", "-o", target}, args)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &output, &output
	cmd.Env = append(os.Environ(), "GOGC=off", "GOMEMLIMIT=1GiB") // as in the Makefile, which says why
	if err := cmd.Run(); err != nil {
		t.Fatalf("go build in %s: %v\n%s", dir, err, &output)
	}
}

// showProgress tells a person that slow work goes on. Quick work stays silent.
func showProgress(what string) (stop func()) {
	done, start := make(chan struct{}), time.Now()
	go func() {
		for pause := 3 * time.Second; ; pause = progressPeriod {
			select {
			case <-done:
				return
			case <-time.After(pause):
				fmt.Fprintf(os.Stderr, "%s: %s so far\n", what, time.Since(start).Round(time.Second))
			}
		}
	}()
	return func() { close(done) }
}
