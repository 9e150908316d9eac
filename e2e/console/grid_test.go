package console

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/delivery"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/grid"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

func peerOf(t *testing.T, name string, plane *servertest.Plane) grid.Peer {
	client, err := api.NewClient(serve(plane, server.Config{}), "")
	testbed.Must(t, err)
	return grid.Peer{Name: name, Client: client}
}

func TestTheGridShowsWhatRunsWhereOnEveryScreen(t *testing.T) {
	environment := func(name string, services ...manifest.Outcome) *servertest.Plane {
		f := servertest.New(t)
		f.Serves(name)
		f.SetLive(func(live *statestore.Live) { live.FetchedAt = time.Now() })
		f.Commit("Start", append(services, release("billing/ledger", "4.1.0", 2), release("identity/accounts", "7.3.0", 3))...)
		f.Settle()
		return f
	}
	dev := environment("dev", release("shop/cart", "1.6.0-rc.1", 1), release("shop/checkout", "3.3.0", 1), release("shop/search", "0.20.0", 1), release("shop/wishes", "0.1.0", 1))
	staging := environment("staging", release("shop/cart", "1.4.1", 2), release("shop/checkout", "3.3.0", 2), release("shop/search", "0.20.0", 1))
	prod := environment("prod", release("shop/cart", "1.4.1", 3), release("shop/checkout", "3.2.0", 3), release("shop/search", "0.20.0", 4))
	prod.Commit("Release checkout", release("shop/checkout", "3.3.0", 3))
	prod.RollBack("shop/checkout", "CrashLoopBackOff: exit code 1")
	prod.Settle()
	staging.Commit("Release the cart", release("shop/cart", "1.5.0", 2))
	staging.Settle()
	prod.Release.After = "staging"
	prod.Commit("Release the cart", release("shop/cart", "1.5.0", 3, func(m *manifest.Manifest) { m.Upstream = &manifest.Upstream{Digest: "sha256:1"} }))
	question, _ := delivery.QuestionOf(prod.Release, prod.Service(servertest.Key("shop/cart")))
	prod.SetAnswers(map[manifest.Key]delivery.Answer{question.Key: question.Unanswered("cart has baked 12 of 30 min")})

	peers := []grid.Peer{peerOf(t, "dev", dev), peerOf(t, "staging", staging), peerOf(t, "prod", prod)}
	prod.Stop()
	b := openTab(t, serve(prod, server.Config{Peers: peers}))
	b.click(".tabs a[href$=environments]")
	b.await(texts(".grid thead b"), "dev|staging|prod")
	b.await(texts(".filters b"), "6|1|1|2|0")
	b.onEveryScreen("environments", func() {
		for _, text := range []string{"1.6.0-rc.1", "1.5.0", "1.4.1", "waits for upstream", "12 of 30 min", "rolled back", "Not here"} {
			b.await(legible(".grid", text), "true")
		}
	})
	b.do(chromedp.EmulateViewport(1200, 540))
	b.photograph("environments-1200")
	b.await(all(".grid a.cell")+"[0].href", dev.URL+"/services/billing/ledger")

	dev.Stop()
	b.see(".planes", "dev does not answer")
	b.await(texts(".grid td:nth-of-type(1) .mark"), "Unknown|Unknown|Unknown|Unknown|Unknown|Unknown")
	b.onEveryScreen("unknown", func() { b.await(legible(".planes", "does not answer"), "true") })

	b.do(chromedp.EmulateViewport(1280, 720))
	b.press("/crashloop" + kb.Enter + kb.Enter)
	b.await(texts("h1"), "shop/checkout")
}
