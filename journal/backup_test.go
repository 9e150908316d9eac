package journal

import (
	"bytes"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/sorsa-gitops/sorsa/internal/testenv/crashtest"
)

// backedUp returns the backup of a journal that is being appended to, and what it held at the start.
func backedUp(t *testing.T, batches, padding int) ([]byte, contents) {
	j := openOn(t, vfs.NewMem())
	for n := range batches {
		must(t, j.Append(numbered(n, padding)))
	}
	want := mustDump(t, j)
	var backup bytes.Buffer
	must(t, j.Read(func(s *Snapshot) error {
		must(t, j.Append(numbered(batches, 0)))
		return s.Backup(&backup)
	}))
	return backup.Bytes(), want
}

func TestRestoredJournalEqualsTheOriginalAndGoesOn(t *testing.T) {
	t.Parallel()
	for batches, padding := range map[int]int{0: 0, 1: 0, 3: 2 * partSize, 30: 10 << 10} {
		backup, want := backedUp(t, batches, padding)
		files := vfs.NewMem()
		must(t, openOn(t, files).Close())
		must(t, Restore(testDir, bytes.NewReader(backup), Options{FS: files}))

		j := openOn(t, files)
		wantEqual(t, mustDump(t, j), want)
		must(t, j.Append(numbered(0, 0)))
		want = mustDump(t, j)
		wantError(t, Restore(testDir, bytes.NewReader(backup), Options{FS: files}), ErrLocked, "")
		must(t, j.Close())

		wantError(t, Restore(testDir, bytes.NewReader(backup), Options{FS: files}), nil, "not empty")
		wantEqual(t, mustDump(t, openOn(t, files)), want)
	}
}

func TestDamagedBackupLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	backup, _ := backedUp(t, 1, 0)
	refused := func(backup io.Reader, kind error, text string) {
		t.Helper()
		files := vfs.NewMem()
		wantError(t, Restore(testDir, backup, Options{FS: files}), kind, text)
		_, err := files.Stat(testDir)
		wantError(t, err, fs.ErrNotExist, "")
	}
	for at := 0; at < len(backup); at += 3 {
		altered := slices.Clone(backup)
		altered[at] ^= 0x40
		refused(bytes.NewReader(altered), ErrCorrupt, "")
		refused(bytes.NewReader(backup[:at]), ErrCorrupt, "")
	}
	refused(bytes.NewReader(append(backup, 0)), ErrCorrupt, "not as it was written")
	refused(bytes.NewReader([]byte(backupTitle+"3\n")), ErrNewerFormat, "format 3")
	refused(io.MultiReader(bytes.NewReader(backup[:100]), iotest.ErrReader(syscall.ECONNRESET)), syscall.ECONNRESET, "read the backup")

	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "notes.log"), nil, 0o600))
	wantError(t, Restore(dir, bytes.NewReader(backup[:len(backup)-1]), Options{}), ErrCorrupt, "cut off")
	left, err := vfs.Default.List(dir)
	must(t, err)
	wantEqual(t, left, []string{"notes.log"})
}

func TestInterruptedRestoreNeverPassesForAJournal(t *testing.T) {
	t.Parallel()
	backup, want := backedUp(t, 3, 200<<10)
	memory := crashtest.New()
	crashes := make(chan vfs.FS, 1000)
	must(t, Restore(testDir, bytes.NewReader(backup), Options{FS: beforeWrites(memory, func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite {
			crashes <- memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})
		}
		return nil
	})}))
	close(crashes)

	interrupted := 0
	for files := range crashes {
		j, err := Open(testDir, Options{FS: files})
		if err != nil {
			interrupted++
			wantError(t, err, ErrCorrupt, "run it again")
			must(t, Restore(testDir, bytes.NewReader(backup), Options{FS: files}))
			j = openOn(t, files)
		}
		if got := mustDump(t, j); len(got.Events)+len(got.Views) > 0 && !reflect.DeepEqual(got, want) {
			t.Fatalf("found %d events and %d views", len(got.Events), len(got.Views))
		}
		must(t, j.Close())
	}
	if interrupted == 0 {
		t.Fatal("no crash fell inside the restore")
	}
}

// The files in testdata date from when format 1 was defined, and are never regenerated.
func TestFormat1StaysReadable(t *testing.T) {
	t.Parallel()
	want, err := os.ReadFile("testdata/format1.jsonl")
	must(t, err)
	backup, err := os.Open("testdata/format1.backup")
	must(t, err)
	defer backup.Close()
	copied, restored := t.TempDir(), t.TempDir()
	must(t, os.CopyFS(copied, os.DirFS("testdata/format1")))
	must(t, Restore(restored, backup, Options{}))

	for _, dir := range []string{copied, restored} {
		j, err := Open(dir, Options{MustExist: true})
		must(t, err)
		var exported bytes.Buffer
		must(t, j.Read(func(s *Snapshot) error { return s.Export(&exported) }))
		wantEqual(t, exported.String(), string(want))
		must(t, j.Append(numbered(3, 0)))
		wantEqual(t, mustDump(t, j).Views, map[string]string{"batch/0001": "1", "batch/0002": "2", "batch/0003": "3", "last": "3"})
		must(t, j.Close())
	}
}

// This journal's one batch was written as a table, and its events in parts.
func TestLargeEventsOfFormat1StayReadable(t *testing.T) {
	t.Parallel()
	fresh := openOn(t, vfs.NewMem())
	must(t, fresh.Append(numbered(1, 300<<10)))
	copied := t.TempDir()
	must(t, os.CopyFS(copied, os.DirFS("testdata/format1-large")))
	j, err := Open(copied, Options{MustExist: true})
	must(t, err)
	wantEqual(t, mustDump(t, j), mustDump(t, fresh))
	must(t, j.Close())
}
