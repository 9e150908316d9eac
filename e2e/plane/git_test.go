package plane

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

func TestAGitOutageChangesNothingAndPassesUnaided(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart")
	p.Process.Stop(t)
	sequence, writes := p.Start("--git-timeout", "3s").Polls(1).Sequence, len(p.Writes())

	unreachable := func(why string) {
		t.Helper()
		status := p.Status("Git is unreachable: "+why, func(s *api.Status) bool { return !s.Git.Reachable })
		same(t, "the sequence", status.Sequence, sequence)
		p.Ready("shop/cart", 1)
	}
	reachable := func() { p.Status("Git answers", func(s *api.Status) bool { return s.Git.Reachable }) }
	for why, fault := range map[string]testbed.GitFault{"503": testbed.GitUnavailable, "a hang": testbed.GitHangs} {
		p.Git.SetFault(fault)
		unreachable(why)
		p.Git.SetFault(testbed.GitHealthy)
		reachable()
	}
	p.Repo.Git("--git-dir", p.Repo.Remote, "update-ref", "-d", "refs/heads/main")
	unreachable("no refs")
	same(t, "writes", len(p.Writes()), writes)

	deploy(p, "2", "shop/cart")
	p.Succeed("after the outage")
}

func TestRewrittenHistoryConvergesAndIsKept(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart", "blog/web")
	force := func() *api.Commit {
		t.Helper()
		before := p.Polls(0)
		p.Repo.ForcePush()
		p.Status("the new tip is recorded", func(s *api.Status) bool { return s.Commits > before.Commits })
		return p.Verdict(p.Repo.Head(), state.Succeeded)
	}
	first := p.Repo.Head()
	deploy(p, "2", "shop/cart")
	second := p.Succeed("second")

	deploy(p, "3", "shop/cart")
	p.Repo.Git("commit", "-a", "--amend", "-m", "amended")
	same(t, "what the amended commit replaced", force().Rewrote, second)
	p.Repo.Git("reset", "--hard", first)
	force()
	same(t, "the image after a rewind", p.Ready("shop/cart", 4).Image, "registry.example.com/app:1")
	p.Repo.Git("reset", "--hard", second)
	force()

	// Unrelated history, met with no clone to compare it with, empties one project.
	p.Process.Stop(t)
	if err := os.RemoveAll(filepath.Join(p.DataDir, "git")); err != nil {
		t.Fatal(err)
	}
	p.Repo.Git("checkout", "--orphan", "unrelated")
	p.Repo.Remove("projects/blog")
	deploy(p, "6", "shop/cart")
	p.Repo.Commit("unrelated")
	p.Repo.Git("branch", "-M", "main")
	p.Repo.ForcePush()
	p.Start().Verdict(p.Repo.Head(), state.Failure)
	p.Ready("shop/cart", 6)
	same(t, "held", p.Ready("blog/web", 1).DeletionHeld, true)

	if err := os.RemoveAll(filepath.Join(p.DataDir, "git")); err != nil {
		t.Fatal(err)
	}
	deploy(p, "7", "shop/cart")
	p.Succeed("with the clone removed from under the process")
	same(t, "history", p.Story("shop/cart"), []string{"applied 1", "applied 2", "applied 3", "applied 4", "applied 5", "applied 6", "applied 7"})
}

func TestAMissingFolderIsNotAnEmptyOne(t *testing.T) {
	t.Parallel()
	p := rig.New(t, cluster)
	p.Flags = []string{"--path", "deploy"}
	p.Repo.Write("deploy/"+rig.File("shop/cart"), rig.Descriptor("cart", "registry.example.com/app:1"))
	p.Start().Succeed("first")

	quietly(t, p, func() {
		p.Repo.Move("deploy", "elsewhere")
		mentions(t, "the problem", problems(p.Verdict(p.Push("move the folder"), state.Failure)), "--path deploy")
		p.Process.Stop(t)
		misspelt := p.Launch("--path", "delpoy")
		same(t, "exit code", misspelt.Wait(t), 1)
		mentions(t, "the error", misspelt.Output(), "delpoy")
		p.Repo.Move("elsewhere", "deploy")
		p.Start().Succeed("move it back")
	})
	same(t, "history", p.Story("shop/cart"), []string{"applied 1"})
}

func TestSinceImportsHistory(t *testing.T) {
	t.Parallel()
	p := rig.New(t, cluster)
	var shas []string
	for _, tag := range []string{"1", "2", "3", "4"} {
		deploy(p, tag, "shop/cart")
		shas = append(shas, p.Repo.Commit(tag))
	}
	p.Repo.Push()
	p.Repo.Git("push", "origin", shas[1]+":refs/tags/v2")
	p.Start("--since", "v2").Verdict(shas[3], state.Succeeded)
	same(t, "imported", p.Verdict(shas[1], state.Superseded).Imported, true)
	same(t, "history", p.Story("shop/cart"), []string{"applied 1", "applied 2", "applied 3"})
	same(t, "writes: the namespace and the last state", len(p.Writes()), 2)
}

func TestOnlyTrustedOrAcceptedCommitsAreRecorded(t *testing.T) {
	t.Parallel()
	key := filepath.Join(t.TempDir(), "key")
	if out, err := exec.Command(testenv.Program(t, "ssh-keygen"), "-t", "ed25519", "-N", "", "-C", "author@example.com", "-f", key).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	p := rig.New(t, cluster)
	p.Flags = []string{"--trusted-keys", key + ".pub"}
	push := func(tag string, signed bool) string {
		deploy(p, tag, "shop/cart")
		if p.Repo.Commit(tag); signed {
			p.Repo.Git("-c", "gpg.format=ssh", "-c", "user.signingkey="+key, "commit", "--amend", "--no-edit", "-S")
		}
		p.Repo.ForcePush()
		return p.Repo.Head()
	}
	stalled := func(head, at string) {
		t.Helper()
		status := p.Status("recording stalls", func(s *api.Status) bool { return strings.Contains(s.Stalled, "--accept-commit "+at) })
		same(t, "head", status.Head, head)
	}
	first := push("1", true)
	mentions(t, "the signer", p.Start().Verdict(first, state.Succeeded).Signer, "author@example.com")

	unsigned := push("2", false)
	third := push("3", true)
	stalled(first, unsigned)
	p.Ready("shop/cart", 1)
	p.Process.Stop(t)
	p.Start("--accept-commit", unsigned).Verdict(third, state.Succeeded)

	// Neither a signature nor a flag that was left in place lets the branch go back.
	for _, old := range []string{first, unsigned} {
		p.Repo.Git("reset", "--hard", old)
		p.Repo.ForcePush()
		stalled(third, old)
	}
	p.Repo.Git("reset", "--hard", first)
	onward := push("4", true)
	p.Process.Stop(t)
	p.Start("--accept-commit", first).Verdict(onward, state.Succeeded)
}

func TestAWrongStartGetsOneClearLine(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart")
	for _, c := range []struct {
		flags []string
		code  int
		says  string
	}{
		{[]string{"--intervall", "1s"}, 2, "--intervall"},
		{[]string{"--interval", "0s"}, 2, "--interval"},
		{[]string{"--namespace-prefix", "Ankka"}, 2, "--namespace-prefix"},
		{[]string{"--repo", p.Git.URL + "-missing"}, 1, "-missing"},
		{[]string{"--repo", "htp://127.0.0.1/x.git"}, 1, "htp"},
		{[]string{"--branch", "mian"}, 1, "mian"},
		{[]string{"--path", "delpoy"}, 1, "delpoy"},
		{[]string{"--since", "nowhere"}, 1, "--since nowhere"},
		{[]string{"--kubeconfig", "missing.yaml"}, 1, "missing.yaml"},
		{[]string{"--data-dir", p.DataDir}, 1, "in use"},
		{[]string{"--listen", p.Address}, 1, p.Address},
	} {
		wrong := p.Twin().Launch(append(c.flags, "--log-level", "warn")...)
		code, output := wrong.Wait(t), wrong.Output()
		if code != c.code || strings.Count(output, "\n") != 1 || !strings.Contains(output, c.says) {
			t.Errorf("with %v, want exit code %d and one line with %q; got %d:\n%s", c.flags, c.code, c.says, code, output)
		}
	}
}
