//go:build node

package node

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testnode"
)

// TestGettingStarted follows the page's install, block by block, in one shell. Only the
// builds differ: there is no registry here, so images are loaded into the node. It is not
// parallel, as the operator that it installs serves every namespace.
func TestGettingStarted(t *testing.T) {
	node := testnode.Get(t)
	node.LoadProduct(t, "registry.example.com/sorsa:v1")
	for _, tag := range []string{"1.0.0", "1.0.1"} {
		node.Load(t, testnode.Image{Name: "registry.example.com/cart:" + tag, Program: testnode.BuildStatic(t, "testdata/hello")})
	}
	// The next tests need the operator gone, and the node's CPU free.
	t.Cleanup(func() {
		node.Kubectl(background{t}, "--namespace", "sorsa-system", "delete", "deployments", "--all", "--cascade=foreground")
		node.Kubectl(background{t}, "delete", "namespace", "ankka-shop", "--ignore-not-found")
	})
	repo := testbed.NewRepo(t)
	remote := repo.Serve(testbed.GitServerOptions{Host: testnode.HostIP}).URL
	clone := filepath.Join(t.TempDir(), "sorsa")
	testbed.Must(t, os.CopyFS(filepath.Join(clone, "manifests"), os.DirFS(testbed.Path("manifests"))))

	script := strings.ReplaceAll(installScript(t), "https://git.example.com/acme/deploy.git", remote)
	shell := exec.Command("bash", "-euxo", "pipefail", "-c", script+"\nkubectl get pods --all-namespaces\nkill %1\n")
	shell.Dir = clone
	shell.Env = append(testbed.GitEnv(), "KUBECONFIG="+node.Kubeconfig,
		"PATH="+filepath.Dir(testbed.Binary(t, "sorsa"))+":"+os.Getenv("PATH"),
		"GIT_AUTHOR_NAME=Author", "GIT_AUTHOR_EMAIL=author@example.com", "GIT_COMMITTER_NAME=Author", "GIT_COMMITTER_EMAIL=author@example.com",
		// The test's Git server only serves fetches.
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+repo.Remote+".pushInsteadOf", "GIT_CONFIG_VALUE_0="+remote)
	process := testbed.StartCommand(t, shell)
	if code := process.Wait(t); code != 0 {
		t.Fatalf("the page's commands ended with %d", code)
	}
	for _, want := range []string{`shop/cart +Ready +1/1 +1 `, `applied +2 +registry.example.com/cart:1.0.1 .*ready`, `ankka-shop +cart-\S+ +1/1 +Running`} {
		if !regexp.MustCompile(want).MatchString(process.Output()) {
			t.Errorf("the output has nothing like %q", want)
		}
	}
}

// installScript joins the page's blocks after the build. A YAML block is written to the file that the text last named.
func installScript(t *testing.T) string {
	page, err := os.ReadFile(testbed.Path("docs/getting-started.md"))
	testbed.Must(t, err)
	_, steps, _ := strings.Cut(string(page), "### 2.")
	var script strings.Builder
	file := ""
	for _, found := range regexp.MustCompile("(?s)```(sh|yaml)\n(.*?)```|`([^` ]+\\.yaml)`").FindAllStringSubmatch(steps, -1) {
		switch language, block, name := found[1], found[2], found[3]; language {
		case "sh":
			script.WriteString(block)
		case "yaml":
			fmt.Fprintf(&script, "mkdir -p %s\ncat >%s <<'END'\n%sEND\n", filepath.Dir(file), file, block)
		default:
			file = name
		}
	}
	return script.String()
}
