package delivery

import (
	"slices"
	"sync"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// otherInstances says how this instance's services depend on those of the others. It remembers its
// answers, so that they agree with each other while the cluster changes.
type otherInstances struct {
	gate   *Gate
	heldUp map[manifest.Key]bool
	// needed returns the services that those of other instances need, however indirectly.
	needed func() map[manifest.Key]bool
}

func (g *Gate) otherInstances() otherInstances {
	return otherInstances{gate: g, heldUp: map[manifest.Key]bool{}, needed: sync.OnceValue(func() map[manifest.Key]bool {
		needed := map[manifest.Key]bool{}
		for next := g.outside.NeighboursNeeds(); len(next) > 0; next = next[1:] {
			if key := next[0]; !needed[key] {
				needed[key], next = true, append(next, g.state.Service(key).Release.Needs...)
			}
		}
		return needed
	})}
}

// holdUp reports whether a service's change waits for another instance, directly or through other changes that wait.
func (o otherInstances) holdUp(service *state.Service) bool {
	if service.Wanted == nil || service.Wanted.Deletes() || len(service.Release.Needs) == 0 {
		return false
	}
	if _, known := o.heldUp[service.Key]; !known {
		o.heldUp[service.Key] = false // ends a cycle
		o.heldUp[service.Key] = slices.ContainsFunc(service.Release.Needs, func(key manifest.Key) bool {
			if neighbour, elsewhere := o.gate.outside.Neighbour(key); elsewhere {
				return o.gate.neighbourStanding(neighbour).unproven
			}
			return o.holdUp(o.gate.state.Service(key))
		})
	}
	return o.heldUp[service.Key]
}

// stuck reports whether all that is left of a rollout's wave waits for other instances, while a service of a later wave
// could go. They may be waiting for that one, so the rollout is planned again. Needs form no cycle, so some instance can always go on.
func (g *Gate) stuck(id uint64) bool {
	rollout := g.state.Rollout(id)
	if total := rollout.Total(); total.Baking+total.Halting > 0 || !g.closed.IsZero() || !g.outside.HasNeighbours() {
		return false
	}
	others, waiting, current := g.otherInstances(), g.state.WaitingIn(id), rollout.Current()
	if slices.ContainsFunc(waiting, func(s *state.Service) bool { return s.Wanted.Place.Wave == current && !others.holdUp(s) }) {
		return false
	}
	// Asking what would go first, and not just what could go, makes sure that the new plan is not stuck too.
	counted, _ := g.setAside(g.order(waiting))
	return len(counted) > 0 && !others.holdUp(g.state.Service(counted[0]))
}
