package decide

import (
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

	newGeneration := created || service.Asked.Digest != m.Digest
	if newGeneration || service.Asked.Recovered {
		change.Asked = &state.Content{Digest: m.Digest, Service: m.Service}
		if service.Asked != nil {
			shareMaps(&change.Asked.Service, &service.Asked.Service)
		}
	}
	if newGeneration && !created && !service.Asked.Recovered {
		for _, field := range manifest.Diff(&service.Asked.Service, &m.Service) {
			change.Fields = append(change.Fields, field.Path)
		}
	}
	add := func(kind state.Kind) { change.Kinds = append(change.Kinds, kind) }
	switch {
	case m.Refusal != "" && (newGeneration || before.Refusal == ""):
		add(state.KindRefused)
	case m.Refusal == "" && (newGeneration || before.Refusal != ""):
		add(state.KindApplied)
	}

	restart := m.State.RestartedAt != "" && m.State.RestartedAt != before.RestartedAt
	if restart {
		change.RestartedAt = m.State.RestartedAt
	}
	stopped := m.State.Paused || m.State.Suspended
	if restart && !created && !stopped {
		add(state.KindRestarted)
		change.Restarts++
		newGeneration = true
	}
	if newGeneration {
		change.Generation++
	}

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

	if restart && !created && stopped {
		// Only the restart is refused, and its value counts as seen. Otherwise a stray
		// restartedAt would block the pause in the same commit, and every later edit.
		p.fail(change, []manifest.Problem{{
			Message: fmt.Sprintf("%s cannot be restarted while it is paused or suspended: resume it, which starts new instances", service.Key),
		}})
	}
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
