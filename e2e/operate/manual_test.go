package operate

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/forge/forgetest"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
	"github.com/sorsa-gitops/sorsa/internal/testenv/manual"
)

// outside matches a command that needs more than the test bed has. Its block is not run.
var outside = regexp.MustCompile(`sorsa run|https?://|age-key|\bage -|\bhelm\b`)

// TestTheManualsCommandsRun follows each page from top to bottom, in the checkout of a running shop with a cart and a web.
func TestTheManualsCommandsRun(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "kubectl")
	for name, page := range map[string]struct {
		// environment is the control plane's. Unless it is default, the repository has staging and prod.
		environment string
		// prints is a pattern for the output, in which a dot matches a line break too.
		prints string
	}{
		"day-to-day.md": {"staging", `Opened pull request.*Roll back shop/cart.*Restart shop/cart and shop/web.*Dry run.*Delete shop/web.*succeeded`},
		"repository.md": {"default", `Valid: 2 services.*cart:1\.4\.1.*layers/prod-size\.yaml`},
		"plans.md":      {"default", `no changes.*"environments"`},
		"releasing.md":  {"prod", `Pushed .*cart:1\.4\.3.*Pushed .*Urgently release shop/cart`},
		"verdicts.md":   {"default", `succeeded.*applied`},
		"obstacles.md":  {"default", `succeeded.*Ready`},
		"operating.md":  {"default", `shop/cart is paused.*shop/cart follows Git again.*annotated`},
		"secrets.md":    {"staging", `Pushed .*Set the secret API_KEY.*Opened pull request.*Set the secret /etc/tls/key\.pem`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			blocks := manual.Read(t, name).Blocks.Where(func(b manual.Block) bool { return b.Language != "sh" || !outside.MatchString(b.Text) })
			if output := follow(t, shop(t, page.environment), blocks.Script()); !regexp.MustCompile("(?s)" + page.prints).MatchString(output) {
				t.Errorf("the output has nothing like %q", page.prints)
			}
		})
	}
}

func shop(t *testing.T, environment string) *rig.Plane {
	p := rig.New(t, cluster)
	p.Deploy("shop/cart", "registry.example.com/cart:1.4.2")
	p.Deploy("shop/web", "registry.example.com/web:1.4.2")
	if environment != "default" {
		p.Repo.Write("sorsa.yaml", manual.Read(t, "secrets.md").Under(t, "Give an environment a key")[1].Text)
		p.Repo.Write("projects/shop/environments/staging.yaml", "")
		p.Repo.Write("projects/shop/environments/prod.yaml", "")
	}
	first := p.Push("Open the shop")
	p.Start("--environment", environment).Verdict(first, "succeeded")
	return p
}

// follow runs a script as a user whose tools are set up for the plane. The forge is a stand-in.
func follow(t *testing.T, p *rig.Plane, script string) (output string) {
	github := httptest.NewServer(forgetest.New(forge.GitHub))
	defer github.Close()
	p.Repo.Write("key.pem", "a key\n")
	// Planes share the cluster, so each has a namespace prefix of its own.
	script = strings.NewReplacer("ankka-shop", p.Prefix+"-shop", " --now", " --now --namespace-prefix "+p.Prefix).Replace(script)
	// Where a command would ask on a terminal, the user types a word.
	const withInput = `sorsa() { if [ -p /dev/stdin ] || [ -f /dev/stdin ]; then command sorsa "$@"; else command sorsa "$@" <<<typed; fi; }`
	bash := exec.Command("bash", "-euo", "pipefail", "-c", withInput+"\n"+script)
	bash.Dir = p.Repo.Dir
	bash.Env = append(testbed.GitEnv(), "HOME="+t.TempDir(), "PATH="+filepath.Dir(testbed.Binary(t, "sorsa"))+":"+os.Getenv("PATH"),
		"KUBECONFIG="+cluster.Kubeconfig, "SORSA_SERVER="+p.URL(), "API_KEY=a key",
		"SORSA_FORGE=github", "SORSA_FORGE_URL="+github.URL+"/api/v3", "SORSA_FORGE_REPO="+forgetest.Repository, "SORSA_FORGE_TOKEN="+forgetest.Token)
	process := testbed.StartCommand(t, bash)
	if code := process.Wait(t); code != 0 {
		t.Fatalf("the commands ended with %d", code)
	}
	return process.Output()
}
