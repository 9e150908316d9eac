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
	// needed returns the services that those of other instances need.
	needed func() map[manifest.Key]bool
}

func (g *Gate) otherInstances() otherInstances {
	return otherInstances{gate: g, heldUp: map[manifest.Key]bool{}, needed: sync.OnceValue(func() map[manifest.Key]bool {
		needed := map[manifest.Key]bool{}
		for _, key := range g.outside.NeighboursNeeds() {
			needed[key] = true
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

// giveWay plans a stuck rollout again, or returns nil if none is. It takes in no service of
// another rollout, since this one's waves prove nothing about that one's change.
func (g *Gate) giveWay() state.Event {
	if !g.closed.IsZero() || !g.outside.HasNeighbours() {
		return nil
	}
	for _, id := range slices.Sorted(g.state.OpenRollouts()) {
		if g.stuck(id) {
			return state.RolloutPlanned{Waves: g.divide(nil, g.state.WaitingIn(id))}
		}
	}
	return nil
}

// stuck reports whether all that is left of a rollout's wave waits for other instances, while a service
// of a later wave could go. Those instances may be waiting for that service.
func (g *Gate) stuck(id uint64) bool {
	rollout := g.state.Rollout(id)
	current := rollout.Current()
	if total := rollout.Total(); total.Baking+total.Halting > 0 || total.Waiting == rollout.Waves[current-1].Waiting {
		return false
	}
	others, waiting := g.otherInstances(), g.state.WaitingIn(id)
	if slices.ContainsFunc(waiting, func(s *state.Service) bool { return s.Wanted.Place.Wave == current && !others.holdUp(s) }) {
		return false
	}
	// Asking about the one that would go first, and not just any, makes sure that the new plan is not stuck too.
	counted, _ := g.setAside(g.order(waiting))
	return len(counted) > 0 && g.Hold(g.state.Service(counted[0])).For == state.ForWave
}
