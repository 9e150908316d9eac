package plane

import (
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

func TestCommitsAreRecordedWhileTheClusterIsDown(t *testing.T) {
	t.Parallel()
	own := rig.StartCluster(t, testbed.ClusterOptions{})
	rig.StartOperator(t, own)
	p := rig.New(t, own)
	deploy(p, "1", "shop/cart", "shop/search")
	p.Start().Succeed("first")
	before := p.Polls(0).Sequence

	own.Stop()
	deploy(p, "2", "shop/cart")
	sha := p.Push("during the outage")
	p.Verdict(sha, state.Pending)
	for service, lifecycle := range map[string]state.Lifecycle{"shop/cart": state.UpdateInProgress, "shop/search": state.Ready} {
		status := p.Service(service, "is unconfirmed", func(s *api.Service) bool { return !s.Confirmed })
		same(t, service, status.Lifecycle, lifecycle)
		mentions(t, "the detail", status.Detail, "could not reach the cluster: ")
	}
	mentions(t, "the list", p.MustCommand("services", "list"), "Ready (unconfirmed)", "UpdateInProgress (unconfirmed)")
	p.Status("the outage is one event, and the commit another", func(s *api.Status) bool { return s.Sequence == before+2 })

	// Killed between recording and writing, and started while the cluster is still down.
	p.Process.Kill()
	p.Start().Verdict(sha, state.Pending)
	own.Start(t)
	p.Verdict(sha, state.Succeeded)
	p.Ready("shop/search", 1)
	same(t, "history", p.Story("shop/cart"), []string{"applied 1", "applied 2"})
}

func TestAtRestAndAcrossAKillNothingMoves(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart", "shop/search", "blog/web")
	services := func() string { return p.MustCommand("services", "list", "-o", "json") }
	sequence, listed, called := p.Polls(1).Sequence, services(), len(p.Calls())

	same(t, "the sequence at rest", p.Polls(4).Sequence, sequence)
	same(t, "API calls at rest", len(p.Calls()), called)
	quietly(t, p, func() {
		p.Process.Kill()
		p.Start()
	})
	same(t, "the sequence after a kill", p.Polls(0).Sequence, sequence)
	same(t, "services after a kill", services(), listed)
	p.MustCommand("journal", "verify")
}

func TestAKillBetweenWritingAndObservingLosesNothing(t *testing.T) {
	t.Parallel()
	p := rig.NewUnoperated(t, cluster)
	deploy(p, "1", "shop/cart")
	sha := p.Push("first")
	live := p.Start().Written("shop/cart", 1)
	quietly(t, p, func() {
		p.Process.Kill()
		p.Report(live, "Ready", "")
		p.Start().Verdict(sha, state.Succeeded)
	})
	same(t, "history", p.Story("shop/cart"), []string{"applied 1"})
}

func TestASilentOperatorTimesOutAndMayStillSucceed(t *testing.T) {
	t.Parallel()
	p := rig.NewUnoperated(t, cluster)
	p.Deploy("shop/cart", "registry.example.com/app:1", "rollout: {deadline: 1s}")
	sha := p.Push("first")
	mentions(t, "the reason", p.Start().Verdict(sha, state.Failure).Reason, "cart: timed out after 2s")
	p.Report(p.Written("shop/cart", 1), "Ready", "")
	p.Verdict(sha, state.Succeeded)
}
