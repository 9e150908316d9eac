package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// accept makes a valid manifest the service's desired state.
func (p *planner) accept(change *state.Change, service *state.Service, m *manifest.Manifest) {
	created := service.Asked == nil || service.Presence == state.Deleted
	before := service.Desired
	if created {
		before.State, before.Refusal = manifest.State{}, ""
	}
	change.Presence, change.State, change.Refusal, change.Fault = state.Present, m.State, m.Refusal, nil
	change.Release, change.Upstream, change.Urgent = m.Release, m.Upstream, cmp.Or(m.Urgent, change.Urgent)

	// A restart of a service that is new or stopped has nothing to do, and its value counts as seen.
	restart := m.State.RestartedAt != "" && m.State.RestartedAt != before.RestartedAt
	stopped, unreleased := m.State.Stopped(), created || service.Unreleased
	if restart && (unreleased || stopped) {
		change.RestartedAt = m.State.RestartedAt
	}
	if p.gated(service) || !p.atOnce && !m.Release.IsZero() {
		change.Unreleased = unreleased
		want(change, service, m, before.Refusal, created)
	} else {
		change.Unreleased = false
		apply(change, service, m, before.Refusal, created)
	}

	add := func(kind state.Kind) { change.Kinds = append(change.Kinds, kind) }
	toggle := func(was, is bool, on, off state.Kind) {
		if is && !was {
			add(on)
		} else if was && !is {
			add(off)
		}
	}
	toggle(before.State.Paused, m.State.Paused, state.KindPaused, state.KindResumed)
	toggle(before.State.Suspended, m.State.Suspended, state.KindSuspended, state.KindReinstated)
	toggle(before.State.Exposed, m.State.Exposed, state.KindExposed, state.KindUnexposed)
	if !created && !slices.Equal(before.State.Hostnames, m.State.Hostnames) {
		add(state.KindHostnames)
	}

	if waited := service.Wanted.Restarts() && m.State.RestartedAt == before.State.RestartedAt; restart && !unreleased && stopped && !waited {
		// Only the restart is refused, and its value counts as seen. Otherwise a stray
		// restartedAt would block the pause in the same commit, and every later edit.
		p.fail(change, []manifest.Problem{{
			Message: fmt.Sprintf("%s cannot be restarted while it is paused or suspended: resume it, which starts new instances", service.Key),
		}})
	}
}

// gated reports whether a service's changes go through the gate, by the policy that the commit leaves.
func (p *planner) gated(service *state.Service) bool {
	return !p.atOnce && service.Gated(p.resolution.Settings.Release)
}

// apply gives a service a new version or a restart at once.
func apply(change *state.Change, service *state.Service, m *manifest.Manifest, refusal string, created bool) {
	newGeneration := created || service.Asked.Digest != m.Digest
	if newGeneration || service.Asked.Recovered {
		change.Asked = contentOf(m, service)
	}
	if newGeneration && !created && !service.Asked.Recovered {
		change.Fields = state.ChangedPaths(service.Asked, change.Asked)
	}
	change.Kinds = versionKinds(newGeneration, refusal, m.Refusal)
	if m.State.RestartedAt != "" && m.State.RestartedAt != change.RestartedAt {
		change.Kinds, change.RestartedAt = append(change.Kinds, state.KindRestarted), m.State.RestartedAt
		change.Restarts++
		newGeneration = true
	}
	if newGeneration {
		change.Generation++
	}
}

// want is apply for a service that goes through the gate: it leaves the released version as it is.
func want(change *state.Change, service *state.Service, m *manifest.Manifest, refusal string, created bool) {
	content := service.Newest()
	newVersion := created || content.Digest != m.Digest
	if newVersion || content.Recovered {
		content = contentOf(m, service)
	}
	if newVersion && change.Unreleased || !created && service.Asked.Recovered && service.Asked.Digest == m.Digest {
		change.Asked = content
	}
	released := state.Service{Desired: change.Desired, Asked: service.Asked}
	wanted := released.Lacks(content, m.State.RestartedAt)
	switch {
	case wanted == nil:
		change.Kinds, change.Withdraws = versionKinds(false, refusal, m.Refusal), service.Wanted != nil
	case newVersion, service.Wanted == nil, !slices.Equal(wanted.Kinds, service.Wanted.Kinds), (refusal == "") != (m.Refusal == ""),
		wanted.Restarts() && m.State.RestartedAt != service.State.RestartedAt:
		change.Wanted, change.Kinds = wanted, versionKinds(wanted.Content != nil, refusal, m.Refusal)
		if wanted.Restarts() {
			change.Kinds = append(change.Kinds, state.KindRestarted)
		}
		if change.Unreleased {
			wanted.Content = nil // it is the service's Asked, and one copy in the event will do
		}
	}
}

// versionKinds says what becomes of a service's version, given why the platform refused it before and does now.
func versionKinds(isNew bool, refusalBefore, refusal string) []state.Kind {
	switch {
	case refusal != "" && (isNew || refusalBefore == ""):
		return []state.Kind{state.KindRefused}
	case refusal == "" && (isNew || refusalBefore != ""):
		return []state.Kind{state.KindApplied}
	default:
		return nil
	}
}

func contentOf(m *manifest.Manifest, service *state.Service) *state.Content {
	content := &state.Content{Digest: m.Digest, Service: m.Service}
	if service.Asked != nil {
		shareMaps(&content.Service, &service.Asked.Service)
	}
	return content
}

// shareMaps lets a version use the unchanged maps of the one before it. Both stay in memory
// until the new one is Ready, and even a map of one label is nearly as large as the rest.
func shareMaps(next, previous *manifest.Service) {
	if maps.Equal(next.Labels, previous.Labels) && len(next.Labels) > 0 {
		next.Labels = previous.Labels
	}
	if maps.Equal(next.Annotations, previous.Annotations) && len(next.Annotations) > 0 {
		next.Annotations = previous.Annotations
	}
}
