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
		s.watchers.changed.Fire()
	}
}

// Obstacle returns what is in a service's way at present, or "". It takes the state from the caller, who is inside Read or Update.
func (s *Store) Obstacle(current *state.State, service *state.Service) string {
	return service.Obstacle(s.circumstances(&current.Summary, service))
}

// Outage says why no report can be expected: the cluster cannot be reached, or the operator has
// stopped. Otherwise it is "". It takes the state from the caller, who is inside Read or Update.
func (s *Store) Outage(current *state.State) string {
	if current.ClusterProblem != "" {
		return "could not reach the cluster"
	}
	return s.Live().OperatorProblem
}

// NameObstacles gives each pending result its service's obstacle as its detail, and returns
// the first. These are the obstacles that the journal does not have, or does not have yet.
func (s *Store) NameObstacles(results []state.Result) (first string) {
	s.Read(func(current *state.State) {
		for i := range results {
			if result := &results[i]; result.State == state.Pending && result.Detail == "" && !result.Waiting {
				result.Detail = s.Obstacle(current, current.Service(result.Key()))
				if first == "" && result.Detail != "" {
					first = result.Name + ": " + result.Detail
				}
			}
		}
	})
	return first
}
