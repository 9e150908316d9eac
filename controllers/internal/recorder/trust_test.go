package recorder

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
	"github.com/sorsa-gitops/sorsa/internal/testenv/manual"
)

// newKey returns the file of an SSH key. Its public half has the same name, with .pub.
func (f following) newKey(owner string) string {
	key := filepath.Join(f.t.TempDir(), "key")
	f.must(exec.Command(testenv.Program(f.t, "ssh-keygen"), "-t", "ed25519", "-N", "", "-C", owner, "-f", key).Run())
	return key
}

// trust makes the recorder require a signature by one key.
func (f following) trust(key string) {
	source, err := gitsource.Open(gitsource.Options{URL: f.dir, TrustedKeysFile: key + ".pub"})
	f.must(err)
	f.t.Cleanup(func() { f.must(source.Close()) })
	f.Git, f.RequireSignatures = source, true
	f.git("config", "gpg.format", "ssh")
}

func TestAForgesKeyAdmitsWhateverTheForgeSigns(t *testing.T) {
	t.Parallel()
	f := follow(t, 1)
	key := f.newKey("forge@example.com")
	f.trust(key)
	signedByTheForge := func(author string) {
		t.Helper()
		if got := f.record(); !strings.HasPrefix(got.Signer, "forge@example.com ") || !strings.HasPrefix(got.Author, author) {
			t.Errorf("want a commit by %s with the forge's signature; got one by %q, signed by %q", author, got.Author, got.Signer)
		}
	}

	f.git("checkout", "-b", "topic")
	f.write(0, "unsigned")
	f.commit()
	f.git("checkout", "main")
	f.git("merge", "--no-ff", "--no-edit", "--gpg-sign="+key, "topic")
	signedByTheForge("Author")

	// As the forge's API would commit for anyone who holds a token.
	f.write(0, "unreviewed")
	f.git("commit", "--all", "--message=change", "--author=Stranger <stranger@example.com>", "--gpg-sign="+key)
	signedByTheForge("Stranger")
}

func TestARebaseMergeOfSignedCommitsStopsRecordingUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	f := follow(t, 2)
	key := f.newKey("author@example.com")
	f.trust(key)
	change := func(service int) {
		f.write(service, "v2")
		f.git("commit", "--all", "--message=change", "--gpg-sign="+key)
	}
	f.git("checkout", "-b", "topic")
	change(0)
	_, err := f.Git.Verify(f.head())
	f.must(err)
	f.git("checkout", "main")
	change(1)
	before := f.record().SHA

	f.git("rebase", "main", "topic")
	f.git("checkout", "-B", "main")
	f.must(f.Poll(t.Context()))
	if head, stalled := f.Store.Summary().Head, f.Store.Live().Stalled; head != before || !strings.Contains(stalled, "not signed") {
		t.Fatalf("want recording to stop at %s for the unsigned copy; it is at %s, and says %q", before, head, stalled)
	}
	f.Accept = f.head()
	if !f.record().Accepted {
		t.Error("the copy is not recorded as accepted")
	}
}

func TestTheManualSaysWhatEachWayToMergeCosts(t *testing.T) {
	t.Parallel()
	for _, cost := range []string{
		`signed by GitHub's key .*commits that the API makes.*anyone who can write to the branch`,
		`"Rebase and merge" .*unsigned, even if the originals were signed.*stops recording`,
	} {
		if !regexp.MustCompile(cost).MatchString(manual.Read(t, "git.md").Prose) {
			t.Errorf("no line of docs/git.md matches %s", cost)
		}
	}
}
