package delivery

import (
	"cmp"
	"math"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// order puts each service after those that it needs. Of those that could go next, it takes the one
// whose failure would matter least: the fewest dependents, then the fewest instances, then by name.
func (g *Gate) order(services []*state.Service, neededElsewhere map[manifest.Key]bool) (ordered []*state.Service) {
	depths := map[chain]int{}
	depth := func(s *state.Service) int {
		if lateness(s) > 0 && !neededElsewhere[s.Key] {
			return math.MaxInt // no other instance waits for it, so its depth need not bring it forward
		}
		return g.depth(chain{key: s.Key}, depths)
	}
	ranked := slices.SortedFunc(slices.Values(services), func(a, b *state.Service) int {
		return cmp.Or(cmp.Compare(depth(a), depth(b)), g.compare(a, b))
	})
	rank := ranksOf(ranked)
	// From here on a service is its rank. Ready is kept sorted.
	unmet, dependents, ready := make([]int, len(ranked)), make([][]int, len(ranked)), []int{}
	for i, service := range ranked {
		for _, need := range g.needsAmong(service, rank) {
			if !ranked[need].Wanted.Deletes() && !service.Wanted.Deletes() {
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

// needsAmong returns the ranks of the services that one needs, directly or through services that have no rank.
// One of those may come to wait outside the waves, as an urgent change does, and would then tie the two together.
func (g *Gate) needsAmong(service *state.Service, rank map[manifest.Key]int) (ranks []int) {
	seen := map[manifest.Key]bool{service.Key: true}
	for next := slices.Clone(service.Release.Needs); len(next) > 0; next = next[1:] {
		key := next[0]
		if seen[key] {
			continue
		}
		seen[key] = true
		if i, ranked := rank[key]; ranked {
			ranks = append(ranks, i)
		} else {
			next = append(next, g.state.Service(key).Release.Needs...)
		}
	}
	return ranks
}

// neededElsewhere returns the services that those of other instances need, however indirectly.
func (g *Gate) neededElsewhere() map[manifest.Key]bool {
	needed := map[manifest.Key]bool{}
	for next := g.outside.NeighboursNeeds(); len(next) > 0; next = next[1:] {
		if key := next[0]; !needed[key] {
			needed[key], next = true, append(next, g.state.Service(key).Release.Needs...)
		}
	}
	return needed
}

// A chain is the needs that lead on from a service, and whether the way to that service led through another instance.
type chain struct {
	key              manifest.Key
	viaOtherInstance bool
}

// depth counts the services in the longest chain of needs, from the first that another instance serves.
// Every instance releases in order of depth, so no two can each wait for a later wave of the other.
func (g *Gate) depth(from chain, known map[chain]int) int {
	depth, seen := known[from]
	if seen {
		return depth
	}
	known[from] = 0 // ends a cycle
	needs := g.state.Service(from.key).Release.Needs
	if neighbour, elsewhere := g.outside.Neighbour(from.key); elsewhere {
		needs = neighbour.Needs
	}
	for _, key := range needs {
		_, elsewhere := g.outside.Neighbour(key)
		depth = max(depth, g.depth(chain{key, from.viaOtherInstance || elsewhere}, known))
	}
	if from.viaOtherInstance {
		depth++
	}
	known[from] = depth
	return depth
}

func ranksOf(services []*state.Service) map[manifest.Key]int {
	rank := make(map[manifest.Key]int, len(services))
	for i, service := range services {
		rank[service.Key] = i
	}
	return rank
}

// lateness is higher the less that a service's release proves.
func lateness(s *state.Service) int {
	switch {
	case s.Stopped() || s.Wanted.Deletes():
		return 2
	case s.Newest().Service.Scheduled(): // it is Ready without having run
		return 1
	default:
		return 0
	}
}

func (g *Gate) compare(a, b *state.Service) int {
	instances := func(s *state.Service) int { return s.Newest().Service.Resources.Autoscaling.MinInstances }
	return cmp.Or(lateness(a)-lateness(b), g.state.CountDependents(a.Key)-g.state.CountDependents(b.Key), instances(a)-instances(b), a.Key.Compare(b.Key))
}
