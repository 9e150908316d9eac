package projection

import (
	"cmp"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func TestTheLastReadyVersionIsCheckedBeforeItIsOverwritten(t *testing.T) {
	for _, c := range []struct {
		name       string
		lifecycle  resource.Lifecycle
		liveImage  string
		editor     string
		knownDown  bool
		wantsEvent bool
	}{
		{name: "it is still up", lifecycle: resource.LifecycleReady},
		{name: "it went down unseen", lifecycle: resource.LifecycleUnavailable, wantsEvent: true},
		{name: "it came back unseen", lifecycle: resource.LifecycleReady, knownDown: true, wantsEvent: true},
		{name: "it is restarting", lifecycle: resource.LifecycleUpdateInProgress, knownDown: true},
		{name: "an edit by hand is what failed", lifecycle: resource.LifecycleFailed, liveImage: "hotfix", editor: "kubectl"},
		{name: "it went down unseen, with its image from a mirror", lifecycle: resource.LifecycleUnavailable, liveImage: "mirror/v1", wantsEvent: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			running, next := deployed(t, "{image: v1}"), deployed(t, "{image: v2}")
			live, _ := target.Intent(running, nil)
			live.Generation = 1
			live.Status = resource.Status{Generation: 1, ObservedGeneration: 1, Lifecycle: c.lifecycle}
			live.Spec.Image = cmp.Or(c.liveImage, live.Spec.Image)
			live.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: c.editor}}
			next.Generation, next.Revision = 2, 2
			next.LastReady, next.LastReadyPast = running.Asked, state.Past{WasReady: true, WentDown: c.knownDown}

			var want state.Event
			if c.wantsEvent {
				want = state.LastReadyChecked{Key: next.Key, Digest: running.Asked.Digest, Down: !c.knownDown}
			}
			move := target.Decide(Situation{Service: next, Live: live, Fresh: true, Memory: Memory{Compared: true}})
			if move.Record != want || (move.Write != nil) == c.wantsEvent || c.wantsEvent && move.Memory.Revision != 0 {
				t.Errorf("got %+v, want the event %+v", move, want)
			}
		})
	}
}
