package reviewer

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/forge/forgetest"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/internal/testenv/manual"
)

var (
	valid   = files{here: descriptor("cart", "2")}
	invalid = files{here: descriptor("cart", "2") + "  imag: typo\n"}
)

// branch makes the head of a pull request, and its ref.
func (w *world) branch(number int, parent string, changes files) string {
	head := w.commit(parent, changes)
	w.git("update-ref", fmt.Sprintf("refs/pull/%d/head", number), head)
	w.git("update-ref", fmt.Sprintf("refs/merge-requests/%d/head", number), head)
	return head
}

func (w *world) open(pulls ...forgetest.Pull) {
	w.notify(func(s *forgetest.State) { s.Pulls = pulls })
}

// wouldMerge checks which of the open pull requests the forge would let merge.
func (w *world) wouldMerge(when string, want ...int) {
	w.t.Helper()
	var got []int
	for _, pull := range w.forge.State().Pulls {
		if w.forge.WouldMerge(pull.Number, name) {
			got = append(got, pull.Number)
		}
	}
	same(w.t, "pull requests that would merge "+when, got, want)
}

func TestTheMergeQueueStopsTwoChangesThatAreValidOnlyApart(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitHub, func(t *testing.T, w *world) {
		pay, payAgain := files{there: descriptor("pay", "1")}, files{elsewhere: descriptor("pay", "2")}
		first := forgetest.Pull{Number: 1, Head: w.branch(1, w.main, pay), Branch: "a", Base: "main"}
		second := forgetest.Pull{Number: 2, Head: w.branch(2, w.main, payAgain), Branch: "b", Base: "main"}
		w.open(first, second)
		wait(5 * time.Second)
		w.wouldMerge("before the queue", 1, 2)

		ahead := w.commit(w.main, files{"README.md": "So that the queue's commits are not the heads\n"})
		first.Queued = w.commit(ahead, pay)
		second.Queued = w.commit(first.Queued, payAgain)
		other := w.commit(w.main, valid)
		w.git("update-ref", "refs/heads/gh-readonly-queue/main/pr-1-"+w.main, first.Queued)
		w.git("update-ref", "refs/heads/gh-readonly-queue/main/pr-2-"+first.Queued, second.Queued)
		w.git("update-ref", "refs/heads/gh-readonly-queue/main-2/pr-3-"+w.main, other)
		w.open(first, second)
		w.wouldMerge("from the queue", 1)

		seen := w.forge.State()
		same(t, "the second's statuses", seen.States(second.Queued, name), []string{"failure"})
		same(t, "statuses in another branch's queue", seen.States(other, name), nil)
		same(t, "comments", len(seen.Comments), 2)
		w.quietly("sorsa restarts", w.restart)
	})
}

func TestAStackMergesUpToItsFirstInvalidLayer(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitHub, func(t *testing.T, w *world) {
		bottom := w.branch(1, w.main, files{there: descriptor("pay", "1")})
		middle := w.branch(2, bottom, valid)
		top := w.branch(3, middle, invalid)
		aside := w.branch(4, w.main, valid)
		w.open(
			forgetest.Pull{Number: 1, Head: bottom, Branch: "a", Base: "main"},
			forgetest.Pull{Number: 2, Head: middle, Branch: "b", Base: "a"},
			forgetest.Pull{Number: 3, Head: top, Branch: "c", Base: "b"},
			forgetest.Pull{Number: 4, Head: aside, Branch: "d", Base: "release"},
		)
		wait(10 * time.Second)
		w.wouldMerge("as a stack", 1, 2)
		seen := w.forge.State()
		same(t, "the top's statuses", seen.States(top, name), []string{"failure"})
		same(t, "statuses on a pull request into another branch", seen.States(aside, name), nil)
	})
}

// onGitLab runs a test with a valid and then an invalid merge request, of which only the first may ever merge.
func onGitLab(t *testing.T, test func(w *world, pull forgetest.Pull, mergeable []int)) {
	t.Helper()
	for title, c := range map[string]struct {
		changes   files
		mergeable []int
	}{"valid": {valid, []int{1}}, "invalid": {invalid, nil}} {
		t.Run(title, func(t *testing.T) {
			inWorld(t, forge.GitLab, func(_ *testing.T, w *world) {
				test(w, forgetest.Pull{Number: 1, Head: w.branch(1, w.main, c.changes), Branch: "topic", Base: "main"}, c.mergeable)
			})
		})
	}
}

// runPipeline starts a pipeline for merge request 1 with no webhook, and returns its ID.
func (w *world) runPipeline(merged string) (id int64) {
	w.forge.Change(func(s *forgetest.State) { id = s.RunFor(1, merged) })
	return id
}

func (w *world) planIsIn(pipeline int64) {
	w.t.Helper()
	statuses := w.forge.State().Statuses
	if len(statuses) == 0 || statuses[len(statuses)-1].Pipeline != pipeline {
		w.t.Errorf("got %+v, want the last in pipeline %d", statuses, pipeline)
	}
}

func TestThePlanGatesAMergedResultsPipelineAndEachRerun(t *testing.T) {
	t.Parallel()
	onGitLab(t, func(w *world, pull forgetest.Pull, mergeable []int) {
		w.notify(func(s *forgetest.State) {
			s.Pulls = []forgetest.Pull{pull}
			s.RunFor(1, "merged1")
		})
		w.wouldMerge("at first", mergeable...)
		w.planIsIn(1)
		w.quietly("nothing changes", func() {
			w.restart()
			wait(time.Hour)
		})

		rerun := w.runPipeline("merged2")
		wait(time.Minute + time.Second)
		w.wouldMerge("after a re-run", mergeable...)
		w.planIsIn(rerun)

		w.stop()
		rerun = w.runPipeline("merged2")
		w.restart()
		w.wouldMerge("after a re-run while sorsa was down", mergeable...)
		w.planIsIn(rerun)
		same(w.t, "statuses", len(w.forge.State().Statuses), 3)
	})
}

func TestAPipelinesWebhookBringsAFailingPlanToItAtOnce(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitLab, func(_ *testing.T, w *world) {
		w.propose(w.main, invalid)
		wait(90 * time.Second)
		w.notify(func(s *forgetest.State) { s.RunFor(1, "") })
		w.wouldMerge("after a re-run")
	})
}

func TestAPlanThatIsReadyBeforeThePipelineFollowsIt(t *testing.T) {
	t.Parallel()
	onGitLab(t, func(w *world, pull forgetest.Pull, mergeable []int) {
		w.open(pull)
		w.wouldMerge("before its CI has started")
		pipeline := w.runPipeline("")
		wait(5 * time.Second)
		w.wouldMerge("once its CI has passed", mergeable...)
		w.planIsIn(pipeline)
	})
}

func TestWithNoCIThePlanAloneGates(t *testing.T) {
	t.Parallel()
	onGitLab(t, func(w *world, pull forgetest.Pull, mergeable []int) {
		w.open(pull)
		wait(5 * time.Second)
		w.wouldMerge("with no CI", mergeable...)
		wait(time.Hour)
		same(w.t, "statuses", len(w.forge.State().Statuses), 1)
	})
}

func TestAnOlderHeadsPlanNeverReachesTheNewHeadsPipeline(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitLab, func(t *testing.T, w *world) {
		broken := w.branch(1, w.propose(w.main, valid), invalid)
		w.forge.Change(func(s *forgetest.State) {
			s.Pulls[0].Head = broken
			s.RunFor(1, "merged")
		})
		wait(2 * time.Minute)
		w.wouldMerge("after a push with no webhook")
		same(t, "statuses on the new pipeline", w.forge.State().States("merged", name), []string{"failed"})
		same(t, "problem", *w.problem.Load(), nil)
	})
}

func TestAForksPipelineIsGatedOnlyIfTheTokenMayWriteToTheFork(t *testing.T) {
	t.Parallel()
	for member, mergeable := range map[bool][]int{true: nil, false: {1}} {
		inWorld(t, forge.GitLab, func(t *testing.T, w *world) {
			head := w.branch(1, w.main, invalid)
			w.notify(func(s *forgetest.State) {
				s.MemberOfFork, s.Pulls = member, []forgetest.Pull{{Number: 1, Head: head, Branch: "main", Base: "main", Fork: true}}
				s.RunFor(1, "")
			})
			w.wouldMerge("from a fork", mergeable...)
			w.answered(head, "failed", "imag")
			w.quietly("nothing changes", func() { wait(time.Hour) })
			same(t, "problem", *w.problem.Load(), nil)

			// A maintainer runs the pipeline in the project itself.
			w.notify(func(s *forgetest.State) { s.Pipelines[s.RunFor(1, "merged")-1].InFork = false })
			w.wouldMerge("once its pipeline runs in the project")
		})
	}
}

func TestTheManualSaysWhatGitLabCannotGate(t *testing.T) {
	t.Parallel()
	_, cases, _ := strings.Cut(manual.Read(t, "forges.md").Prose, "cannot be gated")
	for _, gap := range []string{"passes before sorsa has seen it", "runs in a fork", fmt.Sprintf("more than %.0f s to start", pipelineTime.Seconds())} {
		if !strings.Contains(cases, gap) {
			t.Errorf("docs/forges.md does not list %q among the cases that cannot be gated", gap)
		}
	}
}

func TestAPlanOutlastsALockOut(t *testing.T) {
	t.Parallel()
	for kind, code := range map[forge.Kind]int{forge.GitHub: http.StatusForbidden, forge.GitLab: http.StatusMethodNotAllowed} {
		inWorld(t, kind, func(t *testing.T, w *world) {
			w.forge.Change(func(s *forgetest.State) {
				s.Intercept = func(rw http.ResponseWriter, r *http.Request, _ http.Handler) bool {
					if r.Method != http.MethodGet {
						rw.WriteHeader(code)
					}
					return r.Method != http.MethodGet
				}
			})
			head := w.propose(w.main, valid)
			wait(40 * time.Second)
			w.forge.Recover()
			wait(time.Minute)
			w.wouldMerge("after the lock-out", 1)
			w.answered(head, "success", "cart:2")
			same(t, "problem", *w.problem.Load(), nil)
		})
	}
}

func TestAHeadThatGitDoesNotHaveFailsWithTheReasonUntilItComes(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitHub, func(t *testing.T, w *world) {
		head := w.commit(w.main, valid)
		w.git("checkout", "--quiet", "--detach", w.main)
		object, aside := filepath.Join(w.dir, ".git", "objects", head[:2], head[2:]), filepath.Join(t.TempDir(), "object")
		must(t, os.Rename(object, aside))
		w.list(head)
		wait(time.Minute)
		w.answered(head, "failure: no plan for this pull request: ", "Git does not serve")
		w.wouldMerge("with no plan")

		must(t, os.Rename(aside, object))
		w.publishRef(head)
		wait(2 * time.Minute)
		w.wouldMerge("once Git has it", 1)
		same(t, "the reason is gone", strings.Contains(w.forge.State().Comments[0].Body, "no plan"), false)
	})
}

func TestWhileGitFailsNothingIsPlannedAndAFailingPlanStillGates(t *testing.T) {
	t.Parallel()
	inWorld(t, forge.GitLab, func(t *testing.T, w *world) {
		w.propose(w.main, invalid)
		w.store.SetLive(func(live *statestore.Live) { live.GitProblem = "too many requests" })
		other := w.branch(2, w.main, valid)
		w.notify(func(s *forgetest.State) {
			s.Pulls = append(s.Pulls, forgetest.Pull{Number: 2, Head: other, Branch: "other", Base: "main"})
			s.RunFor(1, "")
		})
		wait(time.Hour)
		w.wouldMerge("while Git fails")
		same(t, "comments while Git fails", len(w.forge.State().Comments), 1)

		w.store.SetLive(func(live *statestore.Live) { live.GitProblem = "" })
		wait(5 * time.Second)
		w.wouldMerge("once Git answers", 2)
	})
}
