package remote

import (
	"os"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/object"
)

func TestRevisionsComeFromTheCheckoutWhenThereIsOne(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	expect := func(cases map[string]string) {
		t.Helper()
		for rev, want := range cases {
			if got, err := resolveRevision(t.Context(), rev); got != want || (err != nil) != (want == "") {
				t.Errorf("resolveRevision(%q) = %q, %v; want %q", rev, got, err, want)
			}
		}
	}
	t.Chdir(t.TempDir())
	expect(map[string]string{"HEAD": "", "BEEF": "beef", "bee": "", strings.Repeat("A", 40): strings.Repeat("a", 40)})

	repository, err := git.PlainInit(".", false)
	check(err)
	tree, err := repository.Worktree()
	check(err)
	options := git.CommitOptions{AllowEmptyCommits: true, Author: &object.Signature{Name: "Author", Email: "author@example.com"}}
	first, err := tree.Commit("First", new(options))
	check(err)
	second, err := tree.Commit("Second", new(options))
	check(err)
	_, err = repository.CreateTag("beef", first, nil)
	check(err)
	annotated, err := repository.CreateTag("v1", first, &git.CreateTagOptions{Tagger: options.Author, Message: "Release"})
	check(err)
	check(os.Mkdir("projects", 0o700))
	t.Chdir("projects")

	expect(map[string]string{
		"HEAD": second.String(), "master~1": first.String(), "beef": first.String(), second.String()[:7]: second.String(),
		"v1": first.String(), annotated.Hash().String(): first.String(), strings.Repeat("a", 40): strings.Repeat("a", 40),
		"0123abc": "0123abc", "HEAD~2": "", "mian": "",
	})
}
