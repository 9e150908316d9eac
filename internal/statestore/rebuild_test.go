package statestore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/testenv/crashtest"
	"github.com/sorsa-gitops/sorsa/journal"
)

const firstRelease = "testdata/7db6b42"

// leftByFirstRelease returns a disk that holds the journal which 7db6b42 wrote.
func leftByFirstRelease(t *testing.T) *crashtest.FS {
	t.Helper()
	return diskWith(t, firstRelease+"/data/journal")
}

// diskWith returns a disk that holds a copy of a journal's folder.
func diskWith(t *testing.T, dir string) *crashtest.FS {
	t.Helper()
	disk := crashtest.New()
	_, err := vfs.Clone(vfs.Default, disk, dir, "journal", vfs.CloneSync)
	must(t, err)
	root, err := disk.OpenDir("")
	must(t, err)
	must(t, errors.Join(root.Sync(), root.Close()))
	return disk
}

func openJournal(t *testing.T, disk vfs.FS) *journal.Journal {
	t.Helper()
	j, err := journal.Open("journal", journal.Options{FS: disk})
	must(t, err)
	t.Cleanup(func() { _ = j.Close() }) // some tests have closed it
	return j
}

func backupOf(t *testing.T, j *journal.Journal) []byte {
	t.Helper()
	var backup bytes.Buffer
	must(t, j.Read(func(snapshot *journal.Snapshot) error { return snapshot.Backup(&backup) }))
	return backup.Bytes()
}

func restored(t *testing.T, backup []byte) vfs.FS {
	t.Helper()
	disk := vfs.NewMem()
	must(t, journal.Restore("journal", bytes.NewReader(backup), journal.Options{FS: disk, NewestViews: ViewsVersion}))
	return disk
}

// stillSays checks that records have every field that was printed for them, with the same value. They may have more.
func stillSays[T any](t *testing.T, what string, printed json.RawMessage, records []T, except ...string) {
	t.Helper()
	var want, got []map[string]json.RawMessage
	var compact bytes.Buffer
	must(t, errors.Join(json.Compact(&compact, printed), json.Unmarshal(compact.Bytes(), &want), json.Unmarshal(encode(records), &got)))
	if len(got) != len(want) {
		t.Fatalf("%s has %d records, and had %d", what, len(got), len(want))
	}
	for i := range want {
		for field, value := range want[i] {
			if !bytes.Equal(got[i][field], value) && !slices.Contains(except, field) {
				t.Errorf("%s[%d].%s is %s, and was %s", what, i, field, got[i][field], value)
			}
		}
	}
}

func TestTheFirstReleasesCommitsKeepTheirVerdictsAndHistory(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(firstRelease + "/api.json")
	must(t, err)
	var said map[string]json.RawMessage
	must(t, json.Unmarshal(text, &said))
	var commits []struct {
		SHA, Reason string
		State       state.Verdict
		AnsweredAt  time.Time
		Services    json.RawMessage
		Delivery    struct{ Delivered state.Verdict }
	}
	must(t, json.Unmarshal(said["/commits"], &commits))

	store := open(t, leftByFirstRelease(t))
	if got := store.Summary().Commits; got == 0 || got != uint64(len(commits)) {
		t.Fatalf("there are %d commits, and were %d", got, len(commits))
	}
	for _, was := range commits {
		commit, results, err := store.CommitWithResults(was.SHA)
		must(t, err)
		got := fmt.Sprintln(commit.Verdict(), commit.Reason(), commit.AnsweredAt, commit.Delivered, commit.NeedsPosting())
		if want := fmt.Sprintln(was.State, was.Reason, was.AnsweredAt, was.Delivery.Delivered, false); got != want {
			t.Errorf("%s says\n%sand said\n%s", commit.Subject, got, want)
		}
		stillSays(t, commit.Subject, was.Services, results)
	}
	for _, service := range store.Services(func(*state.Service) bool { return true }) {
		history, err := store.History(service.Key, 0)
		must(t, err)
		route := fmt.Sprintf("/projects/%s/services/%s/history", service.Key.Project, service.Key.Name)
		stillSays(t, route, said[route], history)
	}
	store.SetLive(func(live *Live) { live.Watching = true })
	// The API also showed reports that were too recent to have been stored.
	stillSays(t, "/services", said["/services"], store.Statuses(""), "readyInstances", "conditions")
	_, err = Verify(store.journal)
	must(t, err)
}

func TestAJournalOfFormat2KeepsItsVerdicts(t *testing.T) {
	t.Parallel()
	backup, err := os.ReadFile("testdata/format-2/journal.backup")
	must(t, err)
	for _, disk := range []vfs.FS{diskWith(t, "testdata/format-2/journal"), restored(t, backup)} {
		j := openJournal(t, disk)
		must(t, j.Read(func(snapshot *journal.Snapshot) error {
			version, err := snapshot.ViewsVersion()
			if version != 4 || snapshot.Sequence() != 23 {
				t.Errorf("it has views of version %d and %d events, want 4 and 23", version, snapshot.Sequence())
			}
			return err
		}))
		store, err := Open(j, time.Now)
		must(t, err)
		commits, err := store.Commits(0, 0)
		must(t, err)
		var got []string
		for _, commit := range commits {
			got = append(got, fmt.Sprintf("%s %s, posted as %s", state.Short(commit.SHA), commit.Verdict(), commit.Delivered))
		}
		want := []string{"2ff9e49 failed, posted as failed", "3cae1bd succeeded, posted as succeeded", "8ae93fd succeeded, posted as succeeded"}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("the commits (-want +got):\n%s", diff)
		}
		_, err = Verify(j)
		must(t, err)
	}
}

// Every journal in testdata is replayed. For a new rule or kind of event, add a backup that holds it.
func TestViewsChangeOnlyWithTheirVersion(t *testing.T) {
	t.Parallel()
	disks := []vfs.FS{leftByFirstRelease(t)}
	names, err := filepath.Glob("testdata/rules-*/*.backup")
	must(t, err)
	for _, name := range append(names, fixture) {
		backup, err := os.ReadFile(name)
		must(t, err)
		disks = append(disks, restored(t, backup))
	}
	sum := sha256.New()
	for _, disk := range disks {
		j := openJournal(t, disk)
		must(t, j.ResetViews(ViewsVersion))
		must(t, Rebuild(t.Context(), j, slog.New(slog.DiscardHandler)))
		must(t, j.Read(func(snapshot *journal.Snapshot) error {
			return snapshot.Scan(journal.Range{}, func(key string, value []byte) (bool, error) {
				_, err := fmt.Fprintf(sum, "%s %s\n", key, value)
				return true, err
			})
		}))
	}
	fmt.Fprintln(sum, state.EventTypes())

	const record = "testdata/versions.txt"
	text, err := os.ReadFile(record)
	must(t, err)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	if want := fmt.Sprintf("%d %x", ViewsVersion, sum.Sum(nil)); len(lines) != ViewsVersion || lines[len(lines)-1] != want {
		t.Errorf("the views or the kinds of event are not those of version %d. Set ViewsVersion to %d, and add this line to %s:\n%[2]d %[4]x",
			len(lines), len(lines)+1, record, sum.Sum(nil))
	}
}

// lengthen appends enough events, with no views, for a rebuild to take several batches.
func lengthen(t *testing.T, j *journal.Journal) {
	t.Helper()
	var events []journal.Event
	for i := range 2 * rebuildEvents {
		var event state.Event = state.ClusterChanged{}
		if i%1000 == 0 {
			event = state.DriftRepaired{Key: manifest.Key{Project: "shop", Name: "cart"}, Detail: fmt.Sprint("edit ", i)}
		}
		events = append(events, journal.Event{Time: epoch, Type: state.TypeOf(event), Data: encode(event)})
	}
	must(t, j.Append(journal.Batch{Events: events}))
}

func viewsOf(t *testing.T, j *journal.Journal) map[string]string {
	t.Helper()
	all := map[string]string{}
	must(t, j.Read(func(snapshot *journal.Snapshot) error {
		return snapshot.Scan(journal.Range{}, func(key string, value []byte) (bool, error) {
			all[key] = string(value)
			return true, nil
		})
	}))
	return all
}

func TestARebuildSurvivesACrashAtEveryWrite(t *testing.T) {
	t.Parallel()
	disk, random := leftByFirstRelease(t), rand.New(rand.NewPCG(1, 0))
	j := openJournal(t, disk)
	lengthen(t, j)
	must(t, j.Close())

	var mu sync.Mutex
	var crashes []vfs.FS
	var rebuilding bool
	watch := func(on bool) {
		mu.Lock()
		defer mu.Unlock()
		rebuilding = on
	}
	j = openJournal(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if rebuilding && op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			for _, surviving := range []int{0, 50} {
				crashes = append(crashes, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: surviving, RNG: random}))
			}
		}
		return nil
	})))
	events := j.Sequence()
	watch(true)
	must(t, Rebuild(t.Context(), j, slog.New(slog.DiscardHandler)))
	watch(false)
	want := viewsOf(t, j)

	stages := map[[sha256.Size]byte]bool{}
	for i, crashed := range crashes {
		j := openJournal(t, crashed)
		// Most crashes leave the same entries as another, and then the same rebuild would follow.
		stage := sha256.Sum256(backupOf(t, j))
		if stages[stage] {
			must(t, j.Close())
			continue
		}
		stages[stage] = true
		if _, err := Open(j, time.Now); err != nil || j.Sequence() != events {
			t.Fatalf("crash %d: %d events of %d, and the error %v", i, j.Sequence(), events, err)
		}
		if diff := cmp.Diff(want, viewsOf(t, j)); diff != "" {
			t.Fatalf("crash %d (-want +got):\n%s", i, diff)
		}
		must(t, j.Close())
	}
	// The old views, none, and two partial sets.
	if len(stages) < 4 {
		t.Errorf("%d crashes reached only %d stages", len(crashes), len(stages))
	}
}

// cancelAt ends a context when a log line holds a text.
type cancelAt struct {
	text   string
	cancel context.CancelFunc
}

func (c cancelAt) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(c.text)) {
		c.cancel()
	}
	return len(line), nil
}

func TestAnInterruptedRebuildCarriesOnAndSaysHowFarItIs(t *testing.T) {
	t.Parallel()
	j := openJournal(t, leftByFirstRelease(t))
	lengthen(t, j)
	ctx, cancel := context.WithCancel(t.Context())
	if err := Rebuild(ctx, j, slog.New(slog.NewTextHandler(cancelAt{"still rebuilding", cancel}, nil))); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	_, err := Verify(j)
	must(t, err)

	j = openJournal(t, restored(t, backupOf(t, j)))
	var log strings.Builder
	must(t, Rebuild(t.Context(), j, slog.New(slog.NewTextHandler(&log, nil))))
	if want := fmt.Sprintf("version=%d done=%d events=%d", ViewsVersion, rebuildEvents, j.Sequence()); !strings.Contains(log.String(), want) {
		t.Errorf("the log lacks %q:\n%s", want, &log)
	}
	_, err = Verify(j)
	must(t, err)

	log.Reset()
	if must(t, Rebuild(t.Context(), j, slog.New(slog.NewTextHandler(&log, nil)))); log.Len() > 0 {
		t.Errorf("finished views were rebuilt again:\n%s", &log)
	}
}

func TestAnOlderJournalIsCheckedAndCopiedAsItIs(t *testing.T) {
	t.Parallel()
	j := openJournal(t, leftByFirstRelease(t))
	_, err := Verify(j)
	must(t, err)
	old := backupOf(t, j)
	if again := backupOf(t, openJournal(t, restored(t, old))); !bytes.HasPrefix(again, []byte("sorsa journal backup 1\n")) || !bytes.Equal(again, old) {
		t.Errorf("the older release could not use this copy, which starts with %q", again[:23])
	}
	must(t, Rebuild(t.Context(), j, slog.New(slog.DiscardHandler)))
	if upgraded := backupOf(t, j); !bytes.HasPrefix(upgraded, []byte("sorsa journal backup 2\n")) {
		t.Errorf("the older release would accept an upgraded journal, which starts with %q", upgraded[:23])
	}
}

func TestALaterReleasesJournalIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	j := openJournal(t, leftByFirstRelease(t))
	must(t, j.ResetViews(ViewsVersion+1))
	must(t, j.Append(journal.Batch{Events: []journal.Event{{Type: "unheard-of"}}, Views: slices.Values([]journal.View{{Key: summaryKey, Value: []byte("[]")}})}))
	before, elsewhere := backupOf(t, j), vfs.NewMem()

	_, opening := Open(j, time.Now)
	_, verifying := Verify(j)
	restoring := journal.Restore("journal", bytes.NewReader(before), journal.Options{FS: elsewhere, NewestViews: ViewsVersion})
	for _, err := range []error{opening, verifying, restoring} {
		if !errors.Is(err, journal.ErrNewerFormat) || !strings.Contains(err.Error(), "upgrade") {
			t.Errorf("got %v", err)
		}
	}
	if _, err := elsewhere.Stat("journal"); err == nil || !bytes.Equal(backupOf(t, j), before) {
		t.Error("a refusal changed something")
	}
}

func TestOldViewsAreKeptIfAnEventIsDamaged(t *testing.T) {
	t.Parallel()
	disk := leftByFirstRelease(t)
	db, err := pebble.Open("journal", &pebble.Options{FS: disk})
	must(t, err)
	must(t, errors.Join(db.Delete([]byte("e\x00\x00\x00\x00\x00\x00\x00\x07"), pebble.Sync), db.Close()))
	j := openJournal(t, disk)
	before := viewsOf(t, j)
	if _, err := Open(j, time.Now); !errors.Is(err, journal.ErrCorrupt) || !strings.Contains(err.Error(), "event 7") {
		t.Errorf("got %v", err)
	}
	if diff := cmp.Diff(before, viewsOf(t, j)); diff != "" {
		t.Errorf("the views changed (-before +after):\n%s", diff)
	}
}
