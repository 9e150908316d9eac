package plan

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
)

// podEffects says what happens to the service's pods.
func (t *transition) podEffects() []Effect {
	runs := func(s *state.Service) bool { return s.Deployed() && !s.Stopped() }
	renewed := t.has(state.KindApplied) || t.has(state.KindRestarted)
	switch {
	case t.has(state.KindDeleted):
		return []Effect{{Kind: Removes, Pods: t.pods()}}
	case t.after.Refusal != "", t.before.Override == state.OverrideHandsOff:
		return nil // nothing is written
	case runs(t.before) && !runs(t.after):
		return []Effect{{Kind: Stops, Pods: t.pods()}}
	case runs(t.before) == runs(t.after) && !renewed:
		return nil
	case !runs(t.after):
		return []Effect{{Kind: Stored}}
	}
	effects := t.onceEffects()
	wasServing := runs(t.before) && !t.before.Asked.Service.Scheduled()
	switch scheduled := t.after.Asked.Service.Scheduled(); {
	case scheduled && wasServing:
		return append(effects, Effect{Kind: Stops, Pods: t.pods()}, Effect{Kind: Scheduled})
	case scheduled:
		return append(effects, Effect{Kind: Scheduled})
	case !wasServing:
		return append(effects, Effect{Kind: Starts, Pods: minimum(t.after)})
	case t.rolls():
		return append(effects, Effect{Kind: Rolls, Pods: t.pods()})
	case t.scales():
		return append(effects, Effect{Kind: Scales})
	default:
		return append(effects, Effect{Kind: KeepsPods})
	}
}

// rolls asks the operator's own rule whether the pod template changes.
func (t *transition) rolls() bool {
	if t.asksForWhatRuns() {
		return t.has(state.KindRestarted)
	}
	runsAnotherVersion := t.unknown || t.before.Asked.Recovered || t.before.Rollback != nil || t.before.Refusal != ""
	return t.has(state.KindRestarted) || runsAnotherVersion || templateID(t.before) != templateID(t.after)
}

// asksForWhatRuns reports whether the change brings Git into line with an automatic rollback.
func (t *transition) asksForWhatRuns() bool {
	return t.live != nil && t.live.RolledBack && t.live.RunningDigest == t.after.Asked.Digest
}

// templateID is empty for a service that cannot be rendered, which the resolver does not let through.
func templateID(s *state.Service) string {
	pod, _ := podtemplate.For(s.Key.Name, new(projection.SpecOf(s.Key, &s.Asked.Service)), podtemplate.Platform{})
	return podtemplate.ID(&pod)
}

func (t *transition) scales() bool {
	before, after := &t.before.Asked.Service, &t.after.Asked.Service
	maximumChanges := before.Resources.Autoscaling.MaxInstances != after.Resources.Autoscaling.MaxInstances
	return minimum(t.before) != minimum(t.after) || !reflect.DeepEqual(before.Scaling, after.Scaling) || after.UsesScaling() && maximumChanges
}

// onceEffects names the steps that the new version runs before its pods. A restart does not run them.
func (t *transition) onceEffects() []Effect {
	var names []string
	for _, step := range t.after.Asked.Service.Init {
		if step.Once {
			names = append(names, step.Name)
		}
	}
	if len(names) == 0 || !t.has(state.KindApplied) || t.asksForWhatRuns() || t.before.Deployed() && !t.unknown && templateID(t.before) == templateID(t.after) {
		return nil
	}
	return []Effect{{Kind: RunsOnce, Detail: strings.Join(names, ", ")}}
}

// pods counts what the service runs now.
func (t *transition) pods() int {
	switch {
	case t.before.Stopped() || t.before.Asked.Service.Scheduled():
		return 0
	case t.live != nil:
		return cmp.Or(t.live.DesiredInstances, minimum(t.before))
	default:
		return minimum(t.before)
	}
}

func minimum(s *state.Service) int { return s.Asked.Service.Resources.Autoscaling.MinInstances }
