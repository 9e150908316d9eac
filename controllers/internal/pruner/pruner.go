// Package pruner deletes the journal's old events. Whatever goes wrong in it, deployments go on.
package pruner

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/archive"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/journal"
)

// retryAfter bounds the wait after a pass that failed.
const retryAfter = time.Minute

// Run prunes the events older than retain, at once and then at intervals, until ctx ends.
// With an archiveDir, it prunes only what it has copied there.
func Run(ctx context.Context, store *statestore.Store, retain time.Duration, archiveDir string, logger *slog.Logger) error {
	var archiver statestore.Archiver
	if archiveDir != "" {
		archiver = func(snapshot *journal.Snapshot, last journal.Link) error {
			if err := archive.Write(archiveDir, snapshot, last); err != nil {
				return fmt.Errorf("the archive cannot be written: %w", err)
			}
			return nil
		}
	}
	clock := ageClock{retain, []reading{{steady: time.Now(), wall: store.TimeAtStart()}}}
	for {
		// A pass costs about as much as a start, so it is not made for every event that grows old.
		wait, problem := min(max(retain/10, time.Second), 24*time.Hour), ""
		if err := prune(ctx, store, clock.now(store.Now()).Add(-retain), archiver, logger); ctx.Err() != nil {
			return nil //nolint:nilerr // the process is stopping
		} else if err != nil {
			wait, problem = min(wait, retryAfter), err.Error()
			if problem != store.Live().PruneProblem {
				logger.Error("old events are not being pruned", "reason", err)
			}
		}
		store.SetLive(func(live *statestore.Live) { live.PruneProblem = problem })
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
	}
}

// ageClock tells the time by which events grow old. It follows a forward step of the wall clock
// only once that has lasted for retain: by then, all that came before the step is truly that old.
type ageClock struct {
	retain   time.Duration
	readings []reading
}

// reading is what the wall clock said at a moment. Steady serves only to measure the time since.
type reading struct{ steady, wall time.Time }

// now returns the earliest time that the wall clock or any recent reading of it gives.
func (c *ageClock) now(wall time.Time) time.Time {
	c.readings = slices.DeleteFunc(c.readings, func(r reading) bool { return time.Since(r.steady) > c.retain })
	earliest := wall.Round(0) // or Before would compare monotonic readings, which hide a step
	c.readings = append(c.readings, reading{time.Now(), earliest})
	for _, r := range c.readings {
		if then := r.wall.Add(time.Since(r.steady)); then.Before(earliest) {
			earliest = then
		}
	}
	return earliest
}

func prune(ctx context.Context, store *statestore.Store, before time.Time, archiver statestore.Archiver, logger *slog.Logger) error {
	events, err := store.Prune(ctx, before, archiver)
	if events == 0 || err != nil {
		return err
	}
	logger.Info("pruned the journal", "events", events)
	return store.Journal().Compact(ctx)
}
