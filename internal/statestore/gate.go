package statestore

import (
	"slices"
	"sync"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/delivery"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Why a change waits is not stored, so that waiting writes nothing. The gate is asked whenever somebody reads.

// outside holds what the gate needs besides the journal. All of it is learnt afresh after a start.
type outside struct {
	mu      sync.RWMutex
	answers map[manifest.Key]delivery.Answer
	// neighbours holds what Git says of each service of another instance.
	neighbours map[manifest.Key]delivery.Neighbour
	// resources is nil while the cluster is not watched.
	resources func(manifest.Key) *resource.AnkkaService
	changed   func(manifest.Key)
}

func (o *outside) Answer(key manifest.Key) delivery.Answer {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return o.answers[key]
}

func (o *outside) Neighbour(key manifest.Key) (neighbour delivery.Neighbour, exists bool) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	if neighbour, exists = o.neighbours[key]; exists && o.resources != nil {
		neighbour.Live = o.resources(key)
	}
	return neighbour, exists
}

func (o *outside) HasNeighbours() bool {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return len(o.neighbours) > 0
}

func (o *outside) NeighboursNeeds() (needs []manifest.Key) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	for _, neighbour := range o.neighbours {
		needs = append(needs, neighbour.Needs...)
	}
	return needs
}

// IsNeighbour reports whether Git gives a service to another instance.
func (s *Store) IsNeighbour(key manifest.Key) bool {
	_, exists := s.outside.Neighbour(key)
	return exists
}

// Gate returns the gate at a time. It takes the state from the caller, who is inside Read or Update.
func (s *Store) Gate(current *state.State, now time.Time) *delivery.Gate {
	return delivery.New(current, now, &s.outside)
}

// ServeGate shows the gate the cluster's resources, until stop is called. Meanwhile changed, which must be
// brief, is called for each service of which something that the journal does not hold has changed.
func (s *Store) ServeGate(resources func(manifest.Key) *resource.AnkkaService, changed func(manifest.Key)) (stop func()) {
	s.editOutside(func(o *outside) { o.resources, o.changed = resources, changed })
	return func() { s.editOutside(func(o *outside) { o.resources, o.changed = nil, nil }) }
}

func (s *Store) editOutside(change func(*outside)) {
	s.outside.mu.Lock()
	defer s.outside.mu.Unlock()
	change(&s.outside)
}

func (o *outside) announce(key manifest.Key) {
	if o.changed != nil {
		o.changed(key)
	}
}

// SetAnswers replaces all that upstream has said.
func (s *Store) SetAnswers(answers map[manifest.Key]delivery.Answer) {
	changed := false
	s.editOutside(func(o *outside) {
		for key, answer := range answers {
			if answer != o.answers[key] {
				changed = true
				o.announce(key)
			}
		}
		o.answers = answers
	})
	if changed {
		s.watchers.changed.Fire()
	}
}

// SetNeighbours notes what a resolution says of the services that are out of scope, since ours may need them.
func (s *Store) SetNeighbours(resolution manifest.Resolution, scope manifest.Scope) {
	if scope == nil {
		return
	}
	s.editOutside(func(o *outside) {
		if resolution.Full {
			clear(o.neighbours)
		}
		for _, outcome := range resolution.Services {
			switch delete(o.neighbours, outcome.Key); {
			case scope.Has(outcome.Key.Project):
				continue
			case outcome.Manifest != nil:
				o.neighbours[outcome.Key] = delivery.Neighbour{Digest: outcome.Manifest.Digest, Needs: outcome.Manifest.Release.Needs}
			case outcome.Fault != nil:
				o.neighbours[outcome.Key] = delivery.Neighbour{}
			}
			o.announce(outcome.Key)
		}
	})
}

// waits asks the gate about those of some services that have a wanted change.
func (s *Store) waits(services []*state.Service) map[manifest.Key]state.Wait {
	if !slices.ContainsFunc(services, func(service *state.Service) bool { return service.Wanted != nil }) {
		return nil
	}
	waits := map[manifest.Key]state.Wait{}
	s.Read(func(current *state.State) {
		gate := s.Gate(current, s.now())
		for _, service := range services {
			if service.Wanted != nil {
				waits[service.Key] = gate.Hold(current.Service(service.Key)).Wait
			}
		}
	})
	return waits
}

// Line says what a commit waits for at the gate. It is zero unless its overall verdict is pending.
func (s *Store) Line(commit *state.Commit) (line delivery.Line) {
	if commit.Overall() == state.Pending {
		s.Read(func(current *state.State) { line = s.Gate(current, s.now()).Line(commit.Number) })
	}
	return line
}

// NameWaits gives each pending result that has not been released what it waits for as its detail.
func (s *Store) NameWaits(results []state.Result) {
	s.Read(func(current *state.State) {
		gate := s.Gate(current, s.now())
		for i := range results {
			if result := &results[i]; result.Waiting && result.State == state.Pending {
				result.Detail = gate.Hold(current.Service(result.Key())).Reason
			}
		}
	})
}
