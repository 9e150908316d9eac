package badge_test

import (
	"encoding/xml"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/server/badge"
	"github.com/sorsa-gitops/sorsa/internal/server/health"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// image is what a viewer makes of a badge.
type image struct {
	Title string   `xml:"title"`
	Texts []string `xml:"g>text"`
	Rects []struct {
		Fill string `xml:"fill,attr"`
	} `xml:"g>rect"`
}

func parse(t *testing.T, svg []byte) (parsed image) {
	t.Helper()
	if err := xml.Unmarshal(svg, &parsed); err != nil || len(parsed.Texts) != 2 || len(parsed.Rects) != 2 {
		t.Fatalf("not a badge (%v): %s", err, svg)
	}
	return parsed
}

func get(f *servertest.Plane, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	badge.Handler(f.Store).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/badge/"+path, nil))
	return response
}

func expect(t *testing.T, f *servertest.Plane, path, words string, tone health.Tone) {
	t.Helper()
	response := get(f, path+".svg")
	header := response.Header()
	if response.Code != http.StatusOK || !strings.HasPrefix(header.Get("Content-Type"), "image/svg+xml") || !strings.Contains(header.Get("Cache-Control"), "no-cache") {
		t.Errorf("%s: got %d %v, want an image that no proxy keeps", path, response.Code, header)
	}
	got := parse(t, response.Body.Bytes())
	if shown := strings.Join(got.Texts, ": "); shown != words || got.Title != words || got.Rects[1].Fill != badge.Colours[tone] {
		t.Errorf("%s: got %+v, want %q, %s", path, got, words, tone)
	}
}

func TestBadgesFollowARelease(t *testing.T) {
	f := servertest.New(t)
	first := f.Commit("Start", servertest.Service("shop/cart", "cart:1"), servertest.Service("shop/web", "web:1"))
	expect(t, f, "shop/cart", "cart: updating", health.Updating)
	expect(t, f, "shop", "shop: 2 of 2 updating", health.Updating)
	expect(t, f, "commits/"+first, first[:7]+": pending", health.Updating)

	f.Settle()
	expect(t, f, "shop/cart", "cart: ready", health.Healthy)
	expect(t, f, "shop", "shop: 2 ready", health.Healthy)
	expect(t, f, "commits/"+first[:7], first[:7]+": succeeded", health.Healthy)

	f.SetLive(func(live *statestore.Live) { live.Watching = false })
	expect(t, f, "shop/cart", "cart: ready, unconfirmed", health.Unconfirmed)
	expect(t, f, "shop", "shop: 2 of 2 unconfirmed", health.Unconfirmed)
	f.SetLive(func(live *statestore.Live) { live.Watching = true })

	second, third := f.Commit("Release 2", servertest.Service("shop/cart", "cart:2")), f.Commit("Release 3", servertest.Service("shop/cart", "cart:3"))
	f.RollBack("shop/cart", "ImagePullBackOff")
	f.Settle()
	expect(t, f, "shop/cart", "cart: rolled back", health.Attention)
	expect(t, f, "shop", "shop: 1 of 2 rolled back", health.Attention)
	expect(t, f, "commits/"+second, second[:7]+": superseded", health.Stopped)
	expect(t, f, "commits/"+third, third[:7]+": failed", health.Failing)

	f.Fail("shop/web", "OOMKilled")
	expect(t, f, "shop/web", "web: failed", health.Failing)
	expect(t, f, "shop", "shop: 1 of 2 failing", health.Failing)
}

func TestTheLastCommitOfAFetchCoversItAndNamesTheCulprit(t *testing.T) {
	f := servertest.New(t)
	f.MidFetch = true
	culprit := f.Commit("Add the cart", servertest.Service("shop/cart", "cart:1"))
	f.MidFetch = false
	tip := f.Commit("Edit the README")
	expect(t, f, "commits/"+tip, tip[:7]+": pending", health.Updating)
	f.Fail("shop/cart", "ImagePullBackOff")
	expect(t, f, "commits/"+tip, tip[:7]+": failed in "+culprit[:7], health.Failing)
	expect(t, f, "commits/"+culprit, culprit[:7]+": failed", health.Failing)
}

func TestAPausedServiceIsNotGreenAndDoesNotSpoilItsProject(t *testing.T) {
	f := servertest.New(t)
	f.Commit("Start", servertest.Service("shop/cart", "a:1"), servertest.Service("shop/old", "a:1", servertest.Paused), servertest.Service("idle/old", "a:1", servertest.Paused))
	f.Settle()
	expect(t, f, "shop/old", "old: paused", health.Stopped)
	expect(t, f, "shop", "shop: 1 ready, 1 stopped", health.Healthy)
	expect(t, f, "idle", "idle: 1 of 1 stopped", health.Stopped)
}

func TestAProjectMayBeNamedCommits(t *testing.T) {
	f := servertest.New(t)
	sha := f.Commit("Start", servertest.Service("commits/api", "api:1"))
	expect(t, f, "commits", "commits: 1 of 1 updating", health.Updating)
	expect(t, f, "commits/api", "api: updating", health.Updating)
	expect(t, f, "commits/"+sha, sha[:7]+": pending", health.Updating)
}

func TestAnUnknownThingStillGivesAnImage(t *testing.T) {
	f := servertest.New(t)
	sha := f.Commit("Start", servertest.Service("shop/cart", "cart:1"))
	expect(t, f, "shop/%3Cscript%3E", "service: unknown", health.Stopped)
	expect(t, f, "absent", "project: unknown", health.Stopped)
	expect(t, f, "commits/0000000", "commit: unknown", health.Stopped)
	expect(t, f, "commits/"+sha[:1], "commit: unknown", health.Stopped)
	for _, path := range []string{"shop", "shop/cart.png", ".svg"} {
		if got := get(f, path).Code; got != http.StatusNotFound {
			t.Errorf("%s: got %d, want 404", path, got)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	const hostile = `"/></text><script>alert('&')</script>%s`
	got := parse(t, badge.SVG(hostile, "a\x00\xff"+strings.Repeat("é", 1000)))
	if want := "a\ufffd\ufffd" + strings.Repeat("é", badge.MaxRunes-4) + "…"; got.Texts[0] != hostile || got.Texts[1] != want {
		t.Errorf("got %q", got.Texts)
	}
}

func TestEveryToneHasAColourOfItsOwn(t *testing.T) {
	seen := map[string]bool{"": true}
	for _, tone := range health.Tones() {
		if seen[badge.Colours[tone]] {
			t.Errorf("%s has the colour %q", tone, badge.Colours[tone])
		}
		seen[badge.Colours[tone]] = true
	}
}
