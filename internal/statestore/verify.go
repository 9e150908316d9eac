package statestore

import (
	"bytes"
	"fmt"
	"hash/maphash"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/journal"
)

// Verify checks a journal's hash chain, and that replaying its events gives exactly
// its views. It returns the number of events checked, and works while the journal is in use.
func Verify(j *journal.Journal) (events uint64, err error) {
	err = j.Read(func(snapshot *journal.Snapshot) error {
		events = snapshot.Sequence()
		if err := snapshot.VerifyChain(); err != nil {
			return err
		}
		r := replay{snapshot: snapshot, state: state.New(), seed: maphash.MakeSeed(), made: map[uint64]struct{}{}, differing: map[string]uint64{}}
		if err := snapshot.Events(1, r.event); err != nil {
			return err
		}
		return r.conclude()
	})
	return events, err
}

// replay compares each view that an event makes with the stored one as it goes, so
// that the replayed views, which can run to gigabytes, are never held.
type replay struct {
	snapshot *journal.Snapshot
	state    *state.State
	// made holds a hash of the key of every view that the replay has made.
	seed maphash.Seed
	made map[uint64]struct{}
	// differing holds each view whose latest replayed value is not the stored one, with the event that made it.
	differing map[string]uint64
}

func (r *replay) event(stored journal.Event) error {
	event, err := state.Decode(stored.Type, stored.Data)
	if err != nil {
		return fmt.Errorf("%w: event %d: %w", journal.ErrCorrupt, stored.Sequence, err)
	}
	var effects state.Effects
	r.state.Apply(state.Stamp{Sequence: stored.Sequence, Time: stored.Time.UTC()}, event, &effects)
	for view := range views(&r.state.Summary, &effects) {
		value, _, err := r.snapshot.Get(view.Key)
		if err != nil {
			return err
		}
		r.made[maphash.String(r.seed, view.Key)] = struct{}{}
		if bytes.Equal(value, view.Value) {
			delete(r.differing, view.Key)
		} else {
			r.differing[view.Key] = stored.Sequence
		}
	}
	return nil
}

func (r *replay) conclude() error {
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
