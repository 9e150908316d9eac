// Package reader follows the manual's pages in bash, as a person would.
package reader

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// Shell is a person's terminal. Its variables, folder and jobs last from one command to the next.
type Shell struct {
	// Dir and Env are what it starts with, at its first command.
	Dir string
	Env []string
	// Own gives the person's own hosts, paths and names in place of the manual's examples.
	Own map[string]string
	// Background is given each command that runs until it is stopped. It returns the output once that is at work.
	Background func(*exec.Cmd) string

	t     *testing.T
	bash  *testbed.Process
	input io.Writer
	runs  int
}

// New returns a shell in a folder, with Git's author set and a home of its own. The variables win over those.
func New(t *testing.T, dir string, variables ...string) *Shell {
	env := append(testbed.GitEnv(), "HOME="+t.TempDir(),
		"GIT_AUTHOR_NAME=Author", "GIT_AUTHOR_EMAIL=author@example.com", "GIT_COMMITTER_NAME=Author", "GIT_COMMITTER_EMAIL=author@example.com")
	return &Shell{t: t, Dir: dir, Env: append(env, variables...), Own: map[string]string{}}
}

// Of returns a shell in a plane's working copy, with kubectl and sorsa set up for that plane.
// A page's sorsa run takes the place of the plane's process, and must bring the last commit to success.
func Of(t *testing.T, p *rig.Plane) *Shell {
	for _, program := range []string{"kubectl", "curl", "jq"} {
		testenv.Program(t, program)
	}
	s := New(t, p.Repo.Dir, "PATH="+filepath.Dir(testbed.Binary(t, "sorsa"))+":"+os.Getenv("PATH"),
		"KUBECONFIG="+p.Cluster.Kubeconfig, "SORSA_SERVER="+p.URL(),
		// Planes share a machine and a cluster, so sorsa run gets these where the manual leaves the defaults.
		"SORSA_LISTEN="+p.Address, "SORSA_DATA_DIR="+p.DataDir, "SORSA_NAMESPACE_PREFIX="+p.Prefix,
		"SORSA_KUBECONFIG="+p.Identity.Kubeconfig, "SORSA_FAILURE_GRACE="+testbed.Patience.String())
	s.Own = map[string]string{
		"https://git.example.com/acme/deploy.git": p.Git.URL,
		"localhost:8080": p.Address,
		"DATA_DIR":       p.DataDir,
		"ankka-shop":     p.Prefix + "-shop",
		" --now":         " --now --namespace-prefix " + p.Prefix,
		"import deploy":  "import deploy --namespace-prefix " + p.Prefix,
		" examples/":     " " + testbed.Path("examples") + "/",
	}
	s.Background = func(cmd *exec.Cmd) string {
		if p.Process != nil && p.Process.Running() {
			p.Process.Stop(t)
		}
		p.Process = testbed.StartCommand(t, cmd)
		p.Verdict(p.Repo.Head(), state.Succeeded)
		return p.Process.Output()
	}
	return s
}

// Run runs commands, and returns their output. They must succeed, and the output must match each
// pattern, in which a dot also matches a line break.
func (s *Shell) Run(script string, patterns ...string) (output string) {
	s.t.Helper()
	if s.bash == nil {
		cmd := s.command("-s")
		var err error
		s.input, err = cmd.StdinPipe()
		testbed.Must(s.t, err)
		s.bash = testbed.StartCommand(s.t, cmd)
		s.send(`trap 'kill $(jobs -p) 2>/dev/null' EXIT`)
	}
	s.runs++
	before, end := len(s.bash.Output()), fmt.Sprintf("[end of step %d]\n", s.runs)
	// Where a command would ask on the terminal, the person types a word.
	s.send("{\n" + script + "\n} <<<typed\nstatus=$?; [ $status = 0 ] || exit $status; printf %s '" + end + "'")
	// A build may take longer than anything else that a test waits for.
	testbed.EventuallyWithin(s.t, 5*testbed.Patience, "the end of\n"+script, func() error {
		running := s.bash.Running() // first, so that the output of a shell that has ended is whole
		var ended bool
		if output, _, ended = strings.Cut(s.bash.Output()[before:], end); ended {
			return nil
		} else if !running {
			s.t.Fatalf("these commands failed:\n%s\n%s", script, output)
		}
		return fmt.Errorf("they have printed %q", output)
	})
	s.expect(output, patterns)
	return output
}

func (s *Shell) command(args ...string) *exec.Cmd {
	cmd := exec.Command("bash", append([]string{"-euo", "pipefail"}, args...)...)
	cmd.Dir, cmd.Env = s.Dir, slices.Clone(s.Env)
	return cmd
}

func (s *Shell) send(line string) {
	_, err := fmt.Fprintln(s.input, line)
	testbed.Must(s.t, err)
}

func (s *Shell) expect(output string, patterns []string) {
	s.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?s)" + pattern).MatchString(output) {
			s.t.Fatalf("there is nothing like %q in:\n%s", pattern, output)
		}
	}
}

// Write saves a file under Dir.
func (s *Shell) Write(name, content string) {
	s.t.Helper()
	path := filepath.Join(s.Dir, name)
	testbed.Must(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	testbed.Must(s.t, os.WriteFile(path, []byte(content), 0o600))
}

var urlHost = regexp.MustCompile(`\b(?:https?|ssh)://(?:\w+@)?([\w.-]+)`)

// personal applies Own to an example. It refuses one that would then lead off this machine.
func (s *Shell) personal(example string) string {
	s.t.Helper()
	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	for _, old := range slices.SortedFunc(maps.Keys(s.Own), longestFirst) {
		pairs = append(pairs, old, s.Own[old])
	}
	text := strings.NewReplacer(pairs...).Replace(example)
	for _, url := range urlHost.FindAllStringSubmatch(text, -1) {
		if ip := net.ParseIP(url[1]); !ip.IsLoopback() && !ip.IsPrivate() {
			s.t.Fatalf("the test has no server in place of %s", url[0])
		}
	}
	return text
}
