package statestore

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/journal"
)

// ViewsVersion numbers what the fold makes of events. Raise it with any change to
// the views, or to the set of events. A start then rebuilds older views, and older
// releases refuse the journal. Views from before there were versions count as 0.
const ViewsVersion = 6

const (
	// A rebuild writes the views after this many events, or bytes of events. That
	// bounds its memory, and the work that a kill can undo.
	rebuildEvents = 2048
	rebuildBytes  = 1 << 20
	// progressEvery is how often a rebuild logs how far it is.
	progressEvery = 2 * time.Second
)

// Rebuild brings a journal's views up to this release's version, and to its last
// event. Usually there is nothing to do. It adds no event, so no loop has cause to
// write to the cluster or the forge. If it is interrupted, the next call carries on.
func Rebuild(ctx context.Context, j *journal.Journal, logger *slog.Logger) error {
	if err := resetOlderViews(j); err != nil {
		return err
	}
	if err := restoreBase(j); err != nil {
		return err
	}
	return j.Read(func(snapshot *journal.Snapshot) error {
		folded, err := foldedThrough(snapshot)
		if err != nil || folded == snapshot.Sequence() {
			return err
		}
		// The fold starts from whatever state is stored, and needs no event from before it.
		current, err := loadState(snapshot)
		if err != nil {
			return err
		}
		logger.Info("rebuilding the views from the events", "version", ViewsVersion, "done", folded, "events", snapshot.Sequence())
		r := rebuild{journal: j, state: current, last: snapshot.Sequence(), logger: logger}
		err = snapshot.Events(folded+1, func(event journal.Event) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return r.fold(event)
		})
		if err == nil {
			logger.Info("rebuilt the views", "events", r.last)
		}
		return err
	})
}

// resetOlderViews discards views of an older version, and refuses those of a newer one.
func resetOlderViews(j *journal.Journal) error {
	var version int
	err := j.Read(func(snapshot *journal.Snapshot) (err error) {
		if err := snapshot.CheckViews(ViewsVersion); err != nil {
			return err
		}
		if version, err = snapshot.ViewsVersion(); err != nil || version == ViewsVersion {
			return err
		}
		// With a damaged event the old views are all there is, and the older release can still run on them.
		return snapshot.VerifyChain()
	})
	if err != nil || version == ViewsVersion {
		return err
	}
	return j.ResetViews(ViewsVersion)
}

// restoreBase gives a pruned journal that has no views those of its base, for the fold to go on from.
func restoreBase(j *journal.Journal) error {
	var start base
	err := j.Read(func(snapshot *journal.Snapshot) error {
		folded, err := foldedThrough(snapshot)
		if err == nil && folded == 0 {
			start, _, err = readBase(snapshot)
		}
		return err
	})
	if err != nil || len(start) == 0 {
		return err
	}
	return j.Append(journal.Batch{Views: start.views()})
}

// foldedThrough returns the sequence of the last event that the views include.
func foldedThrough(snapshot *journal.Snapshot) (uint64, error) {
	sequence, _, err := get[uint64](snapshot, throughKey)
	if sequence > snapshot.Sequence() {
		return 0, fmt.Errorf("%w: its views include event %d, and its events end at %d", journal.ErrCorrupt, sequence, snapshot.Sequence())
	}
	return sequence, err
}

// rebuild folds stored events, and writes their views in batches.
type rebuild struct {
	journal *journal.Journal
	state   *state.State
	last    uint64

	logger   *slog.Logger
	loggedAt time.Time

	// What has been folded since the last write.
	effects       state.Effects
	events, bytes int
}

func (r *rebuild) fold(event journal.Event) error {
	if err := applyStored(r.state, event, &r.effects); err != nil {
		return err
	}
	r.events, r.bytes = r.events+1, r.bytes+len(event.Data)
	if event.Sequence < r.last && r.events < rebuildEvents && r.bytes < rebuildBytes {
		return nil
	}
	if err := r.journal.Append(journal.Batch{Views: views(&r.state.Summary, &r.effects, event.Sequence)}); err != nil {
		return err
	}
	r.effects, r.events, r.bytes = state.Effects{}, 0, 0
	if event.Sequence < r.last && time.Since(r.loggedAt) > progressEvery {
		r.logger.Info("still rebuilding the views", "done", event.Sequence, "events", r.last)
		r.loggedAt = time.Now()
	}
	return nil
}

// applyStored folds an event that was read from the journal.
func applyStored(current *state.State, stored journal.Event, effects *state.Effects) error {
	if stored.Type == journal.PrunedType {
		return nil
	}
	event, err := decodeEvent(stored)
	if err != nil {
		return fmt.Errorf("%w: event %d: %w", journal.ErrCorrupt, stored.Sequence, err)
	}
	current.Apply(state.Stamp{Sequence: stored.Sequence, Time: stored.Time.UTC()}, event, effects)
	return nil
}
