package plane

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func TestAnOldJournalNeverRollsBackPastWhatItMissed(t *testing.T) {
	t.Parallel()
	p := rig.NewUnoperated(t, cluster)
	release := func(generation int64, lifecycle resource.Lifecycle, verdict state.Verdict) {
		t.Helper()
		deploy(p, fmt.Sprint(generation), "shop/cart")
		sha := p.Push("release")
		p.Report(p.Written("shop/cart", generation), lifecycle, "")
		p.Verdict(sha, verdict)
	}
	p.Start()
	release(1, resource.LifecycleReady, state.Succeeded)
	backup := filepath.Join(t.TempDir(), "backup")
	p.MustCommand("journal", "backup", backup)
	restore := func() {
		loseJournal(t, p)
		p.MustCommand("journal", "restore", "--data-dir", p.DataDir, backup)
	}
	release(2, resource.LifecycleReady, state.Succeeded)
	release(3, resource.LifecycleReady, state.Succeeded)

	// What is Ready when the journal comes back is what a rollback returns to.
	restore()
	deploy(p, "4", "shop/cart")
	p.Push("fails")
	p.Start().Report(p.Written("shop/cart", 4), resource.LifecycleFailed, "")
	same(t, "the image", p.Written("shop/cart", 5).Spec.Image, "registry.example.com/app:3")

	// With nothing Ready, the journal's own memory is too old to trust.
	release(6, resource.LifecycleReady, state.Succeeded)
	p.Report(p.Live("shop/cart"), resource.LifecycleFailed, "")
	quietly(t, p, func() {
		restore()
		p.Start().Verdict(p.Repo.Head(), state.Failure)
	})
}

func TestAFailedReleaseStaysRedWhenItIsRecordedAgain(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart", "blog/web")
	deploy(p, "crash", "shop/cart")
	bad := p.Verdict(p.Push("crash"), state.Failure)
	p.Process.Stop(t)
	p.Start("--projects", "shop").Polls(2)
	same(t, "the recording", p.Verdict(bad.SHA, state.Failure).Number, bad.Number)

	p.Repo.Git("commit", "--amend", "-m", "reworded")
	p.Repo.ForcePush()
	mentions(t, "the reason", p.Verdict(p.Repo.Head(), state.Failure).Reason, "rolled back")
}

func TestAnotherNamespacePrefixIsRefused(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart")
	p.Process.Stop(t)
	mistyped := p.Launch("--namespace-prefix", "mistyped")
	same(t, "exit code", mistyped.Wait(t), 1)
	mentions(t, "the error", mistyped.Output(), p.Prefix, "mistyped")
}

func TestADeletionThatLeavesTheResourceFails(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart", "shop/search")
	p.Edit("shop/cart", `{"metadata":{"labels":{"sorsa/owner":null}}}`)
	p.Service("shop/cart", "is another's", func(s *api.Service) bool { return s.Lifecycle == state.Unavailable })
	p.Repo.Remove(rig.File("shop/cart"))
	mentions(t, "the reason", p.Verdict(p.Push("delete"), state.Failure).Reason, "not deleted")
	p.Live("shop/cart")
}
