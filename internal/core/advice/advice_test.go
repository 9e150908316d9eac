package advice

import (
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

var prod = state.Source{Environment: "prod", NamespacePrefix: "apps"}

func TestEachTroubleHasItsCommand(t *testing.T) {
	const pods = "kubectl -n apps-shop describe pods -l app.kubernetes.io/name=cart"
	const rollback = "sorsa services rollback shop/cart -e prod --push"
	for name, test := range map[string]struct {
		status state.Status
		want   string
	}{
		"ready":               {state.Status{Lifecycle: state.Ready, Exposed: true, Route: state.RouteAccepted}, ""},
		"rolling out":         {state.Status{Lifecycle: state.UpdateInProgress, Digest: "b", RunningDigest: "a"}, ""},
		"paused in Git":       {state.Status{Lifecycle: state.Paused, Paused: true}, ""},
		"hands off":           {state.Status{Override: state.OverrideHandsOff, RolledBack: true}, "kubectl -n apps-shop annotate asvc cart sorsa/override-"},
		"emergency pause":     {state.Status{Override: state.OverridePaused}, "sorsa services resume shop/cart --now"},
		"held":                {state.Status{DeletionHeld: true}, "sorsa services delete shop/cart -e prod --allow-delete --push"},
		"rejected":            {state.Status{Problems: []manifest.Problem{{}}, RolledBack: true}, "sorsa validate"},
		"blocked":             {state.Status{BlockedChange: &state.BlockedChange{}}, "sorsa validate"},
		"obstacle":            {state.Status{Lifecycle: state.Unavailable, Obstacle: "denied"}, "sorsa services get shop/cart"},
		"rolled back":         {state.Status{Lifecycle: state.Ready, RolledBack: true}, rollback},
		"a new version fails": {state.Status{Lifecycle: state.Failed, Digest: "b", RunningDigest: "a"}, rollback},
		"a first one fails":   {state.Status{Lifecycle: state.Failed, Digest: "a"}, pods},
		"a proven one fails":  {state.Status{Lifecycle: state.Failed, Digest: "a", RunningDigest: "a"}, pods},
		"partly ready":        {state.Status{Lifecycle: state.PartiallyReady}, pods},
		"a run failed":        {state.Status{Lifecycle: state.Ready, LastRun: &state.Run{State: "failed"}}, pods},
		"no route":            {state.Status{Lifecycle: state.Ready, Exposed: true}, "sorsa doctor"},
		"route":               {state.Status{Lifecycle: state.Ready, Exposed: true, Route: "rejected"}, "kubectl -n apps-shop describe httproute cart"},
	} {
		test.status.ProjectID, test.status.Name = "shop", "cart"
		if got := ForService(test.status, prod); got.Command != test.want || (got.Text == "") != (test.want == "") {
			t.Errorf("%s: got %+v, want the command %q", name, got, test.want)
		}
	}
}

func TestAFailedCommitAlwaysHasAStep(t *testing.T) {
	commit := &state.Commit{CommitInfo: state.CommitInfo{SHA: "0123456789"}}
	mended, held := state.Status{Lifecycle: state.Ready}, state.Status{ProjectID: "shop", Name: "cart", DeletionHeld: true}
	check := func(want string, failed ...state.Status) {
		t.Helper()
		if got := ForCommit(commit, failed, prod).Command; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	check("", held)
	commit.Tally.Failed = 2
	check("sorsa services delete shop/cart -e prod --allow-delete --push", mended, held)
	check("sorsa commits get 0123456", mended)
	commit.Problems = []manifest.Problem{{}}
	check("sorsa validate")
}
