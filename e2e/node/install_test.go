//go:build node

package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testnode"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// TestGettingStarted follows that page, and then the one on installing. It is not parallel, as it
// owns the CRD and the namespace sorsa-system.
func TestGettingStarted(t *testing.T) {
	node := testnode.Get(t)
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
	repo, image := testbed.NewRepo(t), node.StartRegistry(t)+"/sorsa"
	git := repo.Serve(testbed.GitServerOptions{Host: testnode.HostIP, Username: "x-access-token", Password: gitToken})
	sh := inClone(t)
	sh.Own["https://git.example.com/acme/deploy.git"], sh.Own["registry.example.com/sorsa"] = git.URL, image
	sh.Env = append(sh.Env, "KUBECONFIG="+node.Kubeconfig,
		// The user's git has no token, so it goes to the server's folder.
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+repo.Remote+".insteadOf", "GIT_CONFIG_VALUE_0="+git.URL)
	sh.Write("git-token", gitToken)

	// The first release's CRD has a mark, so that the upgrade has something to change.
	crd := filepath.Join(sh.Dir, "manifests/chart/templates/crd.yaml")
	current, err := os.ReadFile(crd)
	testbed.Must(t, err)
	testbed.Must(t, os.WriteFile(crd, []byte(strings.Replace(string(current), "- asvc\n", "- asvc\n    - older\n", 1)), 0o644))
	shortNames := func() string {
		return node.Kubectl(t, "get", "crd", resource.CRDName, "--output=jsonpath={.spec.names.shortNames}")
	}
	sh.Open("getting-started.md").Rest(demoPrints, `stopped.*shop/cart +Ready +1/1 +1 `, `applied +2 +registry.example.com/cart:1.0.1 [^\n]*ready`)
	sh.Run("kubectl get pods --all-namespaces; kill $!; cd ../sorsa", `ankka-shop +cart-\S+ +1/1 +Running`)
	install := sh.Open("install.md")
	install.Under("Check the installation", `git +ok`, `rbac +ok`, `operator +ok`, `0 faults`)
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
	node.Tag(t, image+":v1", image+":v2")
	install.Under("Upgrade")
	// A commit that turns green shows that both programs have been over the service.
	witness := func(name string) {
		t.Helper()
		sh.Run(fmt.Sprintf(addAService, name), `shop/cart +Ready +1/1 +2 `)
		testbed.Must(t, undisturbed())
	}
	witness("upgraded")
	sh.Run("kubectl -n sorsa-system get deployments -o wide", `sorsa:v2`)
	if token() != firstToken {
		t.Error("the upgrade changed the token")
	}
	if names := shortNames(); strings.Contains(names, "older") {
		t.Errorf("the upgrade left the CRD's short names as %s", names)
	}

	install.Under("Uninstall")
	sh.Run("kubectl -n sorsa-system get deployments,pvc -o name; kubectl -n ankka-shop get asvc", `^persistentvolumeclaim/sorsa\nNAME`, `cart +Ready`)
	testbed.Consistently(t, 2*time.Second, "the service's pods", undisturbed)

	// The page's own two installations are of a public repository, and each takes over the running service.
	git.MakePublic()
	install.Under("Install with Helm")
	witness("reinstalled")
	install.Under("Remove every trace, or a kustomize install")
	sh.Run("kubectl get namespaces,crds -o name | grep -c -e sorsa-system -e "+resource.CRDName+" || true", "^0\n")
	testbed.Must(t, undisturbed())
	install.Under("Install with kustomize")
	sh.Run("kubectl -n sorsa-system rollout status deployment/sorsa; kubectl -n ankka-shop wait asvc/cart --for=create --timeout=3m")
	sh.Run(fmt.Sprintf(addAService, "kustomized"), `shop/cart +Ready`)
	testbed.Must(t, undisturbed())
	// The other values name a forge and a peer. The tests in manifests/ give them to Helm.
	install.Omit("values.yaml")
	install.Rest()
}

const addAService = `
export SORSA_TOKEN=$(kubectl -n sorsa-system get secret sorsa -o jsonpath='{.data.token}' | base64 -d)
kubectl -n sorsa-system port-forward service/sorsa 8080 >/dev/null &
cd ../deploy
echo '{name: %[1]s, service: {image: "registry.example.com/cart:1.0.0", hosting: container, port: 8080}}' >projects/shop/%[1]s.yaml
git add -A; git commit -m "Add a service"; git push origin HEAD:main
sorsa wait HEAD
sorsa services list
kill $!; cd ../sorsa
`

const gitToken = "a-token-that-reads"
