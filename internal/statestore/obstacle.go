package statestore

import (
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// SetOperatorProblem shows that the operator of a service has stopped; "" clears it.
func (s *Store) SetOperatorProblem(key manifest.Key, problem string) {
	s.liveMu.Lock()
	before := s.operatorProblems[key]
	if problem != "" {
		s.operatorProblems[key], s.live.OperatorProblem = problem, problem
	} else if delete(s.operatorProblems, key); len(s.operatorProblems) == 0 {
		s.live.OperatorProblem = ""
	}
	s.liveMu.Unlock()
	if problem != before {
		s.watchers.changed.fire()
	}
}

// NameObstacles gives each pending result its service's obstacle as its detail, and returns
// the first. These are the obstacles that the journal does not have, or does not have yet.
func (s *Store) NameObstacles(results []state.Result) (first string) {
	s.Read(func(current *state.State) {
		s.liveMu.RLock()
		defer s.liveMu.RUnlock()
		for i := range results {
			if result := &results[i]; result.State == state.Pending && result.Detail == "" {
				service := current.Service(result.Key())
				result.Detail = service.Obstacle(s.circumstances(&current.Summary, service))
				if first == "" && result.Detail != "" {
					first = result.Name + ": " + result.Detail
				}
			}
		}
	})
	return first
}
