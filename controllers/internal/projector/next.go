package projector

import (
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// Next records the events that a resource calls for, and returns the move that
// follows them, with the record that it was decided from.
func Next(store *statestore.Store, target projection.Target, key manifest.Key, live *resource.AnkkaService, memory *projection.Memory) (*state.Service, projection.Move, error) {
	situation := projection.Situation{Live: live, Memory: *memory}
	look := func(s *state.State) {
		situation.Service, situation.Fresh = s.Service(key), store.CaughtUp(s)
		situation.Faults, situation.LastRewrite = s.Faults, s.LastRewrite
	}
	store.Read(look)
	if !memory.Compared && live != nil {
		var err error
		situation.InHistory, err = store.InHistory(key, live.Spec.Generation, func(entry state.HistoryEntry) bool { return projection.Records(entry, live) })
		if err != nil {
			return situation.Service, projection.Move{}, err
		}
	}
	move := target.Decide(situation)
	if move.Record == nil {
		return situation.Service, move, nil
	}

	// Events are rare, so only they are decided with the state store locked.
	err := store.Update(func(tx *statestore.Tx) {
		for {
			look(tx.State)
			if move = target.Decide(situation); move.Record == nil {
				return
			}
			tx.Record(move.Record)
			situation.Memory, *memory = move.Memory, move.Memory
		}
	})
	return situation.Service, move, err
}
