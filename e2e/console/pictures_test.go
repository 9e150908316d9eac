package console

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

var pictures = flag.String("pictures", "", "a folder in which to save a picture of each page")

func release(key, version string, instances int, edits ...func(*manifest.Manifest)) manifest.Outcome {
	edits = append(edits, servertest.Instances(instances))
	return servertest.Service(key, "registry.example.com/"+servertest.Key(key).Name+":"+version, edits...)
}

func env(name, value string) func(*manifest.Manifest) {
	return func(m *manifest.Manifest) {
		m.Service.Env = append(m.Service.Env, manifest.EnvVar{Name: name, Value: value})
	}
}

// busyDay plays out an ordinary day with some trouble in it, and returns the commit that was rolled back.
func busyDay(f *servertest.Plane) string {
	f.BaseDomain = "apps.example.com"
	f.SetLive(func(live *statestore.Live) { live.FetchedAt = time.Now() })
	f.Ago(26 * time.Hour)
	f.Record(state.Followed{Source: state.Source{Repository: "git.example.com/acme/deploy", Branch: "main", Path: ".", Environment: "prod"}})
	push := func(ago time.Duration, subject string, services ...manifest.Outcome) string {
		f.Ago(ago)
		defer f.Ago(ago - 9*time.Second - ago%(37*time.Second))
		return f.Commit(subject, services...)
	}
	push(26*time.Hour, "Describe production",
		release("shop/cart", "1.4.0", 3, servertest.Exposed, env("CACHE_TTL", "30s")), release("shop/catalog", "2.11.0", 4), release("shop/checkout", "3.2.0", 3),
		release("shop/search", "0.19.2", 2), release("shop/storefront", "5.0.7", 6, servertest.Exposed), release("billing/invoices", "1.8.3", 2),
		release("billing/ledger", "4.1.0", 2), release("billing/payments", "2.6.1", 4), release("identity/accounts", "7.3.0", 3),
		release("identity/sessions", "1.2.9", 2), release("data/exports", "0.7.0", 1), release("data/reports", "1.0.4", 1))
	f.Settle()
	push(7*time.Hour, "Release cart 1.4.1", release("shop/cart", "1.4.1", 3, servertest.Exposed, env("CACHE_TTL", "30s")))
	f.Settle()
	push(5*time.Hour, "Pause exports until the warehouse has moved", release("data/exports", "0.7.0", 1, servertest.Paused))
	f.Settle()
	f.Record(state.DriftRepaired{Key: servertest.Key("shop/cart"), By: "kubectl-edit", Detail: "spec.image was changed"})
	push(3*time.Hour, "Release catalog 2.12.0", release("shop/catalog", "2.12.0", 4))
	push(179*time.Minute, "Release catalog 2.12.1", release("shop/catalog", "2.12.1", 4))
	f.Settle()
	failed := push(42*time.Minute, "Move the cart to the new pricing API",
		release("shop/cart", "1.5.0", 3, servertest.Exposed, env("CACHE_TTL", "5m"), env("PRICING_URL", "http://catalog:9000/v2")), release("shop/checkout", "3.3.0", 4))
	f.RollBack("shop/cart", "CrashLoopBackOff: exit code 1")
	f.Ago(40 * time.Minute)
	f.Settle()
	f.Observe("shop/cart", state.Report{Lifecycle: state.Ready, Ready: 3, Desired: 3, Route: state.RouteAccepted, Database: "provisioned", Conditions: []state.Condition{
		{Type: "Ready", Status: "True", Reason: "InstancesReady", Message: "3 of 3 instances are ready"}, {Type: "Progressing", Status: "False", Reason: "RolloutComplete"},
	}})
	push(12*time.Minute, "Add currency columns to invoices", release("billing/invoices", "1.9.0", 2, func(m *manifest.Manifest) {
		m.Service.Init = []manifest.InitStep{{Name: "migrate", Command: []string{"db-migrate", "--run"}}, {Name: "warm", Command: []string{"warm-cache"}}}
	}))
	f.Fail("billing/invoices", "init step migrate failed: exit code 2")
	f.Observe("billing/invoices", state.Report{Lifecycle: state.Failed, Desired: 2, Detail: "init step migrate failed: exit code 2", Steps: []state.Step{
		{Name: "migrate", State: "failed", Detail: `column "currency" of relation "invoice" already exists`}, {Name: "warm", State: "pending"},
	}})
	push(time.Minute, "Release search 0.20.0", release("shop/search", "0.20.0", 2))
	f.Observe("shop/search", state.Report{Lifecycle: state.UpdateInProgress, Ready: 1, Desired: 2})
	commits, _ := f.Commits(0, 0)
	for _, commit := range commits {
		f.Record(state.StatusDelivered{Commit: commit.Number, Verdict: commit.Verdict()})
	}
	return failed
}

func TestEveryPageShowsItsFactsAndFitsItsScreen(t *testing.T) {
	f := servertest.New(t)
	sha := busyDay(f)
	url := serve(f, server.Config{})
	b := openTab(t, url)
	for _, page := range []struct {
		name, path string
		shows      map[string]string
	}{
		{"fleet", "/", map[string]string{
			".row:nth-child(-n+4) .primary": "billing/invoices|shop/cart|shop/search|data/exports",
			".filters b":                    "12|1|1|0|1|1|8",
			".row:nth-child(2) .detail":     "CrashLoopBackOff: exit code 1",
		}},
		{"service", "/services/shop/cart", map[string]string{
			".differs th":           "Image|Digest",
			".outcome .mark":        "Ready|Rolled back|Ready|Ready",
			".checks b":             "Ready|Progressing",
			".checks li:last-child": "ProgressingFalse (RolloutComplete)",
			".comparison .image":    "registry.example.com/cart:1.5.0|registry.example.com/cart:1.4.1",
		}},
		{"steps", "/services/billing/invoices", map[string]string{".checks .mark": "Failed|Pending", ".differs th": "State|Image|Digest|Instances"}},
		{"commits", "/commits", map[string]string{"td.state": "Pending|Failed|Failed|Succeeded|Superseded|Succeeded|Succeeded|Succeeded"}},
		{"commit", "/commits/" + sha, map[string]string{
			".verdict p":                 "cart: CrashLoopBackOff: exit code 1; rolled back",
			".row > .mark":               "Failed|Succeeded",
			".row:first-child .diff dt":  "env.CACHE_TTL|env.PRICING_URL|image",
			".row:first-child .diff del": "30s|registry.example.com/cart:1.4.1",
		}},
	} {
		b.do(chromedp.Navigate(url + page.path))
		for selector, want := range page.shows {
			b.await(texts(selector), want)
		}
		for _, width := range []int64{375, 1200} {
			b.do(chromedp.EmulateViewport(width, 640))
			b.await("document.documentElement.scrollWidth <= innerWidth", "true")
			b.photograph(fmt.Sprintf("%s-%d", page.name, width))
		}
	}
}

func TestBadgesAreImagesOnAnotherSite(t *testing.T) {
	f := servertest.New(t)
	sha := busyDay(f)
	f.Record(state.Observed{Key: servertest.Key("data/exports"), Generation: 1})
	url := serve(f, server.Config{PublicBadges: true, Token: func() (string, error) { return "token", nil }})
	badges := []string{
		"shop/catalog", "shop/search", "shop/cart", "billing/invoices", "data/exports", "shop/absent",
		"identity", "shop", "billing", "commits/" + servertest.SHAOf("Release cart 1.4.1"), "commits/" + servertest.SHAOf("Release catalog 2.12.0"), "commits/" + sha,
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><meta name="color-scheme" content="light dark"><body>`)
		for _, badge := range badges {
			fmt.Fprintf(w, `<img src="%s/badge/%s.svg"> `, url, badge)
		}
	}))
	t.Cleanup(site.Close)
	b := openTab(t, site.URL)
	b.await("[...document.images].filter((image) => image.naturalHeight === 20).length", fmt.Sprint(len(badges)))
	b.do(chromedp.EmulateViewport(440, 120, chromedp.EmulateScale(2)))
	b.photograph("badges")
}

// photograph saves the page in light and in dark, if pictures were asked for.
func (b *tab) photograph(name string) {
	b.t.Helper()
	if *pictures == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		b.prefer(scheme)
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		if err == nil {
			err = os.WriteFile(filepath.Join(*pictures, name+"-"+scheme+".png"), picture, 0o644)
		}
		if err != nil {
			b.t.Fatal(err)
		}
	}
}
