package projection

import (
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// CheckLastReady is for a resource that is about to be written. If it runs the last
// Ready version, this is the last chance to see whether that version is still up. The
// journal may not know: it stores few reports on a flapping service, and none while
// the process is down. The result is nil if there is nothing to correct.
func (t Target) CheckLastReady(service *state.Service, live *resource.AnkkaService) state.Event {
	ready := service.LastReady
	if ready == nil || !t.Owns(live) || !caughtUp(live) || live.Annotations[AnnotationDigest] != ready.Digest {
		return nil
	}
	down, known := state.Lifecycle(live.Status.Lifecycle).Health()
	if !known || down == service.LastReadyPast.WentDown {
		return nil
	}
	// An edit by hand shows nothing of the version that the annotation names. With no
	// editor, a difference is taken for admission's where that errs on the safe side.
	if admitted := down && Editor(live) == ""; !admitted && !t.runs(live, service.Key, ready) {
		return nil
	}
	return state.LastReadyChecked{Key: service.Key, Digest: ready.Digest, Down: down}
}
