package gitsource

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func glob(t testing.TB, dir, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	must(t, err)
	return paths
}

const packs = "objects/pack/*.pack"

// subfolders lists the clones other than the branch's.
func subfolders(t testing.TB, dir string) []string { return glob(t, dir, "*-*/HEAD") }

// wantSoundClone has Git check the clone, and compare its log with the repository's.
func (r *repo) wantSoundClone(dir string) {
	r.t.Helper()
	r.git("-C", dir, "fsck", "--strict", "--full")
	wantEqual(r.t, r.git("-C", dir, "rev-parse", "--is-bare-repository"), "true")
	wantEqual(r.t, r.git("-C", dir, "log", "--format=%H %s"), r.git("log", "--format=%H %s", "main"))
}

func TestCacheOfAnOlderReleaseIsReplacedByABareClone(t *testing.T) {
	t.Parallel()
	r, dir := newRepo(t), t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "branch-123"), 0o700))
	writeFile(t, filepath.Join(dir, "branch-123", "objects.pack"), "PACK")
	s := open(t, Options{URL: serve(r).repoURL(), Dir: dir})
	first := r.commit(put("a", "1"))
	wantTip(t, s, first)
	wantTip(t, s, r.commit(parent(first), put("b", "2")))
	r.wantSoundClone(dir)
	wantEqual(t, glob(t, dir, "branch-*"), nil)
}

func TestServerThatCanFilterLeavesLargeFilesOut(t *testing.T) {
	t.Parallel()
	const limit = 1000
	r := newRepo(t)
	r.allowFilter()
	options := Options{URL: serve(r).repoURL(), Dir: t.TempDir(), MaxFileSize: limit}
	s := open(t, options)
	first := r.commit(put("fits", noise(limit)), put("large", noise(100*limit)))
	wantTip(t, s, first)
	tip := r.commit(parent(first), put("later", noise(200*limit)))
	wantTip(t, s, tip)
	r.wantSoundClone(options.Dir)
	must(t, s.Close())

	s = open(t, options)
	wantEqual(t, summary(t, s, "", tip, "", Filter{}), []string{"+fits: file 1000", "+large: file 1001", "+later: file 1001"})
	list, err := s.List(tip, "")
	must(t, err)
	_, err = s.Read(list[1])
	wantError(t, err, nil, "more than 1000 bytes")
	files := filesUnder(t, options.Dir)
	wantTip(t, s, tip)
	wantEqual(t, filesUnder(t, options.Dir), files)
	must(t, s.Close())

	options.MaxFileSize = 0
	s = open(t, options)
	wantTip(t, s, tip)
	wantContents(t, s, tip, map[string]string{"fits": noise(limit), "large": noise(100 * limit), "later": noise(200 * limit)})
}

func TestFileOfALostPackDoesNotPassForALargeOne(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.allowFilter()
	options := Options{URL: serve(r).repoURL(), Dir: t.TempDir()}
	s := open(t, options)
	first := r.commit(put("a", "1"))
	wantTip(t, s, first)
	lost := glob(t, options.Dir, "objects/pack/*")
	tip := r.commit(parent(first), put("b", "2"))
	wantTip(t, s, tip)
	must(t, s.Close())
	for _, path := range lost {
		must(t, os.Remove(path))
	}
	s = open(t, options)
	wantTip(t, s, tip)
	wantContents(t, s, tip, map[string]string{"a": "1", "b": "2"})
}

func TestCloneIsReadableAfterARestartWhileTheServerIsDown(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	server := serve(r)
	options := Options{URL: server.repoURL(), Dir: t.TempDir()}
	s := open(t, options)
	first := r.commit(put("a", "1"))
	wantTip(t, s, first)
	tip := r.commit(parent(first), put("b", "2"))
	wantTip(t, s, tip)
	must(t, s.Close())
	server.Close()

	s = open(t, options)
	wantError(t, fetchError(t, s), nil, "refused")
	sha, err := s.Resolve(first[:7])
	must(t, err)
	wantEqual(t, sha, first)
	wantContents(t, s, tip, map[string]string{"a": "1", "b": "2"})
}

func TestDamagedCloneNeverMisleadsAndHeals(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	tip := r.commit(put("a/one", "1"), put("b/two", "2"))
	want := map[string]string{"a/one": "1", "b/two": "2"}
	url := serve(r).repoURL()
	damages := map[string]func(t *testing.T, path string){
		"deleted":       func(t *testing.T, path string) { must(t, os.Remove(path)) },
		"folder gone":   func(t *testing.T, path string) { must(t, os.RemoveAll(filepath.Dir(path))) },
		"cut off":       func(t *testing.T, path string) { must(t, os.Truncate(path, int64(len(readFile(t, path))/2))) },
		"emptied":       func(t *testing.T, path string) { must(t, os.Truncate(path, 0)) },
		"zeroed":        func(t *testing.T, path string) { writeFile(t, path, strings.Repeat("\x00", len(readFile(t, path)))) },
		"a bit flipped": flipMiddleBit,
	}
	for name, damage := range damages {
		for _, file := range []string{packs, "objects/pack/*.idx", mainRef, "*.json"} {
			t.Run(file+" "+name, func(t *testing.T) {
				t.Parallel()
				for _, stopped := range []bool{false, true} {
					options := Options{URL: url, Dir: t.TempDir()}
					s := open(t, options)
					wantTip(t, s, tip)
					files := len(filesUnder(t, options.Dir))
					if damage(t, glob(t, options.Dir, file)[0]); stopped {
						must(t, s.Close())
						s = open(t, options)
					}
					if got, err := contents(s, tip); err == nil {
						wantEqual(t, got, want)
					} else if errors.Is(err, ErrNoPath) || errors.Is(err, ErrUnknownCommit) && !stopped {
						t.Fatalf("damage passed for absence: %v", err)
					}
					wantTip(t, s, tip)
					wantContents(t, s, tip, want)
					if stopped { // a running source can go on with what it has open
						wantEqual(t, len(filesUnder(t, options.Dir)), files)
					}
				}
			})
		}
	}
}

func flipMiddleBit(t *testing.T, path string) {
	content := []byte(readFile(t, path))
	content[len(content)/2] ^= 4
	writeFile(t, path, string(content))
}

func noise(size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return string(content)
}

// held returns what the branch's clone holds. It locks, since a renewal may replace the clone at any time.
func held(s *Source) inventory {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.main.inventory
}

// Readers run throughout, as packs are added and the clone is renewed.
func TestUpkeepBoundsTheCloneUnderReaders(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	base := r.commit(put("a", "1"))
	dir := t.TempDir()
	s := open(t, Options{URL: serve(r).repoURL(), Dir: dir})
	wantTip(t, s, base)

	var stop atomic.Bool
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop.Store(true)
	for range 2 {
		readers.Go(func() {
			for !stop.Load() {
				if got, err := contents(s, base); err != nil || !maps.Equal(got, map[string]string{"a": "1"}) {
					t.Errorf("read %v, %v", got, err)
					return
				}
				time.Sleep(time.Millisecond) // leaves the processor to the fetches
			}
		})
	}
	for round := range 2 {
		edits := []string{parent(base)}
		for n := range 2100 {
			edits = append(edits, descriptor(n, round))
		}
		wantTip(t, s, r.commit(edits...))
	}
	tip := r.commit(parent(base), put("b", "2"))
	wantTip(t, s, tip)
	s.spareBytes = 100 << 10
	eventually(t, "the clone is renewed", func() bool {
		wantTip(t, s, tip)
		return held(s).Bytes < 5000
	})
	r.wantSoundClone(dir)
	wantContents(t, s, tip, map[string]string{"a": "1", "b": "2"})
}

func TestManyFetchesLeaveFewPacks(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.allowFilter()
	dir := t.TempDir()
	s := open(t, Options{URL: serve(r).repoURL(), Dir: dir})
	s.spareBytes = 8 * packCost
	tip := r.commit(put("large", noise(100<<10)))
	for n := range 10 {
		if size := held(s).Bytes; size > 110<<10 {
			t.Errorf("the packs have %d bytes, so something was fetched twice", size)
		}
		tip = r.commit(parent(tip), put("a", fmt.Sprint(n)))
		wantTip(t, s, tip)
	}
	eventually(t, "the packs are one", func() bool {
		wantTip(t, s, tip)
		return held(s).Packs == 1
	})
	if found := glob(t, dir, packs); len(found) != 1 {
		t.Errorf("the packs on disk are %q", found)
	}
	r.wantSoundClone(dir)
}
