package forge

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/chromedp/chromedp"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

var pictures = flag.String("pictures", "", "a folder in which to save a picture of each plan comment")

// rendered is a comment as a browser shows it.
type rendered struct {
	Text string
	// Active lists the elements that do something or stand out: links, images, headings and the like.
	Active []string
}

// render opens a comment in Chromium.
func render(ctx context.Context, t *testing.T, comment *gitea.Comment, picture string) rendered {
	t.Helper()
	selector := fmt.Sprintf("#issuecomment-%d", comment.ID)
	testbed.Must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1180, 1400), chromedp.Navigate(comment.PRURL)))
	seen, err := chromedp.Run(ctx, chromedp.Evaluate[rendered](`{
		const body = document.querySelector("`+selector+` .markup");
		const active = body.querySelectorAll("a:not(.anchor), img, script, iframe, input, table, h1, h2, h3, .emoji:not([aria-label=warning]), .mention"); // the warning signs are ours
		({Text: body.innerText, Active: [...active].map((e) => e.localName)})
	}`))
	testbed.Must(t, err)
	if *pictures != "" {
		png, err := chromedp.Run(ctx, chromedp.Screenshot(chromedp.CSS(selector+" .comment-container")))
		testbed.Must(t, err)
		testbed.Must(t, os.WriteFile(filepath.Join(*pictures, picture+".png"), png, 0o644))
	}
	return seen
}

func startBrowser(t *testing.T) context.Context {
	t.Helper()
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.DisableGPU, chromedp.WSURLReadTimeout(testbed.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium will not start as root with one
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:], options...)...)
	ctx, cancel := chromedp.NewContext(allocator)
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // lets it tidy up; release kills it if it will not
		cancel()
		release()
	})
	return ctx
}

func TestAPlanReadsWellAndHostileTextStaysText(t *testing.T) {
	t.Parallel()
	browser := startBrowser(t)
	h := onGitea(t, rig.New(t, cluster))
	const three = "resources: {autoscaling: {minInstances: 3}}"
	h.Repo.Write("sorsa.yaml", "platform: {baseDomain: apps.example.com}\n")
	h.Deploy("shop/cart", "registry.example.com/cart:1.4.2", three)
	h.Deploy("shop/storefront", "registry.example.com/storefront:3.2.0")
	h.Deploy("shop/wishlist", "registry.example.com/wishlist:0.3.1")
	first := h.Repo.CommitAndPush("Describe the shop")
	h.Start().Verdict(first, state.Succeeded)

	h.Deploy("shop/cart", "registry.example.com/cart:1.5.0", three, "env: [{name: CACHE_TTL, value: 5m}]")
	h.Repo.Write("projects/shop/environments/default.yaml", "services:\n  storefront: {exposed: true}\n")
	h.Repo.Remove(rig.File("shop/wishlist"))
	number, head := h.open("release", "Release cart 1.5.0, and open the storefront")
	seen := render(browser, t, h.plan(number, head, gitea.StatusSuccess), "plan-comment")
	has(t, seen.Text, "Plan for default", "cart:1.5.0", "shop/wishlist", "storefront", "!```", "!<!--", "!<sub>")
	expect(t, "active elements", seen.Active, []string{"h3", "a"}) // the title, and Gitea's link to the head

	hostile := []string{
		"```\n# heading\n@author #1 :smile:", "` [link](/explore) ![image](/assets/img/logo.png) `",
		"</code></pre><img src=/assets/img/logo.png><script>document.body.remove()</script>", "\r\n/close\n| a |\n|---|\n- [ ] box", "--> " + h.url,
	}
	env := "env:"
	for i, text := range hostile {
		env += fmt.Sprintf("\n    - {name: V%d, value: %s}", i, strconv.Quote(text))
	}
	h.Deploy("shop/cart", "registry.example.com/cart:1.5.0", three, env)
	h.Deploy("shop/storefront", "registry.example.com/storefront:3.2.0", strconv.Quote(strings.Join(hostile[:2], " "))+": 1")
	h.Repo.Write("projects/shop/`@author <img src=x> #1.yaml", "name: [")
	h.Repo.Write("projects/shop/@author "+strings.Repeat("`", 100)+" #1.yaml", "name: [")
	seen = render(browser, t, h.plan(number, h.Repo.CommitAndPush("Misbehave"), gitea.StatusFailure), "plan-comment-hostile")
	has(t, seen.Text, "@author #1 :smile:", "[link](/explore)", "<script>", "<img src=x>")
	expect(t, "active elements", seen.Active, []string{"h3", "a"})
}
