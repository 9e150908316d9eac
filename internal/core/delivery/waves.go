package delivery

import (
	"fmt"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

func (g *Gate) inWaves() bool { return len(g.policy.Waves) > 0 }

// wave lets a change go once every wave before its own has baked.
func (g *Gate) wave(service *state.Service) Hold {
	place := service.Wanted.Place
	switch rollout := g.state.Rollout(place.Rollout); {
	case !g.inWaves():
		return Hold{}
	case place.Rollout == 0, mustRestart(rollout): // a release since Plan may have emptied the wave before
		return waitFor(state.ForWave, service.Key.Name+" waits to be given a wave")
	case rollout.Current() < place.Wave:
		reason := fmt.Sprintf("%s waits for wave %d of %d", service.Key.Name, place.Wave, place.Waves)
		if paused := g.pausedIn()[place.Rollout]; paused != nil {
			reason += ", and " + nameFrom(service.Key, paused.Key) + " is paused before it has baked"
		}
		return waitFor(state.ForWave, reason)
	default:
		return Hold{}
	}
}

// firstByRollout returns, for each rollout, the first of some released services that is in it.
func firstByRollout(services []*state.Service) map[uint64]*state.Service {
	found := map[uint64]*state.Service{}
	for _, service := range services {
		if rollout := service.Place.Rollout; rollout != 0 && found[rollout] == nil {
			found[rollout] = service
		}
	}
	return found
}

// Plan returns the event that gives a wave to each change that needs one, or nil if none does.
// The caller must know what Decide asks it to know.
func (g *Gate) Plan() state.Event {
	if g.state.NothingReleased() && g.state.Count(state.Unplaced) > 0 {
		return state.RolloutPlanned{Waves: [][]manifest.Key{keysOf(g.state.Members(state.Unplaced))}, Recovery: true}
	}
	return g.PlanWaves()
}

// PlanWaves is Plan for a cluster that is known not to be empty.
func (g *Gate) PlanWaves() state.Event {
	if !g.inWaves() {
		return nil
	}
	strays := g.state.Members(state.Strays)
	waiting := g.toPlace(len(strays) > 0)
	if len(strays)+len(waiting) == 0 {
		return g.giveWay()
	}
	return state.RolloutPlanned{Waves: g.divide(keysOf(strays), waiting)}
}

// toPlace returns the changes that are to begin from wave 1. With all, that is every one that belongs in
// a wave: what was found in mid-rollout in the cluster may have been the start of any of them.
func (g *Gate) toPlace(all bool) []*state.Service {
	found := g.state.Members(state.Unplaced)
	for id := range g.state.OpenRollouts() {
		if all || mustRestart(g.state.Rollout(id)) {
			found = append(found, g.state.WaitingIn(id)...)
		}
	}
	// If every waiting change is outside the waves, as in a recovery, none can be placed too early, so the search is skipped.
	if g.state.Count(state.Hurried) < g.state.Count(state.Waiting) {
		for _, service := range g.state.Members(state.Hurried) {
			found = append(found, g.placedTooEarly(service)...)
		}
	}
	// A halted change gets no wave until its halt ends, so that it holds up no other.
	found = slices.DeleteFunc(found, func(s *state.Service) bool { return !all && s.Wanted.Place.Rollout == 0 && !g.halt(s).IsZero() })

	return g.withWaitingDependents(found)
}

// placedTooEarly returns the dependents of a change that is in no wave, if they come before something that it
// needs. A need that was added after they got their waves can do that, and all of them would then wait for good.
func (g *Gate) placedTooEarly(hurried *state.Service) (early []*state.Service) {
	for _, key := range hurried.Release.Needs {
		need := g.state.Service(key)
		if need.Wanted == nil || need.Wanted.Place.Rollout == 0 || need.Wanted.Deletes() {
			continue
		}
		// No order suits a cycle, so planning again would never end.
		if dependents := g.withWaitingDependents([]*state.Service{hurried})[1:]; !slices.Contains(dependents, need) {
			early = append(early, slices.DeleteFunc(dependents, func(s *state.Service) bool { return !s.Wanted.Place.Before(need.Wanted.Place) })...)
		}
	}
	return early
}

// withWaitingDependents returns, each once, some services and those that wait in a rollout and need
// one of them, however indirectly. Two rollouts could otherwise each wait for the other.
func (g *Gate) withWaitingDependents(services []*state.Service) []*state.Service {
	seen := map[manifest.Key]bool{}
	services = slices.DeleteFunc(services, func(service *state.Service) bool {
		again := seen[service.Key]
		seen[service.Key] = true
		return again
	})
	for next := keysOf(services); len(next) > 0; next = next[1:] {
		for _, dependent := range g.state.Dependents(next[0]) {
			if seen[dependent.Key] {
				continue
			}
			next, seen[dependent.Key] = append(next, dependent.Key), true
			if w := dependent.Wanted; w != nil && w.Place.Rollout != 0 && !w.Deletes() && g.halt(dependent).IsZero() {
				services = append(services, dependent)
			}
		}
	}
	return services
}

// mustRestart reports whether a rollout has lost the evidence on which its next wave would go: Git has
// ended its halt, or has taken every service out of the wave before.
func mustRestart(rollout state.Rollout) bool {
	total, current := rollout.Total(), rollout.Current()
	switch {
	case total.Halting > 0:
		return false
	case total.Mended > 0:
		return true
	default:
		return current > 1 && rollout.Waves[current-2].Baked == 0 && rollout.Waves[current-1].Released() == 0
	}
}

// divide cuts waiting services into waves. Those that have begun already are the first wave.
func (g *Gate) divide(begun []manifest.Key, waiting []*state.Service) [][]manifest.Key {
	counted, last := g.setAside(g.order(waiting))
	// Scheduled services prove nothing, so those that must go first use up none of the others' waves.
	runs := func(key manifest.Key) bool { return !g.state.Service(key).Newest().Service.Scheduled() }
	if first := slices.IndexFunc(counted, runs); first > 0 && len(begun) == 0 {
		return append(g.cut(nil, counted[:first], nil), g.cut(nil, counted[first:], last)...)
	}
	return g.cut(begun, counted, last)
}

// cut makes waves by the policy's running totals, in which the last services do not count.
func (g *Gate) cut(begun, counted, last []manifest.Key) (waves [][]manifest.Key) {
	keys, from := slices.Concat(begun, counted, last), 0
	totals := slices.DeleteFunc(g.policy.Waves.Totals(len(begun)+len(counted)), func(total int) bool { return total < len(begun) })
	for _, to := range slices.Concat([]int{len(begun)}, totals, []int{len(keys)}) {
		if to > from {
			waves, from = append(waves, keys[from:to]), to
		}
	}
	return waves
}

// setAside takes what proves nothing out of an order, to go after all the others. A paused service
// keeps its place if one of those others needs it, so that they still go in waves once it is resumed.
func (g *Gate) setAside(ordered []*state.Service) (counted, last []manifest.Key) {
	rank, needed := ranksOf(ordered), make([]bool, len(ordered))
	for i, service := range slices.Backward(ordered) {
		if service.Wanted.Deletes() || service.Stopped() && !needed[i] {
			last = append(last, service.Key)
			continue
		}
		counted = append(counted, service.Key)
		for _, need := range g.needsAmong(service, rank) {
			needed[need] = true
		}
	}
	slices.Reverse(counted)
	slices.Reverse(last)
	return counted, last
}

func keysOf(services []*state.Service) []manifest.Key {
	keys := make([]manifest.Key, len(services))
	for i, service := range services {
		keys[i] = service.Key
	}
	return keys
}
