package delivery

import (
	"cmp"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// order puts each service after those that it needs. Of those that could go next, it takes the one
// whose failure would matter least: the fewest dependents, then the fewest instances, then by name.
func (g *Gate) order(services []*state.Service) (ordered []*state.Service) {
	ranked := slices.SortedFunc(slices.Values(services), g.compare)
	rank := make(map[manifest.Key]int, len(ranked))
	for i, service := range ranked {
		rank[service.Key] = i
	}
	// From here on a service is its rank. Ready is kept sorted.
	unmet, dependents, ready := make([]int, len(ranked)), make([][]int, len(ranked)), []int{}
	for i, service := range ranked {
		for _, key := range service.Release.Needs {
			if need, listed := rank[key]; listed && !ranked[need].Wanted.Deletes() && !service.Wanted.Deletes() {
				unmet[i], dependents[need] = unmet[i]+1, append(dependents[need], i)
			}
		}
		if unmet[i] == 0 {
			ready = append(ready, i)
		}
	}
	for len(ready) > 0 {
		next := ready[0]
		ordered, ready = append(ordered, ranked[next]), ready[1:]
		for _, dependent := range dependents[next] {
			if unmet[dependent]--; unmet[dependent] == 0 {
				at, _ := slices.BinarySearch(ready, dependent)
				ready = slices.Insert(ready, at, dependent)
			}
		}
	}
	// The resolver refuses a cycle, but the last valid needs of rejected services can still form one.
	for i, service := range ranked {
		if unmet[i] > 0 {
			ordered = append(ordered, service)
		}
	}
	return ordered
}

func (g *Gate) compare(a, b *state.Service) int {
	last := func(s *state.Service) int {
		if provesNothing(s) {
			return 1
		}
		return 0
	}
	instances := func(s *state.Service) int { return s.Newest().Service.Resources.Autoscaling.MinInstances }
	return cmp.Or(last(a)-last(b), g.state.CountDependents(a.Key)-g.state.CountDependents(b.Key), instances(a)-instances(b), a.Key.Compare(b.Key))
}
