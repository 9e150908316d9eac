package report

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func TestOnlyCountsAndTheirWordsAreMereProgress(t *testing.T) {
	previous := &resource.Status{
		Lifecycle: resource.LifecycleUpdateInProgress, Rollout: &resource.RolloutStatus{},
		Conditions: []metav1.Condition{{Type: "Ready", Reason: "RollingOut"}},
	}
	for name, c := range map[string]struct {
		change func(*resource.Status)
		want   bool
	}{
		"counts":       {func(s *resource.Status) { s.ReadyInstances, s.Detail, s.Conditions[0].Message = 2, "2 of 3", "2 of 3" }, true},
		"lifecycle":    {func(s *resource.Status) { s.Lifecycle = resource.LifecycleReady }, false},
		"generation":   {func(s *resource.Status) { s.ObservedGeneration++ }, false},
		"reason":       {func(s *resource.Status) { s.Conditions[0].Reason = "CannotPull" }, false},
		"stuck":        {func(s *resource.Status) { s.Rollout.StuckSince = new(metav1.Now()) }, false},
		"route status": {func(s *resource.Status) { s.Route = resource.RouteAccepted }, false},
	} {
		next := previous.DeepCopy()
		if c.change(next); OnlyProgress(previous, next) != c.want {
			t.Errorf("a change of %s: got %t", name, !c.want)
		}
	}
}
