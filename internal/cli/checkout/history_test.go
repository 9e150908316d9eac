package checkout

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// commit replaces a folder's files and commits them. Content that starts with -> makes a link.
func commit(t *testing.T, top, root string, files map[string]string) {
	for _, folder := range []string{"projects", "layers", "files"} {
		must(t, os.RemoveAll(filepath.Join(top, root, folder)))
	}
	for name, content := range files {
		name = filepath.Join(top, root, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o777))
		if target, isLink := strings.CutPrefix(content, "->"); isLink {
			must(t, os.Symlink(target, name))
		} else {
			must(t, os.WriteFile(name, []byte(content), 0o666))
		}
	}
	for _, args := range [][]string{{"init"}, {"add", "."}, {"commit", "-m", "change"}} {
		if out, err := testenv.Git(t, top, args...).CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v: %s", args[0], err, out)
		}
	}
}

// show reads files as the resolver would.
func show(files []resolve.File, err error) (lines []string) {
	for _, file := range files {
		var data []byte
		var errRead error
		if !file.Removed && file.Kind == resolve.Regular && file.Size <= document.MaxSize {
			data, errRead = file.Read()
		}
		lines = append(lines, fmt.Sprintf("%q kind %d removed %t size %d %q %v", file.Path, file.Kind, file.Removed, file.Size, data, errRead))
	}
	slices.Sort(lines)
	return append(lines, fmt.Sprint(err != nil, errors.Is(err, gitsource.ErrNoPath)))
}

func TestGitShowsWhatTheControlPlaneWouldSee(t *testing.T) {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	for _, root := range []string{"", "de[p]loy/eu"} {
		top := t.TempDir()
		commit(t, top, "", map[string]string{"README.md": "none yet"})
		commit(t, top, root, map[string]string{
			"sorsa.yaml": "a", "docs/a.yaml": "a", "layers/a.yaml": "", "files/.env": "\x00\n\xff", "projects/.hidden/a.yaml": "a",
			"projects/p/a.yaml": "a\n", "projects/p/same.yaml": "a\n", "projects/p/new\nline é.json": "b", "projects/q/a.yaml": "c", "projects/p/notes.txt": "->a.yaml",
		})
		commit(t, top, root, map[string]string{
			"sorsa.yaml": "b", "docs/a.yaml": "b", "layers": "->elsewhere", "files/.env/now": "a folder", "projects/.hidden/a.yaml": "b",
			"projects/p/a.yaml": "->same.yaml", "projects/p/same.yaml": "a\n", "projects/q": "->p", "projects/p/notes.txt": "text",
			"projects/p/huge.yaml": strings.Repeat("x", document.MaxSize+1),
		})
		byGit, err := Open(t.Context(), filepath.Join(top, root), io.Discard)
		must(t, err)
		if _, ok := byGit.History.(*gitHistory); !ok {
			t.Fatal("git did not open the repository")
		}
		source, _, err := gitsource.OpenLocal(top)
		must(t, err)
		defer source.Close()
		reference := builtIn{source, root}

		var commits []string
		for _, revision := range []string{"HEAD~2", "HEAD~1", "HEAD"} {
			sha, err := byGit.Resolve(revision)
			must(t, err)
			commits = append(commits, sha)
		}
		for i, to := range commits {
			if diff := gocmp.Diff(show(reference.Tree(to).Files(resolve.Descend)), show(byGit.Tree(to).Files(resolve.Descend))); diff != "" {
				t.Errorf("the files in %s at commit %d:\n%s", cmp.Or(root, "."), i, diff)
			}
			for j, from := range commits {
				if diff := gocmp.Diff(show(reference.Changes(from, to)), show(byGit.Changes(from, to))); diff != "" {
					t.Errorf("the changes in %s from commit %d to %d:\n%s", cmp.Or(root, "."), j, i, diff)
				}
			}
		}
	}
}
