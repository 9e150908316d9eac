package recorder

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
	"github.com/sorsa-gitops/sorsa/journal"
)

// following is a recorder of a local repository.
type following struct {
	*Recorder
	t      *testing.T
	dir    string
	source *gitsource.Source
}

func (f following) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func follow(t *testing.T, services int) following {
	f := following{t: t, dir: t.TempDir()}
	f.git("init", "--initial-branch=main")
	for i := range services {
		f.write(i, "v1")
	}
	f.commit()

	var err error
	f.source, err = gitsource.Open(gitsource.Options{URL: f.dir, Branch: "main", Dir: t.TempDir()})
	f.must(err)
	t.Cleanup(func() { f.must(f.source.Close()) })
	events, err := journal.Open("journal", journal.Options{FS: vfs.NewMem()})
	f.must(err)
	t.Cleanup(func() { f.must(events.Close()) })
	l, err := statestore.Open(events, time.Now)
	f.must(err)
	f.Recorder = &Recorder{Git: f.source, Store: l, Source: state.Source{Path: ".", Environment: "default"}, Logger: slog.New(slog.DiscardHandler)}
	f.must(f.Poll(t.Context()))
	return f
}

func (f following) git(args ...string) {
	f.t.Helper()
	if output, err := testenv.Git(f.t, f.dir, args...).CombinedOutput(); err != nil {
		f.t.Fatalf("%v: %s", err, output)
	}
}

func (f following) write(service int, image string) {
	file := filepath.Join(f.dir, "projects", fmt.Sprint("p", service/50), fmt.Sprintf("s%d.yaml", service))
	f.must(os.MkdirAll(filepath.Dir(file), 0o755))
	f.must(os.WriteFile(file, fmt.Appendf(nil, "name: s%d\nservice: {image: %s}\n", service, image), 0o644))
}

func (f following) commit() {
	f.git("add", "--all")
	f.git("commit", "--message=change")
}

// work is what one poll did.
type work struct{ objects, parsed, resolved, events, services int }

func (f following) poll() work {
	var did work
	defer f.Store.Watch(func(effects *state.Effects) { did.services += len(effects.Services) })()
	objects, stats, events := f.source.ObjectsRead(), f.resolver.Stats(), f.Store.Journal().Sequence()
	f.must(f.Poll(f.t.Context()))
	did.objects, did.events = int(f.source.ObjectsRead()-objects), int(f.Store.Journal().Sequence()-events)
	did.parsed, did.resolved = f.resolver.Stats().FilesParsed-stats.FilesParsed, f.resolver.Stats().ServicesResolved-stats.ServicesResolved
	return did
}

// mostObjects bounds what one change reads: two commits, three levels of tree on each side, and the file; some are read twice.
const mostObjects = 16

func TestOneChangeCostsTheSameInAnyFleet(t *testing.T) {
	var costs []work
	for _, services := range []int{50, 1000} {
		f := follow(t, services)
		if idle := f.poll(); idle.objects > 1 || idle.parsed+idle.resolved+idle.events+idle.services > 0 {
			t.Errorf("an idle poll among %d services did %+v", services, idle)
		}
		f.write(7, "v2")
		f.commit()
		costs = append(costs, f.poll())
	}
	if want := (work{objects: costs[0].objects, parsed: 1, resolved: 1, events: 1, services: 1}); costs[0] != want || costs[1] != want || want.objects > mostObjects {
		t.Errorf("one change cost %+v", costs)
	}
}

func TestSmallCommitsShareASyncAndReadOnlyWhatTheyChanged(t *testing.T) {
	const commits = 20
	f := follow(t, 100)
	for i := range commits {
		f.write(i, "v2")
		f.commit()
	}
	batches := 0
	defer f.Store.Watch(func(*state.Effects) { batches++ })()
	did := f.poll()
	if want := (work{objects: did.objects, parsed: commits, resolved: commits, events: commits, services: commits}); did != want || did.objects > commits*mostObjects || batches != 1 {
		t.Errorf("%d commits cost %+v, in %d batches", commits, did, batches)
	}
}

func TestALongCatchUpIsNeverProjectedHalfDone(t *testing.T) {
	f := follow(t, 1)
	for _, image := range []string{"v2", "v3", "v4"} {
		for project := range groupWeight / 64 { // in few files, which Git commits faster
			var text []byte
			for i := range 64 {
				text = fmt.Appendf(text, "---\nname: t%d\nservice: {image: %s}\n", i, image)
			}
			dir := filepath.Join(f.dir, "projects", fmt.Sprint("p", project))
			f.must(os.MkdirAll(dir, 0o755))
			f.must(os.WriteFile(filepath.Join(dir, "many.yaml"), text, 0o644))
		}
		f.commit()
	}
	caughtUp, batches := f.Store.NextCatchUp(), 0
	defer f.Store.Watch(func(*state.Effects) {
		if shown := f.Store.Live().Backlog; batches > 0 && shown != 3-batches {
			t.Errorf("after %d of 3 commits, %d are shown as left", batches, shown)
		}
		batches++
		select {
		case <-caughtUp:
			t.Errorf("the journal had caught up before batch %d", batches)
		default:
		}
	})()
	f.must(f.Poll(t.Context()))
	if batches != 3 {
		t.Fatalf("%d batches, want 3", batches)
	}
	select {
	case <-caughtUp:
	default:
		t.Error("the loops were not woken at the end")
	}
}
