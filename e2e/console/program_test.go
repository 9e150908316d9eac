package console

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/secret"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

const (
	teamToken = "the-team-0123456789"
	peerToken = "the-peer-0123456789"
)

func fileWith(t *testing.T, content string) string {
	file := filepath.Join(t.TempDir(), "file")
	testbed.Must(t, os.WriteFile(file, []byte(content), 0o600))
	return file
}

// TestTheBuiltProgram runs two control planes on a real cluster. Staging serves HTTPS to one
// named token; prod reads it as a peer, releases after it, and has a real identity provider.
func TestTheBuiltProgram(t *testing.T) {
	testenv.Program(t, "chromium")
	cluster := rig.StartCluster(t, testbed.ClusterOptions{NoAudit: true})
	operator := rig.StartOperator(t, cluster)
	prod := rig.New(t, cluster)
	staging := prod.Twin()
	staging.Prefix += "-staging"
	provider, _, _ := startProvider(t, prod.URL())

	cert, key := testenv.Certificate(t, "staging")
	stagingURL := "https://" + staging.Address
	staging.Flags = []string{
		"--environment", "staging", "--tls-cert-file", cert, "--tls-key-file", key,
		"--tokens-file", fileWith(t, "- {name: prod, scopes: [read], token: "+peerToken+"}"),
	}
	prod.Flags = []string{
		"--environment", "prod", "--token-file", fileWith(t, teamToken), "--public-url", prod.URL() + "/",
		"--peer", "staging=" + stagingURL, "--peer-token-file", "staging=" + fileWith(t, peerToken), "--ca-file", cert,
		"--peer", "prod=" + prod.URL(), "--peer-token-file", "prod=" + fileWith(t, teamToken),
		"--upstream", stagingURL, "--upstream-token-file", fileWith(t, peerToken),
		"--oidc-issuer", provider.Issuer, "--oidc-client-id", testbed.ProviderClientID, "--oidc-groups", "sre, platform",
		"--oidc-client-secret-file", fileWith(t, testbed.ProviderClientSecret),
	}
	trust, err := secret.Trust("", cert)
	testbed.Must(t, err)
	staging.API, err = api.Connect(stagingURL, func() (string, error) { return peerToken, nil }, trust)
	testbed.Must(t, err)
	prod.API, err = api.NewClient(prod.URL(), teamToken)
	testbed.Must(t, err)

	prod.Repo.Write("sorsa.yaml", "environments: {staging: {}, prod: {release: {after: staging}}}\n")
	prod.Repo.Write("projects/shop/environments/staging.yaml", "{}\n")
	prod.Repo.Write("projects/shop/environments/prod.yaml", "{}\n")
	prod.Deploy("shop/cart", "registry.example.com/cart:1")
	prod.Push("Start")
	staging.Start()
	prod.Start()

	t.Run("signs in a member and refuses an outsider", func(t *testing.T) { signingIn(t, prod) })
	t.Run("shows a change move from staging to prod", func(t *testing.T) { promoting(t, staging, prod, operator) })
}

func promoting(t *testing.T, staging, prod *rig.Plane, operator *testbed.Process) {
	b := openTab(t, prod.URL()+"/environments")
	b.signIn("member")
	cells := texts(".grid .cell .mark, .grid .cell code, .grid .tag")
	b.await(cells, "Ready|1|Ready|1")
	b.eval("window.sameDocument = true")
	list := func(want string) {
		t.Helper()
		output := prod.MustCommand("services", "list", "--all-environments", "--token-file", fileWith(t, teamToken))
		if !regexp.MustCompile(want).MatchString(strings.Join(strings.Fields(output), " ")) {
			t.Errorf("want %s in:\n%s", want, output)
		}
	}
	for i, width := range []int64{1280, 390} {
		old, next := i+1, i+2
		b.do(chromedp.EmulateViewport(width, 720))
		operator.Signal(t, syscall.SIGSTOP) // so that the change stays in staging until the test has looked
		prod.Deploy("shop/cart", fmt.Sprint("registry.example.com/cart:", next))
		prod.Push("Release the cart")
		b.await(texts(".grid .cell code"), fmt.Sprintf("%d|%d|%[1]d", next, old))
		b.await(legible(".grid td:last-child", "waits for upstream")+"&&"+legible(".grid th[scope=row]", "images differ"), "true")
		b.await(texts(".filters [href$=waiting] b"), "1")
		b.photograph(fmt.Sprint("promoting-", width))
		list(fmt.Sprintf("shop/cart %d updating.* %d -> %[1]d ready, .*waits for upstream image$", next, old))
		operator.Signal(t, syscall.SIGCONT)
		b.await(cells, fmt.Sprintf("Ready|%d|Ready|%[1]d", next))
	}
	list("^NAME STAGING PROD DIFFERS shop/cart 3 ready 3 ready -$")

	staging.Process.Kill()
	b.see(".planes", "staging does not answer")
	b.await(texts(".grid .mark"), "Unknown|Ready")
	list("^staging is unknown: .* shop/cart unknown 3 ready -$")
	prod.Repo.Write("sorsa.yaml", "environments: {staging: {}, prod: {}}\n")
	prod.Deploy("shop/web", "registry.example.com/web:1")
	prod.Succeed("Deploy with a peer down")
	b.await("window.sameDocument", "true")
	b.click("#sign-out")
	b.await("document.activeElement.id", "sign-in")
}
