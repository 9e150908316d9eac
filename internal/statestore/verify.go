package statestore

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/maphash"
	"iter"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/journal"
)

// Verify checks a journal's hash chain, and that replaying its events gives exactly
// its views. It returns the number of events checked, and works while the journal is in use.
// Views of an older version are not compared, since the next start discards them.
func Verify(j *journal.Journal) (events uint64, err error) {
	err = j.Read(func(snapshot *journal.Snapshot) error {
		events = snapshot.Sequence()
		if err := cmp.Or(snapshot.CheckViews(ViewsVersion), snapshot.VerifyChain()); err != nil {
			return err
		}
		version, err := snapshot.ViewsVersion()
		if err != nil {
			return err
		}
		r := replay{snapshot: snapshot, seed: maphash.MakeSeed(), made: map[uint64]struct{}{}, differing: map[string]uint64{}}
		if version == ViewsVersion {
			if r.through, err = foldedThrough(snapshot); err != nil {
				return err
			}
		}
		if err := r.run(); err != nil || version != ViewsVersion {
			return err
		}
		return r.firstMismatch()
	})
	if lost := j.Lost(); lost > 0 && err == nil {
		err = fmt.Errorf("%w: it ends at event %d, and had %d; sorsa will start from it, and catch up with Git and the cluster", journal.ErrCorrupt, events, events+lost)
	}
	return events, err
}

// LostEvents counts the events that a journal is on record as having lost.
func LostEvents(snapshot *journal.Snapshot) (uint64, error) {
	summary, _, err := get[state.Summary](snapshot, summaryKey)
	return summary.LostEvents, err
}

// replay compares each view that an event makes with the stored one as it goes, so
// that the replayed views, which can run to gigabytes, are never held.
type replay struct {
	snapshot *journal.Snapshot
	state    *state.State
	// through is the last event whose views are compared. An interrupted rebuild has written no later ones.
	through uint64
	// made holds a hash of the key of every view that the replay has made.
	seed maphash.Seed
	made map[uint64]struct{}
	// differing holds each view whose latest replayed value is not the stored one, with the event that made it.
	differing map[string]uint64
}

// run replays the journal from its base, which is empty unless it has been pruned.
func (r *replay) run() error {
	start, pruned, err := readBase(r.snapshot)
	if err != nil {
		return err
	}
	if r.state, err = loadState(start); err != nil {
		return err
	}
	if err := r.compare(start.views(), pruned); err != nil {
		return err
	}
	return r.snapshot.Events(pruned+1, func(stored journal.Event) error {
		var effects state.Effects
		if err := applyStored(r.state, stored, &effects); err != nil {
			return err
		}
		return r.compare(views(&r.state.Summary, &effects, stored.Sequence), stored.Sequence)
	})
}

// compare checks the views that the event with a sequence made.
func (r *replay) compare(made iter.Seq[journal.View], sequence uint64) error {
	if sequence > r.through {
		return nil
	}
	for view := range made {
		value, _, err := r.snapshot.Get(view.Key)
		if err != nil {
			return err
		}
		r.made[maphash.String(r.seed, view.Key)] = struct{}{}
		if bytes.Equal(value, view.Value) {
			delete(r.differing, view.Key)
		} else {
			r.differing[view.Key] = sequence
		}
	}
	return nil
}

// firstMismatch names the earliest view that differs, or else one that no event made.
func (r *replay) firstMismatch() error {
	firstKey, first := "", uint64(0)
	for key, sequence := range r.differing {
		if first == 0 || sequence < first || sequence == first && key < firstKey {
			firstKey, first = key, sequence
		}
	}
	if first != 0 {
		return fmt.Errorf("%w: view %s is not what event %d made it", journal.ErrCorrupt, firstKey, first)
	}
	return r.snapshot.Scan(journal.Range{}, func(key string, _ []byte) (bool, error) {
		if _, ok := r.made[maphash.String(r.seed, key)]; !ok {
			return false, fmt.Errorf("%w: no event made view %s", journal.ErrCorrupt, key)
		}
		return true, nil
	})
}
