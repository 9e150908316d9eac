package plane

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

func loseJournal(t *testing.T, p *rig.Plane) {
	t.Helper()
	p.Process.Kill()
	if err := os.RemoveAll(p.DataDir); err != nil {
		t.Fatal(err)
	}
}

func TestAMassDeletionIsHeldUntilItIsAllowed(t *testing.T) {
	t.Parallel()
	var services []string
	for i := range 10 {
		services = append(services, fmt.Sprintf("shop/s%d", i))
	}
	p := running(t, services...)
	held := func(want bool, services ...string) {
		t.Helper()
		for _, service := range services {
			p.Service(service, fmt.Sprint("has held ", want), func(s *api.Service) bool { return s.DeletionHeld == want && s.Confirmed })
			p.Written(service, 1)
		}
	}
	for _, service := range services[1:] {
		p.Repo.Remove(rig.File(service))
	}
	deploy(p, "2", services[0])
	mentions(t, "the reason", p.Verdict(p.Push("delete nine"), state.Failure).Reason, "deletes 9 services", "deletionLimit is 5")
	p.Ready(services[0], 2)

	p.Process.Kill()
	deploy(p, "3", services[0])
	p.Start().Succeed("a later commit")
	held(true, services[1:]...)

	quietly(t, p, func() {
		deploy(p, "1", services[1])
		p.Succeed("restore one")
	})
	held(false, services[1])
	p.Repo.Write("sorsa.yaml", `allowDelete: ["shop/s[2-5]"]`)
	p.Succeed("allow four")
	for _, service := range services[2:6] {
		p.Gone(service)
	}
	held(true, services[6:]...)
}

func TestUnreadableIsNotAbsent(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart", "shop/search")
	const file = "projects/shop/deep/cart.yaml"
	p.Repo.Move(rig.File("shop/cart"), file)
	good, pods := p.Repo.Read(file), p.Pods("shop")
	p.Succeed("move")
	fails := func(message string, says ...string) {
		t.Helper()
		mentions(t, message, problems(p.Verdict(p.Push(message), state.Failure)), says...)
		p.Ready("shop/cart", 1)
	}

	quietly(t, p, func() {
		p.Repo.Write(file, "name: cart\nservice:\n  image: x:1\n database: none\n")
		fails("mis-indent", file+":")
		p.Repo.Write(file, "version https://git-lfs.github.com/spec/v1\noid sha256:0000\nsize 12\n")
		fails("LFS pointer", file, "LFS")

		p.Repo.Remove(file)
		if err := os.Symlink("../search.yaml", filepath.Join(p.Repo.Dir, file)); err != nil {
			t.Fatal(err)
		}
		fails("symlink", file, "link")
		p.Repo.Remove(file)
		p.Repo.Git("rm", "-r", "--cached", "projects/shop/deep")
		p.Repo.Git("update-index", "--add", "--cacheinfo", "160000,"+p.Repo.Head()+",projects/shop/deep")
		fails("submodule", "projects/shop/deep", "submodule")
		p.Repo.Git("rm", "--cached", "projects/shop/deep")

		p.Repo.Write(file, "")
		fails("empty", file+":1:")
		p.Process.Kill()
		p.Start().Ready("shop/cart", 1)
		loseJournal(t, p)
		p.Start().Verdict(p.Repo.Head(), state.Failure)
		mentions(t, "the detail with no journal", p.Ready("shop/cart", 1).Detail, file)

		p.Repo.Write(file, good)
		p.Succeed("mend")
	})
	same(t, "the detail once mended", p.Ready("shop/cart", 1).Detail, "")
	same(t, "pods", p.Pods("shop"), pods)
}
