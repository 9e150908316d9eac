package console

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

func TestTheTokenIsAskedForAndStaysOutOfAddresses(t *testing.T) {
	f := servertest.New(t)
	f.Commit("Start", many(1, "app:1")...)
	var token atomic.Pointer[string]
	token.Store(new("first-s3cret"))
	url := serve(f, server.Config{Token: func() (string, error) { return *token.Load(), nil }})

	b := openTab(t, url+"/services/shop/s00000")
	b.await("document.activeElement.id", "token")
	b.await(texts(".refused"), "")
	b.press("wrong-s3cret" + kb.Enter)
	b.see(".refused", "refused")
	b.photograph("token")
	b.press("first-s3cret" + kb.Enter)
	b.await(texts(".heading .mark"), "Updating")
	f.Settle()
	b.await(texts(".heading .mark"), "Ready")
	addresses := b.eval(`[location.href, document.cookie, ...performance.getEntries().map((entry) => entry.name)]`)
	if !strings.Contains(addresses, "/api/v1/") || strings.Contains(addresses, "s3cret") {
		t.Errorf("want API calls, and no token, among %s", addresses)
	}
	b.await("[sessionStorage.length, localStorage.length]", "1,0")
	b.do(chromedp.Reload())
	b.await(texts(".heading .mark"), "Ready")

	token.Store(new("second-s3cret"))
	f.Fail("shop/s00000", "OOMKilled")
	b.await("document.activeElement.id", "token")
	b.await("document.body.textContent.includes('app:1')", "false")
	b.press("second-s3cret" + kb.Tab + " " + kb.Tab + kb.Enter)
	b.await(texts(".heading .mark"), "Failed")
	b.await("[sessionStorage.length, localStorage.length]", "0,1")
	b.click("#forget")
	b.await("[document.activeElement.id, sessionStorage.length, localStorage.length]", "token,0,0")
}

func TestForgettingTheTokenClearsThePageEvenWithNoServer(t *testing.T) {
	f := servertest.New(t)
	f.Commit("Start", many(1, "app:1")...)
	b := openTab(t, serve(f, server.Config{Token: func() (string, error) { return "s3cret", nil }}))
	b.await("document.activeElement.id", "token")
	b.press("s3cret" + kb.Enter)
	b.see("main", "app:1")
	f.Stop()
	b.see("[data-banner=connection]", "What you see is from")
	b.click("#forget")
	b.await("[document.activeElement.id, document.body.textContent.includes('app:1'), sessionStorage.length]", "token,false,0")
}

func TestForgettingTheTokenLocksEveryTab(t *testing.T) {
	f := servertest.New(t)
	f.Commit("Start", many(1, "app:1")...)
	url := serve(f, server.Config{Token: func() (string, error) { return "s3cret", nil }})
	enter := func(b *tab) *tab {
		b.await("document.activeElement.id", "token")
		b.press("s3cret" + kb.Enter)
		b.see("main", "app:1")
		return b
	}
	first := enter(openTab(t, url))
	enter(first.another(url)).click("#forget")
	first.await("[document.body.textContent.includes('app:1'), sessionStorage.length]", "false,0")
}

func TestATokenEnteredWhileSorsaIsDownIsTriedAgain(t *testing.T) {
	f := servertest.New(t)
	f.Commit("Start", many(1, "app:1")...)
	config := server.Config{Token: func() (string, error) { return "s3cret", nil }}
	b := openTab(t, serve(f, config))
	b.await("document.activeElement.id", "token")
	f.Stop()
	b.press("s3cret" + kb.Enter)
	b.see("[data-banner=connection]", "No connection")
	b.await("document.body.textContent.includes('refused')", "false")
	f.Serve(config)
	b.see("main", "app:1")
}

func TestTextFromGitAndTheClusterStaysText(t *testing.T) {
	hostile := func(where string) string {
		return `"'><img class=injected src=x onerror="document.title='hit'"><script class=injected>document.title='hit'</script>` + where
	}
	f, url := readyFleet(t, 2)
	f.Author = hostile("author")
	sha := f.Commit(hostile("subject")+"\u202e"+strings.Repeat("W", 500),
		servertest.Service("shop/s00000", hostile("image"), env("MOTD", "hello "+hostile("value")[3:20])), servertest.Invalid("shop/s00001", hostile("problem")))
	f.Observe("shop/s00000", state.Report{
		Lifecycle: state.Failed, Detail: hostile("detail"),
		Conditions: []state.Condition{{Type: hostile("type"), Status: "False", Message: hostile("message")}},
		Steps:      []state.Step{{Name: "migrate", State: hostile("state"), Detail: hostile("output")}},
	})
	f.SetLive(func(live *statestore.Live) { live.GitProblem = hostile("git") })

	b := openTab(t, url)
	for path, places := range map[string][]string{
		"/":                     {"detail", "image", "problem", "git"},
		"/services/shop/s00000": {"detail", "image", "type", "message", "state", "output", "author"},
		"/commits":              {"subject", "author", "problem"},
		"/commits/" + sha:       {"subject", "author", "problem"},
	} {
		b.do(chromedp.Navigate(url + path))
		for _, where := range places {
			b.see("body", hostile(where))
		}
		b.await(count(".injected"), "0")
		b.await(`[document.title.endsWith("sorsa"), document.body.textContent.includes("\u202e")]`, "true,false")
		b.await("document.documentElement.scrollWidth <= innerWidth", "true")
	}
}

func TestTheKeyboardReachesEveryPage(t *testing.T) {
	_, url := readyFleet(t, 3)
	b := openTab(t, url)
	b.await(count(".row"), "3")
	b.press("jj" + kb.ArrowDown + "k")
	b.await(focused, "shop/s00001")
	b.press(kb.Enter)
	b.await(texts("h1"), "shop/s00001")

	b.press("c")
	b.await(count(".commits .row"), "1")
	b.press("j" + kb.Enter)
	b.await(texts("h1"), "Start")
	b.press("/s00002") // in the search box, s is a letter and no shortcut
	b.await(texts(".row .primary"), "shop/s00002")
	b.press(kb.Escape)
	b.await(count(".row"), "3")
	b.press(kb.Escape + "?")
	b.await(count("dialog[open]"), "1")
	b.photograph("help")
	b.press(kb.Escape)
	b.await(count("dialog[open]"), "0")
	b.eval("history.back()")
	b.await(count(".commits .row"), "1")
}

func TestDarkModeFollowsTheSystemUntilTheReaderChooses(t *testing.T) {
	const isDark = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128`
	_, url := readyFleet(t, 0)
	b := openTab(t, url)
	b.see("main", "No services yet")
	b.prefer("light")
	b.await(isDark, "false")
	b.prefer("dark")
	b.await(isDark, "true")
	b.press("t")
	b.await(isDark, "false")
	b.do(chromedp.Reload())
	b.await(isDark, "false")
}
