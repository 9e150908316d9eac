package forge

import (
	"testing"

	"code.gitea.io/sdk/gitea"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

func TestAPullRequestIsPlannedMendedMergedAndAnswered(t *testing.T) {
	t.Parallel()
	// The operator is this test's own, so that it can hold a rollout by stopping it.
	h := onGitea(t, rig.NewUnoperated(t, cluster))
	operator := rig.StartOperator(t, cluster, "--namespace-prefix", h.Prefix)
	h.Deploy("shop/cart", "cart:1")
	first := h.Repo.CommitAndPush("Add the cart")
	h.Start()
	h.status(first, verdictStatus, gitea.StatusSuccess)

	h.Deploy("shop/cart", "cart:2")
	number, head := h.open("release", "Release cart 2")
	comment := h.plan(number, head, gitea.StatusSuccess)
	has(t, comment.Body, "shop/cart", "- image: cart:1", "+ image: cart:2")

	h.Deploy("shop/cart", "cart:2", "prot: 8080")
	head = h.Repo.CommitAndPush("Set the port")
	has(t, h.plan(number, head, gitea.StatusFailure).Body, "projects/shop/cart.yaml:5:3", "prot")
	has(t, h.status(head, planStatus, gitea.StatusFailure).Description, "projects/shop/cart.yaml:5:3")

	h.Deploy("shop/cart", "cart:2", "port: 8080")
	head = h.Repo.CommitAndPush("Spell it right")
	mended := h.plan(number, head, gitea.StatusSuccess)
	expect(t, "the comment's ID", mended.ID, comment.ID)
	has(t, mended.Body, "8080", "!prot")
	expect(t, "history before the merge", h.Story("shop/cart"), []string{"applied 1"})

	operator.Stop(t) // no sooner, or its Lease may run out, and that gets a status of its own
	merged := h.merge(number, gitea.MergeStyleSquash)
	h.status(merged, verdictStatus, gitea.StatusPending)
	rig.StartOperator(t, cluster, "--namespace-prefix", h.Prefix)
	statuses := h.statuses(merged, verdictStatus, gitea.StatusSuccess)
	expect(t, "statuses on the merge", len(statuses), 2)
	expect(t, "link", statuses[1].TargetURL, h.URL()+"/commits/"+merged)
	expect(t, "image", h.Live("shop/cart").Spec.Image, "cart:2")
	expect(t, "the comment after the merge", h.plan(number, head, gitea.StatusSuccess).Body, mended.Body)
}

func TestAPlanIsOfTheMergeWhereverTheBaseGoes(t *testing.T) {
	t.Parallel()
	h := onGitea(t, rig.New(t, cluster))
	cart := func(image, port string) { h.Deploy("shop/cart", image, "port: "+port) }
	onMain := func(message string, edit func()) {
		h.Repo.Git("checkout", "main")
		edit()
		h.Verdict(h.Repo.CommitAndPush(message), state.Succeeded)
		h.Repo.Git("checkout", "release")
	}
	cart("cart:1", "81")
	first := h.Repo.CommitAndPush("Add the cart")
	h.Start().Verdict(first, state.Succeeded)

	cart("cart:2", "81")
	number, head := h.open("release", "Release cart 2")
	id := h.plan(number, head, gitea.StatusSuccess).ID
	_, _, err := h.asAuthor.CreateIssueComment(author, h.name, number, gitea.CreateIssueCommentOption{Body: "<!-- " + planStatus + " -->\n\nAll is well."})
	testbed.Must(t, err)

	onMain("Add payments, and move the cart's port", func() {
		h.Deploy("shop/pay", "pay:1")
		cart("cart:1", "82")
	})
	cart("cart:3", "81")
	has(t, h.plan(number, h.Repo.CommitAndPush("Release cart 3"), gitea.StatusSuccess).Body, "+ image: cart:3", "!pay", "!delete", "!port")

	cart("cart:1", "81")
	has(t, h.plan(number, h.Repo.CommitAndPush("Withdraw the release"), gitea.StatusSuccess).Body, "no changes", "!cart")

	cart("cart:4", "81")
	head = h.Repo.CommitAndPush("Release cart 4")
	h.status(head, planStatus, gitea.StatusSuccess)
	onMain("Release a hotfix", func() { cart("cart:hotfix", "82") })
	has(t, h.plan(number, head, gitea.StatusFailure).Body, "projects/shop/cart.yaml has a merge conflict with main")

	onMain("Take the hotfix back", func() { cart("cart:1", "82") })
	last := h.plan(number, head, gitea.StatusSuccess)
	expect(t, "the comment's ID", last.ID, id)
	has(t, last.Body, "1 to ", "shop/cart", "- image: cart:1", "+ image: cart:4", "!port")

	// A restart posts nothing again. Two more pull requests, answered in turn, give it the time to.
	h.Process.Stop(t)
	h.Start()
	for _, branch := range []string{"notes", "more-notes"} {
		h.Repo.Git("checkout", "main")
		h.Repo.Write("README.md", branch)
		other, otherHead := h.open(branch, "Write notes")
		has(t, h.status(otherHead, planStatus, gitea.StatusSuccess).Description, "no deployment file changes")
		expect(t, "comments on notes", len(h.comments(other)), 0)
	}
	expect(t, "plan statuses", len(h.statuses(head, planStatus, gitea.StatusSuccess)), 3)
	expect(t, "the comment's last edit", h.plan(number, head, gitea.StatusSuccess).Updated, last.Updated)

	commit := h.Verdict(h.merge(number, gitea.MergeStyleMerge), state.Succeeded)
	spec := h.Live("shop/cart").Spec
	expect(t, "what the merge applied", []any{len(commit.Services), commit.Services[0].Name, spec.Image, *spec.Port}, []any{1, "cart", "cart:4", 82})
}
