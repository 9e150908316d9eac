// Package console tests the console in a real browser, against the real server and fold.
package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// patience is generous, because a browser is slow on a busy machine.
const patience = 60 * time.Second

// One tab of one browser serves all tests in turn: a new tab costs more than most tests, and one in the background stops listening.
var browser struct {
	start sync.Once
	ctx   context.Context
	stop  func()
	err   error
}

func TestMain(m *testing.M) {
	m.Run()
	if browser.stop != nil {
		browser.stop()
	}
}

func startBrowser(path string) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-back-forward-cache", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // Chromium will not start as root with it
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(allocator)
	browser.ctx, browser.err = ctx, chromedp.Do(ctx)
	if browser.err == nil {
		// With no timer to refresh it, a page can learn of a change only from the event stream.
		noTimer := page.AddScriptToEvaluateOnNewDocumentParams{Source: "setInterval = () => {}"}
		_, browser.err = chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, noTimer)
	}
	browser.stop = func() {
		_ = chromedp.Cancel(ctx) // lets it tidy up; release kills it if it will not
		cancel()
		release()
	}
}

// serve runs the real server until the test ends, and returns its URL.
func serve(plane *servertest.Plane, config server.Config) string {
	plane.Serve(config)
	return plane.URL
}

// proxied serves a server under a prefix. It offers each request to intercept, which reports whether it has answered.
func proxied(t *testing.T, direct, prefix string, intercept func(http.ResponseWriter, *http.Request) bool) *httptest.Server {
	target, _ := url.Parse(direct)
	forward := http.StripPrefix(prefix, &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	return proxy
}

// tab fails its test on any exception, and on anything that the page's policy had to block.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T, url string) *tab {
	t.Helper()
	path := testenv.Program(t, "chromium")
	if browser.start.Do(func() { startBrowser(path) }); browser.err != nil {
		t.Fatalf("start Chromium: %v", browser.err)
	}
	ctx, cancel := context.WithCancel(browser.ctx)
	return watch(ctx, t, cancel, url)
}

// another opens a second tab, which closes when the test ends.
func (b *tab) another(url string) *tab {
	b.t.Helper()
	ctx, cancel := chromedp.NewContext(browser.ctx)
	if err := chromedp.Do(ctx); err != nil {
		b.t.Fatal(err)
	}
	return watch(ctx, b.t, cancel, url)
}

func watch(ctx context.Context, t *testing.T, cancel func(), url string) *tab {
	t.Helper()
	messages := chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			// A refused or lost request is logged too, and tests cause those on purpose.
			if (message.Type == chromedp.ConsoleException || message.Type == "error") && !strings.HasPrefix(message.Text, "Failed to load resource") {
				t.Errorf("the page logged %v", message)
			}
		}
	})
	b := &tab{t, ctx}
	t.Cleanup(func() {
		defer reading.Wait()
		defer cancel()
		// A later test's server may get the same port, and so the same storage.
		b.eval("[localStorage.clear(), sessionStorage.clear()]")
		b.do(chromedp.Navigate("about:blank"))
	})
	b.prefer("light")
	b.do(chromedp.EmulateViewport(1280, 720), chromedp.Navigate(url))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// press sends raw key presses, which, like a real keyboard's, type nothing if the page has handled them.
func (b *tab) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys, func(event *input.DispatchKeyEventParams) {
		if event.Type == input.DispatchKeyEventTypeKeyDown {
			event.Type = input.DispatchKeyEventTypeRawKeyDown
		}
	}))
}

func (b *tab) click(selector string) { b.t.Helper(); b.do(chromedp.Click(chromedp.CSS(selector))) }

func (b *tab) prefer(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.t.Fatal(err)
	}
}

// eval returns the value of an expression, as text.
func (b *tab) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

func (b *tab) poll(expression, want string, met func(got string) bool) {
	b.t.Helper()
	deadline := time.Now().Add(patience)
	for got := b.eval(expression); !met(got); got = b.eval(expression) {
		if time.Now().After(deadline) || b.t.Failed() {
			b.t.Fatalf("%s\n got: %s\nwant: %s\npage: %.600q", expression, got, want, b.eval("document.body.innerText"))
		}
		time.Sleep(25 * time.Millisecond)
	}
}

// await waits until an expression has a value.
func (b *tab) await(expression, want string) {
	b.t.Helper()
	b.poll(expression, want, func(got string) bool { return got == want })
}

// see waits until the elements that a selector finds hold, between them, each of some texts.
func (b *tab) see(selector string, wanted ...string) {
	b.t.Helper()
	for _, want := range wanted {
		b.poll(texts(selector), "…"+want+"…", func(got string) bool { return strings.Contains(got, want) })
	}
}

// legible is an expression for whether a reader can see some text whole, in the first element that a selector finds.
// It may be below the fold, but not hidden, cut off, or beside the screen.
func legible(selector, text string) string {
	return fmt.Sprintf(`(() => {
		const walker = document.createTreeWalker(%s[0] ?? document.head, NodeFilter.SHOW_TEXT), text = %q;
		while (walker.nextNode()) {
			const node = walker.currentNode, start = node.data.indexOf(text), range = new Range();
			if (start < 0) continue;
			range.setStart(node, start);
			range.setEnd(node, start + text.length);
			const box = range.getBoundingClientRect();
			let whole = box.width > 0 && box.right <= innerWidth;
			for (let e = node.parentElement; e; e = e.parentElement) {
				const frame = e.getBoundingClientRect();
				if (getComputedStyle(e).overflowX !== "visible") whole &&= box.right <= frame.right + 1 && box.bottom <= frame.bottom + 1;
			}
			if (whole) return true;
		}
		return false;
	})()`, all(selector), text)
}

// texts is an expression for the text of each element that a selector finds, joined by |.
func texts(selector string) string {
	return fmt.Sprintf(`[...%s].map((e) => e.textContent).join("|")`, all(selector))
}

func count(selector string) string { return all(selector) + ".length" }

func all(selector string) string {
	quoted, _ := json.Marshal(selector) // a string always encodes
	return fmt.Sprintf("document.querySelectorAll(%s)", quoted)
}
