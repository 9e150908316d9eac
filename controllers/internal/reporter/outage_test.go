package reporter_test

import (
	"testing"
	"time"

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
