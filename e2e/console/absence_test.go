package console

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

func TestAnAddressThatAPersonMightTypeGivesAPage(t *testing.T) {
	f, direct := readyFleet(t, 1)
	sha := f.Commit("Add billing", servertest.Service("billing/ledger", "app:1"))
	url := proxied(t, direct, "/ops", func(http.ResponseWriter, *http.Request) bool { return false }).URL + "/ops"
	b := openTab(t, url+"/")
	for path, want := range map[string]string{
		"/services": "Services|billing/ledger|shop/s00000", "/services/": "Services|billing/ledger|shop/s00000",
		"/services/shop": "Services|shop/s00000", "/services/shop/s00000/": "shop/s00000",
		"/commits/": "Commits|Add billing|Start", "/commits/" + sha + "/": "Add billing|billing/ledger",
		"/services/shop/s00000/logs": "No such page", "/aplications/shop": "No such page",
	} {
		b.do(chromedp.Navigate(url + path))
		b.await(texts("h1, .primary:not(.sha)"), want)
	}
}

func TestAnEmptyRepositoryIsNoOutage(t *testing.T) {
	f := servertest.New(t)
	f.SetLive(func(live *statestore.Live) { live.GitProblem, live.GitEmpty = "the repository is empty", true })
	b := openTab(t, serve(f, server.Config{}))
	b.await(texts(".banner .mark"), "The repository is empty")
	b.see("main", "sorsa init")
	b.photograph("empty")
}

func TestACommitThatIsHeldBackSaysWhy(t *testing.T) {
	f, url := readyFleet(t, 1)
	b := openTab(t, url+"/commits/1234567")
	b.see("main", "by itself")
	f.SetLive(func(live *statestore.Live) { live.Stalled = "commit 1234567 is not signed" })
	b.see("main", "commit 1234567 is not signed")
	b.await("document.body.textContent.includes('by itself')", "false")
}
