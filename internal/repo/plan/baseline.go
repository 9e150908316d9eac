package plan

import (
	"maps"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// A baseline is the state that a journal would hold at the base.
type baseline struct {
	state *state.State
	live  map[manifest.Key]*state.Status
	// unknown holds the services that are invalid or unreadable in the base, so that their content is unknown.
	unknown map[manifest.Key]bool
}

// apply folds an event into the baseline. Only a rollout is known by its sequence, and a plan makes at most one.
func (b *baseline) apply(event state.Event) {
	b.state.Apply(state.Stamp{Sequence: plannedRollout}, event, &state.Effects{})
}

// baseline records the base in an empty state, and then adds what only a journal knows.
func (c *computation) baseline() *baseline {
	b := &baseline{state: state.New(), live: map[manifest.Key]*state.Status{}, unknown: map[manifest.Key]bool{}}
	b.apply(state.CommitRecorded{Plan: decide.PlanAtOnce(b.state, c.base, c.Scope)})
	if c.base.Halted {
		b.state.Settings = c.head.Settings
	}
	if c.Live == nil && len(c.written) == 0 {
		return b
	}
	services := map[manifest.Key]*state.Service{}
	for service := range b.state.Services() {
		services[service.Key] = new(*service)
	}
	if c.Live == nil {
		for key, written := range c.written {
			// An invalid service most likely runs its last valid version.
			if service := services[key]; service != nil {
				b.assume(service, manifestOf(c.head, key), &state.Status{Paused: written.Paused, Exposed: written.Exposed, Suspended: written.Suspended})
			}
		}
	} else {
		for _, status := range c.statuses {
			if key := status.Key(); !c.part.skipped.Has(key.Project) {
				if services[key] == nil {
					services[key] = &state.Service{Key: key}
				}
				c.learn(b, services[key], &status)
			}
		}
	}
	b.state = state.Resume(b.state.Summary, slices.Collect(maps.Values(services)), slices.Collect(b.state.OpenCommits()))
	return b
}

func manifestOf(r manifest.Resolution, key manifest.Key) *manifest.Manifest {
	i, found := slices.BinarySearchFunc(r.Services, key, func(o manifest.Outcome, key manifest.Key) int { return o.Key.Compare(key) })
	if !found {
		return nil
	}
	return r.Services[i].Manifest
}

// learn brings a service into line with its live status. If the base has a valid version, that is the one compared.
func (c *computation) learn(b *baseline, service *state.Service, status *state.Status) {
	unreadable := b.state.Faults.UnreadableIn(service.Key.Project)
	switch {
	case service.InGit():
	case status.Deleting && status.Lifecycle == state.NotDeployed:
		service.Generation = status.Generation
		return
	case status.DeletionHeld, status.Deleting: // or it waits for a new service
		b.assume(service, manifestOf(c.head, service.Key), status)
		service.Presence = state.Held
	case service.Fault != nil, c.base.Halted:
		b.assume(service, manifestOf(c.head, service.Key), status)
	case unreadable != nil:
		b.assume(service, manifestOf(c.head, service.Key), status)
		service.Presence, service.Fault = state.Unreadable, unreadable
	default:
		return // most likely it came after the base
	}
	b.live[service.Key], service.Generation, service.Override = status, status.Generation, status.Override
	if status.RolledBack {
		service.Rollback = &state.Rollback{To: service.Asked}
	}
	c.learnRelease(service, status)
}

// assume deploys a service that the base has no valid version of. Whatever its
// status does not say is taken to be as in the head.
func (b *baseline) assume(service *state.Service, head *manifest.Manifest, status *state.Status) {
	if head == nil {
		head = &manifest.Manifest{Digest: "-", Service: manifest.DefaultService()}
	}
	service.Presence, service.Asked = state.Present, &state.Content{Digest: status.Digest, Service: head.Service}
	service.RestartedAt = head.State.RestartedAt
	service.State = manifest.State{Paused: status.Paused, Exposed: status.Exposed, Suspended: status.Suspended, RestartedAt: head.State.RestartedAt, Hostnames: head.State.Hostnames}
	if status.Override == state.OverridePaused {
		service.State.Paused = head.State.Paused
	}
	if status.Digest == head.Digest {
		service.Refusal = head.Refusal
		return
	}
	b.unknown[service.Key] = true
	if status.Image != "" && !status.RolledBack {
		service.Asked.Service.Image = status.Image
	}
}

// record folds the planner's decision, and returns in key order each service that
// it changed, that the change may have been meant for, or whose hostname moves.
func (b *baseline) record(decided state.Plan, head manifest.Resolution, scope manifest.Scope) []*transition {
	oldDomain, newDomain := b.state.Settings.BaseDomain, b.state.Settings.BaseDomain
	if decided.Settings != nil {
		newDomain = decided.Settings.BaseDomain
	}
	transitions := map[manifest.Key]*transition{}
	note := func(c state.Change) {
		if scope.Has(c.Key.Project) {
			transitions[c.Key] = &transition{
				Change: c, before: b.state.Service(c.Key), live: b.live[c.Key], unknown: b.unknown[c.Key], oldDomain: oldDomain, newDomain: newDomain,
			}
		}
	}
	if oldDomain != newDomain {
		for service := range b.state.Services() {
			note(state.Change{Key: service.Key})
		}
	}
	for _, outcome := range head.Services {
		note(state.Change{Key: outcome.Key})
	}
	for _, c := range decided.Changes {
		note(c)
	}
	b.apply(state.CommitRecorded{Plan: decided})
	for key, t := range transitions {
		t.after = b.state.Service(key)
	}
	return slices.SortedFunc(maps.Values(transitions), func(a, b *transition) int { return a.Key.Compare(b.Key) })
}
