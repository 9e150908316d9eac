package gitsource

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

func wantBetween(t *testing.T, s *Source, from, tip string, rewritten bool, want ...string) {
	t.Helper()
	shas, gotRewritten, err := s.Between(t.Context(), from, tip)
	must(t, err)
	wantEqual(t, shas, want)
	wantEqual(t, gotRewritten, rewritten)
}

func TestFollowsWhateverIsPushed(t *testing.T) {
	everyWay(t, func(t *testing.T, r *repo, options Options) {
		s := open(t, options)
		from := ""
		follow := func(tip, content string, rewritten bool, want ...string) {
			t.Helper()
			r.git("update-ref", mainRef, tip)
			wantTip(t, s, tip)
			wantBetween(t, s, from, tip, rewritten, want...)
			wantContents(t, s, tip, map[string]string{"a": content})
			from = tip
		}
		one := r.commit(put("a", "1"))
		follow(one, "1", false, one)
		follow(one, "1", false)

		two := r.commit(parent(one), put("a", "2"))
		side := r.commit(parent(one), put("a", "side"))
		merged := r.commit(parent(two), merge(side), put("a", "merged"))
		follow(merged, "merged", false, two, merged)

		amended := r.commit(parent(two), put("a", "amended"))
		follow(amended, "amended", true, amended)
		follow(one, "1", true, one)
		follow(merged, "merged", false, two, merged)

		swapped := r.commit(parent(amended), merge(merged), put("a", "swapped"))
		follow(swapped, "swapped", false, swapped)

		unrelated := r.commit(put("a", "unrelated"))
		r.git("gc", "--quiet", "--prune=now")
		follow(unrelated, "unrelated", true, unrelated)

		wantBetween(t, s, absentSHA, unrelated, true, unrelated)
		_, _, err := s.Between(t.Context(), unrelated, absentSHA)
		wantError(t, err, ErrUnknownCommit, absentSHA)
	})
}

func TestCommit(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	first := r.commit(put("a", "1"))
	second := r.commit(parent(first))
	s := open(t, Options{URL: r.dir})
	commit, err := s.Commit(second)
	must(t, err)
	wantEqual(t, commit, Commit{
		SHA: second, Parents: []string{first}, Subject: "Subject", Time: time.Unix(r.clock, 0),
		Author: "Author <author@example.com>", Committer: "Committer <committer@example.com>",
	})

	odd := r.pipe("tree "+emptyTree.String()+"\nauthor \xc4 <a@example.com> 0 +0000\ncommitter C <c@example.com> 999999999999 +0000\n\n\nCaf\xe9\r\nBody",
		"hash-object", "-w", "-t", "commit", "--stdin")
	commit, err = s.Commit(odd)
	must(t, err)
	wantEqual(t, commit, Commit{SHA: odd, Subject: "Caf\uFFFD", Author: "\uFFFD <a@example.com>", Committer: "C <c@example.com>"})

	for _, sha := range []string{"", "main", absentSHA, r.git("rev-parse", "main:a")} {
		_, err := s.Commit(sha)
		wantError(t, err, ErrUnknownCommit, sha)
	}
}

func TestWalksCostWhatIsNewAndNotTheHistory(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	var scripts []string
	for range 500 {
		scripts = append(scripts, r.script(mainRef))
	}
	old := r.load(scripts...)
	one := r.commit(parent(old))
	two := r.commit(parent(one))
	amended := r.commit(parent(one))
	s := open(t, Options{URL: r.dir})

	wantBetween(t, s, old, two, false, one, two)
	wantBetween(t, s, two, amended, true, amended)
	wantBetween(t, s, two, old, true, old)
	base, err := s.MergeBase(two, amended)
	must(t, err)
	wantEqual(t, base, one)
	if read := s.ObjectsRead(); read > 30 {
		t.Errorf("read %d objects", read)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err = s.Between(ctx, old, two)
	wantError(t, err, context.Canceled, "")
}

func TestWalksAgreeWithGitWhenClocksAreWrong(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	r := newRepo(t)
	var shas []string
	for i := range 30 {
		r.clock = 1767607200 + random.Int64N(10)
		var edits []string
		if i > 1 {
			edits = append(edits, parent(shas[i-1-random.IntN(min(i, 4))]))
			if random.IntN(3) == 0 {
				edits = append(edits, merge(shas[random.IntN(i)]))
			}
		}
		shas = append(shas, r.commit(append(edits, put("a", fmt.Sprint(i)))...))
	}
	s := open(t, Options{URL: r.dir})
	for range 60 {
		a, b := shas[random.IntN(len(shas))], shas[random.IntN(len(shas))]
		out, _ := exec.Command("git", "-C", r.dir, "merge-base", "--all", a, b).Output() // it fails if there is none
		bases := strings.Fields(string(out))
		if base, err := s.MergeBase(a, b); len(bases) == 0 {
			wantError(t, err, ErrUnrelated, "")
		} else if !slices.Contains(bases, base) {
			t.Fatalf("merge base of %s and %s: got %q, %v; want one of %q", a, b, base, err, bases)
		}

		line := strings.Fields(r.git("rev-list", "--first-parent", "--reverse", b))
		if i := slices.Index(line, a); i >= 0 {
			wantBetween(t, s, a, b, false, append([]string(nil), line[i+1:]...)...)
		} else {
			wantBetween(t, s, a, b, !slices.Contains(bases, a), b)
		}
	}
}

func TestCommitInADeclaredEncodingReadsAsGitShowsIt(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	s := open(t, Options{URL: r.dir})
	for encoding, text := range map[string]string{"ISO-8859-1": "Caf\xe9", "latin-1": "\xc4iti", "cp1251": "\xcc\xe8\xf0", "Shift_JIS": "\x93\xfa\x96\x7b", "UTF-8": "Café", "unknown": "Café"} {
		headers := strings.NewReplacer("A <", text+" <", "C <", "Dr "+text+" <").Replace(plainHeaders)
		sha := r.pipe(headers+"encoding "+encoding+"\n\n"+text+"\n", "hash-object", "-w", "-t", "commit", "--stdin")
		commit, err := s.Commit(sha)
		must(t, err)
		wantEqual(t, commit.Author+commit.Committer+commit.Subject, r.git("log", "--format=%an <%ae>%cn <%ce>%s", sha))
	}
}

func TestCommitOfAnyShapeThatGitServesCanBeWalked(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	first := r.commit(put("a", "1"))
	s := open(t, Options{URL: r.dir})
	start := "tree " + r.git("rev-parse", "main^{tree}") + "\nparent " + first + "\n"
	_, people, _ := strings.Cut(plainHeaders, "\n")
	for _, rest := range []string{
		"\nNo author", "author\ncommitter\n\nEmpty", people + "parent nothing\ntree nothing\n\nLate headers",
		people + "\nLong\n" + strings.Repeat("x", maxObjectSize),
	} {
		odd := r.pipe(start+rest, "-c", "core.compression=1", "hash-object", "-w", "-t", "commit", "--literally", "--stdin")
		wantBetween(t, s, first, odd, false, odd)
	}
}
