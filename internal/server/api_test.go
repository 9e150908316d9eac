package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

const cartPath = "/api/v1/projects/shop/services/cart"

func TestFixedFieldsAreAlwaysPrinted(t *testing.T) {
	plane, _ := serve(t, server.Config{})
	plane.Push("a1", "Add the cart", "shop/cart=cart:1")
	const (
		service = "name projectId lifecycle generation image readyInstances desiredInstances detail confirmed database " +
			"hostname exposed suspended paused hosting protocol commit digest runningDigest"
		commit = "sha state rootDigest services problems"
	)
	for path, fields := range map[string]string{
		"/api/v1/services":    service,
		cartPath:              service,
		cartPath + "/history": "kind generation commit actor at image digest",
		"/api/v1/commits":     commit,
		"/api/v1/commits/a1":  commit,
		"/api/v1/status":      "head rootDigest sequence git cluster problems",
	} {
		var object map[string]json.RawMessage
		if err := json.Unmarshal([]byte(strings.Trim(get(t, plane, path).body, "[]\n")), &object); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		for field := range strings.FieldsSeq(fields) {
			if value, ok := object[field]; !ok || string(value) == "null" {
				t.Errorf("%s: %s is absent or null", path, field)
			}
		}
	}
}

func TestEmptyListsAreArrays(t *testing.T) {
	plane, _ := serve(t, server.Config{})
	for _, path := range []string{"/api/v1/services", "/api/v1/services?at=2026-01-01T00:00:00Z", "/api/v1/commits"} {
		equal(t, path, get(t, plane, path).body, "[]\n")
	}
	plane.Push("a1", "Edit the README")
	if body := get(t, plane, "/api/v1/commits/a1").body; !strings.Contains(body, `"services":[],"problems":[]`) {
		t.Errorf("a commit that changed nothing: %s", body)
	}
	plane.Push("b2", "Add a broken cart", "shop/cart=invalid")
	equal(t, "moments of a rejected service", get(t, plane, cartPath+"/moments").body, "[]\n")
}

func TestRefusalsAreJSON(t *testing.T) {
	plane, _ := serve(t, server.Config{})
	plane.Push("a1", "Add", "shop/cart=cart:1", "shop/old=old:1", "shop/bad=invalid")
	plane.Push("a2", "Remove", "shop/old=")
	plane.Record(state.Removed{Key: servertest.Key("shop/old")})
	for request, want := range map[string]string{
		"GET /api/v1/nothing":                          "404 there is no route",
		"GET /api/v1/sync":                             "405 /api/v1/sync takes POST",
		"DELETE " + cartPath:                           "405 " + cartPath + " takes GET",
		"POST /hooks/github":                           "404 webhooks are not set up",
		"GET /api/v1/projects/shop/services/x":         "404 there is no service shop/x",
		"GET /api/v1/projects/shop/services/x/history": "404 there is no service",
		"GET /api/v1/projects/shop/services/x/moments": "404 there is no service",
		"GET /api/v1/projects/shop/services/old":       "404 service shop/old was deleted by commit a200000",
		"GET /api/v1/projects/shop/services/bad":       "404 service shop/bad is not deployed, because it was rejected: projects/shop/bad.yaml:3:5",
		"GET /api/v1/commits/ffff":                     "404 commit ffff is not in the journal",
		"GET /api/v1/commits/a":                        "400 a names more than one commit",
		"GET /api/v1/contents/sha256:00":               "404 content sha256:00",
		"GET /api/v1/commits?limit=1001":               "400 limit must be a whole number from 1 to 1000",
		"GET /api/v1/commits?limit=-1":                 "400 limit must",
		"GET /api/v1/commits?before=abc":               "400 before must",
		"GET /api/v1/services?at=noon":                 "400 at must be a time",
	} {
		method, path, _ := strings.Cut(request, " ")
		got := send(t, plane, method, path)
		var refusal api.Error
		if err := json.Unmarshal([]byte(got.body), &refusal); err != nil || !strings.HasPrefix(fmt.Sprint(got.code, " ", refusal.Message), want) {
			t.Errorf("%s = %d %s, want %s", request, got.code, got.body, want)
		}
	}
}

func TestThePastStaysReadable(t *testing.T) {
	plane, client := serve(t, server.Config{})
	cart := servertest.Key("shop/cart")
	plane.Push("a1", "Add", "shop/cart=cart:1", "mail/relay=relay:1") // 10:01
	plane.Report("shop/cart", state.Ready, "")                        // 10:02
	plane.Push("b2", "Break", "shop/cart=cart:2")                     // 10:03
	plane.Report("shop/cart", state.Failed, "ImagePullBackOff")       // 10:04

	for minutes, want := range []string{"", "cart:1 UpdateInProgress", "cart:1 Ready", "cart:2 UpdateInProgress", "cart:1 UpdateInProgress"} {
		got := ""
		for _, service := range must(client.ServicesAt(t.Context(), "shop", servertest.Start.Add(time.Duration(minutes)*time.Minute))) {
			got += fmt.Sprint(service.Image, " ", service.Lifecycle)
		}
		equal(t, fmt.Sprint("at minute ", minutes), got, want)
	}
	equal(t, "an unescaped zone", get(t, plane, "/api/v1/services?at=2026-01-05T12:02:00+02:00").body, get(t, plane, "/api/v1/services?at=2026-01-05T10:02:00Z").body)

	history := must(client.History(t.Context(), cart, 2))
	equal(t, "history", fmt.Sprintln(len(history), history[0].Kind, history[1].Kind, history[1].Outcome), "2 rolled-back applied rolled-back\n")
	equal(t, "content of the failed generation", must(client.Content(t.Context(), history[1].Digest)).Image, "cart:2")
	moments := must(client.Moments(t.Context(), cart, 1))
	equal(t, "latest moment", []api.Service{*moments[0].Status}, must(client.Services(t.Context(), "shop")))
}

func TestCommitListIsPagedAndBounded(t *testing.T) {
	plane, client := serve(t, server.Config{})
	var edits []string
	for i := range 50 {
		edits = append(edits, fmt.Sprintf("shop/good%d=app:1", i), fmt.Sprintf("shop/bad%d=invalid", i))
	}
	plane.Push("a1", "Add many", edits...)
	plane.Push("b2", "Edit the README")
	plane.Push("c3", "Edit it again")

	first := must(client.Commits(t.Context(), 0, 2))
	equal(t, "first page", []string{first[0].SHA, first[1].SHA}, []string{servertest.SHA("c3"), servertest.SHA("b2")})
	rest := must(client.Commits(t.Context(), first[1].Number, 2))
	shape := func(c *api.Commit) string { return fmt.Sprint(len(c.Services), len(c.Problems), c.Truncated, c.Counts) }
	equal(t, "commits on the last page", len(rest), 1)
	equal(t, "in a list", shape(&rest[0]), "20 20 true {100 {50 0 50 0} 50}")
	equal(t, "by itself", shape(must(client.Commit(t.Context(), "A1"))), "100 50 false {100 {50 0 50 0} 50}")
}

func TestCommitShowsItsDelivery(t *testing.T) {
	plane, client := serve(t, server.Config{})
	plane.Push("a1", "Add", "shop/cart=cart:1")
	delivery := func() api.Delivery { return must(client.Commit(t.Context(), "a1")).Delivery }

	plane.SetLive(func(live *statestore.Live) { live.ForgeProblem = "rate limited" })
	equal(t, "queued", delivery(), api.Delivery{Owed: true, Error: "rate limited"})
	equal(t, "status", must(client.Status(t.Context())).Forge, api.Forge{Owed: 1, Error: "rate limited"})
	plane.Record(state.StatusDelivered{Commit: 1, Verdict: state.Pending})
	equal(t, "taken", delivery(), api.Delivery{Delivered: state.Pending})
	plane.Record(state.StatusAbandoned{Commit: 1, Reason: "no such commit"})
	equal(t, "given up", delivery(), api.Delivery{Delivered: state.Pending, Error: "no such commit"})
}

func TestOutagesShowInStatusAndNotInProbes(t *testing.T) {
	plane, client := serve(t, server.Config{})
	plane.Push("a1", "Add", "shop/cart=invalid")
	status := must(client.Status(t.Context()))
	equal(t, "head", fmt.Sprintln(status.Head, status.Sequence, len(status.Problems)), fmt.Sprintln(servertest.SHA("a1"), 2, 1))

	for _, c := range []struct {
		live statestore.Live
		want string
	}{
		{statestore.Live{FetchedAt: servertest.Start, Watching: true}, `true "" true "" 200 200`},
		{statestore.Live{}, `false "still connecting" false "still connecting" 200 200`},
		{statestore.Live{FetchedAt: servertest.Start, GitProblem: "503", ClusterProblem: "refused"}, `false "503" false "refused" 200 200`},
		{statestore.Live{Standby: true}, `false "this instance is on standby, and does not fetch" false "this instance is on standby, and does not watch it" 200 503`},
	} {
		plane.SetLive(func(live *statestore.Live) { *live = c.live })
		s := must(client.Status(t.Context()))
		equal(t, "git, cluster and probes", fmt.Sprintf("%t %q %t %q %d %d", s.Git.Reachable, s.Git.Error, s.Cluster.Reachable, s.Cluster.Error,
			get(t, plane, "/healthz").code, get(t, plane, "/readyz").code), c.want)
	}
	equal(t, "sync on standby", send(t, plane, http.MethodPost, "/api/v1/sync").code, http.StatusServiceUnavailable)
}

func TestAFullDiskShowsInTheStatusAndTheProbes(t *testing.T) {
	plane, client := serve(t, server.Config{})
	plane.NoteDisk(&os.PathError{Op: "write", Path: "/data/git/pack", Err: syscall.ENOSPC})
	equal(t, "status", must(client.Status(t.Context())).Disk.Error, "the disk is full: write /data/git/pack: no space left on device")
	for _, probe := range []string{"/healthz", "/readyz"} {
		got := get(t, plane, probe)
		equal(t, probe, fmt.Sprint(got.code, " ", got.body), `503 {"error":"the disk is full"}`+"\n")
	}
	equal(t, "the probe that restarts the process", get(t, plane, "/livez").code, http.StatusOK)
	plane.NoteDisk(nil)
	equal(t, "with room again", get(t, plane, "/readyz").code, http.StatusOK)
}

func TestManualListsEveryRoute(t *testing.T) {
	var listed []string
	for _, route := range servertest.Routes(t) {
		listed = append(listed, route.Pattern)
	}
	served := server.Patterns()
	for i := range served {
		served[i] = strings.TrimSuffix(served[i], "{$}")
	}
	slices.Sort(listed)
	slices.Sort(served)
	equal(t, "routes in docs/reference/api.md", listed, served)
}
