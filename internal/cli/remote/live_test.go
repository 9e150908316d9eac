package remote

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// running is a command in the background, with both its outputs in one.
type running struct {
	t         *testing.T
	interrupt func()
	code      chan int

	mu     sync.Mutex
	output strings.Builder
}

func background(t *testing.T, plane *servertest.Plane, args ...string) *running {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	r := &running{t: t, interrupt: cancel, code: make(chan int, 1)}
	cmd := root()
	cmd.SetOut(r)
	cmd.SetErr(r)
	go func() { r.code <- term.Execute(ctx, cmd, append(args, "--server", plane.URL)) }()
	return r
}

func (r *running) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.output.Write(data)
}

func (r *running) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.output.String()
}

// prints waits for some words, however they are spaced.
func (r *running) prints(words string) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(strings.Join(strings.Fields(r.String()), " "), words); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("never printed %q:\n%s", words, r)
		}
	}
}

func (r *running) exits(want int) {
	r.t.Helper()
	if got := <-r.code; got != want {
		r.t.Fatalf("exit code %d, want %d:\n%s", got, want, r)
	}
}

func served(t *testing.T) *servertest.Plane {
	t.Parallel()
	plane := servertest.New(t)
	plane.Serve(server.Config{})
	return plane
}

func TestWaitFollowsACommitFromBeforeItIsRecordedAndThroughARestart(t *testing.T) {
	plane := served(t)
	wait := background(t, plane, "wait", servertest.SHA("a1"))
	wait.prints("waiting for commit a100000: it is not recorded yet")
	if n := plane.Fetches.Load(); n != 1 {
		t.Errorf("prompted %d fetches, want 1", n)
	}
	plane.SetLive(func(live *statestore.Live) { live.Stalled = "a100000 is not signed" })
	wait.prints("a100000 is not signed")

	plane.Push("a1", "Add", "shop/cart=cart:1", "shop/pay=pay:1")
	plane.Report("shop/cart", state.Unavailable, "starting")
	wait.prints("shop/cart pending Unavailable 0/1: starting")
	plane.Report("shop/cart", state.Ready, "")
	wait.prints("shop/cart succeeded")

	plane.Stop()
	wait.prints("trying again")
	plane.Report("shop/pay", state.Ready, "")
	plane.Serve(server.Config{})
	wait.exits(0)
	wait.prints("shop/pay succeeded commit a100000 succeeded: 2 services changed")
	if n := strings.Count(wait.String(), "shop/cart   succeeded"); n != 1 {
		t.Errorf("said %d times that the cart succeeded:\n%s", n, wait)
	}
}

func TestWaitIgnoresTheOldVerdictOfACommitThatComesAgain(t *testing.T) {
	plane := served(t)
	plane.Push("a1", "Add", "shop/cart=cart:1")
	plane.Report("shop/cart", state.Ready, "")
	plane.Push("b2", "Upgrade", "shop/cart=cart:2")
	plane.Report("shop/cart", state.Ready, "")
	plane.Stop()
	// The first fetch began before the force-push, and the second's commit is recorded just before the third.
	plane.Serve(server.Config{Sync: func() {
		if plane.Fetches.Load() == 3 {
			plane.Push("a1", "Add", "shop/cart=cart:1")
		}
	}})

	wait := background(t, plane, "wait", servertest.SHA("a1"))
	wait.prints("shop/cart pending")
	plane.Report("shop/cart", state.Failed, "CrashLoopBackOff")
	wait.exits(1)
	wait.prints("commit a100000 failed: cart: CrashLoopBackOff; rolled back")
}

func TestWaitGivesUpOnAPrunedCommitUnlessAForcePushBringsItBack(t *testing.T) {
	plane := served(t)
	plane.Push("a1", "Edit the README")
	plane.Push("b2", "Edit it again")
	plane.Prune()
	plane.Stop()
	plane.Serve(server.Config{Contains: func(_, _ string) bool { return true }, Sync: func() {
		if plane.Fetches.Load() == 6 { // the last that the second wait prompts
			plane.Push("a1", "Edit the README")
		}
	}})

	wait := background(t, plane, "wait", servertest.SHA("a1"))
	wait.exits(1)
	wait.prints("commit a100000 will get no verdict")
	wait.prints("or was pruned with the events up to")
	background(t, plane, "wait", servertest.SHA("a1")).exits(0)
}

func TestWaitCountsACrowdAndNamesOnlyFailures(t *testing.T) {
	plane := served(t)
	var edits []string
	for i := range 30 {
		edits = append(edits, fmt.Sprintf("shop/app%d=app:1", i))
	}
	plane.Push("a1", "Add many", edits...)
	wait := background(t, plane, "wait", servertest.SHA("a1"))
	wait.prints("30 services: 0 succeeded, 30 pending")
	plane.Report("shop/app1", state.Ready, "")
	plane.Report("shop/app2", state.Failed, "ImagePullBackOff")
	wait.exits(1)
	wait.prints("shop/app2 failed ImagePullBackOff 30 services: 1 succeeded, 28 pending, 1 failed")
	if strings.Contains(wait.String(), "shop/app1") {
		t.Errorf("named a service that did not fail:\n%s", wait)
	}
}

func TestWaitPollsWhileEveryEventStreamIsTaken(t *testing.T) {
	plane := served(t)
	for status := http.StatusOK; status == http.StatusOK; {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, plane.URL+"/api/v1/events", nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		status = response.StatusCode
	}
	plane.Push("a1", "Edit the README")
	background(t, plane, "wait", servertest.SHA("a1"), "--timeout", "8s").exits(0)

	plane.Push("b2", "Add", "shop/cart=cart:1")
	wait := background(t, plane, "wait", servertest.SHA("b2"))
	wait.prints("shop/cart pending")
	plane.Report("shop/cart", state.Ready, "")
	wait.exits(0)
}

func TestTroubleOutsideGitIsNamedWhereverPeopleLook(t *testing.T) {
	plane := served(t)
	plane.Author, plane.MergedAuthors = "bob", []string{"alice"}
	plane.Push("a1", "Merge", "shop/cart=cart:1", "shop/rollup=rollup:1")
	plane.SetTrouble(plane.Service(servertest.Key("shop/cart")), "admission webhook denied the request")
	plane.Observe("shop/rollup", state.Report{Lifecycle: state.Ready, LastRun: &state.Run{State: "failed", At: servertest.Start, Detail: "exit code 2"}})
	shows := func(args string, words ...string) {
		t.Helper()
		command := background(t, plane, strings.Fields(args)...)
		<-command.code
		for _, want := range words {
			if !strings.Contains(strings.Join(strings.Fields(command.String()), " "), want) {
				t.Errorf("sorsa %s does not say %q:\n%s", args, want, command)
			}
		}
	}
	shows("services get shop/cart", "Obstacle: admission webhook denied the request")
	shows("services get shop/rollup", "Ready, last run failed", "Last run: failed at 2026-01-05T10:00:00Z: exit code 2")
	shows("services history shop/cart", "bob, merging alice")
	shows("commits get a100", "Merged authors: alice")

	plane.NoteDisk(syscall.ENOSPC)
	plane.SetLive(func(live *statestore.Live) { live.OperatorProblem = "its Lease has expired" })
	shows("status", "Disk: the disk is full", "Operator: its Lease has expired")
	shows("wait b200 --timeout 1s", "not recorded yet: the disk is full")
}

func TestInterruptedWaitIsNoSuccess(t *testing.T) {
	plane := served(t)
	wait := background(t, plane, "wait", servertest.SHA("a1"))
	wait.prints("not recorded yet")
	wait.interrupt()
	wait.exits(1)
	wait.prints("sorsa: interrupted")
}

func TestWatchPrintsOnlyRowsThatChange(t *testing.T) {
	plane := served(t)
	plane.Push("a1", "Add", "shop/cart=cart:1", "shop/pay=pay:1", "mail/relay=relay:1")
	watch := background(t, plane, "services", "list", "-p", "shop", "--watch")
	watch.prints("pay UpdateInProgress")
	plane.Report("mail/relay", state.Ready, "")
	plane.Report("shop/pay", state.Ready, "")
	watch.prints("pay Ready")
	plane.Push("b2", "Remove", "shop/pay=")
	watch.prints("being deleted")
	plane.Record(state.Removed{Key: servertest.Key("shop/pay")})
	watch.prints("pay Gone")
	watch.interrupt()
	watch.exits(0)

	const want = `NAME   STATUS                           INSTANCES   GEN   IMAGE    HOSTNAME
cart   UpdateInProgress (unconfirmed)   0/0         1     cart:1   -
pay    UpdateInProgress (unconfirmed)   0/0         1     pay:1    -
pay    Ready                            1/1         1     pay:1    -
pay    NotDeployed (unconfirmed), being deleted   1/1         1     pay:1    -
pay    Gone
`
	if watch.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", watch, want)
	}
}

func TestWatchPrintsEachDifferentListAsOneLine(t *testing.T) {
	plane := served(t)
	watch := background(t, plane, "services", "list", "--watch", "-o", "json")
	watch.prints("[]")
	plane.Stop()
	watch.prints("trying again")
	plane.Serve(server.Config{})
	watch.prints("connected")
	plane.Push("a1", "Add", "shop/cart=cart:1")
	watch.prints(`[{"name":"cart"`)
	if lists := strings.Count("\n"+watch.String(), "\n["); lists != 2 {
		t.Errorf("printed %d lists, want 2:\n%s", lists, watch)
	}
}

func TestCommitsAreReadAcrossPages(t *testing.T) {
	plane := served(t)
	const total = api.MaxLimit + 5
	events := make([]state.Event, total)
	for i := range events {
		events[i] = state.CommitRecorded{Commit: state.CommitInfo{SHA: fmt.Sprintf("%040x", i)}}
	}
	plane.Record(events...)
	client, err := api.NewClient(plane.URL, "")
	if err != nil {
		t.Fatal(err)
	}
	for limit, want := range map[int]int{0: total, 3: 3, api.MaxLimit + 2: api.MaxLimit + 2, 2 * total: total} {
		commits, err := latestCommits(t.Context(), client, limit)
		if err != nil || len(commits) != want || commits[want-1].Number != uint64(total-want+1) {
			t.Errorf("limit %d: got %d commits, %v; want the latest %d", limit, len(commits), err, want)
		}
	}
}
