package statestore

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/testenv/crashtest"
	"github.com/sorsa-gitops/sorsa/journal"
)

var (
	epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	fleet = []manifest.Key{{Project: "p", Name: "a"}, {Project: "p", Name: "b"}, {Project: "p", Name: "c"}}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open returns a state store whose clock ticks a second at each reading.
func open(t *testing.T, fs vfs.FS) *Store {
	t.Helper()
	j, err := journal.Open("journal", journal.Options{FS: fs})
	must(t, err)
	t.Cleanup(func() { _ = j.Close() }) // some tests have closed it
	var ticks atomic.Int64
	store, err := Open(j, func() time.Time { return epoch.Add(time.Duration(ticks.Add(1)) * time.Second) })
	must(t, err)
	return store
}

// deploy records a commit that gives each service of the fleet an image.
func deploy(store *Store, image string, keys ...manifest.Key) error {
	resolution := manifest.Resolution{Full: true, Settings: manifest.Settings{DeletionLimit: 5}}
	for _, key := range keys {
		service := manifest.DefaultService()
		service.Image = image
		m := &manifest.Manifest{ProjectID: key.Project, Name: key.Name, Service: service, Digest: manifest.Digest(key, service)}
		resolution.Services = append(resolution.Services, manifest.Outcome{Key: key, Manifest: m})
	}
	return store.Update(func(tx *Tx) {
		info := state.CommitInfo{SHA: fmt.Sprintf("%02d%038d", tx.State.Commits+1, 0), Author: "author@example.com"}
		tx.Record(state.CommitRecorded{Commit: info, Report: true, Plan: decide.Plan(tx.State, resolution, nil)})
	})
}

func report(store *Store, key manifest.Key, lifecycle state.Lifecycle) error {
	return store.Record(state.Observed{Key: key, Generation: store.Service(key).Generation, Report: &state.Report{UID: "u", Lifecycle: lifecycle}})
}

func TestACrashAtAnyWriteLeavesWholeCommits(t *testing.T) {
	type crash struct {
		disk         *vfs.MemFS
		acknowledged uint64
	}
	var mu sync.Mutex
	var crashes []crash
	var acknowledged atomic.Uint64
	disk, random := crashtest.New(), rand.New(rand.NewPCG(1, 0))
	store := open(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			mu.Lock()
			defer mu.Unlock()
			for _, surviving := range []int{0, 50} {
				before := acknowledged.Load()
				crashes = append(crashes, crash{disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: surviving, RNG: random}), before})
			}
		}
		return nil
	})))
	for i := range 5 {
		must(t, deploy(store, fmt.Sprint("v", i, strings.Repeat("x", 4000)), fleet...)) // so that a batch spans blocks of the log
		acknowledged.Store(store.journal.Sequence())
		must(t, report(store, fleet[0], state.Ready))
		acknowledged.Store(store.journal.Sequence())
	}
	must(t, store.journal.Close())

	if len(crashes) < 40 {
		t.Fatalf("only %d crashes were staged", len(crashes))
	}
	for i, c := range crashes {
		after := open(t, c.disk)
		events, err := Verify(after.journal)
		if err != nil || events < c.acknowledged {
			t.Fatalf("crash %d: %d events of %d acknowledged, and verify says %v", i, events, c.acknowledged, err)
		}
		for _, key := range fleet {
			if got, want := after.Service(key).Generation, after.Summary().Commits; uint64(got) != want {
				t.Fatalf("crash %d: %s has generation %d after %d commits", i, key, got, want)
			}
		}
		must(t, after.journal.Close())
	}
}

func TestAFailedWriteIsNeverSeen(t *testing.T) {
	disk := vfs.NewMem()
	store := open(t, disk)
	must(t, deploy(store, "v1", fleet...))
	must(t, store.journal.Close())
	j, err := journal.Open("journal", journal.Options{FS: disk, ReadOnly: true})
	must(t, err)
	defer j.Close()
	store, err = Open(j, time.Now)
	must(t, err)

	if deploy(store, "v2", fleet...) == nil {
		t.Fatal("a journal that cannot be written took a commit")
	}
	<-store.Broken()
	if status, _ := store.Status(fleet[0]); status.Image != "v1" {
		t.Errorf("readers see %s", status.Image)
	}
}

func TestVerifyNamesAViewThatNoReplayGives(t *testing.T) {
	for says, view := range map[string]journal.View{
		"view service/p/b is not what event 1 made it": {Key: "service/p/b", Value: []byte("{}")},
		"view service/p/c is not what event 1 made it": {Key: "service/p/c"},
		"no event made view service/p/z":               {Key: "service/p/z", Value: []byte("{}")},
	} {
		store := open(t, vfs.NewMem())
		must(t, deploy(store, "v1", fleet...))
		must(t, store.journal.Append(journal.Batch{Views: slices.Values([]journal.View{view})}))
		if _, err := Verify(store.journal); !errors.Is(err, journal.ErrCorrupt) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestAStartDoesNotReadTheHistory(t *testing.T) {
	files := vfs.NewMem()
	store := open(t, files)
	must(t, deploy(store, "v1", fleet...))
	for range 10 {
		must(t, store.Update(func(tx *Tx) {
			for i := range 200 {
				tx.Record(state.Observed{Key: fleet[0], Generation: 1, Report: &state.Report{UID: "u", Lifecycle: state.Ready, Detail: strings.Repeat("x", 1000+i)}})
			}
		}))
	}
	must(t, store.journal.Close())

	var reads atomic.Int64
	counting := errorfs.Wrap(files, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileReadAt {
			reads.Add(1)
		}
		return nil
	}))
	j, err := journal.Open("journal", journal.Options{FS: counting, ReadOnly: true}) // so that no compaction reads
	must(t, err)
	defer func() { must(t, j.Close()) }()
	_, err = Open(j, time.Now)
	must(t, err)
	start := reads.Swap(0)
	_, err = Verify(j)
	must(t, err)
	if replay := reads.Load(); start*10 > replay {
		t.Errorf("a start made %d reads, and a replay %d", start, replay)
	}
}

func TestThePastCanBeRead(t *testing.T) {
	store := open(t, vfs.NewMem())
	must(t, deploy(store, "v1", fleet[:2]...))
	must(t, report(store, fleet[0], state.Ready))
	must(t, deploy(store, "v2", fleet[0]))
	must(t, store.Record(state.Removed{Key: fleet[1]}))
	for second, want := range []string{
		"", "a v1 UpdateInProgress;b v1 UpdateInProgress;", "a v1 Ready;b v1 UpdateInProgress;",
		"a v2 UpdateInProgress;b v1 NotDeployed;", "a v2 UpdateInProgress;",
	} {
		statuses, err := store.StatusesAt("", epoch.Add(time.Duration(second)*time.Second))
		must(t, err)
		got := ""
		for _, status := range statuses {
			got += fmt.Sprintf("%s %s %s;", status.Name, status.Image, status.Lifecycle)
		}
		if got != want {
			t.Errorf("at second %d: got %q, want %q", second, got, want)
		}
	}
	if _, err := store.Commit("0"); !errors.Is(err, ErrAmbiguous) {
		t.Errorf("the start of two SHAs gave %v", err)
	}
}

func TestAJournalWithServicesFollowsOneSource(t *testing.T) {
	store := open(t, vfs.NewMem())
	must(t, store.Follow(state.Source{Path: "delpoy"}, false))
	must(t, store.Follow(state.Source{Path: "deploy"}, false))
	must(t, deploy(store, "v1", fleet...))
	if err := store.Follow(state.Source{Path: "other"}, false); err == nil || !strings.Contains(err.Error(), `path "deploy", not "other"`) {
		t.Errorf("got %v", err)
	}
	must(t, store.Follow(state.Source{Path: "other"}, true))
}

// The fixture holds every type of event. It is written once for each format, and never again.
const fixture = "testdata/format-1.backup"

var writeFixture = flag.Bool("write-fixture", false, "write "+fixture)

func everyEvent(t *testing.T, store *Store) {
	a, b, c := fleet[0], fleet[1], fleet[2]
	must(t, store.Follow(state.Source{Repository: "git.example.com/acme/deploy", Branch: "main", Path: ".", Environment: "prod"}, false))
	must(t, deploy(store, "v1", fleet...))
	must(t, store.Record(state.Adopted{Key: a, Generation: 4, Detail: "found"}, state.ClusterChanged{Problem: "refused"}, state.ClusterChanged{}))
	must(t, errors.Join(report(store, a, state.Ready), report(store, b, state.Failed)))
	must(t, store.Record(state.FailureConfirmed{Key: b, Generation: 1}, state.DeadlineExpired{Key: c, Commit: 1}))
	must(t, store.Record(state.StatusDelivered{Commit: 1, Verdict: state.Failure}, state.HistoryRewritten{From: "01", To: "02"}))
	must(t, errors.Join(deploy(store, "v2", a, b), report(store, a, state.Failed)))
	must(t, store.Record(state.RolledBack{Key: a, Generation: 5}, state.Removed{Key: c}, state.DriftRepaired{Key: a, By: "kubectl", Detail: "edited"}))
	must(t, store.Record(state.Overridden{Key: b, Override: state.OverridePaused}, state.StatusAbandoned{Commit: 2, Reason: "refused"}))
	must(t, store.Record(state.HeadReread{}, state.LastReadyRevised{Key: b}))
	must(t, store.Record(state.WriteBlocked{Key: b, Revision: store.Service(b).Revision, Reason: "another's"}))
}

func TestAJournalOfTheFirstFormatOpensWhole(t *testing.T) {
	if *writeFixture {
		store := open(t, vfs.NewMem())
		everyEvent(t, store)
		var backup bytes.Buffer
		must(t, store.journal.Read(func(snapshot *journal.Snapshot) error { return snapshot.Backup(&backup) }))
		must(t, os.WriteFile(fixture, backup.Bytes(), 0o644))
	}
	backup, err := os.ReadFile(fixture)
	must(t, err)
	disk := vfs.NewMem()
	must(t, journal.Restore("journal", bytes.NewReader(backup), journal.Options{FS: disk}))
	store := open(t, disk)
	_, err = Verify(store.journal)
	must(t, err)

	var got []string
	history, err := store.History(fleet[0], 0)
	must(t, err)
	for _, entry := range history {
		got = append(got, fmt.Sprint(entry.Kind, " ", entry.Generation, " ", entry.Image))
	}
	want := []string{"drift-repaired 6 v1", "rolled-back 6 v1", "applied 5 v2", "adopted 4 v1", "applied 1 v1"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("history (-want +got):\n%s", diff)
	}
	must(t, deploy(store, "v3", fleet...))
	if got := store.Service(fleet[2]).Generation; got != 2 {
		t.Errorf("a deleted service came back as generation %d", got)
	}
}
