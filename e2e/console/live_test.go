package console

import (
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

const focused = "document.activeElement.textContent"

// many describes shop/s00000, shop/s00001 and so on.
func many(n int, image string) []manifest.Outcome {
	services := make([]manifest.Outcome, n)
	for i := range services {
		services[i] = servertest.Service(fmt.Sprintf("shop/s%05d", i), image)
	}
	return services
}

// readyFleet serves n services that are all Ready.
func readyFleet(t *testing.T, n int) (*servertest.Plane, string) {
	t.Helper()
	f := servertest.New(t)
	f.Commit("Start", many(n, "app:1")...)
	f.Settle()
	return f, serve(f, server.Config{})
}

func TestALiveUpdateKeepsTypedTextFocusAndScroll(t *testing.T) {
	f, url := readyFleet(t, 60)
	b := openTab(t, url)
	b.await(count(".row"), "60")

	b.press("/s00" + kb.ArrowLeft)
	f.Fail("shop/s00059", "OOMKilled")
	b.see(".row:first-child", "Failed", "shop/s00059", "OOMKilled")
	b.await("[document.activeElement.id, document.activeElement.value, document.activeElement.selectionStart]", "search,s00,2")

	b.press(kb.Enter + "jjj")
	b.await(focused, "shop/s00002")
	b.eval("scrollTo(0, 600)")
	const place = `Math.round(document.querySelector("a[href$=s00025]").getBoundingClientRect().top / 4)`
	before := b.eval(place)
	f.Fail("shop/s00002", "ImagePullBackOff") // moves the very row that has the focus
	b.see(".row:first-child", "shop/s00002")
	b.await(focused, "shop/s00002")
	b.await(place, before)
}

func TestACommitPageWaitsForItsCommitAndFollowsItsVerdict(t *testing.T) {
	f, url := readyFleet(t, 1)
	b := openTab(t, url+"/commits/"+servertest.SHAOf("Release 2"))
	b.see("main", "Not in the journal")

	f.Record(state.HistoryRewritten{From: servertest.SHAOf("Start")})
	f.Commit("Release 2", servertest.Service("shop/s00000", "app:2", env("DB_PASSWORD", "hunter2")))
	b.await(texts(".verdict .mark"), "Pending")
	b.await(texts("del, ins"), "<masked>|app:1|app:2")
	b.see(".notes", "force-push, and replaced "+servertest.SHAOf("Start")[:7], "yet to be told")

	f.Settle()
	b.await(texts(".mark.healthy:not(.filters *)"), "Succeeded|Succeeded")
	f.Record(state.StatusAbandoned{Commit: 2, Reason: "422 No commit found"})
	b.see(".notes", "not being asked again: 422 No commit found")
}

func TestADeletedServiceKeepsItsTimeline(t *testing.T) {
	f, url := readyFleet(t, 2)
	b := openTab(t, url+"/services/shop/s00001")
	b.click("summary")
	f.Commit("Retire it", servertest.Absent("shop/s00001"))
	b.await(texts(".heading .mark"), "Deleting")
	b.await(count("details[open]"), "1")
	f.Settle()
	b.see(".lead", "was deleted by commit")
	b.await(texts(".row .what"), "deleted|applied")
}

func TestBannersComeAndGo(t *testing.T) {
	f, url := readyFleet(t, 10)
	b := openTab(t, url)
	b.await(count(".row .healthy"), "10")
	b.await(count(".banner"), "0")

	f.SetLive(func(live *statestore.Live) {
		live.Watching, live.ClusterProblem = false, "connection refused"
		live.GitProblem, live.ForgeProblem, live.Stalled = "authentication required", "502 Bad Gateway", "commit 1234567 is not signed"
	})
	b.see("[data-banner=cluster]", "connection refused")
	b.see("[data-banner=git]", "authentication required")
	b.see("[data-banner=forge]", "502 Bad Gateway")
	b.see("[data-banner=stalled]", "not signed")
	b.await(count(".row .healthy"), "0")
	b.photograph("outages")
	f.SetLive(func(live *statestore.Live) { *live = statestore.Live{Watching: true, FetchedAt: live.FetchedAt} })
	b.await(count(".banner"), "0")

	changes := []manifest.Outcome{servertest.Service("shop/s00006", "app:2"), servertest.Invalid("shop/s00007", `unknown key "imgae"`)}
	for i := range 6 {
		changes = append(changes, servertest.Absent(fmt.Sprintf("shop/s%05d", i)))
	}
	f.Commit("Tidy up", changes...)
	f.RollBack("shop/s00006", "CrashLoopBackOff")
	f.Record(state.Overridden{Key: servertest.Key("shop/s00008"), Override: state.OverridePaused})
	b.await(texts(".banner .mark"), "1 problem in Git|6 deletions held|1 service rolled back|1 emergency override")
	b.see("[data-banner=problems]", `projects/shop/s00007.yaml:3:5 unknown key "imgae"`)
	b.photograph("banners")
	b.click(`[data-banner="deletion held"] a:last-of-type`)
	b.await(count(".row"), "6")
}

func TestItWorksUnderAPrefixAndSaysWhenItLosesTheServer(t *testing.T) {
	f, direct := readyFleet(t, 2)
	var down atomic.Bool
	proxy := proxied(t, direct, "/ops/sorsa", func(w http.ResponseWriter, _ *http.Request) bool {
		refused := down.Load()
		if refused {
			w.WriteHeader(http.StatusBadGateway)
		}
		return refused
	})

	b := openTab(t, proxy.URL+"/ops/sorsa/services/shop/s00001")
	b.click(".facts a")
	b.await("location.pathname", "/ops/sorsa/commits/"+servertest.SHAOf("Start"))
	b.await(count(".changes .row"), "2")
	b.press("s")
	b.await(count(".fleet .row"), "2")

	down.Store(true)
	proxy.CloseClientConnections()
	b.see("[data-banner=connection]", "What you see is from")
	b.await("getComputedStyle(document.querySelector('main')).filter", "grayscale(1)")
	b.photograph("offline")

	f.Fail("shop/s00001", "OOMKilled")
	down.Store(false)
	b.see(".row:first-child", "OOMKilled")
	b.await(count(".banner, .stale"), "0")
}

func TestTenThousandServicesCostAScreenOfRowsAndBytes(t *testing.T) {
	f := servertest.New(t)
	sha := f.Commit("Start", many(10_000, "registry.example.com/app:1")...)
	b := openTab(t, serve(f, server.Config{}))
	bounded := func(rows string) {
		t.Helper()
		b.await(count(".row"), rows)
		elements, _ := strconv.Atoi(b.eval(count("*")))
		bytes, _ := strconv.Atoi(b.eval(`Math.max(...performance.getEntriesByType("resource").filter((r) => r.name.includes("/api/")).map((r) => r.decodedBodySize))`))
		t.Logf("%d elements; the longest answer has %d bytes", elements, bytes)
		if elements > 2000 || bytes == 0 || bytes > 50_000 {
			t.Errorf("got %d elements and an answer of %d bytes, want at most 2,000 and 50,000", elements, bytes)
		}
	}
	b.see(".pager", "1–100 of 10,000")
	f.Fail("shop/s09999", "OOMKilled")
	b.see(".row:first-child", "shop/s09999")
	bounded("100")
	b.press("]")
	b.see(".pager", "101–200 of 10,000")
	b.press("/s0777")
	b.await(count(".row"), "10")

	b.do(chromedp.Navigate(b.eval("location.origin") + "/commits/" + sha))
	b.see(".row:first-child", "shop/s09999", "OOMKilled", "registry.example.com/app:1")
	b.await(texts(".filters b"), "10,000|1|9,999|0|0")
	bounded("50")
}
