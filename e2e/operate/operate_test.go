package operate

import (
	"fmt"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
)

func running(t *testing.T) *rig.Plane {
	t.Helper()
	p := rig.New(t, cluster)
	p.Deploy("shop/cart", "cart:1")
	first := p.Push("first")
	p.Start("--interval", "300ms", "--failure-grace", "1s").Verdict(first, "succeeded")
	return p
}

func awaitPods(t *testing.T, p *rig.Plane, want int) {
	t.Helper()
	testbed.Eventually(t, fmt.Sprint(want, " pods"), func() error {
		if got := len(p.Pods("shop")); got != want {
			return fmt.Errorf("there are %d", got)
		}
		return nil
	})
}

func TestEmergencyPauseWorksWhileGitIsDown(t *testing.T) {
	t.Parallel()
	p := running(t)
	p.Git.SetFault(testbed.GitUnavailable)
	says(t, p, 1, "services pause shop/crt --now", "has no service crt")
	says(t, p, 0, "services pause shop/cart --now --dry-run", "would be set")
	says(t, p, 0, "services resume shop/cart --now", "has no emergency override, and is not paused")
	says(t, p, 0, "services pause shop/cart --now", "is paused, whatever Git says")
	awaitPods(t, p, 0)
	says(t, p, 0, "services restart shop/cart --dry-run", "under an emergency override")
	says(t, p, 0, "services resume shop/cart", "is not paused in Git", "--now")
	says(t, p, 0, "services resume shop/cart --now", "follows Git again")
	awaitPods(t, p, 1)

	p.Git.SetFault(testbed.GitHealthy)
	says(t, p, 0, "services pause shop/cart --push", "stops 1 pod")
	p.Verdict(p.Repo.Head(), "succeeded")
	says(t, p, 1, "services resume shop/cart --now", "Git has it paused")
	says(t, p, 0, "services pause shop/cart --now", "is paused")
	says(t, p, 0, "services resume shop/cart --now", "stays paused")
	says(t, p, 0, "services resume shop/cart --push", "starts 1 pod")
	p.Verdict(p.Repo.Head(), "succeeded")

	p.Process.Stop(t)
	says(t, p, 1, "services pause shop/cart --now --timeout 3s", "no control plane has followed")
}

func TestAProjectIsPausedAtOnce(t *testing.T) {
	t.Parallel()
	p := running(t)
	p.Deploy("shop/web", "web:1")
	p.Succeed("Add the web")
	says(t, p, 1, "services pause shop/x* --now", "has no service x*")
	says(t, p, 2, "services pause */cart --now", "write each project in full")
	says(t, p, 1, "services pause shop/absent shop/cart --now", "has no service absent", "shop/cart is paused")
	says(t, p, 0, "services pause -p shop --now", "shop/cart is paused", "shop/web is paused")
	awaitPods(t, p, 0)
	says(t, p, 0, "services resume shop/* --now", "shop/cart follows Git again", "shop/web follows Git again")
	awaitPods(t, p, 2)

	says(t, p, 0, "services pause -p shop --push", "Pause shop/cart and shop/web")
	if changed := p.Verdict(p.Repo.Head(), "succeeded").Services; len(changed) != 2 {
		t.Errorf("the one commit changed %v", changed)
	}
}

func TestRollbackRestoresTheLastVersionThatWasReady(t *testing.T) {
	t.Parallel()
	p := running(t)
	first := p.Ready("shop/cart", 1).Digest
	says(t, p, 0, "services set-image shop/cart cart:slow --push", "(generation 2)", "rolls 1 pod")
	p.Written("shop/cart", 2)
	says(t, p, 0, "services set-image shop/cart cart:missing --push", "(generation 3)")
	p.Verdict(p.Repo.Head(), "failed")
	p.Service("shop/cart", "rolled back", func(s *api.Service) bool { return s.RolledBack })

	p.Deploy("shop/cart", "cart:missing", "port: 80")
	says(t, p, 0, "plan --base HEAD", "retries an image that was rolled back: cart:missing")
	p.Repo.Git("checkout", ".")

	// Git's previous version never became Ready, and only the journal knows that.
	says(t, p, 1, "services rollback shop/cart --to-generation 9", "has no generation 9")
	says(t, p, 0, "services rollback shop/cart --to-generation 2 --dry-run", "cart:missing -> cart:slow")
	says(t, p, 0, "services rollback shop/cart --push", "cart:missing -> cart:1", "(generation 5)")
	p.Verdict(p.Repo.Head(), "succeeded")
	if got := p.Ready("shop/cart", 5); got.Digest != first || got.RolledBack {
		t.Errorf("the service has the digest %s, want %s, and rolled back is %t", got.Digest, first, got.RolledBack)
	}
}
