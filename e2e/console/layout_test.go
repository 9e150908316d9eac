package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// screens are a phone, the same phone on its side, and a laptop.
var screens = []struct{ width, height int64 }{{390, 844}, {844, 390}, {1280, 720}}

// onEveryScreen runs check at each size, and sees that the page is no wider than the screen.
func (b *tab) onEveryScreen(name string, check func()) {
	b.t.Helper()
	for _, screen := range screens {
		b.do(chromedp.EmulateViewport(screen.width, screen.height))
		check()
		b.await("document.documentElement.scrollWidth <= innerWidth", "true")
		b.photograph(fmt.Sprintf("%s-%d", name, screen.width))
	}
}

func TestWhoWhenTheTagAndWhatChangedShowAtEveryWidth(t *testing.T) {
	const repository, tag = "europe-north1-docker.pkg.dev/acme-production/services/cart-and-checkout-aggregation-worker:", "2026.10.3-g4f2a9c1"
	f := servertest.New(t)
	f.Commit("Start", servertest.Service("shop/cart", repository+"1"))
	f.Settle()
	f.Author = "Alice Andersson <alice@example.com>"
	f.Commit("Release", servertest.Service("shop/cart", repository+tag, env("LOG_LEVEL", "debug")))
	f.Settle()
	url := serve(f, server.Config{})
	b := openTab(t, url)
	for path, shows := range map[string][]string{
		"/services/shop/cart": {"Alice Andersson", "UTC", tag, "env.LOG_LEVEL"}, "/": {tag}, "/commits": {"Alice Andersson"},
	} {
		b.do(chromedp.Navigate(url + path))
		b.onEveryScreen("long"+strings.ReplaceAll(path, "/", "-"), func() {
			for _, text := range shows {
				b.await(legible(".row", text), "true")
			}
		})
	}
}

func TestBannersLeaveRoomForThePage(t *testing.T) {
	f, url := readyFleet(t, 2)
	f.Commit("Break it", servertest.Service("shop/s00000", "app:2"), servertest.Invalid("shop/s00001", "image is required"))
	f.RollBack("shop/s00000", "CrashLoopBackOff")
	long := strings.Repeat("dial tcp 192.0.2.1:443: i/o timeout; ", 12)
	f.SetLive(func(live *statestore.Live) {
		live.Watching, live.ClusterProblem, live.GitProblem, live.ForgeProblem, live.Stalled = false, long, long, long, long
	})
	b := openTab(t, url)
	b.await(count(".banner"), "6")
	b.onEveryScreen("crowded", func() {
		b.await(`document.querySelector("main").getBoundingClientRect().top < innerHeight / 2`, "true")
		b.await(legible(".banners", "Cluster out of reach"), "true")
	})
	b.click(".banners summary")
	b.await(`document.querySelector("[data-banner='rolled back'] a").checkVisibility()`, "true")
}
