package journal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/sorsa-gitops/sorsa/internal/testenv/crashtest"
)

func baseOf(t *testing.T, j *Journal) (base []byte) {
	t.Helper()
	must(t, j.Read(func(s *Snapshot) (err error) {
		base, err = s.Base()
		return err
	}))
	return base
}

func TestPruningKeepsTheChainAndSurvivesABackup(t *testing.T) {
	t.Parallel()
	j := openOn(t, vfs.NewMem())
	appendNumbered(t, j, 5)
	whole := mustDump(t, j)
	// A base that spills to a table, then shorter ones, which must leave none of it behind.
	for i, size := range []int{2 * spillSize, partSize, 10} {
		through, base := uint64(2*i+2), bytes.Repeat([]byte{byte('a' + i)}, size)
		must(t, j.Prune(Pruning{Through: through, Base: base, Views: views(View{Key: fmt.Sprintf("batch/%04d", i+1)})}))

		got := mustDump(t, j)
		wantEqual(t, got.Events[:10-through], whole.Events[through:])
		wantEqual(t, len(got.Views), len(whole.Views)-i-1)
		var pruned Pruned
		must(t, json.Unmarshal(got.Events[len(got.Events)-1].Data, &pruned))
		wantEqual(t, pruned, Pruned{through, whole.Events[through-1].Hash, hashOf(base)})

		var backup bytes.Buffer
		must(t, j.Read(func(s *Snapshot) error { return s.Backup(&backup) }))
		files := vfs.NewMem()
		must(t, Restore(testDir, &backup, Options{FS: files}))
		restored := openOn(t, files)
		wantEqual(t, mustDump(t, restored), got)
		wantEqual(t, bytes.Equal(baseOf(t, restored), base), true)
	}
	wantError(t, j.Prune(Pruning{Through: 6}), nil, "does not hold it")
	wantError(t, j.Prune(Pruning{Through: 99}), nil, "does not hold it")
	must(t, j.Append(numbered(6, 0)))
}

func TestAnAlteredBaseIsDamage(t *testing.T) {
	t.Parallel()
	files := vfs.NewMem()
	j := openOn(t, files)
	appendNumbered(t, j, 2)
	must(t, j.Prune(Pruning{Through: 2, Base: []byte("true")}))
	must(t, j.db.Set([]byte(basePrefix+"\x00\x00\x00\x00"), []byte("false"), nil))
	must(t, j.Close())
	wantError(t, openOn(t, files).Read((*Snapshot).VerifyChain), ErrCorrupt, "events 1 to 2 does not match")
}

func TestACrashLeavesAPruningWholeOrUndone(t *testing.T) {
	t.Parallel()
	for _, size := range []int{10, spillSize + 1} {
		var (
			mu      sync.Mutex
			crashes []vfs.FS
			pruning atomic.Bool
		)
		memory, random := crashtest.New(), rand.New(rand.NewPCG(1, 2))
		j := openOn(t, beforeWrites(memory, func(errorfs.Op) error {
			mu.Lock()
			defer mu.Unlock()
			for survives := 0; pruning.Load() && survives <= 100; survives += 50 {
				crashes = append(crashes, memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: survives, RNG: random}))
			}
			return nil
		}))
		appendNumbered(t, j, 3)
		states := map[int]contents{0: mustDump(t, j)}
		pruning.Store(true)
		must(t, j.Prune(Pruning{Through: 4, Base: make([]byte, size), Views: views(View{Key: "batch/0001"})}))
		must(t, j.Compact(t.Context()))
		states[size] = mustDump(t, j)
		must(t, j.Close())

		seen := map[int]bool{}
		for _, files := range crashes {
			j := openOn(t, files)
			base := len(baseOf(t, j))
			seen[base] = true
			wantEqual(t, mustDump(t, j), states[base])
			must(t, j.Close())
		}
		wantEqual(t, len(seen), 2)
	}
}

func TestAnArchiveIsCheckedAgainstTheChain(t *testing.T) {
	t.Parallel()
	j := openOn(t, vfs.NewMem())
	appendNumbered(t, j, 4)
	events := mustDump(t, j).Events
	must(t, j.Prune(Pruning{Through: 2}))
	var out strings.Builder
	must(t, j.Read(func(s *Snapshot) error { return s.Archive(&out, 5) }))
	archive, last := out.String(), Link{5, events[4].Hash}

	before, err := VerifyArchive(strings.NewReader(archive), last)
	must(t, err)
	wantEqual(t, before, Link{2, events[1].Hash})

	lines := strings.SplitAfter(archive, "\n")
	for _, c := range []struct{ archive, want string }{
		{"", "does not say where it begins"},
		{strings.Replace(archive, "applied", "deleted", 1), "event 3 does not match"},
		{lines[0] + lines[1] + lines[3], "event 4 does not match"},
		{lines[0] + lines[1] + lines[2], "event 5 is not the last"},
		{archive[:len(archive)-1], "event 5 is not the last"},
		{archive + "\n", "event 6 does not match"},
		{fmt.Sprintf(`{"after":{"sequence":5,"hash":%q}}`+"\n", last.Hash), "event 5 is not the last"},
	} {
		_, err := VerifyArchive(strings.NewReader(c.archive), last)
		wantError(t, err, ErrCorrupt, c.want)
	}
}

func TestEventsLostFromTheEndOfALogAreCounted(t *testing.T) {
	t.Parallel()
	running := t.TempDir()
	j, err := Open(running, Options{})
	must(t, err)
	defer j.Close()
	appendNumbered(t, j, 20)

	for name, damage := range map[string]func(log string, size int64) error{
		"none":    nil,
		"cut off": func(log string, size int64) error { return os.Truncate(log, size/2) },
		"emptied": func(log string, _ int64) error { return os.Truncate(log, 0) },
	} {
		killed := t.TempDir()
		must(t, os.CopyFS(killed, os.DirFS(running)))
		logs, err := filepath.Glob(filepath.Join(killed, "*.log"))
		must(t, err)
		info, err := os.Stat(logs[len(logs)-1])
		must(t, err)
		if damage != nil {
			must(t, damage(logs[len(logs)-1], info.Size()))
		}
		found, err := Open(killed, Options{ReadOnly: true})
		must(t, err)
		if found.Sequence()+found.Lost() != 40 || (found.Lost() == 0) != (damage == nil) {
			t.Errorf("%s: %d events are left and %d counted as lost, of 40", name, found.Sequence(), found.Lost())
		}
		must(t, found.Close())
	}
}
