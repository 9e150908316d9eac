package statestore

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/journal"
)

// One step of pruning takes this many events, or bytes of events. That bounds its
// memory, and how long it keeps others from writing.
const (
	pruneEvents = 16 << 10
	pruneBytes  = 8 << 20
)

// Archiver copies the events that are about to be pruned, which end with last.
type Archiver func(snapshot *journal.Snapshot, last journal.Link) error

// Prune deletes the events from before a time, and the views that only they account for. It returns
// how many events went. Each step is atomic, and begins with archive, unless that is nil.
// Only one Prune may run at a time.
func (s *Store) Prune(ctx context.Context, before time.Time, archive Archiver) (events uint64, err error) {
	for ctx.Err() == nil {
		var step *pruneStep
		err := s.journal.Read(func(snapshot *journal.Snapshot) (err error) {
			if step, err = planPruning(snapshot, before, s.now()); step == nil || archive == nil {
				return err
			}
			return archive(snapshot, step.last)
		})
		if step == nil || err != nil {
			return events, err
		}
		if err := s.takeStep(step); err != nil {
			return events, err
		}
		events += step.events
	}
	return events, ctx.Err()
}

// pruneStep is the deletion of some events, worked out with no lock held.
type pruneStep struct {
	last   journal.Link
	events uint64
	// at is the time of the last event.
	at      time.Time
	base    []byte
	dropped base
}

// planPruning folds the oldest events into the base. It returns nil if there is nothing to prune.
func planPruning(snapshot *journal.Snapshot, before, now time.Time) (*pruneStep, error) {
	last, err := lastToPrune(snapshot, before, now)
	if err != nil || last.Sequence == 0 {
		return nil, err
	}
	// An altered event would otherwise go into the base, where no later check could find it.
	if err := snapshot.VerifyThrough(last.Sequence); err != nil {
		return nil, err
	}
	next, pruned, err := readBase(snapshot)
	if err != nil {
		return nil, err
	}
	current, err := loadState(next)
	if err != nil {
		return nil, err
	}
	var effects state.Effects
	err = eventsWhile(snapshot, pruned+1, func(event journal.Event) (bool, error) {
		return event.Sequence < last.Sequence, applyStored(current, event, &effects)
	})
	if err != nil {
		return nil, err
	}
	next.apply(views(&current.Summary, &effects, last.Sequence))
	next[prunedKey] = encode(last.Time)
	dropped, err := next.dropPast(current)
	if err != nil {
		return nil, err
	}
	link := journal.Link{Sequence: last.Sequence, Hash: last.Hash}
	return &pruneStep{last: link, events: last.Sequence - pruned, at: last.Time, base: next.encode(), dropped: dropped}, nil
}

// lastToPrune returns the last event of the next step, or a zero one.
func lastToPrune(snapshot *journal.Snapshot, before, now time.Time) (last journal.Event, err error) {
	pruned, err := snapshot.Pruned()
	if err != nil {
		return last, err
	}
	size := 0
	err = eventsWhile(snapshot, pruned.Through+1, func(event journal.Event) (bool, error) {
		old := event.Time.Before(before)
		// The record of a pruning is no reason for another, or a journal would never be at rest.
		if old && event.Type != journal.PrunedType {
			last = event
		}
		size += len(event.Data)
		full := last.Sequence != 0 && (event.Sequence-pruned.Through >= pruneEvents || size >= pruneBytes)
		// An event from the future was stamped by a wrong clock, and must not hold up those after it.
		return !full && (old || event.Time.After(now)), nil
	})
	return last, err
}

var errEnough = errors.New("enough events")

// eventsWhile visits the events from a sequence on, while visit asks for more.
func eventsWhile(snapshot *journal.Snapshot, from uint64, visit func(journal.Event) (more bool, err error)) error {
	err := snapshot.Events(from, func(event journal.Event) error {
		more, err := visit(event)
		if err == nil && !more {
			return errEnough
		}
		return err
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (s *Store) takeStep(step *pruneStep) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	writes := base{prunedKey: encode(step.at), throughKey: encode(s.journal.Sequence() + 1)}
	err := s.journal.Read(func(snapshot *journal.Snapshot) error {
		for key, dropped := range step.dropped {
			// A later event may have given the same content, value or SHA again. That view stays.
			if strings.HasPrefix(key, contentPrefix) || strings.HasPrefix(key, valuePrefix) || strings.HasPrefix(key, shaPrefix) {
				if stored, _, err := snapshot.Get(key); err != nil {
					return err
				} else if !bytes.Equal(stored, dropped) {
					continue
				}
			}
			writes[key] = nil
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := s.journal.Prune(journal.Pruning{Through: step.last.Sequence, Base: step.base, Time: s.now(), Views: writes.views()}); err != nil {
		s.fail(err)
	}
	return s.err
}
