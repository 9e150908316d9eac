package recorder

import (
	"context"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// pipe runs git with an input, and returns its output.
func (f following) pipe(input string, args ...string) string {
	f.t.Helper()
	cmd := testenv.Git(f.t, f.dir, args...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.Output()
	f.must(err)
	return strings.TrimSpace(string(output))
}

func (f following) head() string { return f.pipe("", "rev-parse", "HEAD") }

// record polls, and returns the journal's record of the branch's tip.
func (f following) record() *state.Commit {
	f.t.Helper()
	f.must(f.Poll(f.t.Context()))
	commit, err := f.Store.Commit(f.head())
	if err != nil {
		f.t.Fatalf("the tip is not recorded: %v; stalled: %.200s", err, f.Store.Live().Stalled)
	}
	return commit
}

// entry is one of a tree, as Git stores it.
func (f following) entry(modeAndName, hash string) string {
	raw, err := hex.DecodeString(hash)
	f.must(err)
	return modeAndName + "\x00" + string(raw)
}

// tree stores entries as they are, however malformed.
func (f following) tree(entries string) string {
	return f.pipe(entries, "hash-object", "-w", "-t", "tree", "--literally", "--stdin")
}

// commitProjects commits a folder of projects with the given entries. The working tree stays as it is.
func (f following) commitProjects(entries string) {
	f.commitTree(f.tree(f.entry("40000 projects", f.tree(entries))))
}

func (f following) commitTree(root string) {
	f.git("update-ref", "HEAD", f.pipe("", "commit-tree", "-m", "odd", "-p", "HEAD", root))
}

func TestACommitThatCannotBeReadFailsAndLaterOnesDeploy(t *testing.T) {
	t.Parallel()
	f := follow(t, 2)
	folder := f.pipe("", "rev-parse", "HEAD:projects/p0")
	p0 := f.entry("40000 p0", folder)
	for i, c := range []struct{ entries, says string }{
		{p0 + f.entry("40000 "+strings.Repeat("x", 4200), folder), "longer than 4096 bytes"},
		{p0 + p0, "one name twice"},
		{f.entry("40000 ..", folder), "malformed"},
	} {
		f.commitProjects(c.entries)
		bad := f.record()
		if bad.Verdict() != state.Failure || !strings.Contains(fmt.Sprint(bad.Problems), c.says) {
			t.Fatalf("want a failure with %q; got %s with %.300v", c.says, bad.Verdict(), fmt.Sprint(bad.Problems))
		}
		if i%2 == 1 {
			f.resolver = nil // as after a restart
		}
		f.write(1, fmt.Sprint("v", i+2))
		f.git("add", "--all")
		f.commitTree(f.pipe("", "write-tree")) // "git commit" would read the odd one
		if next := f.record(); next.Verdict() != state.Pending || len(next.Problems) > 0 {
			t.Fatalf("after %q, the next commit is %s with %v", c.says, next.Verdict(), next.Problems)
		}
	}
}

func TestAPathThatIsTooLongStopsOnlyDeletionsInItsProject(t *testing.T) {
	t.Parallel()
	f := follow(t, 2)
	file := f.pipe("", "rev-parse", "HEAD:projects/p0/s0.yaml")
	long := "projects/p0/" + strings.Repeat("x", 4200)
	commit := func(longPaths ...string) *state.Commit {
		f.git("add", "--all")
		for _, path := range longPaths {
			f.git("update-index", "--add", "--cacheinfo", "100644,"+file+","+path)
		}
		f.commitTree(f.pipe("", "write-tree"))
		f.git("read-tree", "--empty")
		return f.record()
	}
	f.record()
	bad := commit(long+"/a.yaml", long+"b.yaml")
	if text := fmt.Sprint(bad.Problems); bad.Verdict() != state.Failure || len(bad.Problems) != 2 || len(text) > 1000 {
		t.Fatalf("want a failure with two short problems; got %s with %.1100s", bad.Verdict(), text)
	}
	f.write(1, "v2")
	if next := commit(long + "b.yaml"); next.Verdict() != state.Pending {
		t.Fatalf("the next commit is %s with %.300v", next.Verdict(), fmt.Sprint(next.Problems))
	}
	listed := func() int { return len(f.Store.Services(func(s *state.Service) bool { return s.Deployed() })) }
	f.must(os.Remove(filepath.Join(f.dir, "projects/p0/s0.yaml")))
	if deletion := commit(long + "b.yaml"); listed() != 2 || deletion.Verdict() != state.Failure {
		t.Error("a deletion went ahead, or seemed to, while the long path might describe the service")
	}
	if commit(); listed() != 1 {
		t.Error("the deletion still waits after the long path has gone")
	}
}

func TestAMalformedFolderOfMountedFilesStopsOnlyItsUsers(t *testing.T) {
	t.Parallel()
	f := follow(t, 1)
	blob := func(text string) string { return f.pipe(text, "hash-object", "-w", "--stdin") }
	config := f.entry("100644 a.conf", blob("a"))
	user := f.entry("100644 s0.yaml", blob("name: s0\nservice: {image: v1, files: {/a: {from: files/app/a.conf}}}"))
	commit := func(app, image string) *state.Commit {
		p0 := f.tree(user + f.entry("100644 s1.yaml", blob("name: s1\nservice: {image: "+image+"}")))
		f.commitTree(f.tree(f.entry("40000 files", f.tree(f.entry("40000 app", f.tree(app)))) + f.entry("40000 projects", f.tree(f.entry("40000 p0", p0)))))
		return f.record()
	}
	commit(config, "v1")
	if bad := commit(config+config, "v2"); bad.Tally.Failed != 1 || bad.Tally.Pending != 1 || !strings.Contains(bad.Reason(), `"files/app" is a malformed Git object`) {
		t.Errorf("want one service to fail and one to deploy; got %+v: %s", bad.Tally, bad.Reason())
	}
	if commit(config, "v2"); len(f.Store.Problems()) > 0 {
		t.Errorf("it is mended, and %v stays", f.Store.Problems())
	}
}

func TestAMalformedFolderStopsOnlyItsProject(t *testing.T) {
	t.Parallel()
	f := follow(t, 2)
	file, folder := f.pipe("", "rev-parse", "HEAD:projects/p0/s0.yaml"), f.pipe("", "rev-parse", "HEAD:projects/p0")
	s0, s1 := f.entry("100644 s0.yaml", file), f.entry("100644 s1.yaml", f.pipe("", "rev-parse", "HEAD:projects/p0/s1.yaml"))
	twice := f.tree(s1 + s1)
	// commit also changes the image of a service in another project, and checks that only this has an effect.
	image := 0
	commit := func(p0 string) *state.Commit {
		t.Helper()
		image++
		other := f.pipe(fmt.Sprintf("name: other\nservice: {image: v%d}", image), "hash-object", "-w", "--stdin")
		f.commitProjects(f.entry("40000 p0", p0) + f.entry("40000 p1", f.tree(f.entry("100644 other.yaml", other))))
		recorded := f.record()
		var got []string
		for _, s := range f.Store.Services((*state.Service).InGit) {
			got = append(got, fmt.Sprint(s.Key, " ", s.Generation, " ", s.State.Paused))
		}
		if want := []string{"p0/s0 1 false", "p0/s1 1 true", fmt.Sprintf("p1/other %d false", image)}; !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q; the problems are %v", got, want, recorded.Problems)
		}
		return recorded
	}
	pause := f.entry("100644 default.yaml", f.pipe("services: {s1: {paused: true}}", "hash-object", "-w", "--stdin"))
	environments := f.entry("40000 environments", f.tree(pause))
	sound := f.tree(environments + s0 + s1)
	commit(sound)

	for _, c := range []struct{ p0, place string }{
		{twice, "projects/p0/"},
		{f.tree(f.entry("40000 ..", folder)), "projects/p0/"},
		{file, "projects/p0/"},
		{f.tree(f.entry("40000 environments", f.tree(pause+pause)) + s0 + s1), "projects/p0/environments/"},
		{f.tree(environments + f.entry("40000 notes.md", twice) + s0), "projects/p0/notes.md/"},
		{f.tree(environments + s0 + f.entry("40000 s1.yaml", twice)), "projects/p0/s1.yaml/"},
		{f.tree(environments + s0 + f.entry("100644 s1.yaml", folder)), "projects/p0/s1.yaml"},
	} {
		for _, restart := range []bool{false, true} {
			if bad := commit(c.p0); bad.Verdict() != state.Failure || !strings.Contains(fmt.Sprint(bad.Problems), c.place+":1:1: Git's object here is malformed") {
				t.Errorf("want a failure at %s; got %s with %v", c.place, bad.Verdict(), bad.Problems)
			}
			if restart {
				f.resolver = nil
			}
			for _, p0 := range []string{c.p0, sound} {
				if later := commit(p0); later.Verdict() != state.Pending {
					t.Errorf("after %s, a commit is %s with %v", c.place, later.Verdict(), later.Problems)
				}
			}
			if faults := f.Store.Summary().Faults.Files; len(faults) > 0 {
				t.Errorf("%s is mended, and %v stays", c.place, faults)
			}
		}
	}
}

// answering is a repository whose fetches give scripted outcomes.
type answering struct {
	Git
	fetch func() (string, error)
}

func (a answering) Fetch(context.Context) (string, error) { return a.fetch() }

func TestOneStaleAnswerIsNoRewind(t *testing.T) {
	t.Parallel()
	f := follow(t, 1)
	parent := f.head()
	f.write(0, "v2")
	f.commit()
	tip := f.record().SHA
	f.git("commit", "--amend", "--message=amended")
	amended := f.record().SHA

	for i, step := range []struct{ answer, head string }{
		{parent, amended}, {amended, amended}, {parent, amended}, {tip, amended}, {amended, amended}, // stale answers
		{parent, amended}, {parent, parent}, // a real rewind
	} {
		f.Git = answering{f.source, func() (string, error) { return step.answer, nil }}
		f.must(f.Poll(t.Context()))
		if head := f.Store.Summary().Head; head != step.head {
			t.Fatalf("after answer %d, the head is %s, want %s", i, head, step.head)
		}
	}
}

func TestAMergeNamesTheAuthorsOfWhatItMerged(t *testing.T) {
	t.Parallel()
	f := follow(t, 1)
	change := func(author string, service int) {
		f.write(service, "by-"+author)
		f.git("add", "--all")
		f.git("commit", "--message=change", "--author", author+" <"+author+"@example.com>")
	}
	f.git("checkout", "-b", "feature")
	change("alice", 1)
	f.git("checkout", "main")
	change("mallory", 2)
	f.git("checkout", "feature")
	f.git("merge", "--no-edit", "main")
	change("carol", 3)
	change("alice", 4)
	f.git("checkout", "main")
	if plain := f.record(); plain.MergedAuthors != nil {
		t.Errorf("a plain commit merged %q", plain.MergedAuthors)
	}
	f.git("merge", "--no-ff", "--no-edit", "feature")
	if got, want := f.record().MergedAuthors, []string{"alice <alice@example.com>", "carol <carol@example.com>"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFullDiskIsNotGitsFault(t *testing.T) {
	t.Parallel()
	f := follow(t, 1)
	f.FetchFailed = func() {}
	f.Git = answering{f.source, func() (string, error) { return "", fmt.Errorf("fetch: %w", syscall.ENOSPC) }}
	f.must(f.Poll(t.Context()))
	if live := f.Store.Live(); live.GitProblem != "" || !strings.Contains(f.Store.DiskProblem(), "disk is full") {
		t.Errorf("Git's problem is %q, and the disk's %q", live.GitProblem, f.Store.DiskProblem())
	}
	f.Git = f.source
	if f.record(); f.Store.DiskProblem() != "" {
		t.Errorf("it stays: %s", f.Store.DiskProblem())
	}
}
