package plane

import (
	"io"
	"net/http"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

func TestAReadmeEditHidesNoFailure(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart", "shop/search")
	deploy(p, "crash", "shop/cart", "shop/search")
	bad := p.Repo.Commit("A bad image")
	p.Repo.Write("README.md", "In the same push\n")
	tip := p.Push("Edit the README")
	output, code := p.Command("wait", "HEAD")
	same(t, "the exit code of wait", code, 1)
	mentions(t, "wait", output, "earlier commit "+state.Short(bad)+" failed")
	p.Verdict(tip, state.Succeeded)
	response, err := http.Get(p.URL() + "/badge/commits/" + tip + ".svg")
	testbed.Must(t, err)
	defer response.Body.Close()
	badge, err := io.ReadAll(response.Body)
	testbed.Must(t, err)
	mentions(t, "the badge", string(badge), "failed in "+state.Short(bad))

	p.Ready("shop/cart", 3)
	p.Ready("shop/search", 3)
	p.Repo.Write("README.md", "In a later push\n")
	const differ = "2 services differ from Git"
	mentions(t, "the reason", p.Verdict(p.Push("Edit it again"), state.Succeeded).Reason, differ)
	mentions(t, "status", p.MustCommand("status"), differ)
	p.Process.AwaitOutput(t, `level=WARN msg="rolled back" service=shop/cart commit=`+bad)
}

func TestHistoryNamesWhoWroteAChangeThatABadFileBlocked(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart")
	p.Repo.Write("sorsa.yaml", "platform: [")
	p.Verdict(p.Push("Break the root file"), state.Failure)

	p.Repo.Git("checkout", "-b", "topic")
	p.Deploy("shop/cart", "registry.example.com/app:1", "env: [{name: LOG_LEVEL, value: debug}]")
	p.Repo.Git("commit", "--all", "--message=Log more", "--author=Alice <alice@example.com>")
	p.Repo.Git("checkout", "-")
	p.Repo.Git("merge", "--no-ff", "--no-commit", "topic")
	p.Repo.Git("commit", "--message=Merge", "--author=Bob <bob@example.com>")
	p.Repo.Push()
	merge := p.Verdict(p.Repo.Head(), state.Failure).SHA
	mentions(t, "services get", p.MustCommand("services", "get", "shop/cart"), "change blocked", state.Short(merge)+" by Bob")

	p.Repo.Remove("sorsa.yaml")
	p.Succeed("Mend the root file")
	latest := p.MustCommand("services", "history", "shop/cart", "--limit", "1")
	mentions(t, "the latest entry", latest, "applied", state.Short(merge), "Bob", "merging Alice", "changed env.LOG_LEVEL")
}
