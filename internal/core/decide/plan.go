// Package decide decides events: what a commit does to each service, and what an
// operator's report or the passing of time does. It does no I/O and reads no clock.
package decide

import (
	"reflect"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// Plan decides what a commit with this resolution does to the state. Recording a
// commit and previewing one both come here, so they cannot disagree.
func Plan(current *state.State, resolution manifest.Resolution, scope manifest.Scope) state.Plan {
	return planner{current: current, resolution: resolution, scope: scope}.decide()
}

// PlanAtOnce is Plan as if every gate were open, for a state in which nothing waits.
func PlanAtOnce(current *state.State, resolution manifest.Resolution, scope manifest.Scope) state.Plan {
	return planner{current: current, resolution: resolution, scope: scope, atOnce: true}.decide()
}

func (p planner) decide() state.Plan {
	current, resolution, scope := p.current, p.resolution, p.scope
	p.plan.Rules = state.CurrentRules
	p.planFaults()
	if resolution.Halted {
		p.plan.Blocked = slices.DeleteFunc(slices.Clone(resolution.Edited), func(key manifest.Key) bool { return !scope.Has(key.Project) })
	} else {
		if !reflect.DeepEqual(resolution.Settings, current.Settings) {
			p.plan.Settings = &resolution.Settings
		}
		for _, outcome := range p.outcomes() {
			p.planService(current.Service(outcome.Key), outcome)
		}
		p.planDeletions()
	}
	slices.SortFunc(p.plan.Changes, func(a, b state.Change) int { return a.Key.Compare(b.Key) })
	p.plan.Problems = manifest.SortProblems(p.plan.Problems)
	return p.plan
}

// Idle reports whether a plan leaves the state exactly as it is.
func Idle(current *state.State, plan state.Plan) bool {
	return plan.Settings == nil && len(plan.Changes) == 0 && reflect.DeepEqual(plan.Faults, current.Faults)
}

// OnlyBookkeeping reports whether a plan makes no history entry, and so gives a commit no result.
func OnlyBookkeeping(plan state.Plan) bool {
	return !slices.ContainsFunc(plan.Changes, func(c state.Change) bool { return len(c.Kinds) > 0 })
}

type planner struct {
	current    *state.State
	resolution manifest.Resolution
	scope      manifest.Scope
	atOnce     bool
	plan       state.Plan
	// removed holds the services that are known to be absent from Git, and are not yet deleted.
	removed []*state.Service
}

// planFaults carries the bad files over, and blames the commit for those that it
// brought in or changed, or that block its edits.
func (p *planner) planFaults() {
	p.plan.Faults.Halted = p.resolution.Halted
	known := map[string]string{}
	for _, fault := range p.current.Faults.Files {
		known[fault.Path] = fault.Fingerprint
	}
	for _, fault := range p.resolution.Faults {
		if !p.scope.Has(fault.Project) {
			continue
		}
		p.plan.Faults.Files = append(p.plan.Faults.Files, fault)
		fingerprint, existed := known[fault.Path]
		blocks := p.resolution.Halted && p.resolution.Touched && fault.Project == ""
		if !existed || fingerprint != fault.Fingerprint || blocks {
			p.blame(fault.Problems)
		}
	}
}

func (p *planner) blame(problems []manifest.Problem) {
	p.plan.Problems = append(p.plan.Problems, problems...)
}

// outcomes returns the resolver's outcomes, and one for each absent service that is not
// yet deleted. The resolver reports an absence only once, but any commit may release it.
func (p *planner) outcomes() []manifest.Outcome {
	outcomes := slices.Clip(p.resolution.Services)
	listed := make(map[manifest.Key]bool, len(outcomes))
	for _, outcome := range outcomes {
		listed[outcome.Key] = true
	}
	absent := func(key manifest.Key) {
		if !listed[key] {
			outcomes = append(outcomes, manifest.Outcome{Key: key})
		}
	}
	if p.resolution.Full {
		for service := range p.current.Services() {
			absent(service.Key)
		}
	} else {
		for key := range p.current.Missing() {
			absent(key)
		}
	}
	return outcomes
}

func (p *planner) planService(service *state.Service, outcome manifest.Outcome) {
	change := state.Change{Key: service.Key, Desired: service.Desired}
	switch {
	case !p.scope.Has(service.Key.Project):
		change.Fault = nil
		if service.Listed() {
			change.Presence = state.Released
		}
	case outcome.Manifest != nil:
		p.accept(&change, service, outcome.Manifest)
	case outcome.Fault != nil:
		if service.Deployed() {
			change.Presence = state.Present
		}
		p.reject(&change, outcome.Fault, service.Fault == nil || service.Fault.Fingerprint != outcome.Fault.Fingerprint)
	case !service.Deployed():
		change.Fault = nil
	default:
		unreadable := p.plan.Faults.UnreadableIn(service.Key.Project)
		if unreadable == nil {
			p.removed = append(p.removed, service)
			return
		}
		if service.Presence != state.Held {
			change.Presence = state.Unreadable
			p.reject(&change, unreadable, service.Presence != state.Unreadable)
		} else if manifest.MatchesAny(p.consents(), service.Key.String()) {
			p.fail(&change, unreadable.Problems) // the consent cannot be acted on, and must not look as if it was
		}
	}
	p.add(service, change)
}

// add keeps a change, unless it changes nothing.
func (p *planner) add(service *state.Service, change state.Change) {
	_, edited := slices.BinarySearchFunc(p.resolution.Edited, service.Key, manifest.Key.Compare)
	change.Unblocked = service.BlockedChange != nil && change.Fault == nil && !edited
	if len(change.Kinds) > 0 || change.Asked != nil || change.Withdraws || !reflect.DeepEqual(change.Desired, service.Desired) {
		p.plan.Changes = append(p.plan.Changes, change)
	}
	if edited && change.Fault != nil {
		p.plan.Blocked = append(p.plan.Blocked, service.Key)
	}
}

// reject leaves the last good state desired. Only a new fault fails the commit; a known one
// just has its line numbers updated.
func (p *planner) reject(change *state.Change, fault *manifest.Fault, isNew bool) {
	change.Fault = fault
	if isNew {
		p.fail(change, fault.Problems)
	}
}

func (p *planner) fail(change *state.Change, problems []manifest.Problem) {
	change.Kinds = append(change.Kinds, state.KindRejected)
	change.Failure = problems[0].String()
	p.blame(problems)
}
