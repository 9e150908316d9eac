package projection

import (
	"cmp"
	"fmt"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// unrecordedFailure is the reason for a rollback that only the resource remembers.
const unrecordedFailure = "it failed before this journal saw it"

// adopt returns the event by which the journal, which may be new or old, learns
// what a live resource knows better; or nil if it has nothing to learn.
func (t Target) adopt(s Situation, firstLook bool) *state.Adopted {
	a := adoption{Situation: s, spec: &s.Live.Spec, marks: s.Live.Annotations}
	a.event = state.Adopted{
		Key: s.Service.Key, Generation: s.Service.Generation,
		Restarts: s.Service.Restarts, RestartedAt: s.Service.RestartedAt, Rollback: s.Service.Rollback,
	}
	unchanged := a.event

	// An old journal may remember deleting a service that has since come back.
	cameBack := a.spec.Generation > s.Service.Generation || firstLook && (s.Service.Gone || s.Service.Fault != nil)
	switch {
	case s.Service.Presence == state.Deleted && !cameBack:
		return nil
	case !s.Service.Deployed():
		a.keepUnknown()
	default:
		a.learnRollback()
		same := t.sameContent(&a)
		unusable := s.Service.Fault != nil || s.Service.Presence == state.Held || s.Faults.Halted
		if unusable && (a.diverged() && (!same || !a.sameState()) || a.level() && (!same || !a.restarted())) {
			a.keep(s.Service.Presence, s.Service.Fault, "Git has no usable descriptor, so the live spec is kept")
		} else {
			a.renumber(same)
		}
	}
	if a.event.Commit == s.Service.Commit {
		a.event.Commit = ""
	}
	if !t.Owns(s.Live) {
		a.detail = "taken over; " + a.detail
	} else if a.event == unchanged {
		return nil
	}
	if a.replacing {
		a.event.Ready = t.readyContent(s.Service, s.Live)
	}
	a.event.Detail = a.detail
	return &a.event
}

type adoption struct {
	Situation
	spec  *resource.Spec
	marks map[string]string

	event  state.Adopted
	detail string
	// replacing says that the live content is about to give way to Git's.
	replacing bool
}

// level reports whether the resource's generation is at least the journal's.
func (a *adoption) level() bool { return a.spec.Generation >= a.Service.Generation }

// diverged reports whether the resource may have had a life that the journal missed.
func (a *adoption) diverged() bool {
	if report := a.Service.Report; report != nil && report.UID != string(a.Live.UID) {
		return true
	}
	if a.level() {
		return a.spec.Generation > a.Service.Generation
	}
	// Another journal may have counted fewer commits, or a force-push withdrawn what this one has yet to write.
	return !a.InHistory || a.Service.FirstEntry != nil && a.Service.FirstEntry.Sequence < a.LastRewrite
}

// outdated reports whether the resource merely awaits a write that the journal has recorded.
func (a *adoption) outdated() bool { return !a.level() && !a.diverged() }

// stamped reports whether some sorsa wrote the resource.
func (a *adoption) stamped() bool { return a.marks[AnnotationDigest] != "" }

// restarted reports whether the resource has had every restart that the journal asks for.
func (a *adoption) restarted() bool {
	return !a.stamped() || a.marks[AnnotationRestartedAt] == a.Service.RestartedAt ||
		a.Service.State.RestartedAt == "" && !a.outdated()
}

// sameState reports whether the resource agrees with the journal in all but its content and generation.
func (a *adoption) sameState() bool {
	rolledBack := a.marks[AnnotationRejectedDigest] != ""
	return a.restarted() && rolledBack == (a.event.Rollback != nil) && a.spec.Exposed == a.Service.State.Exposed &&
		a.pausedByGit() == (a.Service.State.Paused || a.Service.State.Suspended)
}

func (a *adoption) pausedByGit() bool {
	return a.spec.Paused && a.marks[AnnotationPausedByOverride] == ""
}

func (a *adoption) liveContent() *state.Content { return contentOf(a.Service, a.Live) }

// contentOf returns what a live resource runs: as the journal has it, or else recovered from its spec.
func contentOf(service *state.Service, live *resource.AnkkaService) *state.Content {
	digest := live.Annotations[AnnotationDigest]
	for _, known := range []*state.Content{service.LastReady, service.Content()} {
		if known != nil && known.Digest == digest {
			return known
		}
	}
	recovered := Recover(&live.Spec)
	return &state.Content{Digest: cmp.Or(digest, manifest.Digest(service.Key, recovered)), Service: recovered, Recovered: true}
}

// sameContent reports whether the resource runs what the service should, after any rollback.
func (t Target) sameContent(a *adoption) bool {
	content := a.Service.Asked
	if a.event.Rollback != nil {
		content = a.event.Rollback.To
	}
	if a.stamped() {
		return a.marks[AnnotationDigest] == content.Digest
	}
	return t.runs(a.Live, a.Service.Key, content)
}

// runs reports whether a resource's spec is that of some content, whatever its counters and state.
func (t Target) runs(live *resource.AnkkaService, key manifest.Key, content *state.Content) bool {
	intent, _ := t.Intent(&state.Service{Key: key, Asked: content}, live)
	want, has := intent.Spec, live.Spec
	want.Generation, want.Restarts, want.Paused, want.Exposed, want.Database = has.Generation, has.Restarts, has.Paused, has.Exposed, has.Database
	return sameSpec(want, has)
}

// readyContent returns the content that a resource shows to be Ready, if any. An edit by hand shows nothing of it.
func (t Target) readyContent(service *state.Service, live *resource.AnkkaService) *state.Content {
	if !caughtUp(live) || live.Status.Lifecycle != resource.LifecycleReady {
		return nil
	}
	if content := contentOf(service, live); t.runs(live, service.Key, content) {
		return content
	}
	return nil
}

// learnRollback takes the resource's word on whether what Git asks for has been rolled back.
func (a *adoption) learnRollback() {
	asked := a.Service.Asked.Digest
	rejected := a.marks[AnnotationRejectedDigest] == asked && a.restarted()
	switch {
	case rejected && a.Service.Rollback == nil && !a.outdated():
		a.event.Rollback = &state.Rollback{To: a.liveContent(), Reason: unrecordedFailure}
		if !a.level() {
			a.event.Generation++ // the journal's generation names the content that failed
		}
	case a.Service.Rollback != nil && a.spec.Generation > a.Service.Generation:
		// The resource has moved on since this rollback.
		if a.event.Rollback = nil; rejected {
			a.event.Rollback = &state.Rollback{To: a.liveContent(), Reason: a.Service.Rollback.Reason}
		}
	}
}

// renumber keeps the live counters where the content is the same, and otherwise goes above both.
func (a *adoption) renumber(sameContent bool) {
	restarted := a.restarted()
	if restarted {
		a.event.Restarts = int64(a.spec.Restarts)
		if a.stamped() {
			a.event.RestartedAt = a.marks[AnnotationRestartedAt]
		}
	} else {
		a.event.Restarts = max(a.Service.Restarts, int64(a.spec.Restarts)+1)
	}
	if !sameContent || !restarted {
		a.event.Generation, a.replacing = max(a.event.Generation, a.spec.Generation+1), true
		a.detail = fmt.Sprintf("the live generation %d differs from Git", a.spec.Generation)
		return
	}
	a.event.Generation = max(a.event.Generation, a.spec.Generation)
	if a.level() && a.spec.Paused == a.Service.Stopped() && a.spec.Exposed == a.Service.State.Exposed {
		a.event.Commit = a.marks[AnnotationCommit]
	}
	a.detail = fmt.Sprintf("the live generation %d is as it should be", a.spec.Generation)
}

// keepUnknown takes in a resource of ours for which the journal has no content.
func (a *adoption) keepUnknown() {
	if a.Service.Fault != nil {
		a.keep(state.Present, a.Service.Fault, "its descriptor is invalid, so the live spec is kept")
	} else if fault := a.Faults.UnreadableIn(a.Service.Key.Project); fault != nil {
		a.keep(state.Unreadable, fault, "its descriptor may be in a file that cannot be read, so the live spec is kept")
	} else {
		a.keep(state.Held, nil, "neither Git nor the journal knows it, so its deletion is held")
	}
}

// keep makes the live resource itself the desired state.
func (a *adoption) keep(presence state.Presence, fault *manifest.Fault, why string) {
	content := a.liveContent()
	a.event.Kept = &state.Kept{
		Presence: presence, Asked: content, Fault: fault,
		State: manifest.State{Paused: a.pausedByGit(), Exposed: a.spec.Exposed, RestartedAt: a.marks[AnnotationRestartedAt]},
	}
	a.event.Rollback = nil
	if rejected := a.marks[AnnotationRejectedDigest]; rejected != "" {
		// Only the digest of what failed is known, and that is enough to keep it from coming back.
		a.event.Kept.Asked = &state.Content{Digest: rejected, Service: content.Service, Recovered: true}
		a.event.Rollback = &state.Rollback{To: content, Reason: unrecordedFailure}
	}
	a.event.Generation, a.event.Restarts = a.spec.Generation, int64(a.spec.Restarts)
	if !a.level() {
		a.event.Generation = a.Service.Generation + 1 // the journal's generation names other content
	}
	a.event.RestartedAt, a.event.Commit = a.marks[AnnotationRestartedAt], a.marks[AnnotationCommit]
	a.detail = why
}
