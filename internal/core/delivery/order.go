package delivery

import (
	"cmp"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// order puts each service after those that it needs. Of those that could go next, it takes one of the earliest
// turn, and then the one whose failure would matter least: the fewest dependents, then the fewest instances, then by name.
func (g *Gate) order(services []*state.Service) (ordered []*state.Service) {
	others := g.otherInstances()
	ranked := slices.SortedFunc(slices.Values(services), func(a, b *state.Service) int {
		return cmp.Or(cmp.Compare(others.turnOf(a), others.turnOf(b)), g.compare(a, b))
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

func ranksOf(services []*state.Service) map[manifest.Key]int {
	rank := make(map[manifest.Key]int, len(services))
	for i, service := range services {
		rank[service.Key] = i
	}
	return rank
}

// A turn is a part of the order. What proves more goes earlier, unless it would keep the others waiting.
type turn int

const (
	turnRunning turn = iota
	// A scheduled service is Ready without having run, so it comes forward only if another service needs it.
	turnScheduledAndNeeded
	turnWaitingElsewhere
	turnScheduled
	turnStopped
)

func (o otherInstances) turnOf(s *state.Service) turn {
	if s.Stopped() || s.Wanted.Deletes() {
		return turnStopped
	}
	switch scheduled, heldUp := s.Newest().Service.Scheduled(), o.holdUp(s); {
	case scheduled && !heldUp && (o.gate.state.CountDependents(s.Key) > 0 || o.needed()[s.Key]):
		return turnScheduledAndNeeded
	case scheduled:
		return turnScheduled
	case heldUp:
		return turnWaitingElsewhere
	default:
		return turnRunning
	}
}

func (g *Gate) compare(a, b *state.Service) int {
	instances := func(s *state.Service) int { return s.Newest().Service.Resources.Autoscaling.MinInstances }
	return cmp.Or(g.state.CountDependents(a.Key)-g.state.CountDependents(b.Key), instances(a)-instances(b), a.Key.Compare(b.Key))
}
