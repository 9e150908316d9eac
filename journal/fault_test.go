package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/sorsa-gitops/sorsa/internal/testenv/crashtest"
)

// beforeWrites calls hook before each operation that changes the disk. Its error fails the operation.
func beforeWrites(files vfs.FS, hook func(errorfs.Op) error) vfs.FS {
	return errorfs.Wrap(files, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() != errorfs.OpIsWrite || op.Kind == errorfs.OpLock {
			return nil
		}
		return hook(op)
	}))
}

// live takes a journal through its whole life: creation, small batches, one large
// enough to spill, closing, reopening and compaction. It counts the batches acknowledged.
func live(files vfs.FS, acknowledged *atomic.Int64) error {
	for session := range 2 {
		j, err := Open(testDir, Options{FS: files})
		if err != nil {
			return err
		}
		for i := 0; i < 3 && err == nil; i++ {
			batch := numbered(int(acknowledged.Load())+1, 100)
			if session == 1 && i == 1 {
				// Deleting long keys leaves nothing that each crash must then read back.
				long := "long" + strings.Repeat("g", spillSize/64)
				all := slices.Collect(batch.Views)
				for i := range 80 {
					all = append(all, View{Key: fmt.Sprintf("%s%02d", long, i)})
				}
				batch.Views = views(all...)
			}
			if err = j.Append(batch); err == nil {
				acknowledged.Add(1)
			} else if j.Append(numbered(0, 0)) == nil {
				return errors.New("an append succeeded after one had failed")
			}
		}
		if err == nil && session == 1 {
			err = j.disk.run(func() error { return j.db.Compact(context.Background(), []byte("a"), []byte("z"), false) })
		}
		if closeErr := j.Close(); err != nil || closeErr != nil {
			return cmp.Or(err, closeErr)
		}
	}
	return nil
}

// wantWholeBatches checks that a journal holds every acknowledged batch, at most one more, and no part of any.
func wantWholeBatches(t *testing.T, files vfs.FS, acknowledged int64) {
	t.Helper()
	j := openOn(t, files)
	c := mustDump(t, j)
	batches := len(c.Events) / 2
	if extra := int64(batches) - acknowledged; extra < 0 || extra > 1 || len(c.Events)%2 != 0 {
		t.Fatalf("%d events after %d acknowledged batches of two", len(c.Events), acknowledged)
	}
	views := map[string]string{}
	for n := 1; n <= batches; n++ {
		for view := range numbered(n, 0).Views {
			views[view.Key] = string(view.Value)
		}
	}
	wantEqual(t, c.Views, views)
	must(t, j.Append(numbered(batches+1, 0)))
	must(t, j.Close())
}

func TestCrashAtEveryWrite(t *testing.T) {
	t.Parallel()
	type crash struct {
		files        vfs.FS
		acknowledged int64
	}
	var (
		mu           sync.Mutex
		crashes      []crash
		acknowledged atomic.Int64
	)
	memory, random := crashtest.New(), rand.New(rand.NewPCG(1, 2))
	must(t, live(beforeWrites(memory, func(errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		for _, survives := range []int{0, 50, 100} {
			before := acknowledged.Load()
			crashes = append(crashes, crash{memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: survives, RNG: random}), before})
		}
		return nil
	}), &acknowledged))
	if len(crashes) < 300 {
		t.Fatalf("only %d crashes", len(crashes))
	}
	for _, c := range crashes {
		wantWholeBatches(t, c.files, c.acknowledged)
	}
}

// A crash keeps the unsynced entries of a folder at random, so the test above meets this order only by chance.
func TestAMarkerIsNeverAheadOfWhatItNeeds(t *testing.T) {
	t.Parallel()
	memory := crashtest.New()
	var created, removed atomic.Int64
	must(t, live(beforeWrites(memory, func(op errorfs.Op) error {
		marker := filepath.Base(op.Path)
		if !strings.HasPrefix(marker, markerPrefix+"manifest.") {
			return nil
		}
		durable, _ := memory.CrashClone(vfs.CrashCloneCfg{}).List(testDir) // no folder, no names
		switch op.Kind {
		case errorfs.OpCreate:
			created.Add(1)
			if !slices.Contains(durable, filepath.Ext(marker)[1:]) {
				t.Errorf("%s is created while a crash would leave only %v", marker, durable)
			}
		case errorfs.OpRemove:
			removed.Add(1)
			if !slices.ContainsFunc(durable, func(name string) bool { return name > marker && strings.HasPrefix(name, markerPrefix) }) {
				t.Errorf("%s is removed while a crash would leave no later one among %v", marker, durable)
			}
		}
		return nil
	}), new(atomic.Int64)))
	if created.Load() < 2 || removed.Load() < 1 {
		t.Fatalf("%d markers created and %d removed", created.Load(), removed.Load())
	}
}

func TestDiskFullAtEveryWrite(t *testing.T) {
	t.Parallel()
	for allowed := int64(0); ; allowed++ {
		var writes, acknowledged atomic.Int64
		memory := crashtest.New()
		err := live(beforeWrites(memory, func(op errorfs.Op) error {
			if writes.Add(1) > allowed {
				return &fs.PathError{Op: "write", Path: op.Path, Err: syscall.ENOSPC}
			}
			return nil
		}), &acknowledged)
		wantWholeBatches(t, memory.CrashClone(vfs.CrashCloneCfg{}), acknowledged.Load())
		wantWholeBatches(t, memory, acknowledged.Load()) // in the same process, once there is room
		if err == nil && allowed > 100 {
			return
		}
		wantError(t, err, syscall.ENOSPC, "no space left")
	}
}

func TestReadersSeeNothingUntilItIsSyncedAndGoOnAfterAFailure(t *testing.T) {
	t.Parallel()
	var armed atomic.Bool
	syncing, outcome := make(chan struct{}), make(chan error)
	j := openOn(t, beforeWrites(vfs.NewMem(), func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData && armed.Load() {
			syncing <- struct{}{}
			return <-outcome
		}
		return nil
	}))
	appendNumbered(t, j, 1)
	before := mustDump(t, j)

	armed.Store(true)
	appended := make(chan error)
	go func() { appended <- j.Append(numbered(2, 0)) }()
	<-syncing
	for shown := false; !shown; runtime.Gosched() {
		last, _, err := get(j.db, viewPrefix+"last")
		must(t, err)
		shown = string(last) == "2"
	}
	wantEqual(t, mustDump(t, j), before)

	outcome <- syscall.EIO
	wantError(t, <-appended, syscall.EIO, "cannot be written")
	wantEqual(t, mustDump(t, j), before)
	wantEqual(t, j.Sequence(), 2)
}

func TestVerifyChainNamesTheFirstBadEvent(t *testing.T) {
	t.Parallel()
	edit := func(j *Journal, sequence uint64, rehash bool) error {
		previous, _, _ := get(j.db, string(eventKey(sequence-1)))
		record, _, _ := get(j.db, string(eventKey(sequence)))
		record = []byte(strings.Replace(string(record), "applied", "deleted", 1))
		if rehash {
			copy(record, Link{Hash: string(previous[:hashSize])}.next(record[hashSize:]).Hash)
		}
		return j.db.Set(eventKey(sequence), record, nil)
	}
	for want, tamper := range map[string]func(*Journal) error{
		"event 3 does not match":  func(j *Journal) error { return edit(j, 3, false) },
		"event 4 does not match":  func(j *Journal) error { return edit(j, 3, true) },
		"event 6 is not the last": func(j *Journal) error { return edit(j, 6, true) },
		"event 2 is missing":      func(j *Journal) error { return j.db.Delete(eventKey(2), nil) },
		"event 5 is missing":      func(j *Journal) error { return j.db.DeleteRange(eventKey(5), eventKey(9), nil) },
		"event 1 is cut short":    func(j *Journal) error { return j.db.Set(eventKey(1), nil, nil) },
		"event 7 lies beyond":     func(j *Journal) error { return j.db.Set(eventKey(7), nil, nil) },
	} {
		files := vfs.NewMem()
		j := openOn(t, files)
		appendNumbered(t, j, 3)
		must(t, tamper(j))
		must(t, j.Close())
		j = openOn(t, files)
		wantError(t, j.Read((*Snapshot).VerifyChain), ErrCorrupt, want)
		wantError(t, j.Read(func(s *Snapshot) error { return s.Backup(io.Discard) }), ErrCorrupt, want)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	files := vfs.NewMem()
	j := openOn(t, files)
	wantEqual(t, j.db.FormatMajorVersion(), 20)
	must(t, j.db.Set([]byte(formatKey), []byte("3"), pebble.Sync))
	must(t, j.Close())
	_, err := Open(testDir, Options{FS: files})
	wantError(t, err, ErrNewerFormat, "format 3")

	marker, err := files.Create(testDir+"/marker.format-version.999999.999", vfs.WriteCategoryUnspecified)
	must(t, err)
	must(t, marker.Close())
	_, err = Open(testDir, Options{FS: files})
	wantError(t, err, ErrNewerFormat, "upgrade")
}

func flipBit(path string, at func(size int) int) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	content[at(len(content))] ^= 1
	return os.WriteFile(path, content, 0o600)
}

// Whatever happens to a file, the journal either says that it is damaged, or has lost nothing.
func TestDamagedFileIsNeverASilentLoss(t *testing.T) {
	t.Parallel()
	original := t.TempDir()
	j, err := Open(original, Options{})
	must(t, err)
	appendNumbered(t, j, 50)
	want := mustDump(t, j)
	must(t, j.Close())
	files, err := os.ReadDir(original)
	must(t, err)

	for _, file := range files {
		info, err := file.Info()
		must(t, err)
		damages := map[string]func(string) error{"deleted": os.Remove}
		if info.Size() > 0 {
			damages["emptied"] = func(path string) error { return os.Truncate(path, 0) }
			damages["cut off"] = func(path string) error { return os.Truncate(path, info.Size()*2/3) }
			for eighth := range 8 {
				damages[fmt.Sprint("flipped at ", eighth, "/8")] = func(path string) error {
					return flipBit(path, func(size int) int { return size * eighth / 8 })
				}
			}
		}
		for name, damage := range damages {
			t.Run(file.Name()+" "+name, func(t *testing.T) {
				dir := t.TempDir()
				must(t, os.CopyFS(dir, os.DirFS(original)))
				must(t, damage(filepath.Join(dir, file.Name())))
				j, err := Open(dir, Options{})
				if err == nil {
					defer j.Close()
					var got contents
					if got, err = dump(j); err == nil {
						wantEqual(t, len(got.Events), len(want.Events))
						wantEqual(t, got, want)
						return
					}
					wantError(t, j.Append(numbered(0, 0)), ErrCorrupt, "restore a backup")
				}
				wantError(t, err, ErrCorrupt, "restore a backup")
			})
		}
	}
}

func TestDamageInsideALogIsNotTakenForACrash(t *testing.T) {
	t.Parallel()
	running, killed := t.TempDir(), t.TempDir()
	j, err := Open(running, Options{})
	must(t, err)
	defer j.Close()
	for n := range 20 {
		must(t, j.Append(numbered(n, 5<<10)))
	}
	must(t, os.CopyFS(killed, os.DirFS(running)))
	logs, err := filepath.Glob(filepath.Join(killed, "*.log"))
	must(t, err)
	must(t, flipBit(logs[len(logs)-1], func(int) int { return 1000 }))
	_, err = Open(killed, Options{})
	wantError(t, err, ErrCorrupt, "restore a backup")
}
