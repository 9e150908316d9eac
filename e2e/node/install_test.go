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
	"time"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testnode"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/testenv/manual"
)

// TestGettingStarted follows that page's install with Helm, and then the manual's check, upgrade
// and uninstall. Only the builds differ: there is no registry here, so images are loaded into
// the node. It is not parallel, as it owns the CRD and the namespace sorsa-system.
func TestGettingStarted(t *testing.T) {
	node := testnode.Get(t)
	node.LoadProduct(t, "registry.example.com/sorsa:v1")
	node.Tag(t, "registry.example.com/sorsa:v1", "registry.example.com/sorsa:v2")
	hello := testnode.BuildStatic(t, "testdata/hello")
	for _, tag := range []string{"1.0.0", "1.0.1"} {
		node.Load(t, testnode.Image{Name: "registry.example.com/cart:" + tag, Program: hello})
	}
	// Helm takes over nothing that an earlier test installed.
	node.Kubectl(t, "delete", "--kustomize", testbed.Path("manifests"), "--ignore-not-found")
	// The next tests need the operator gone, and the node's CPU free.
	t.Cleanup(func() {
		node.Kubectl(background{t}, "--namespace", "sorsa-system", "delete", "deployments", "--all", "--cascade=foreground")
		node.Kubectl(background{t}, "delete", "namespace", "ankka-shop", "--ignore-not-found", "--wait=false")
	})
	u := newInstaller(t, node)

	// The first release's CRD has a mark, so that the upgrade has something to change.
	crd := filepath.Join(u.clone, "manifests/chart/templates/crd.yaml")
	current, err := os.ReadFile(crd)
	testbed.Must(t, err)
	testbed.Must(t, os.WriteFile(crd, []byte(strings.Replace(string(current), "- asvc\n", "- asvc\n    - older\n", 1)), 0o644))
	shortNames := func() string {
		return node.Kubectl(t, "get", "crd", resource.CRDName, "--output=jsonpath={.spec.names.shortNames}")
	}
	install := manual.Read(t, "install.md")
	steps := manual.Read(t, "getting-started.md").Under(t, "2. Describe a service", "3. Install", "4. See the commit turn green", "5. Release")
	u.run("echo "+gitToken+" >git-token\n"+steps.Script()+"\nkubectl get pods --all-namespaces\nkill %1\n",
		`shop/cart +Ready +1/1 +1 `, `applied +2 +registry.example.com/cart:1.0.1 .*ready`, `ankka-shop +cart-\S+ +1/1 +Running`)
	u.run(install.Under(t, "Check the installation").Script(), `git +ok`, `rbac +ok`, `operator +ok`, `0 faults`)
	if !strings.Contains(shortNames(), "older") {
		t.Fatal("the first CRD lacks its mark")
	}

	pods := func() string {
		return node.Kubectl(t, "get", "pods", "--namespace=ankka-shop", "--selector="+resource.LabelService+"=cart", "--output=go-template="+
			`{{range .items}}{{if not .metadata.deletionTimestamp}}{{.metadata.uid}} {{range .status.containerStatuses}}{{.ready}} {{.restartCount}}{{end}}{{end}}{{end}}`)
	}
	token := func() string {
		return node.Kubectl(t, "get", "secret", "sorsa", "--namespace=sorsa-system", "--output=jsonpath={.data.token}")
	}
	serving, firstToken := pods(), token()
	if !strings.HasSuffix(strings.TrimSpace(serving), " true 0") {
		t.Fatalf("the service's pod reads %q", serving)
	}
	undisturbed := func() error {
		if now := pods(); now != serving {
			return fmt.Errorf("they were %s, and are %s", serving, now)
		}
		return nil
	}

	testbed.Must(t, os.WriteFile(crd, current, 0o644))
	u.run(install.Under(t, "Upgrade").Script())
	// A commit that turns green shows that both new programs have been over the service.
	u.run(afterTheUpgrade, `shop/cart +Ready +1/1 +2 `, `sorsa:v2`)
	testbed.Must(t, undisturbed())
	if token() != firstToken {
		t.Error("the upgrade changed the token")
	}
	if names := shortNames(); strings.Contains(names, "older") {
		t.Errorf("the upgrade left the CRD's short names as %s", names)
	}

	u.run(install.Under(t, "Uninstall").Script()+"kubectl -n sorsa-system get deployments,pvc -o name; kubectl -n ankka-shop get asvc",
		`-o name\npersistentvolumeclaim/sorsa\n\+`, `cart +Ready`)
	testbed.Consistently(t, 2*time.Second, "the service's pods", undisturbed)
}

const afterTheUpgrade = `
export SORSA_TOKEN=$(kubectl -n sorsa-system get secret sorsa -o jsonpath='{.data.token}' | base64 -d)
kubectl -n sorsa-system get deployments -o wide
kubectl -n sorsa-system port-forward service/sorsa 8080 >/dev/null &
cd ../deploy
echo '{name: witness, service: {image: "registry.example.com/cart:1.0.0", hosting: container, port: 8080}}' >projects/shop/witness.yaml
git add -A; git commit -m "Add a witness"; git push origin HEAD:main
sorsa wait HEAD
sorsa services list
kill %1
`

const gitToken = "a-token-that-reads"

// installer is someone with a clone of sorsa, and an empty private repository on a server.
type installer struct {
	t             *testing.T
	clone, remote string
	env           []string
}

func newInstaller(t *testing.T, node *testnode.Node) installer {
	repo := testbed.NewRepo(t)
	options := testbed.GitServerOptions{Host: testnode.HostIP, Username: "x-access-token", Password: gitToken}
	u := installer{t: t, clone: filepath.Join(t.TempDir(), "sorsa"), remote: repo.Serve(options).URL}
	testbed.Must(t, os.CopyFS(filepath.Join(u.clone, "manifests"), os.DirFS(testbed.Path("manifests"))))
	u.env = append(testbed.GitEnv(), "KUBECONFIG="+node.Kubeconfig, "HOME="+t.TempDir(),
		"PATH="+filepath.Dir(testbed.Binary(t, "sorsa"))+":"+os.Getenv("PATH"),
		"GIT_AUTHOR_NAME=Author", "GIT_AUTHOR_EMAIL=author@example.com", "GIT_COMMITTER_NAME=Author", "GIT_COMMITTER_EMAIL=author@example.com",
		// The test's Git server only serves fetches, so the user's git goes to its folder.
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+repo.Remote+".insteadOf", "GIT_CONFIG_VALUE_0="+u.remote)
	return u
}

// run runs a script in the clone, and looks for patterns in its output.
func (u installer) run(script string, patterns ...string) {
	u.t.Helper()
	shell := exec.Command("bash", "-euxo", "pipefail", "-c", strings.ReplaceAll(script, "https://git.example.com/acme/deploy.git", u.remote))
	shell.Dir, shell.Env = u.clone, u.env
	process := testbed.StartCommand(u.t, shell)
	if code := process.Wait(u.t); code != 0 {
		u.t.Fatalf("the commands ended with %d", code)
	}
	for _, want := range patterns {
		if !regexp.MustCompile(want).MatchString(process.Output()) {
			u.t.Errorf("the output has nothing like %q", want)
		}
	}
}
