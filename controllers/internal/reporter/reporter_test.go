package reporter_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/controllers/internal/reporter"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/forge/forgetest"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/journal"
)

const name = "sorsa/prod"

// world is a reporter between a real journal and a stand-in for a forge, on a clock that skips every wait.
type world struct {
	t       *testing.T
	forge   *forgetest.Server
	store   *statestore.Store
	stop    func()
	problem atomic.Value
}

func inWorld(t *testing.T, test func(*world)) {
	t.Helper()
	onForge(t, forge.GitHub, test)
}

func onForge(t *testing.T, kind forge.Kind, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, forge: forgetest.New(kind), stop: func() {}}
		events, err := journal.Open("journal", journal.Options{FS: vfs.NewMem()})
		w.must(err)
		defer events.Close()
		w.store, err = statestore.Open(events, time.Now)
		w.must(err)
		defer func() { w.stop() }()
		w.restart()
		test(w)
	})
}

func (w *world) restart() {
	w.stop()
	ctx, cancel := context.WithCancel(w.t.Context())
	done := make(chan struct{})
	w.stop = func() { cancel(); <-done }
	w.problem.Store("")
	config := reporter.Config{
		Store: w.store, Forge: w.forge.Client(w.t), Name: name, Branch: "main", PublicURL: "https://sorsa.example.com",
		Show: func(err error) { w.problem.Store(strings.TrimSuffix(fmt.Sprint(err), "<nil>")) },
	}
	go func() {
		defer close(done)
		if err := reporter.Run(ctx, config); err != nil {
			w.t.Error(err)
		}
	}()
	synctest.Wait()
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) wait(span time.Duration) {
	time.Sleep(span)
	synctest.Wait()
}

// record appends events in one batch, and gives the reporter time for a few posts.
func (w *world) record(events ...state.Event) {
	w.t.Helper()
	w.must(w.store.Record(events...))
	w.wait(5 * time.Second)
}

func (w *world) same(what string, got, want any) {
	w.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// posted checks the statuses that the forge has taken, each as "sha state".
func (w *world) posted(want ...string) {
	w.t.Helper()
	var got []string
	for _, status := range w.forge.State().Statuses {
		got = append(got, status.SHA+" "+status.State)
	}
	w.same("statuses", got, want)
}

func (w *world) calls() int { return len(w.forge.State().Calls) }

var cart = manifest.Key{Project: "shop", Name: "cart"}

// idle is a commit that changes no service.
func idle(sha string) state.CommitRecorded {
	return state.CommitRecorded{Commit: state.CommitInfo{SHA: sha}, Report: true}
}

func deploy(sha string, generation int64) state.CommitRecorded {
	commit := idle(sha)
	commit.Changes = []state.Change{{
		Key: cart, Kinds: []state.Kind{state.KindApplied}, Desired: state.Desired{Presence: state.Present, Generation: generation},
		Asked: &state.Content{Digest: sha, Service: manifest.DefaultService()},
	}}
	return commit
}

func backlog(commit state.CommitRecorded) state.CommitRecorded {
	commit.Backlog = true
	return commit
}

func ready(generation int64) state.Observed {
	return state.Observed{Key: cart, Generation: generation, Report: &state.Report{Lifecycle: state.Ready}}
}

func TestEachVerdictIsPostedOnceAndNothingAtRest(t *testing.T) {
	inWorld(t, func(w *world) {
		w.record(deploy("c1", 1))
		w.record(deploy("c2", 2))
		w.restart()
		w.wait(time.Hour)
		w.same("calls", w.calls(), 3)

		w.record(ready(2))
		w.posted("c1 pending", "c2 pending", "c1 error", "c2 success")
		w.same("the superseded", w.forge.State().Statuses[2], forgetest.Status{
			SHA: "c1", Name: name, State: "error", Description: "superseded by c2", Link: "https://sorsa.example.com/commits/c1",
		})
		before := w.calls()
		w.restart()
		w.wait(time.Hour)
		w.same("calls at rest", w.calls(), before)
	})
}

func TestImportedHistoryIsNotPostedAndNothingIsMidFetch(t *testing.T) {
	inWorld(t, func(w *world) {
		imported, behind := idle("c0"), deploy("c1", 1)
		imported.Report, imported.Behind, behind.Behind = false, true, true
		w.record(imported, behind)
		w.posted()
		w.record(deploy("c2", 2))
		w.posted("c2 pending", "c1 error")
	})
}

func TestAfterARateLimitOnlyTheLatestStatesGoNewestFirst(t *testing.T) {
	inWorld(t, func(w *world) {
		w.forge.Answer(http.StatusTooManyRequests, "slow down", "Retry-After", "120")
		w.record(deploy("c1", 1))
		w.forge.Recover()
		w.record(ready(1), deploy("c2", 2))
		w.record(ready(2), idle("c3"))
		w.wait(104 * time.Second)
		w.same("calls during the wait", w.calls(), 1)
		w.wait(10 * time.Second)
		w.posted("c3 success", "c2 success", "c1 success")
		w.same("problem", w.problem.Load(), "")
	})
}

func TestAnOutageIsNotHammeredAndLosesNothing(t *testing.T) {
	for _, code := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusInternalServerError, http.StatusBadGateway} {
		inWorld(t, func(w *world) {
			w.forge.Answer(code, "trouble")
			var commits []state.Event
			for i := range 50 {
				commits = append(commits, idle(fmt.Sprint("c", i)))
			}
			w.record(commits...)
			w.wait(time.Hour)
			if w.calls() > 250 || !strings.Contains(w.problem.Load().(string), "trouble") {
				w.t.Errorf("%d: %d calls in an hour, and the problem is %q", code, w.calls(), w.problem.Load())
			}
			w.forge.Recover()
			w.wait(6 * time.Minute)
			w.same("statuses", len(w.forge.State().Statuses), 50)
			w.same("problem", w.problem.Load(), "")
		})
	}
}

func TestARefusedCommitHoldsUpNoOtherAndIsGivenUp(t *testing.T) {
	inWorld(t, func(w *world) {
		w.forge.Change(func(s *forgetest.State) { s.Unknown = []string{"c2"} })
		w.record(idle("c1"), idle("c2"), idle("c3"))
		w.posted("c3 success", "c1 success")
		w.wait(time.Minute)
		commit, err := w.store.Commit("c2")
		w.must(err)
		w.same("reason", commit.Undeliverable, "set the status of c2: forge.example.com answered 422: No commit found for SHA: c2")
		w.same("problem", w.problem.Load(), commit.Undeliverable)

		before := w.calls()
		w.restart()
		w.wait(time.Hour)
		w.same("calls after giving up", w.calls(), before)
	})
}

func TestAPostWhoseAnswerWasLostIsNotRepeated(t *testing.T) {
	for _, crash := range []bool{false, true} {
		inWorld(t, func(w *world) {
			w.forge.Change(func(s *forgetest.State) {
				s.Intercept = func(rw http.ResponseWriter, r *http.Request, forge http.Handler) bool {
					s.Intercept = nil
					forge.ServeHTTP(httptest.NewRecorder(), r)
					rw.WriteHeader(http.StatusGatewayTimeout)
					return true
				}
			})
			w.must(w.store.Record(idle("c1")))
			if synctest.Wait(); crash {
				w.restart()
			}
			w.wait(time.Minute)
			w.posted("c1 success")
			commit, err := w.store.Commit("c1")
			w.must(err)
			w.same("owed", commit.NeedsPosting(), false)
		})
	}
}

func TestALostJournalTakesBackNoAnswer(t *testing.T) {
	inWorld(t, func(w *world) {
		w.forge.Change(func(s *forgetest.State) {
			s.Statuses = []forgetest.Status{
				{SHA: "c1", Name: name, State: "failure"}, {SHA: "c2", Name: name, State: "pending"}, {SHA: "c4", Name: name, State: "success"},
			}
		})
		// While the forge cannot say what it has, nothing may overwrite it.
		w.forge.Change(func(s *forgetest.State) {
			s.Intercept = func(rw http.ResponseWriter, r *http.Request, _ http.Handler) bool {
				if r.Method == http.MethodGet {
					rw.WriteHeader(http.StatusBadGateway)
				}
				return r.Method == http.MethodGet
			}
		})
		w.record(backlog(deploy("c1", 1)), backlog(deploy("c2", 2)), backlog(deploy("c3", 3)), backlog(deploy("c4", 4)))
		w.forge.Recover()
		w.wait(time.Minute)
		w.record(ready(4))
		w.posted("c1 failure", "c2 pending", "c4 success", "c3 error", "c2 error")
	})
}

func TestACommitThatComesAgainIsPendingAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.record(deploy("c1", 1), ready(1))
		w.record(deploy("c2", 2), ready(2))
		w.record(deploy("c1", 3))
		w.posted("c1 success", "c2 success", "c1 pending")
	})
}

func TestACommitForcedBackWhileSorsaIsDownDoesNotKeepItsOldSuccess(t *testing.T) {
	inWorld(t, func(w *world) {
		w.record(deploy("c1", 1), ready(1))
		w.record(deploy("c2", 2), ready(2))
		w.stop()
		w.record(state.HistoryRewritten{From: "c2"}, backlog(deploy("c1", 3)))
		w.restart()
		w.record(deploy("c3", 4))
		w.posted("c1 success", "c2 success", "c1 pending", "c3 pending", "c1 error")
	})
}

// whileDown records events with no reporter running, and then starts one.
func (w *world) whileDown(events ...state.Event) {
	w.t.Helper()
	w.stop()
	w.record(events...)
	w.restart()
	w.wait(time.Minute)
}

// answeredElsewhere puts a status on the forge, as another leader or a lost journal would have.
func (w *world) answeredElsewhere(sha, word string) {
	w.forge.Change(func(s *forgetest.State) {
		s.Statuses = append(s.Statuses, forgetest.Status{SHA: sha, Name: name, State: word})
	})
}

func (w *world) states(sha string, want ...string) {
	w.t.Helper()
	w.same("states of "+sha, w.forge.State().States(sha, name), want)
}

func committed(commit state.CommitRecorded, fromNow time.Duration) state.CommitRecorded {
	commit.Commit.CommittedAt = time.Now().Add(fromNow)
	return commit
}

func TestCommitsPushedAgainAfterARewindDoNotKeepTheirOldSuccess(t *testing.T) {
	// A commit is owed to a later process if it was pushed while sorsa was down, or recorded just before a crash.
	for _, pushedWhileDown := range []bool{true, false} {
		inWorld(t, func(w *world) {
			// The committer's clock is wrong, so only the SHAs say that these are the same commits.
			release := func(sha string, generation int64) state.CommitRecorded {
				commit := committed(deploy(sha, generation), 24*time.Hour)
				commit.Backlog = pushedWhileDown
				return commit
			}
			for i, sha := range []string{"c1", "c2", "c3"} {
				w.record(release(sha, int64(i+1)), ready(int64(i+1)))
			}
			w.record(state.HistoryRewritten{From: "c3"}, deploy("c1", 4), ready(4))
			var long []state.Event
			for i := range 600 {
				long = append(long, state.CommitRecorded{Commit: state.CommitInfo{SHA: fmt.Sprint("filler", i)}})
			}
			w.record(long...)
			w.whileDown(release("c2", 5), release("c3", 6))
			w.states("c2", "success", "error")
			w.states("c3", "success", "pending")
		})
	}
}

func TestAHeadThatMeansSomethingNewDoesNotKeepItsOldSuccess(t *testing.T) {
	inWorld(t, func(w *world) {
		w.record(deploy("c1", 1), ready(1))
		w.whileDown(backlog(deploy("c1", 2)))
		w.states("c1", "success", "pending")
	})
}

func TestARewindMayWithdrawCommitsThatTheJournalNeverHad(t *testing.T) {
	inWorld(t, func(w *world) {
		older := committed(deploy("c2", 3), -time.Hour)
		w.answeredElsewhere("c2", "success")
		w.record(backlog(deploy("c3", 1)), ready(1))
		w.record(state.HistoryRewritten{From: "c3"}, deploy("c1", 2), ready(2))
		// This one was made after the rewind, so its outcome can only be of the deployment that the journal missed.
		newer := committed(deploy("c4", 4), 0)
		w.answeredElsewhere("c4", "success")
		w.whileDown(backlog(older), backlog(newer))
		w.states("c2", "success", "error")
		w.states("c4", "success")
	})
}

func TestAnOutcomeThatFollowsOurOwnPendingStandsEvenOnACommitThatCameAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.record(deploy("c1", 1), ready(1))
		w.record(deploy("c2", 2), ready(2))
		w.record(state.HistoryRewritten{From: "c2"}, deploy("c1", 3))
		w.answeredElsewhere("c1", "success")
		w.whileDown(backlog(deploy("c3", 4)))
		w.states("c1", "success", "pending", "success")
	})
}

func TestACommitThatComesAgainToTheSameVerdictGetsItsNewReason(t *testing.T) {
	inWorld(t, func(w *world) {
		w.record(deploy("c1", 1), deploy("c2", 2))
		w.whileDown(state.HistoryRewritten{From: "c2"}, backlog(deploy("c1", 3)), backlog(deploy("c3", 4)))
		status, err := w.forge.Client(w.t).Status(w.t.Context(), "c1", name)
		w.must(err)
		w.same("reason", status.Description, "superseded by c3")
	})
}
