package reporter_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
)

// fetched returns commits as one fetch would record them, under some release's rules.
func fetched(rules int, commits ...state.CommitRecorded) (events []state.Event) {
	for i, commit := range commits {
		commit.Rules, commit.Behind = rules, i < len(commits)-1
		events = append(events, commit)
	}
	return events
}

func (w *world) says(sha string, parts ...string) {
	w.t.Helper()
	status, err := w.forge.Client(w.t).Status(w.t.Context(), sha, name)
	w.must(err)
	for _, part := range parts {
		if !strings.Contains(status.Description, part) {
			w.t.Errorf("the status of %s says %q, and not %q", sha, status.Description, part)
		}
	}
}

func TestTheLastCommitOfAPushAnswersForAllOfIt(t *testing.T) {
	for kind, failure := range map[forge.Kind]string{forge.GitHub: "failure", forge.GitLab: "failed"} {
		onForge(t, kind, func(w *world) {
			w.record(fetched(state.CurrentRules, deploy("bad", 1), idle("readme"))...)
			w.states("readme", "pending")
			w.record(state.DeadlineExpired{Key: cart, Commit: 1})
			w.states("readme", "pending", failure)
			w.says("readme", "bad", "cart")

			w.restart()
			w.record(ready(1)) // whatever was in the way has gone
			w.wait(time.Hour)
			w.states("bad", "pending", failure, "success")
			w.states("readme", "pending", failure, "success")
		})
	}
}

func TestAGreenStatusSaysHowManyServicesDifferFromGit(t *testing.T) {
	inWorld(t, func(w *world) {
		w.record(deploy("c1", 1), ready(1))
		w.record(state.Overridden{Key: cart, Override: state.OverrideHandsOff})
		w.record(fetched(state.CurrentRules, idle("readme"))...)
		w.states("readme", "success")
		w.says("readme", "1 service differs from Git")
	})
}

func TestNoStatusThatAnEarlierReleasePostedIsPostedAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.whileDown(append(fetched(0, deploy("bad", 1), idle("readme")), state.DeadlineExpired{Key: cart, Commit: 1},
			state.StatusDelivered{Commit: 1, Verdict: state.Failure}, state.StatusDelivered{Commit: 2, Verdict: state.Succeeded})...)
		w.same("calls", w.calls(), 0)
	})
}
