// Package pruner deletes the journal's old events. Whatever goes wrong in it, deployments go on.
package pruner

import (
	"context"
	"fmt"
	"log/slog"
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
	for {
		// A pass costs about as much as a start, so it is not made for every event that grows old.
		wait, problem := min(max(retain/10, time.Second), 24*time.Hour), ""
		if err := prune(ctx, store, retain, archiver, logger); ctx.Err() != nil {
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

func prune(ctx context.Context, store *statestore.Store, retain time.Duration, archiver statestore.Archiver, logger *slog.Logger) error {
	events, err := store.Prune(ctx, store.Now().Add(-retain), archiver)
	if events == 0 || err != nil {
		return err
	}
	logger.Info("pruned the journal", "events", events)
	return store.Journal().Compact(ctx)
}
