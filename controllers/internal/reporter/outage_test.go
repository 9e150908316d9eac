package reporter_test

import (
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

func TestAPendingStatusNamesAnOutageWhileItLasts(t *testing.T) {
	inWorld(t, func(w *world) {
		w.record(idle("a"), backlog(deploy("b", 1)))
		w.store.SetOperatorProblem(cart, "the operator has stopped")
		w.wait(time.Hour)
		w.record(state.ClusterChanged{Problem: "connection refused"})
		w.store.SetOperatorProblem(cart, "")
		w.record(state.ClusterChanged{})

		var descriptions []string
		for _, status := range w.forge.State().Statuses {
			descriptions = append(descriptions, status.SHA+" "+status.Description)
		}
		w.same("descriptions", descriptions, []string{
			"b waiting for 1 service", "a no service changed",
			"b waiting for 1 service: the operator has stopped",
			"b waiting for 1 service: could not reach the cluster",
			"b waiting for 1 service",
		})
	})
}

func TestAPendingStatusIsPostedAgainWhenItsReasonChanges(t *testing.T) {
	inWorld(t, func(w *world) {
		w.record(deploy("a", 1), ready(1))
		waiting := deploy("b", 1)
		change := &waiting.Changes[0]
		change.Wanted, change.Asked = &state.Wanted{Kinds: change.Kinds, Content: change.Asked}, nil
		freeze := manifest.Freeze{From: "2000-01-01T00:00", To: "2000-01-01T02:00", Reason: "Holidays"}
		waiting.Settings = &manifest.Settings{Release: manifest.Policy{Gates: manifest.Gates{Bake: "30m", Freezes: manifest.Freezes{freeze}}}}
		w.record(waiting)
		for range 3 {
			w.record(state.DriftRepaired{Key: cart})
		}
		w.wait(2 * time.Hour)
		w.record(state.ReleaseBegan{Key: cart}, ready(2), state.BakeTimed{Key: cart, Generation: 2, Phase: state.PhaseWell})
		w.wait(30 * time.Minute)
		w.record(state.Baked{Key: cart, Generation: 2})

		var descriptions []string
		for _, status := range w.forge.State().Statuses[1:] {
			descriptions = append(descriptions, status.Description)
		}
		w.same("descriptions", descriptions, []string{
			"frozen until Sat 1 Jan 02:00 UTC (Holidays); 1 service waits", "baking until 02:30 UTC", "1 service changed, and confirmed by the cluster",
		})
	})
}
