package reporter_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/forge/forgetest"
)

func TestEveryVerdictFollowsSoonAfterALockOut(t *testing.T) {
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab} {
		for _, code := range []int{http.StatusMovedPermanently, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone} {
			onForge(t, kind, func(w *world) {
				w.forge.Answer(code, http.StatusText(code))
				w.record(idle("c1"))
				w.wait(40 * time.Second)
				w.record(idle("c2"))
				w.forge.Recover()
				w.wait(time.Minute)
				w.states("c1", "success")
				w.states("c2", "success")
				w.same("problem", w.problem.Load(), "")
			})
		}
	}
}

func TestTheHeadIsNeverGivenUp(t *testing.T) {
	inWorld(t, func(w *world) {
		w.forge.Change(func(s *forgetest.State) { s.Unknown = []string{"c2"} })
		w.record(idle("c1"), idle("c2"))
		w.wait(time.Hour)
		w.posted("c1 success")
		w.forge.Change(func(s *forgetest.State) { s.Unknown = nil })
		w.wait(35 * time.Second)
		w.posted("c1 success", "c2 success")
	})
}

// pipelines checks the state of each of GitLab's pipelines, oldest first.
func (w *world) pipelines(want ...string) {
	w.t.Helper()
	var got []string
	seen := w.forge.State()
	for _, pipeline := range seen.Pipelines {
		got = append(got, pipeline.Source+" "+seen.PipelineState(pipeline.ID))
	}
	w.same("pipelines", got, want)
}

func (w *world) runCI(sha string) {
	w.forge.Change(func(s *forgetest.State) {
		s.Run(forgetest.Pipeline{Source: forgetest.FromPush, SHA: sha, Ref: "main", CI: "success"})
	})
}

func TestOnGitLabAPendingThatCameBeforeThePipelineIsEnded(t *testing.T) {
	for _, restart := range []bool{false, true} {
		onForge(t, forge.GitLab, func(w *world) {
			w.record(deploy("c1", 1))
			w.runCI("c1")
			if restart {
				w.restart()
			}
			w.record(ready(1))
			w.pipelines("external success", "push success")
			w.posted("c1 pending", "c1 success")
		})
	}
}

func TestOnGitLabASupersededCommitDoesNotCancelItsCI(t *testing.T) {
	onForge(t, forge.GitLab, func(w *world) {
		w.runCI("c1")
		w.record(deploy("c1", 1))
		w.record(deploy("c2", 2))
		w.states("c1", "pending", "skipped")
		w.pipelines("push success", "external pending")
	})
}

func TestAGitLabWithoutSkippedLeavesNoCommitPending(t *testing.T) {
	onForge(t, forge.GitLab, func(w *world) {
		w.forge.Change(func(s *forgetest.State) { s.NoSkipped = true })
		w.record(deploy("c1", 1))
		w.record(deploy("c2", 2))
		w.states("c1", "pending", "canceled")
	})
}

func TestAnEarlierReleasesCanceledIsNotPostedAgainAsSkipped(t *testing.T) {
	onForge(t, forge.GitLab, func(w *world) {
		w.record(deploy("c1", 1))
		w.answeredElsewhere("c1", "canceled")
		w.whileDown(deploy("c2", 2))
		w.states("c1", "pending", "canceled")
	})
}
