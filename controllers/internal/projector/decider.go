package projector

import (
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// Decider is the part of the projector that needs no cluster. It joins the pure decisions to the state store.
type Decider struct {
	Store  *statestore.Store
	Target projection.Target
	// Grace is how long an obstacle that may pass by itself must last before it fails a commit.
	Grace time.Duration
	// Now reads a clock that never steps. SyncedAt is when a sync was last asked for.
	Now      func() time.Time
	SyncedAt time.Time
}

// Next records the events that a resource calls for, and returns the move that follows them,
// with the record that it was decided from. If the move acts, the caller carries it out and calls Done.
func (d Decider) Next(key manifest.Key, live *resource.AnkkaService, memory *projection.Memory) (*state.Service, projection.Move, error) {
	situation := projection.Situation{Live: live, Memory: *memory, Now: d.Now(), SyncedAt: d.SyncedAt, Grace: d.Grace}
	look := func(s *state.State) {
		situation.Service, situation.Fresh = s.Service(key), d.Store.CaughtUp(s)
		situation.Faults, situation.LastRewrite, situation.Policy = s.Faults, s.LastRewrite, s.Settings.Release
	}
	d.Store.Read(look)
	var err error
	if !memory.Compared && live != nil {
		situation.InHistory, err = d.Store.InHistory(key, live.Spec.Generation, func(entry state.HistoryEntry) bool { return projection.Records(entry, live) })
		if err != nil {
			return situation.Service, projection.Move{}, err
		}
	}
	move := d.Target.Decide(situation)
	if move.Record != nil {
		// Events are rare, so only they are decided with the state store locked.
		err = d.Store.Update(func(tx *statestore.Tx) {
			for {
				look(tx.State)
				if move = d.Target.Decide(situation); move.Record == nil {
					return
				}
				tx.Record(move.Record)
				situation.Memory, *memory = move.Memory, move.Memory
			}
		})
	}
	if !move.Acts() {
		*memory = move.Memory
	}
	d.Store.SetTrouble(situation.Service, move.Trouble)
	return situation.Service, move, err
}

// Done takes in the cluster's answer to a move. If that is a failure, the next call of Next names it.
func (d Decider) Done(service *state.Service, move projection.Move, attempt projection.Attempt, memory *projection.Memory) error {
	var events []state.Event
	if events, *memory = projection.After(service, move, attempt, d.Now()); events == nil {
		return nil
	}
	return d.Store.Record(events...)
}
