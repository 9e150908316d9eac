package health_test

import (
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/server/health"
)

func TestOnlyAConfirmedReadyWithNothingElseToSayIsHealthy(t *testing.T) {
	spoilers := []func(*state.Status){
		func(s *state.Status) { s.Confirmed = false },
		func(s *state.Status) { s.RolledBack = true },
		func(s *state.Status) { s.DeletionHeld = true },
		func(s *state.Status) { s.Override = state.OverrideHandsOff },
		func(s *state.Status) { s.Problems = make([]manifest.Problem, 1) },
		func(s *state.Status) { s.BlockedChange = &state.BlockedChange{} },
		func(s *state.Status) { s.LastRun = &state.Run{State: "failed"} },
		func(s *state.Status) { s.Route = "rejected" },
		func(s *state.Status) { s.Waiting = &state.WaitingChange{} },
	}
	for _, lifecycle := range append(state.Lifecycles(), "", "Unheard") {
		for chosen := range 1 << len(spoilers) {
			status := state.Status{Lifecycle: lifecycle, Confirmed: true, Exposed: true, Route: state.RouteAccepted}
			for i, spoil := range spoilers {
				if chosen>>i&1 == 1 {
					spoil(&status)
				}
			}
			tone := health.Of(&status).Tone
			if (tone == health.Healthy) != (lifecycle == state.Ready && chosen == 0) || lifecycle == state.Failed && tone != health.Failing {
				t.Errorf("%+v is %s", status, tone)
			}
		}
	}
}

func TestAWaitNeedsAttentionOnlyIfSomeoneMustAct(t *testing.T) {
	for blocked, want := range map[bool]health.Tone{false: health.Updating, true: health.Attention} {
		status := state.Status{Lifecycle: state.Ready, Confirmed: true, WaitingFor: state.ForUpstream, Waiting: &state.WaitingChange{Blocked: blocked}}
		if got := health.Of(&status); got.Tone != want || len(got.Qualifiers) != 1 || got.Qualifiers[0] != "waits for upstream" {
			t.Errorf("blocked is %t: got %+v", blocked, got)
		}
	}
}
