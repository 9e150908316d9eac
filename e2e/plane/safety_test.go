package plane

import (
	"slices"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func TestARenamedServiceKeepsServingUntilItsReplacementDoes(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart")
	uid, pods := p.Live("shop/cart").UID, p.Pods("shop")
	p.Repo.Remove(rig.File("shop/cart"))
	p.Repo.Write("sorsa.yaml", "allowDelete: [shop/cart]")
	deploy(p, "missing", "checkout/basket")
	move := p.Push("Move the cart")
	p.Verdict(move, state.Failure)
	p.Process.AwaitOutput(t, `msg="deletion held" service=shop/cart commit=`+move)

	p.Process.Kill()
	p.Start().Polls(1)
	held := p.Service("shop/cart", "is held and Ready", func(s *api.Service) bool { return s.DeletionHeld && s.Confirmed && s.Lifecycle == state.Ready })
	mentions(t, "the detail", held.Detail, "checkout/basket is not Ready")
	same(t, "the resource", p.Live("shop/cart").UID, uid)
	same(t, "pods", p.Pods("shop"), pods)

	deploy(p, "1", "checkout/basket")
	p.Succeed("Mend the image")
	p.Gone("shop/cart")
}

// The crash comes within a minute of the last stored report, so the journal learns of it only from the resource.
func TestARollbackPassesOverAVersionThatCrashedSoonAfterItWasReady(t *testing.T) {
	t.Parallel()
	p := rig.NewUnoperated(t, cluster)
	deploy(p, "1", "shop/cart")
	p.Push("first")
	p.Start().Report(p.Written("shop/cart", 1), resource.LifecycleReady, "")
	p.Ready("shop/cart", 1)
	deploy(p, "2", "shop/cart")
	p.Push("second")
	p.Report(p.Written("shop/cart", 2), resource.LifecycleReady, "")
	p.Ready("shop/cart", 2)
	p.Report(p.Live("shop/cart"), resource.LifecycleUnavailable, "CrashLoopBackOff")
	p.Service("shop/cart", "is down", func(s *api.Service) bool { return s.Lifecycle == state.Unavailable })

	deploy(p, "3", "shop/cart")
	p.Push("third")
	p.Report(p.Written("shop/cart", 3), resource.LifecycleFailed, "ImagePullBackOff")
	same(t, "the image", p.Written("shop/cart", 4).Spec.Image, "registry.example.com/app:1")
	history := p.History("shop/cart")[:3] // as it was before the rollback
	slices.Reverse(history)
	i, _ := state.RollbackTarget(history, history[0].Digest)
	same(t, "the target by hand", history[i].Image, "registry.example.com/app:1")
}
