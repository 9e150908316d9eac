package gitsource

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
)

var plainHeaders = "tree " + emptyTree.String() + "\nauthor A <a@example.com> 0 +0000\ncommitter C <c@example.com> 0 +0000\n"

func TestHeaderOfManyLinesCostsNothingToSkip(t *testing.T) {
	for _, name := range []string{"gpgsig", "mergetag", "other"} {
		o := gitObject{kind: plumbing.CommitObject, data: []byte(plainHeaders + name + strings.Repeat(" x\n", 5000) + "\nSubject\n")}
		allocations := testing.AllocsPerRun(1, func() {
			if c, err := decodeCommit(plumbing.ZeroHash, o); err != nil || c.Message != "Subject" {
				t.Errorf("%s: got %q, %v", name, c.Message, err)
			}
		})
		if allocations > 500 {
			t.Errorf("%s: %v allocations", name, allocations)
		}
	}
}

func TestLongTextOfACommitIsCutShort(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	long := "x" + strings.Repeat("é", maxText)
	sha := r.pipe(strings.Replace(plainHeaders, "A <", long+" <", 1)+"\n"+long, "hash-object", "-w", "-t", "commit", "--stdin")
	commit, err := open(t, Options{URL: r.dir}).Commit(sha)
	must(t, err)
	wantEqual(t, commit.Subject, long[:maxText-1]+"…")
	wantEqual(t, commit.Author, commit.Subject)
}

func TestMergeBaseRefusesAVastMerge(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	base := r.commit()
	var scripts, merges []string
	for n := range maxMergeBaseQueue + 1 {
		mark := fmt.Sprint(":", n+2)
		scripts = append(scripts, strings.Replace(r.script(pullRef, parent(base)), ":1", mark, 1))
		merges = append(merges, merge(mark))
	}
	head := r.load(append(scripts, r.script(pullRef, merges...))...)
	_, err := open(t, Options{URL: r.dir}).MergeBase(base, head)
	wantError(t, err, nil, "lines side by side")
}

// FuzzTree checks that an accepted tree gives each name once, and none that leaves its folder.
func FuzzTree(f *testing.F) {
	hash := "\x00" + string(emptyTree[:])
	f.Add([]byte("100644 a" + hash + "120000 a.b" + hash + "40000 b" + hash + "160000 c" + hash))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _ := parseTree(data)
		taken := map[string]bool{"": true, ".": true, "..": true}
		for _, e := range entries {
			name := string(e.name)
			if taken[name] || strings.Contains(name, "/") {
				t.Fatalf("accepted the name %q", name)
			}
			taken[name] = true
		}
	})
}
