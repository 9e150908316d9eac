package statestore

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/journal"
)

func numbered(n int) []manifest.Key {
	keys := make([]manifest.Key, n)
	for i := range keys {
		keys[i] = manifest.Key{Project: fmt.Sprintf("team-%02d", i/100), Name: fmt.Sprintf("service-%04d", i)}
	}
	return keys
}

// stored counts the bytes of a journal's events and views.
func stored(t *testing.T, store *Store) int {
	t.Helper()
	var backup strings.Builder
	must(t, store.journal.Read(func(snapshot *journal.Snapshot) error { return snapshot.Export(&backup) }))
	size := backup.Len()
	for _, value := range viewsOf(t, store.journal) {
		size += len(value)
	}
	return size
}

func TestASharedValueIsStoredOnceInItsEventAndOnceInTheViews(t *testing.T) {
	t.Parallel()
	const size = 50 << 10
	keys, disk := numbered(20), vfs.NewMem()
	plain, shared := open(t, vfs.NewMem()), open(t, disk)
	must(t, deploy(plain, "v1", keys...))
	must(t, shared.Update(func(tx *Tx) {
		recordRelease(tx, func(s *manifest.Service) {
			s.Image, s.Annotations = "v1", map[string]string{"large": strings.Repeat(`"\`, size/4), "odd": "\x00" + strings.Repeat("0", 64)}
		}, keys...)
	}))
	if extra := stored(t, shared) - stored(t, plain); extra > 2*size+size/2 {
		t.Errorf("a value of %d bytes took %d", size, extra)
	}
	_, err := Verify(shared.journal)
	must(t, err)
	must(t, shared.journal.Close())
	for _, service := range open(t, disk).Services((*state.Service).Listed) {
		if manifest.Digest(service.Key, service.Asked.Service) != service.Asked.Digest {
			t.Fatalf("%s was not read back as it was", service.Key)
		}
	}
}

func TestForcePushesOverFailingServicesCostTheSameEachTime(t *testing.T) {
	t.Parallel()
	store := open(t, vfs.NewMem())
	must(t, deploy(store, "v1", fleet...))
	var sizes []int
	for i := range 20 {
		amended := state.CommitRecorded{Commit: state.CommitInfo{SHA: fmt.Sprintf("%040d", i)}, Replaces: true, Plan: state.Plan{Rules: state.CurrentRules}}
		must(t, store.Record(state.HistoryRewritten{}, amended))
		sizes = append(sizes, len(viewsOf(t, store.journal)[serviceKey(store.Service(fleet[0]))]))
	}
	if first, last := sizes[0], sizes[len(sizes)-1]; last > first+10 {
		t.Errorf("a service's view grew from %d bytes to %d", first, last)
	}
	for _, key := range fleet {
		must(t, report(store, key, state.Ready))
	}
	commits, err := store.Commits(0, 2)
	must(t, err)
	if head, amended := commits[0].Verdict(), commits[1].Verdict(); head != state.Succeeded || amended != state.Superseded {
		t.Errorf("the head is %s, and the commit that it replaced is %s", head, amended)
	}
}

// recordRelease records a commit that edits some services, and leaves the others.
func recordRelease(tx *Tx, edit func(*manifest.Service), keys ...manifest.Key) {
	resolution := manifest.Resolution{Settings: manifest.Settings{DeletionLimit: 5}}
	for _, key := range keys {
		service := manifest.DefaultService()
		edit(&service)
		m := &manifest.Manifest{ProjectID: key.Project, Name: key.Name, Service: service, Digest: manifest.Digest(key, service)}
		resolution.Services = append(resolution.Services, manifest.Outcome{Key: key, Manifest: m})
	}
	info := state.CommitInfo{
		SHA: fmt.Sprintf("%.20x", sha256.Sum256(fmt.Append(nil, tx.State.Commits))), Subject: "Set the image of " + keys[0].String(),
		Author: "Pipeline <pipeline@example.com>", Committer: "Pipeline <pipeline@example.com>", CommittedAt: tx.Now,
	}
	tx.Record(state.CommitRecorded{Commit: info, Report: true, Plan: decide.Plan(tx.State, resolution, nil)})
}

// BenchmarkYears makes 500 releases a day among 1,000 services, and keeps 90 days.
// It reports the size of the journal's files at the end of day 90 and of each tenth day after it, before that day's pruning.
func BenchmarkYears(b *testing.B) {
	const days, retained, perDay = 130, 90, 500
	for b.Loop() {
		j, err := journal.Open("journal", journal.Options{FS: vfs.NewMem()})
		if err != nil {
			b.Fatal(err)
		}
		now, keys, random := epoch, numbered(1000), rand.New(rand.NewPCG(1, 0))
		store, err := OpenWith(j, Clock{Wall: func() time.Time { return now }})
		for day := 1; day <= days && err == nil; day++ {
			for i := 0; i < perDay && err == nil; i++ {
				now = now.Add(24*time.Hour/perDay - time.Duration(random.IntN(1e9)))
				err = store.Update(func(tx *Tx) { rollOut(tx, keys[random.IntN(len(keys))], random) })
			}
			if day >= retained && day%10 == 0 {
				b.ReportMetric(float64(j.Size())/1e6, fmt.Sprintf("MB-on-day-%03d", day))
			}
			var events uint64
			if events, err = store.Prune(b.Context(), now.AddDate(0, 0, -retained), nil); events > 0 && err == nil {
				err = j.Compact(b.Context())
			}
		}
		if err != nil || j.Close() != nil {
			b.Fatal(err)
		}
	}
}

// rollOut records all that one release causes: its commit, three reports and two statuses.
func rollOut(tx *Tx, key manifest.Key, random *rand.Rand) {
	recordRelease(tx, func(s *manifest.Service) {
		s.Image = fmt.Sprintf("registry.example.com/%s:%012x", key, random.Uint64()>>16)
		for i := range 5 {
			s.Env = append(s.Env, manifest.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: fmt.Sprintf("https://%s.internal.example.com/%d", key.Name, i)})
		}
	}, key)
	uid := fmt.Sprintf("%.18x", sha256.Sum256([]byte(key.Name)))
	tx.Record(state.StatusDelivered{Commit: tx.State.Commits, Verdict: state.Pending})
	for _, report := range []state.Report{
		{Lifecycle: state.UpdateInProgress, Detail: "waiting for the new instances"},
		{Lifecycle: state.UpdateInProgress, Detail: "1 of 2 instances run the new version"},
		{Lifecycle: state.Ready},
	} {
		report.UID = uid
		tx.Record(state.Observed{Key: key, Generation: tx.State.Service(key).Generation, Report: &report})
	}
	tx.Record(state.StatusDelivered{Commit: tx.State.Commits, Verdict: state.Succeeded})
}

func TestAServiceThatIsGoneKeepsOnlyItsCounts(t *testing.T) {
	t.Parallel()
	disk := vfs.NewMem()
	store := open(t, disk)
	release(t, store, "v1", state.Ready, fleet...)
	release(t, store, "v2", state.Ready, fleet[:2]...)
	prune(t, store, store.Now())
	must(t, store.journal.Close())

	store = open(t, disk)
	if held := store.Services(func(*state.Service) bool { return true }); len(held) != 2 || store.Service(fleet[2]).Asked != nil {
		t.Errorf("%d services are held in full, and the deleted one is %+v", len(held), store.Service(fleet[2]))
	}
	must(t, deploy(store, "v1", fleet...))
	if got := store.Service(fleet[2]).Generation; got != 2 {
		t.Errorf("it came back as generation %d", got)
	}
}
