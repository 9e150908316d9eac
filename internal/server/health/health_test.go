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
