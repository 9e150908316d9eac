package delivery

import (
	"strings"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// prunedUpstream has moved on to a fifth image. Its first baked, and a later version with that image was rolled back.
func prunedUpstream() Evidence {
	var history []state.HistoryEntry
	for _, version := range []string{"5", "4", "3", "2", "1 bad", "1"} {
		image, _, bad := strings.Cut(version, " ")
		entry := state.HistoryEntry{Kind: state.KindApplied, Image: image, Digest: version, Outcome: state.OutcomeReady}
		if bad {
			entry.Outcome = state.OutcomeRolledBack
		}
		history = append(history, entry)
	}
	evidence := Evidence{Status: &state.Status{Digest: "5", Image: "5", AskedImage: "5"}, Pruned: true}
	for i, needed := range (&state.Service{Desired: state.Desired{Presence: state.Present}}).NeededHistory(history) {
		if needed {
			evidence.History = append(evidence.History, history[i])
		}
	}
	return evidence
}

func TestPruningUpstreamNeitherHoldsWhatRunsNorReleasesWhatFailed(t *testing.T) {
	for name, c := range map[string]struct{ running, image, proof, want string }{
		"an old image that runs here":      {"2", "2", "", ""},
		"another version of it failed":     {"1", "1", "", ""},
		"an old image that does not run":   {"1", "2", "", "or the record of that is pruned"},
		"a version that failed long ago":   {"1", "1", "1 bad", "was rolled back there"},
		"a recent image that does not run": {"1", "4", "4", ""},
	} {
		q := Question{Environment: "staging", Image: c.image, Proof: c.proof, Digest: "5"}
		hold := q.Judge(prunedUpstream(), &state.Content{Service: manifest.Service{Image: c.running}}, time.Time{}).Hold
		if hold.IsZero() != (c.want == "") || !strings.Contains(hold.Reason, c.want) {
			t.Errorf("%s: the gate says %q, want %q", name, hold.Reason, c.want)
		}
	}
}
