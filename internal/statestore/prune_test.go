package statestore

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/testenv/crashtest"
	"github.com/sorsa-gitops/sorsa/journal"
)

// release deploys an image, and takes its commit to the end: reported on, and posted.
func release(t *testing.T, store *Store, image string, lifecycle state.Lifecycle, keys ...manifest.Key) {
	t.Helper()
	must(t, deploy(store, image, keys...))
	for _, key := range fleet {
		if slices.Contains(keys, key) {
			must(t, report(store, key, lifecycle))
		} else {
			must(t, store.Record(state.Removed{Key: key}))
		}
	}
	must(t, store.Update(func(tx *Tx) {
		for _, commit := range slices.Collect(tx.State.OpenCommits()) {
			tx.Record(state.StatusDelivered{Commit: commit.Number, Verdict: commit.Overall()})
		}
	}))
}

func prune(t *testing.T, store *Store, before time.Time) uint64 {
	t.Helper()
	events, err := store.Prune(t.Context(), before, nil)
	must(t, err)
	_, err = Verify(store.journal)
	must(t, err)
	return events
}

// outlook is all that a service's future depends on.
func outlook(t *testing.T, store *Store, key manifest.Key) string {
	t.Helper()
	service := store.Service(key)
	text := fmt.Sprintf("%d %s %s", service.Generation, service.Presence, service.Outcome())
	if !service.Listed() {
		return text
	}
	history, err := store.History(key, 0)
	must(t, err)
	// Once a service is gone, what it ran before is no target that pruning keeps.
	if i := slices.IndexFunc(history, func(e state.HistoryEntry) bool { return e.Kind == state.KindDeleted }); i >= 0 {
		history = history[:i]
	}
	if i, found := state.RollbackTarget(history, service.Asked.Digest); found {
		content, err := store.Content(history[i].Digest)
		must(t, err)
		text += fmt.Sprint(" back to ", content.Image, state.PastOf(history, i))
	}
	if safe, _ := service.SafeVersion(); safe != nil {
		text += " safe " + safe.Service.Image
	}
	return text
}

func TestAPrunedJournalGoesOnAsAWholeOneDoes(t *testing.T) {
	t.Parallel()
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		disk := vfs.NewMem()
		whole, pruned := open(t, vfs.NewMem()), open(t, disk)
		var gone uint64
		for range 40 {
			// Few images, so that contents and long values come back after they were last used.
			image := fmt.Sprint("v", random.IntN(7), strings.Repeat("x", 2000))
			lifecycle := []state.Lifecycle{state.Ready, state.Ready, state.Failed}[random.IntN(3)]
			keys := fleet[:len(fleet)-random.IntN(5)/4]
			release(t, whole, image, lifecycle, keys...)
			release(t, pruned, image, lifecycle, keys...)
			if random.IntN(3) == 0 {
				gone += prune(t, pruned, pruned.Now().Add(-time.Duration(random.IntN(20))*time.Second))
			}
			for _, key := range fleet {
				if want, got := outlook(t, whole, key), outlook(t, pruned, key); got != want {
					t.Fatalf("seed %d: %s has\n%s, and unpruned\n%s", seed, key, got, want)
				}
			}
		}
		if gone < whole.journal.Sequence()/2 {
			t.Errorf("seed %d: only %d events were pruned", seed, gone)
		}

		// A later release folds the events again, and must get the same from the base.
		before := viewsOf(t, pruned.journal)
		must(t, pruned.journal.ResetViews(ViewsVersion-1))
		must(t, Rebuild(t.Context(), pruned.journal, slog.New(slog.DiscardHandler)))
		if diff := cmp.Diff(before, viewsOf(t, pruned.journal)); diff != "" {
			t.Errorf("seed %d: rebuilt views (-want +got):\n%s", seed, diff)
		}
	}
}

func TestAPrunedJournalStaysLevel(t *testing.T) {
	t.Parallel()
	store := open(t, vfs.NewMem())
	var counts []int
	for round := range 4 {
		for i := range 10 {
			release(t, store, fmt.Sprint("v", round, i, strings.Repeat("x", 2000)), state.Ready, fleet...)
		}
		prune(t, store, store.Now())
		counts = append(counts, len(viewsOf(t, store.journal)))
	}
	if len(slices.Compact(slices.Clone(counts))) != 1 {
		t.Errorf("the number of views after each round is %v", counts)
	}

	sequence := store.journal.Sequence()
	if prune(t, store, store.Now()); store.journal.Sequence() != sequence {
		t.Error("pruning wrote to a journal at rest")
	}
	_, commitErr := store.Commit("01")
	_, statusErr := store.StatusesAt("", epoch.Add(time.Minute))
	for _, err := range []error{commitErr, statusErr} {
		if !errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), "pruned up to 2026-01-01") {
			t.Errorf("a read of what was pruned gave %v", err)
		}
	}
	if statuses, err := store.StatusesAt("", store.Now()); err != nil || len(statuses) != len(fleet) {
		t.Errorf("the present has %d services, and error %v", len(statuses), err)
	}
}

func TestWhatIsOwedOrAcceptedOutlivesItsEvents(t *testing.T) {
	t.Parallel()
	store := open(t, vfs.NewMem())
	accepted := state.CommitInfo{SHA: strings.Repeat("a", 40), Accepted: true}
	must(t, store.Record(state.CommitRecorded{Commit: accepted}))
	must(t, store.SetReceivers([]state.Subscription{{Name: "chat", Outcomes: []state.NoticeOutcome{state.NoticeSucceeded}}}))
	release(t, store, "notice-owed", state.Ready, fleet...)
	must(t, store.SetReceivers([]state.Subscription{{Name: "chat"}}))
	release(t, store, "done", state.Ready, fleet...)
	must(t, deploy(store, "status-owed", fleet...))
	must(t, deploy(store, "head", fleet...))
	prune(t, store, store.Now())

	for sha, want := range map[string]int{"aa": 0, "02": len(fleet), "04": len(fleet), "05": len(fleet)} {
		if _, results, err := store.CommitWithResults(sha); err != nil || len(results) != want {
			t.Errorf("commit %s has %d results, and error %v", sha, len(results), err)
		}
	}
	if _, err := store.Commit("03"); !errors.Is(err, ErrNotFound) {
		t.Errorf("a commit that nothing needs gave %v", err)
	}
}

func TestNothingIsPrunedUnlessItIsArchived(t *testing.T) {
	t.Parallel()
	store := open(t, vfs.NewMem())
	release(t, store, "v1", state.Ready, fleet...)
	before, refused := store.journal.Sequence(), errors.New("read-only")
	events, err := store.Prune(t.Context(), store.Now(), func(*journal.Snapshot, journal.Link) error { return refused })
	if events != 0 || !errors.Is(err, refused) || store.journal.Sequence() != before {
		t.Errorf("%d events were pruned, with error %v", events, err)
	}
	must(t, deploy(store, "v2", fleet...))
}

func TestAnAlteredEventIsNotPruned(t *testing.T) {
	t.Parallel()
	disk := vfs.NewMem()
	store := open(t, disk)
	release(t, store, "v1", state.Ready, fleet...)
	must(t, store.journal.Close())
	db, err := pebble.Open("journal", &pebble.Options{FS: disk})
	must(t, err)
	key := []byte("e\x00\x00\x00\x00\x00\x00\x00\x01")
	record, closer, err := db.Get(key)
	must(t, err)
	must(t, errors.Join(db.Set(key, bytes.Replace(record, []byte("author@"), []byte("nobody@"), 1), pebble.Sync), closer.Close(), db.Close()))

	store = open(t, disk)
	if events, err := store.Prune(t.Context(), epoch.Add(time.Hour), nil); events != 0 || !errors.Is(err, journal.ErrCorrupt) {
		t.Errorf("%d events were pruned, with error %v", events, err)
	}
	must(t, deploy(store, "v2", fleet...))
}

func TestAServiceComesBackFromAnotherInstanceWhileItsPastIsPruned(t *testing.T) {
	t.Parallel()
	store := open(t, vfs.NewMem())
	must(t, deploy(store, "v1", fleet...))
	must(t, store.Update(func(tx *Tx) {
		tx.Record(state.HeadReread{Plan: decide.Plan(tx.State, manifest.Resolution{Full: true}, func(string) bool { return false })})
	}))
	if presence := store.Service(fleet[0]).Presence; presence != state.Released {
		t.Fatalf("the service is %s", presence)
	}
	away := store.Now()
	must(t, deploy(store, "v2", fleet...))
	prune(t, store, away)
}

func TestTheFirstReleasesJournalCanBePruned(t *testing.T) {
	t.Parallel()
	whole, pruned := open(t, leftByFirstRelease(t)), open(t, leftByFirstRelease(t))
	pruned.now = func() time.Time { return epoch.AddDate(50, 0, 0) }
	if events := prune(t, pruned, pruned.Now()); events != whole.journal.Sequence() {
		t.Errorf("%d events of %d were pruned", events, whole.journal.Sequence())
	}
	must(t, pruned.load())
	if diff := cmp.Diff(whole.Statuses(""), pruned.Statuses("")); diff != "" {
		t.Errorf("the statuses (-whole +pruned):\n%s", diff)
	}
	for _, service := range whole.Services((*state.Service).Listed) {
		if want, got := outlook(t, whole, service.Key), outlook(t, pruned, service.Key); got != want {
			t.Errorf("%s has\n%s, and unpruned\n%s", service.Key, got, want)
		}
	}
}

// A base cannot be made again from events, so this journal must open for good.
func TestAJournalThatWasPrunedByVersion6GoesOn(t *testing.T) {
	t.Parallel()
	backup, err := os.ReadFile("testdata/pruned-6/journal.backup")
	must(t, err)
	j := openJournal(t, restored(t, backup))
	must(t, j.ResetViews(ViewsVersion))
	store, err := Open(j, func() time.Time { return epoch.Add(time.Hour) })
	must(t, err)
	_, err = Verify(j)
	must(t, err)

	commits, err := store.Commits(0, 0)
	must(t, err)
	var got []string
	for _, commit := range commits {
		got = append(got, fmt.Sprint(commit.Number, " ", commit.Verdict()))
	}
	for _, key := range fleet {
		got = append(got, strings.ReplaceAll(outlook(t, store, key), strings.Repeat("x", 2000), "+"))
	}
	want := []string{"7 pending", "6 succeeded", "7 present ready back to v6+{true false 0}", "7 present  back to v6+{true false 0} safe v6+", "5 deleted "}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the commits and services (-want +got):\n%s", diff)
	}

	release(t, store, "v8", state.Ready, fleet...)
	if prune(t, store, epoch.Add(2*time.Hour)); store.Service(fleet[2]).Generation != 6 {
		t.Errorf("the service that was deleted at generation 5 came back at %d", store.Service(fleet[2]).Generation)
	}
}

func TestAnEventFromTheFutureDoesNotStopPruning(t *testing.T) {
	t.Parallel()
	store := open(t, vfs.NewMem())
	event := state.ClusterChanged{}
	must(t, store.journal.Append(journal.Batch{Events: []journal.Event{{Time: epoch.AddDate(50, 0, 0), Type: state.TypeOf(event), Data: encode(event)}}}))
	release(t, store, "v1", state.Ready, fleet...)
	if all := store.journal.Sequence(); prune(t, store, store.Now()) != all {
		t.Errorf("not all %d events were pruned", all)
	}
}

func TestPruningSurvivesACrashAtEveryWrite(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var crashes []*vfs.MemFS
	staging := false
	disk, random := crashtest.New(), rand.New(rand.NewPCG(1, 0))
	store := open(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if staging && op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			crashes = append(crashes, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: random}))
		}
		return nil
	})))
	for i := range 10 {
		release(t, store, fmt.Sprint("v", i), state.Ready, fleet...)
	}
	want := outlook(t, store, fleet[0])
	mu.Lock()
	staging = true
	mu.Unlock()
	prune(t, store, store.Now().Add(-30*time.Second))
	prune(t, store, store.Now())
	must(t, store.journal.Compact(t.Context()))
	must(t, store.journal.Close())

	if len(crashes) < 10 {
		t.Fatalf("only %d crashes were staged", len(crashes))
	}
	for i, crashed := range crashes {
		after := open(t, crashed)
		if _, err := Verify(after.journal); err != nil || outlook(t, after, fleet[0]) != want {
			t.Fatalf("crash %d: verify says %v, and the service has %s", i, err, outlook(t, after, fleet[0]))
		}
		must(t, after.journal.Close())
	}
}
