package projection

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// unrecordedFailure is the reason for a rollback that only the resource remembers.
const unrecordedFailure = "it failed before this journal saw it"

// adopt compares a live resource with a journal that may be new, or restored from a
// backup. It returns the event that corrects the journal, or nil if they agree.
func (t Target) adopt(s Situation, firstLook bool) *state.Adopted {
	a := adoption{Situation: s, target: t, spec: &s.Live.Spec, marks: s.Live.Annotations}
	a.event = state.Adopted{
		Key: s.Service.Key, Generation: s.Service.Generation,
		Restarts: s.Service.Restarts, RestartedAt: s.Service.RestartedAt, Rollback: s.Service.Rollback,
	}
	unchanged := a.event

	switch {
	case s.Service.Presence == state.Deleted && !a.cameBack(firstLook):
		return nil
	case !s.Service.Deployed():
		a.keepUnknown()
	case a.atStable():
		// The resource has the stable's counters, which say nothing of the generation that is being tried.
	case s.gated() && !a.gitUnusable() && a.releasedElsewhere():
		a.keepReleased()
	default:
		a.learnRollback()
		if a.gitUnusable() && (a.liveMayBeNewer() || s.Service.Unreleased) {
			a.keep(s.Service.Presence, s.Service.Fault, "Git has no usable descriptor, so the live spec is kept")
		} else {
			a.renumber()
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

// adoption is one comparison in progress.
type adoption struct {
	target Target
	Situation
	spec  *resource.Spec
	marks map[string]string

	event  state.Adopted
	detail string
	// replacing says that the live content is about to be replaced by Git's.
	replacing bool
}

// cameBack reports whether a service that the journal remembers deleting has been
// deployed again since. An old journal would otherwise delete it a second time.
func (a *adoption) cameBack(firstLook bool) bool {
	knownAbsent := a.Service.Gone
	describedAgain := a.Service.Fault != nil // by a descriptor that is now invalid
	// A force-push may hide the commit that brought it back, and a bad file may hide its descriptor.
	hidden := a.LastRewrite > a.Service.Revision && a.Faults.UnreadableIn(a.Service.Key.Project) != nil
	return a.liveAhead() || firstLook && (knownAbsent || describedAgain || hidden)
}

// gitUnusable reports whether Git's head gives no valid manifest for the service. All
// that the journal has then is the last good one that it saw, which may be old.
func (a *adoption) gitUnusable() bool {
	return a.Service.Fault != nil || a.Service.Presence == state.Held || a.Faults.Halted
}

// liveMayBeNewer reports whether the resource differs from the journal's last good state
// by changes that the journal may have missed. Writing that state would undo them.
func (a *adoption) liveMayBeNewer() bool {
	changedUnseen := a.diverged() && (!a.sameContent() || !a.sameState())
	notOlderAndDifferent := !a.liveBehind() && (!a.sameContent() || !a.restarted())
	return changedUnseen || notOlderAndDifferent || a.pastStable()
}

// liveAhead and liveBehind compare the resource's generation with the journal's.
func (a *adoption) liveAhead() bool  { return a.spec.Generation > a.Service.Generation }
func (a *adoption) liveBehind() bool { return a.spec.Generation < a.Service.Generation }

// diverged reports whether the resource may have been written while this journal was not in use.
func (a *adoption) diverged() bool {
	replaced := a.Service.Report != nil && a.Service.Report.UID != string(a.Live.UID)
	// A lower generation is usually one of our own. But another journal may have counted
	// fewer commits, or a force-push may have withdrawn what this one has yet to write.
	forcePushedSince := a.Service.FirstEntry != nil && a.Service.FirstEntry.Sequence < a.LastRewrite
	behindButNotOurs := a.liveBehind() && (!a.InHistory || forcePushedSince)
	return replaced || a.liveAhead() || behindButNotOurs
}

// awaitsWrite reports whether the resource only lacks a write that the journal has recorded.
func (a *adoption) awaitsWrite() bool { return a.liveBehind() && !a.diverged() }

// stamped reports whether some sorsa wrote the resource.
func (a *adoption) stamped() bool { return a.marks[AnnotationDigest] != "" }

// restarted reports whether the resource has had every restart that the journal asks for.
func (a *adoption) restarted() bool {
	hasLastRestart := a.marks[AnnotationRestartedAt] == a.Service.RestartedAt
	// Removing restartedAt from Git restarts nothing, unless a restart was still to be written.
	noneWanted := a.Service.State.RestartedAt == "" && !a.awaitsWrite()
	return !a.stamped() || hasLastRestart || noneWanted
}

// sameState reports whether the resource agrees with the journal in all but its content and generation.
func (a *adoption) sameState() bool {
	sameRollback := (a.marks[AnnotationRejectedDigest] != "") == (a.event.Rollback != nil)
	samePause := a.pausedByGit() == a.Service.State.Stopped()
	return a.restarted() && sameRollback && samePause && a.sameExposure()
}

func (a *adoption) sameExposure() bool {
	return a.spec.Exposed == a.Service.State.Exposed && slices.Equal(a.spec.CustomHostnames, a.Service.State.Hostnames)
}

func (a *adoption) pausedByGit() bool {
	return a.spec.Paused && a.marks[AnnotationPausedByOverride] == ""
}

func (a *adoption) liveContent() *state.Content { return contentOf(a.Service, a.Live) }

// contentOf returns what a live resource runs: as the journal has it, or else recovered from its spec.
func contentOf(service *state.Service, live *resource.AnkkaService) *state.Content {
	digest := live.Annotations[AnnotationDigest]
	for _, known := range []*state.Content{service.LastReady, service.Stable, service.Content(), service.Newest()} {
		if known != nil && known.Digest == digest {
			return known
		}
	}
	recovered := Recover(&live.Spec)
	return &state.Content{Digest: cmp.Or(digest, manifest.Digest(service.Key, recovered)), Service: recovered, Recovered: true}
}

// sameContent reports whether the resource runs what the service should, after any rollback.
func (a *adoption) sameContent() bool {
	content := a.Service.Asked
	if a.event.Rollback != nil {
		content = a.event.Rollback.To
	}
	if a.stamped() {
		return a.marks[AnnotationDigest] == content.Digest
	}
	return a.target.runs(a.Live, a.Service.Key, content)
}

// runs reports whether a resource's spec is that of some content, whatever its counters and state.
func (t Target) runs(live *resource.AnkkaService, key manifest.Key, content *state.Content) bool {
	intent, _ := t.Intent(&state.Service{Key: key, Asked: content}, live)
	want, has := intent.Spec, live.Spec
	want.Generation, want.Restarts, want.Paused, want.Exposed, want.Database = has.Generation, has.Restarts, has.Paused, has.Exposed, has.Database
	want.CustomHostnames, want.Canary = has.CustomHostnames, has.Canary
	return sameSpec(want, has)
}

// readyContent returns the content that a resource shows to be Ready and baked, if any.
// A resource that was edited by hand proves nothing about the content that its digest names.
func (t Target) readyContent(service *state.Service, live *resource.AnkkaService) *state.Content {
	if !caughtUp(live) || live.Status.Lifecycle != resource.LifecycleReady || baking(live) {
		return nil
	}
	if content := contentOf(service, live); t.runs(live, service.Key, content) {
		return content
	}
	return nil
}

// learnRollback takes over a rollback that only the resource records, and drops one that the resource has moved on from.
func (a *adoption) learnRollback() {
	asked := a.Service.Asked.Digest
	rejected := a.marks[AnnotationRejectedDigest] == asked && a.restarted()
	switch {
	case rejected && a.Service.Rollback == nil && !a.awaitsWrite():
		a.event.Rollback = &state.Rollback{To: a.liveContent(), Reason: unrecordedFailure}
		if a.liveBehind() {
			a.event.Generation++ // the journal's generation names the content that failed
		}
	case a.Service.Rollback != nil && a.liveAhead():
		if a.event.Rollback = nil; rejected {
			a.event.Rollback = &state.Rollback{To: a.liveContent(), Reason: a.Service.Rollback.Reason}
		}
	}
}

// renumber keeps the live counters where the content is the same, and otherwise goes above both.
func (a *adoption) renumber() {
	restarted := a.restarted()
	if restarted {
		a.event.Restarts = int64(a.spec.Restarts)
		if a.stamped() {
			a.event.RestartedAt = a.marks[AnnotationRestartedAt]
		}
	} else {
		a.event.Restarts = max(a.Service.Restarts, int64(a.spec.Restarts)+1)
	}
	if !a.sameContent() || !restarted {
		a.event.Generation, a.replacing = max(a.event.Generation, a.spec.Generation+1), true
		a.detail = fmt.Sprintf("the live generation %d differs from Git", a.spec.Generation)
		return
	}
	a.event.Generation = max(a.event.Generation, a.spec.Generation)
	if nothingToWrite := !a.liveBehind() && a.spec.Paused == a.Service.Stopped() && a.sameExposure(); nothingToWrite {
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
		Presence: presence, Asked: content, Fault: fault, Found: foundIn(a.marks),
		State: manifest.State{
			Paused: a.pausedByGit(), Exposed: a.spec.Exposed, Hostnames: a.spec.CustomHostnames, RestartedAt: a.marks[AnnotationRestartedAt],
		},
	}
	a.event.Rollback = nil
	if rejected := a.marks[AnnotationRejectedDigest]; rejected != "" {
		// Only the digest of what failed is known, and that is enough to keep it from coming back.
		a.event.Kept.Asked = &state.Content{Digest: rejected, Service: content.Service, Recovered: true}
		a.event.Rollback = &state.Rollback{To: content, Reason: unrecordedFailure}
	}
	a.event.Generation, a.event.Restarts = a.spec.Generation, int64(a.spec.Restarts)
	if a.liveBehind() {
		a.event.Generation = a.Service.Generation + 1 // the journal's generation names other content
	}
	a.event.RestartedAt, a.event.Commit = a.marks[AnnotationRestartedAt], a.marks[AnnotationCommit]
	a.detail = why
}
