package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Git returns a git command that has none of the user's settings, and starts no
// maintenance, which would outlive the test and race with the removal of its folder.
func Git(t testing.TB, dir string, args ...string) *exec.Cmd {
	t.Helper()
	settings := []string{"-c", "user.name=Author", "-c", "user.email=author@example.com", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}
	cmd := exec.Command(Program(t, "git"), append(settings, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
	return cmd
}
