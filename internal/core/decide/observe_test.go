package decide_test

import (
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

func TestTheFoldDropsAReportOnAnotherGeneration(t *testing.T) {
	s := ready(t, "p/a")
	second := s.commit(files{"p/a": "image: v2"})
	for _, generation := range []int64{1, 3} {
		s.record(state.Observed{Key: s.key("p/a"), Generation: generation, Report: &state.Report{Lifecycle: state.Ready}})
		s.says(second, "pending")
	}
}

func TestAFlappingServiceIsStoredOnceAMinute(t *testing.T) {
	s := ready(t, "p/a")
	stored := 0
	for second := range 180 {
		s.wait(time.Second)
		if s.report("p/a", []state.Lifecycle{state.Unavailable, state.PartiallyReady, state.Ready}[second%7%3]) {
			stored++
		}
	}
	if stored < 2 || stored > 3 {
		t.Errorf("stored %d reports in three minutes", stored)
	}
	s.says(1, "succeeded")
}

func TestARepeatIsNotStored(t *testing.T) {
	s := begin(t, files{"p/a": "image: v1"})
	if !s.report("p/a", state.UpdateInProgress) || s.report("p/a", state.UpdateInProgress) {
		t.Error("want the first report stored, and not its repeat")
	}
}

func TestAFirstDeploymentFailsAfterTheGraceAndMayRecover(t *testing.T) {
	s := begin(t, files{"p/a": "image: v1", "p/b": "image: v1"})
	s.report("p/a", state.Failed)
	s.report("p/b", state.Failed)
	s.wait(grace - time.Second)
	s.says(1, "pending")
	s.wait(time.Second)
	s.says(1, "failed")
	s.runs("p/a", 1, "v1")
	s.report("p/a", state.Ready)
	s.says(1, "failed")
	s.report("p/b", state.Ready)
	s.says(1, "succeeded")
}

func TestAFailureIsNotExcusedByTheCommitThatFixesIt(t *testing.T) {
	s := begin(t, files{"p/a": "image: v1"})
	s.report("p/a", state.Failed)
	s.wait(grace)
	fix := s.commit(files{"p/a": "image: v2"})
	s.report("p/a", state.Ready)
	s.says(1, "failed: a: Failed")
	s.says(fix, "succeeded")
}

func TestUnexposingSucceedsOnlyOnceTheRouteIsGone(t *testing.T) {
	for paused, lifecycle := range map[string]state.Lifecycle{"false": state.Ready, "true": state.Paused} {
		environment := func(exposed string) files {
			return files{"projects/p/environments/default.yaml": "services: {a: {paused: " + paused + ", exposed: " + exposed + "}}"}
		}
		s := ready(t, "p/a")
		s.commit(files{"sorsa.yaml": "platform: {baseDomain: example.com}"})
		s.commit(environment("true"))
		unexposed := s.commit(environment("false"))
		s.record(state.Observed{Key: s.key("p/a"), Generation: 1, Report: &state.Report{UID: "u", Lifecycle: lifecycle, Route: state.RouteAccepted}})
		s.says(unexposed, "pending")
		s.report("p/a", lifecycle)
		s.says(unexposed, "succeeded: 1 service")
	}
}

func TestASuccessStays(t *testing.T) {
	s := ready(t, "p/a")
	second := s.commit(files{"p/a": "image: v2"})
	s.report("p/a", state.Ready)
	s.wait(time.Hour)
	s.report("p/a", state.Failed)
	s.wait(time.Hour)
	s.says(second, "succeeded")
	s.runs("p/a", 2, "v2")
}

func TestWhatRollsBack(t *testing.T) {
	for _, c := range []struct {
		name, service string
		report        state.Lifecycle
		image         string
	}{
		{"a failure", "image: v2", state.Failed, "v1"},
		{"not a stall", "image: v2", state.UpdateInProgress, "v2"},
		{"not if turned off", "image: v2, rollout: {autoRollback: false}", state.Failed, "v2"},
		{"not after init steps", "image: v2, init: [{name: m, command: [m]}]", state.Failed, "v2"},
		{"after init steps if asked", "image: v2, init: [{name: m, command: [m]}], rollout: {autoRollback: true}", state.Failed, "v1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := ready(t, "p/a")
			second := s.commit(files{"p/a": c.service})
			s.report("p/a", c.report)
			s.wait(time.Hour)
			s.says(second, "failed")
			if got := s.service("p/a").Content().Service.Image; got != c.image {
				t.Errorf("runs %s, want %s", got, c.image)
			}
		})
	}
}

func TestARollbackNeverRollsBackAndARestartRetries(t *testing.T) {
	s := ready(t, "p/a")
	second := s.commit(files{"p/a": "image: v2"})
	for range 2 {
		s.report("p/a", state.Failed)
		s.wait(grace)
		s.runs("p/a", 3, "v1")
	}
	s.report("p/a", state.Ready)
	s.says(second, "failed: a: Failed; rolled back")
	s.commit(files{environment: "services: {a: {restartedAt: now}}"})
	s.runs("p/a", 4, "v2")
}

func TestAPauseNeverTurnsAnUnprovenReleaseGreen(t *testing.T) {
	s := ready(t, "p/a", "p/b")
	first, second := s.commit(files{"p/a": "image: v2"}), s.commit(files{"p/b": "image: v2"})
	pause := s.commit(files{environment: "services: {a: {paused: true}}"})
	s.record(state.Overridden{Key: s.key("p/b"), Override: state.OverridePaused})
	s.report("p/a", state.Paused)
	s.report("p/b", state.Paused)
	s.says(first, "superseded: superseded by c4")
	s.says(second, "pending")
	s.says(pause, "succeeded: 1 service changed, and")
}

func TestPausedThenSuspendedWinOverAnyReport(t *testing.T) {
	s := ready(t, "p/a")
	reads := func(want state.Lifecycle) {
		t.Helper()
		s.report("p/a", state.Ready)
		if got := s.service("p/a").Status(state.Circumstances{}).Lifecycle; got != want {
			t.Errorf("reads %s, want %s", got, want)
		}
	}
	s.commit(files{"sorsa.yaml": "organizations: {o: {disabled: true}}", "projects/p/project.yaml": "organization: o"})
	reads(state.Suspended)
	s.commit(files{environment: "services: {a: {paused: true}}"})
	reads(state.Paused)
}

func TestADeletionAnswersTheRolloutThatItInterrupts(t *testing.T) {
	s := ready(t, "p/a", "p/b")
	second, deletion := s.commit(files{"p/a": "image: v2"}), s.commit(files{"p/a": gone})
	s.says(second, "superseded")
	s.says(deletion, "pending")
	s.record(state.Removed{Key: s.key("p/a")})
	s.says(deletion, "succeeded")
	for commit := range s.state.OpenCommits() {
		t.Errorf("commit %d is still held in memory", commit.Number)
	}
}

func TestAnAmendedCommitAnswersForWhatItReplaces(t *testing.T) {
	s := ready(t, "p/a")
	amend := func() uint64 {
		s.record(state.CommitRecorded{Commit: state.CommitInfo{SHA: "amended"}, Replaces: true})
		return s.state.Commits
	}
	s.says(amend(), "succeeded: no service changed")
	s.commit(files{"p/a": "image: v2"})
	during := amend()
	s.says(during, "pending")
	s.report("p/a", state.Failed)
	s.wait(grace)
	s.report("p/a", state.Ready)
	s.says(during, "failed: a: Failed; rolled back")
	s.says(amend(), "failed: a: Failed; rolled back")
}

func TestASuccessNamesTheImageThatRan(t *testing.T) {
	s := ready(t, "p/a")
	s.commit(files{"p/a": "image: v2"})
	s.report("p/a", state.Failed)
	s.wait(grace)
	s.commit(files{environment: "services: {a: {paused: true}}"})
	s.commit(files{environment: gone})
	s.report("p/a", state.Ready)
	if last := s.effects.Results[len(s.effects.Results)-1].Result; last.State != state.Succeeded || last.Image != "v1" || last.Detail != "still rolled back" {
		t.Errorf("got %+v", last)
	}
}

func TestFlappingIsDampedAfterATimeoutToo(t *testing.T) {
	s := begin(t, files{"p/a": "image: v1"})
	s.wait(time.Hour)
	if !s.report("p/a", state.Unavailable) || s.report("p/a", state.UpdateInProgress) || !s.report("p/a", state.Ready) {
		t.Error("want the first report and the Ready stored, and not the one between")
	}
}
