package reviewer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// files maps paths to contents; "" removes.
type files map[string]string

// repo is a real Git repository, read in place.
type repo struct {
	t      *testing.T
	dir    string
	source *gitsource.Source
}

func newRepo(t *testing.T) *repo {
	t.Helper()
	r := &repo{t: t, dir: t.TempDir()}
	r.git("init", "--initial-branch=main")
	var err error
	r.source, err = gitsource.Open(gitsource.Options{URL: r.dir})
	must(t, err)
	t.Cleanup(func() { r.source.Close() })
	return r
}

func (r *repo) try(args ...string) (string, error) {
	output, err := testenv.Git(r.t, r.dir, args...).CombinedOutput()
	return string(output), err
}

func (r *repo) git(args ...string) string {
	r.t.Helper()
	output, err := r.try(args...)
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(output)
}

// commit makes a child of a commit, or with "" the first, and moves no branch but for the first.
func (r *repo) commit(parent string, changes files) string {
	r.t.Helper()
	if parent != "" && parent != r.head() {
		r.git("checkout", "--quiet", "--force", "--detach", parent)
	}
	for name, content := range changes {
		path := filepath.Join(r.dir, name)
		if content == "" {
			must(r.t, os.Remove(path))
			continue
		}
		must(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(r.t, os.WriteFile(path, []byte(content), 0o644))
	}
	r.git("add", "--all")
	r.git("commit", "--quiet", "--allow-empty", "--message", "A change")
	if parent == "" {
		r.git("checkout", "--quiet", "--detach")
	}
	return r.head()
}

// head returns the commit that is checked out, or "" in the middle of a merge. It starts no process, since those are most of these tests' cost.
func (r *repo) head() string {
	r.t.Helper()
	if _, err := os.Stat(filepath.Join(r.dir, ".git", "MERGE_HEAD")); err == nil {
		return ""
	}
	sha, err := os.ReadFile(filepath.Join(r.dir, ".git", "HEAD"))
	must(r.t, err)
	return strings.TrimSpace(string(sha))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
