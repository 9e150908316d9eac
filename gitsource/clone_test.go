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

func cloneFile(t testing.TB, dir, name string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, mainPrefix+"*", name))
	must(t, err)
	wantEqual(t, len(paths), 1)
	return paths[0]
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
		"folder gone":   func(t *testing.T, path string) { must(t, os.RemoveAll(filepath.Dir(filepath.Dir(path)))) },
		"cut off":       func(t *testing.T, path string) { must(t, os.Truncate(path, int64(len(readFile(t, path))/2))) },
		"emptied":       func(t *testing.T, path string) { must(t, os.Truncate(path, 0)) },
		"zeroed":        func(t *testing.T, path string) { writeFile(t, path, strings.Repeat("\x00", len(readFile(t, path)))) },
		"a bit flipped": flipMiddleBit,
	}
	for name, damage := range damages {
		for _, file := range []string{"objects.pack", "objects.idx", "objects.log"} {
			t.Run(file+" "+name, func(t *testing.T) {
				t.Parallel()
				for _, stopped := range []bool{false, true} {
					options := Options{URL: url, Dir: t.TempDir()}
					s := open(t, options)
					wantTip(t, s, tip)
					if file == "objects.idx" {
						must(t, s.backend.(*mirror).main.Tidy())
					}
					if damage(t, cloneFile(t, options.Dir, file)); stopped {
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
					wantEqual(t, len(filesUnder(t, options.Dir)), 3)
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

// Readers run throughout, as the log is moved into the index and the clone is renewed.
func TestUpkeepBoundsTheCloneUnderReaders(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	base := r.commit(put("a", "1"))
	dir := t.TempDir()
	s := open(t, Options{URL: serve(r).repoURL(), Dir: dir})
	m := s.backend.(*mirror)
	m.spareBytes = 100 << 10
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
	if size := len(readFile(t, cloneFile(t, dir, "objects.log"))); size > 1000 {
		t.Errorf("the log has %d bytes", size)
	}
	old := cloneFile(t, dir, "objects.pack")

	wantTip(t, s, tip)
	eventually(t, "the clone is renewed", func() bool {
		_, err := os.Stat(filepath.Dir(old))
		return err != nil
	})
	if size := len(readFile(t, cloneFile(t, dir, "objects.pack"))); size > 1000 {
		t.Errorf("the pack has %d bytes", size)
	}
	wantContents(t, s, tip, map[string]string{"a": "1", "b": "2"})
}

func TestManyFetchesAddNoFiles(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	dir := t.TempDir()
	s := open(t, Options{URL: serve(r).repoURL(), Dir: dir})
	tip := r.commit(put("large", noise(100<<10)))
	for n := range 10 {
		tip = r.commit(parent(tip), put("a", fmt.Sprint(n)))
		wantTip(t, s, tip)
	}
	wantEqual(t, len(filesUnder(t, dir)), 3)
	if size := len(readFile(t, cloneFile(t, dir, "objects.pack"))); size > 110<<10 {
		t.Errorf("the pack has %d bytes, so something was fetched twice", size)
	}
}
