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
	switch {
	case !g.inWaves():
		return Hold{}
	case place.Rollout == 0:
		return waitFor(state.ForWave, service.Key.Name+" waits to be given a wave")
	case g.state.Rollout(place.Rollout).Current() < place.Wave:
		return waitFor(state.ForWave, fmt.Sprintf("%s waits for wave %d of %d", service.Key.Name, place.Wave, place.Waves))
	default:
		return Hold{}
	}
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
		return nil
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
	// A halted change gets no wave until its halt ends, so that it holds up no other.
	found = slices.DeleteFunc(found, func(s *state.Service) bool { return !all && s.Wanted.Place.Rollout == 0 && !g.halt(s).IsZero() })

	return g.withWaitingDependents(found)
}

// withWaitingDependents adds the services that wait in a rollout and need one of some others, however
// indirectly. Two rollouts could otherwise each wait for the other.
func (g *Gate) withWaitingDependents(services []*state.Service) []*state.Service {
	seen := map[manifest.Key]bool{}
	for _, service := range services {
		seen[service.Key] = true
	}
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
func (g *Gate) divide(begun []manifest.Key, waiting []*state.Service) (waves [][]manifest.Key) {
	ordered := g.order(waiting)
	// What runs nothing proves nothing, so it goes after all the others.
	running := slices.IndexFunc(ordered, provesNothing)
	if running < 0 {
		running = len(ordered)
	}
	keys, from := slices.Concat(begun, keysOf(ordered)), 0
	totals := slices.DeleteFunc(g.policy.Waves.Totals(len(begun)+running), func(total int) bool { return total < len(begun) })
	for _, to := range slices.Concat([]int{len(begun)}, totals, []int{len(keys)}) {
		if to > from {
			waves, from = append(waves, keys[from:to]), to
		}
	}
	return waves
}

func provesNothing(service *state.Service) bool { return service.Stopped() || service.Wanted.Deletes() }

func keysOf(services []*state.Service) []manifest.Key {
	keys := make([]manifest.Key, len(services))
	for i, service := range services {
		keys[i] = service.Key
	}
	return keys
}
