//go:build node

package node

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

// shell runs a script in the working copy, with kubectl and sorsa set up as a user's are, and returns its output.
func (s shop) shell(script string) string {
	s.t.Helper()
	bash := exec.Command("bash", "-euo", "pipefail", "-c", strings.ReplaceAll(script, "ankka-shop", s.namespace))
	bash.Dir = s.Repo.Dir
	bash.Env = append(testbed.GitEnv(), "KUBECONFIG="+s.node.Kubeconfig, "SORSA_SERVER="+s.URL(), "HOME="+s.home,
		"PATH="+filepath.Dir(testbed.Binary(s.t, "sorsa"))+":"+os.Getenv("PATH"))
	process := testbed.StartCommand(s.t, bash)
	if code := process.Wait(s.t); code != 0 {
		s.t.Fatalf("the script ended with %d", code)
	}
	return process.Output()
}
