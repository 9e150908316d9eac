package projection

import (
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

func TestAnOldDeletionIsNotRepeatedWhenAForcePushAndABadFileMayHideTheService(t *testing.T) {
	service := deployed(t, "{image: v1}")
	live, _ := target.Intent(service, nil)
	service.Presence, service.Revision = state.Deleted, 5
	bad := state.Faults{Files: []manifest.FileFault{{Project: service.Key.Project}}}
	bad.Files[0].Problems = []manifest.Problem{{Message: "it cannot be read"}}
	for _, c := range []struct {
		lastRewrite uint64
		faults      state.Faults
		deletes     bool
	}{{6, bad, false}, {4, bad, true}, {6, state.Faults{}, true}} {
		move := target.Decide(Situation{Service: service, Live: live, Fresh: true, LastRewrite: c.lastRewrite, Faults: c.faults})
		if move.Delete != c.deletes {
			t.Errorf("with a force-push at %d and %d bad files, the move is %+v", c.lastRewrite, len(c.faults.Files), move)
		}
	}
}
