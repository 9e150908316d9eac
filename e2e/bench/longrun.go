package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/journal"
)

// agedClone compares single changes before and after thousands of fetches that each brought one.
func (b *bench) agedClone() {
	next, stop := b.server.watch(b.plane.Object(b.service()))
	defer stop()
	var times []time.Duration
	for _, s := range b.prepareSteps(*fetches + *samples) {
		times = append(times, b.take(s, next))
	}
	b.ratio(fmt.Sprintf("One change after %d fetches, against the first", *fetches), median(times[*fetches:]), median(times[:*samples]), 1.5)
}

func (b *bench) plan() {
	repo := b.plane.Repo
	repo.Git("fetch", b.plane.Repo.Remote, "main")
	repo.Git("reset", "--hard", "FETCH_HEAD")
	time.Sleep(time.Second) // Git distrusts the index's times for files that are as new as it is
	repo.Git("status")
	b.version++
	for path, text := range release(0, b.version) {
		repo.Write(path, text)
	}
	for _, args := range [][]string{{"plan", "--base", "HEAD~1", "--head", "HEAD"}, {"plan", "--base", "HEAD"}} {
		var times []time.Duration
		for range 11 {
			times = append(times, timed(func() {
				if output := b.plane.MustCommand(args...); !strings.Contains(output, "registry.example.com") {
					b.t.Fatalf("the plan shows no change:\n%s", output)
				}
			}))
		}
		b.limit("`sorsa "+strings.Join(args, " ")+"`", median(times), 300*time.Millisecond)
	}
}

// restart kills the process, fills its journal with reports, and starts it again.
func (b *bench) restart() {
	b.plane.Process.Kill()
	b.fillJournal()
	before := b.server.requests(isWrite)
	took := timed(func() {
		b.plane.Launch()
		until(b.t, 5*time.Millisecond, func() bool {
			services, err := b.plane.API.Services(b.t.Context(), keyAt(0).Project)
			return err == nil && len(services) > 0
		})
	})
	b.limit(fmt.Sprintf("Restart with %d events, until it serves", b.status().Sequence), took, 2*time.Second)
	b.plane.Polls(1)
	b.count("Restart: API writes", b.server.requests(isWrite)-before, 0)
	b.peakMemory("Restart: peak resident memory")
}

// fillJournal has each service lose an instance and regain it, over and over, through the real fold.
func (b *bench) fillJournal() {
	log, err := journal.Open(filepath.Join(b.plane.DataDir, "journal"), journal.Options{})
	testbed.Must(b.t, err)
	l, err := statestore.Open(log, time.Now)
	testbed.Must(b.t, err)
	for i := 0; log.Sequence() < *events; i += projectSize {
		testbed.Must(b.t, l.Update(func(tx *statestore.Tx) {
			for j := range projectSize {
				service := tx.State.Service(keyAt((i + j) % b.size))
				troubled := *service.Report
				troubled.Lifecycle, troubled.Ready = state.Unavailable, 0
				tx.Record(
					state.Observed{Key: service.Key, Generation: service.Generation, Report: &troubled},
					state.Observed{Key: service.Key, Generation: service.Generation, Report: service.Report})
			}
		}))
	}
	testbed.Must(b.t, log.Close())
}

// importHistory times --since from the start of the process, with no clone and no journal.
func (b *bench) importHistory() {
	b.plane.Process.Kill()
	testbed.Must(b.t, os.RemoveAll(b.plane.DataDir))
	first, edits := b.branch.last, make([]edit, *commits)
	for i := range edits {
		b.version++
		edits[i] = release(i*7919%b.size, b.version)
	}
	b.branch.prepare(edits...)
	b.branch.show(b.branch.last)
	b.plane.Repo.Git("--git-dir", b.branch.remote, "repack", "-adfq") // as a forge keeps it
	took := timed(func() {
		b.plane.Start("--since", first)
		until(b.t, 100*time.Millisecond, func() bool { return b.status().Head == b.branch.last })
	})
	b.plane.Status("every commit is recorded", func(s *api.Status) bool { return s.Commits == uint64(*commits)+1 })
	b.limit(fmt.Sprintf("`--since` over %d commits", *commits), took, time.Minute)
	progress := strings.Count(b.plane.Process.Output(), "catching up")
	b.row("`--since`: lines of progress logged", strconv.Itoa(progress), "some", progress > 0)
	b.peakMemory("`--since`: peak resident memory")
}
