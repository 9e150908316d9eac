//go:build node

package node

import (
	"go/build"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/reader"
	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testnode"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// shell runs a script in the working copy, with kubectl and sorsa set up as a user's are, and returns its output.
func (s shop) shell(script string) string {
	s.t.Helper()
	return reader.Of(s.t, s.Plane).Run(strings.ReplaceAll(script, "ankka-shop", s.namespace))
}

const demoPrints = `halted in wave 1.*succeeded [^\n]*Release cart 2\.0\.0.*Everything is stopped`

// inClone returns a shell in a copy of the checkout. What it runs in the background is the demo, up to its end.
func inClone(t *testing.T) *reader.Shell {
	cache, err := os.UserCacheDir()
	testbed.Must(t, err)
	config, err := os.UserConfigDir()
	testbed.Must(t, err)
	// Go keeps its settings and caches, or every build would start from nothing.
	sh := reader.New(t, filepath.Join(t.TempDir(), "sorsa"), "XDG_CACHE_HOME="+cache, "GOENV="+filepath.Join(config, "go/env"), "GOPATH="+build.Default.GOPATH)
	sh.Env = append(sh.Env, "MAKEFLAGS=", "ARGS=") // Those of make test-node are not for the page's make.
	testbed.Must(t, os.Mkdir(sh.Dir, 0o755))
	// With the built programs, which saves linking them again.
	testbed.Binary(t, "sorsa")
	testbed.Binary(t, "sorsa-operator")
	output, err := exec.Command("bash", "-c", `set -o pipefail; tar -C "$0" -c --exclude={./.git,./.cache,./dist,./bin/race} . | tar -C "$1" -x`, testbed.Path("."), sh.Dir).CombinedOutput()
	if err != nil {
		t.Fatalf("copy the checkout: %v\n%s", err, output)
	}
	sh.Background = func(cmd *exec.Cmd) string {
		demo := testbed.StartCommand(t, cmd)
		demo.AwaitOutput(t, "Ctrl-C stops everything")
		testbed.Must(t, syscall.Kill(-demo.PID(), syscall.SIGINT))
		demo.Wait(t)
		return demo.Output()
	}
	return sh
}

// These pages build sorsa or run its tests. They need no pods, but are too slow for make test. Get skips them outside the private network.

func TestTheReadme(t *testing.T) {
	testnode.Get(t)
	t.Parallel()
	sh := inClone(t)
	sh.Open("../README.md").Rest(demoPrints)
	sh.Run("bin/sorsa validate; bin/sorsa-operator --help", `Valid: 1 service`)
}

func TestThePageOnContributing(t *testing.T) {
	registry := testnode.Get(t).StartRegistry(t)
	t.Parallel()
	sh := inClone(t)
	sh.Own["registry.example.com/team"] = registry
	// Each other platform would compile everything again.
	sh.Env = append(sh.Env, "PLATFORMS=linux/"+build.Default.GOARCH)
	page := sh.Open("contributing.md")
	example, err := os.ReadFile(testbed.Path("e2e/plane/example_test.go"))
	if err != nil || !strings.Contains(string(example), page.Take("go")) {
		t.Errorf("the page's test is not the one that e2e/plane runs (error %v)", err)
	}
	page.Rest()
	sh.Run("cd dist; sha256sum -c checksums.txt; tar -xzf sorsa_v1.0.0_*.tar.gz; $(find . -type f -name sorsa) version; curl -s "+registry+"/v2/sorsa/tags/list",
		`tar\.gz: OK.*v1\.0\.0.*"tags":\["v1\.0\.0"\]`)
}

func TestThePagesThatRunTests(t *testing.T) {
	node := testnode.Get(t)
	testenv.Program(t, "chromium")
	t.Parallel()
	sh := inClone(t)
	// Fuzzing has no end of its own, and one round of a benchmark shows that it works.
	sh.Run(`export GOFLAGS="$(go env GOFLAGS) -count=1 -vet=off -fuzztime=100x -benchtime=1x"`)
	sh.Open("testing.md").Rest(`--- PASS: TestInvariantsHold`)

	p := rig.NewUnoperated(t, node.Cluster)
	p.Deploy(cart, "cart:1")
	first := p.Push("Add the cart")
	sh.Own["DATA_DIR"] = p.DataDir
	p.Start().Verdict(first, state.Pending)
	sh.Open("reference/fetching.md").Rest(`Add the cart`, `fuzz: elapsed.*PASS`)

	plans := sh.Open("reference/plans.md")
	p.Deploy(cart, "cart:2")
	plans.Shows(sh.Run("bin/sorsa plan --base HEAD -o json " + p.Repo.Dir))
	plans.Rest(`BenchmarkOneChange.* ns/op`)

	sh.Own["https://sorsa.example.com"] = p.URL()
	console := sh.Open("console.md")
	badge, link, _ := strings.Cut(strings.TrimPrefix(console.Take("markdown"), "[![cart]("), ")](")
	sh.Run("curl -sf "+badge+" "+strings.TrimSuffix(link, ")\n"), `<svg.*(updating|unconfirmed).*<html`)
	pictures := t.TempDir()
	sh.Own["$(mktemp -d)"] = pictures
	console.Rest(`--- PASS: \w*TenThousand`)
	sh.Run("ls "+pictures, `fleet-\d+-dark\.png`, `fleet-\d+-light\.png`)
}
