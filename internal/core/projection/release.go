package projection

import (
	"fmt"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// The values of AnnotationUnbaked. A failure in waves halts a rollout.
const (
	unbakedAlone   = "alone"
	unbakedInWaves = "in-waves"
)

// releaseAnnotations are what lets order, halts and freezes outlast the journal. They may change while the spec stays.
var releaseAnnotations = []string{AnnotationUnbaked, AnnotationFormerDigest, AnnotationUrgent}

func releaseMarks(service *state.Service) map[string]string {
	marks := map[string]string{AnnotationFormerDigest: service.Former, AnnotationUrgent: service.Urgent}
	if bake := service.Bake; bake != nil && bake.InWaves {
		marks[AnnotationUnbaked] = unbakedInWaves
	} else if bake != nil {
		marks[AnnotationUnbaked] = unbakedAlone
	}
	return marks
}

// foundIn reverses releaseMarks.
func foundIn(marks map[string]string) state.Found {
	return state.Found{
		Unbaked: marks[AnnotationUnbaked] != "", InWaves: marks[AnnotationUnbaked] == unbakedInWaves,
		Former: marks[AnnotationFormerDigest], Urgent: marks[AnnotationUrgent],
	}
}

// withReleaseMarksOf gives an intent the release marks that a resource has. A report holds while a write of only those is due.
func withReleaseMarksOf(live, intent *resource.AnkkaService) *resource.AnkkaService {
	for _, name := range releaseAnnotations {
		intent.Annotations[name] = live.Annotations[name]
	}
	return intent
}

// baking reports whether a resource runs a version that has yet to bake.
func baking(live *resource.AnkkaService) bool {
	return live.Annotations[AnnotationUnbaked] != "" && live.Annotations[AnnotationRejectedDigest] == ""
}

func (s *Situation) gated() bool { return s.Service.Gated(s.Policy) }

// releasedElsewhere reports whether the resource has a version or a generation that this journal did not release.
func (a *adoption) releasedElsewhere() bool {
	sameRollback := (a.marks[AnnotationRejectedDigest] != "") == (a.Service.Rollback != nil)
	return a.Service.Unreleased || a.liveAhead() || a.pastStable() || !a.awaitsWrite() && (a.liveBehind() || !a.sameContent() || !a.restarted() || !sameRollback)
}

// keepReleased makes the live version the released one. Whatever Git has beyond it then waits for the gate.
func (a *adoption) keepReleased() {
	service, wanted := a.Service, a.Service.Newest()
	a.keep(service.Presence, nil, fmt.Sprintf("the live generation %d counts as released", a.spec.Generation))
	kept := a.event.Kept
	kept.State, kept.Found.Wanted, a.replacing = service.State, true, true
	if kept.Asked.Digest == wanted.Digest || !a.stamped() && a.target.runs(a.Live, service.Key, wanted) {
		kept.Asked = wanted
	}
	if stopped := service.State.Stopped(); !a.stamped() || stopped && service.State.RestartedAt != "" {
		a.event.RestartedAt = service.State.RestartedAt // there is nothing to restart
	}
}

// Seen is what a resource shows of its release to an instance that does not serve it.
type Seen struct {
	Digest, RejectedDigest string
	Unbaked, Ready         bool
}

// Inspect reads a resource, which may be nil.
func Inspect(live *resource.AnkkaService) Seen {
	if live == nil {
		return Seen{}
	}
	return Seen{
		Digest: live.Annotations[AnnotationDigest], RejectedDigest: live.Annotations[AnnotationRejectedDigest],
		Unbaked: live.Annotations[AnnotationUnbaked] != "", Ready: caughtUp(live) && live.Status.Lifecycle == resource.LifecycleReady,
	}
}
