package gitsource

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOpenLocalReadsEveryKindOfCheckoutAndWritesNothing(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	first := r.commit(put("deploy/shop/a", "1"))
	second := r.commit(parent(first), put("deploy/shop/a", "2"))
	tip := r.commit(parent(second), put("deploy/shop/a", "3"))
	root := t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	r.git("clone", "--quiet", "file://"+r.dir, at("packed"))
	r.git("-C", at("packed"), "gc", "--quiet")
	r.git("-C", at("packed"), "worktree", "add", "--quiet", "--detach", at("linked"), second)
	r.git("clone", "--quiet", "--depth=2", "file://"+r.dir, at("shallow"))
	r.git("clone", "--quiet", "--shared", r.dir, at("borrowing"))
	r.git("clone", "--quiet", "--separate-git-dir", at("elsewhere"), r.dir, at("separate"))
	r.git("clone", "--quiet", "--no-hardlinks", r.dir, at("maintained"))
	for range 2 { // the first run packs the loose objects, and the second deletes them
		r.git("-C", at("maintained"), "maintenance", "run", "--quiet", "--task=loose-objects")
	}
	r.git("clone", "--quiet", "file://"+r.dir, at("jgit"))
	packs, err := filepath.Glob(at("jgit/.git/objects/pack/pack-*"))
	must(t, err)
	for _, file := range packs { // JGit names a pack after its objects, and not after its checksum
		must(t, os.Rename(file, filepath.Join(filepath.Dir(file), "pack-"+tip+filepath.Ext(file))))
	}
	files := filesUnder(t, root)

	for name, head := range map[string]string{"packed": tip, "linked": second, "shallow": tip, "borrowing": tip, "separate": tip, "maintained": tip, "jgit": tip} {
		for _, sub := range []string{"", "deploy/shop"} {
			s, prefix, err := OpenLocal(filepath.Join(at(name), sub))
			must(t, err)
			wantEqual(t, prefix, sub)
			wantTip(t, s, head)
			wantResolved(t, s, "origin/main~1", second)
			wantContents(t, s, second, map[string]string{"deploy/shop/a": "2"})
			base, err := s.MergeBase(second, tip)
			must(t, err)
			wantEqual(t, base, second)
			if name == "shallow" {
				wantBetween(t, s, first, tip, true, tip)
			} else {
				wantBetween(t, s, first, tip, false, second, tip)
			}
			must(t, s.Close())
		}
	}
	wantEqual(t, filesUnder(t, root), files)

	_, _, err = OpenLocal(root)
	wantError(t, err, ErrNotFound, "not inside a Git checkout")
	_, _, err = OpenLocal(at("absent"))
	wantError(t, err, os.ErrNotExist, "absent")
}

func wantResolved(t *testing.T, s *Source, rev, want string) {
	t.Helper()
	sha, err := s.Resolve(rev)
	must(t, err)
	wantEqual(t, sha, want)
}

func TestResolveAgreesWithGit(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	first := r.commit(put("a", "1"))
	side := r.load(r.script("refs/heads/feature/x", parent(first), put("b", "1")))
	tip := r.commit(parent(r.commit(parent(first))), merge(side))
	r.git("tag", "--annotate", "--message=Release", "v1", side)
	s := open(t, Options{URL: r.dir})
	for range 2 {
		for _, rev := range []string{"HEAD", "@~", "main^", "main^2", "main^0", "main~2", "main^2~1", "v1", "v1^{}", "tags/v1^", "feature/x", mainRef, tip, side[:7], first[:39]} {
			wantResolved(t, s, rev, r.git("rev-parse", rev+"^{commit}"))
		}
		for _, rev := range []string{"", "feature", "main~3", "main^3", "main/x", "config", "../HEAD", "main..v1", absentSHA, tip[:3], r.git("rev-parse", "main:a")[:8]} {
			_, err := s.Resolve(rev)
			wantError(t, err, ErrUnknownCommit, fmt.Sprintf("%q", rev))
		}
		r.git("gc", "--quiet") // moves every object and ref under the open source
	}
}

func TestResolveRefusesAnAmbiguousAbbreviation(t *testing.T) {
	everyWay(t, func(t *testing.T, r *repo, options Options) {
		var scripts []string
		for range 1000 {
			scripts = append(scripts, r.script(mainRef))
		}
		s := open(t, options)
		wantTip(t, s, r.load(scripts...))
		seen := map[string]bool{}
		for sha := range strings.FieldsSeq(r.git("rev-list", "main")) {
			if seen[sha[:4]] {
				_, err := s.Resolve(sha[:4])
				wantError(t, err, ErrUnknownCommit, "more digits")
				wantResolved(t, s, sha[:9], sha)
				return
			}
			seen[sha[:4]] = true
		}
		t.Fatal("no two commits start alike")
	})
}
