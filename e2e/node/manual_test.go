//go:build node

package node

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// commands returns the shell blocks under one heading of a page of the manual.
func (s shop) commands(page, heading string) (blocks []string) {
	s.t.Helper()
	text, err := os.ReadFile(testbed.Path("docs/" + page))
	testbed.Must(s.t, err)
	_, section, _ := strings.Cut(string(text), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, block := range shellBlock.FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, strings.ReplaceAll(block[1], "ankka-shop", s.namespace))
	}
	if len(blocks) == 0 {
		s.t.Fatalf("%s has no commands under %q", page, heading)
	}
	return blocks
}

// shell runs a script in the working copy, with kubectl and sorsa set up as a user's are, and returns its output.
func (s shop) shell(script string) string {
	s.t.Helper()
	bash := exec.Command("bash", "-euo", "pipefail", "-c", script)
	bash.Dir = s.Repo.Dir
	bash.Env = append(testbed.GitEnv(), "KUBECONFIG="+s.node.Kubeconfig, "SORSA_SERVER="+s.URL(), "HOME="+s.home,
		"PATH="+filepath.Dir(testbed.Binary(s.t, "sorsa"))+":"+os.Getenv("PATH"))
	process := testbed.StartCommand(s.t, bash)
	if code := process.Wait(s.t); code != 0 {
		s.t.Fatalf("the script ended with %d", code)
	}
	return process.Output()
}
