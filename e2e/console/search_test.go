package console

import (
	"net/http"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
)

func TestEnterWaitsForTheAnswerToASearch(t *testing.T) {
	f, direct := readyFleet(t, 3)
	f.Commit("Add a worker", servertest.Service("shop/s00002-worker", "app:1"))
	f.Fail("shop/s00002-worker", "OOMKilled") // trouble comes first, but not before the very name that was typed
	typed := make(chan struct{})
	proxy := proxied(t, direct, "", func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Has("q") {
			<-typed
		}
		return false
	})
	answer := sync.OnceFunc(func() { close(typed) })
	defer answer()
	b := openTab(t, proxy.URL)
	b.await(count(".row"), "4")
	b.press("/s00002" + kb.Enter + kb.Enter)
	answer()
	b.await(texts("h1"), "shop/s00002")
}

func TestWhatTheScreenNamesCanBeFound(t *testing.T) {
	f, url := readyFleet(t, 3)
	f.Fail("shop/s00001", "OOMKilled")
	sha := f.Commit("Add the cart", servertest.Invalid("shop/cart", `unknown key "imgae"`), servertest.Service("shop/s00002", "app:2"))
	b := openTab(t, url)
	for path, want := range map[string]string{
		"/?q=failing": "shop/s00001", "/?q=cart": "shop/cart", "/?q=imgae": "shop/cart", "/?q=" + sha[:7]: "shop/s00002",
		"/commits/" + sha + "?q=pending": "shop/s00002", "/commits/" + sha + "?q=rejected": "shop/cart",
	} {
		b.do(chromedp.Navigate(url + path))
		b.await(texts(".row .primary"), want)
	}
	b.do(chromedp.Navigate(url + "/services/shop/cart"))
	b.see(".problems", "projects/shop/cart.yaml:3:5")
}

func TestOldRowsNeverPoseAsTheAnswerToANewQuestion(t *testing.T) {
	f, url := readyFleet(t, 3)
	b := openTab(t, url)
	b.await(count(".row"), "3")
	f.Stop()
	b.see("[data-banner=connection]", "No connection")
	b.click(`.filters a[href$=failing]`)
	b.await(count(".row, .filters b"), "0")
	b.see("main", "cannot be answered")
	b.photograph("unanswered")
	b.eval("history.back()")
	b.await(count(".row"), "3")

	b.press("/s00001")
	b.await(count(".row"), "0")
	f.Serve(server.Config{})
	b.await(texts(".row .primary"), "shop/s00001")
	b.await("document.activeElement.id", "search")
}
