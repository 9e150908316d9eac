package delivery

import (
	"fmt"
	"sync"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// halts finds the service that is to blame, by what a change may have in common with it. Each is worked out when first needed.
type halts struct {
	byRollout func() map[uint64]*state.Service
	// byValue holds every value that a failed version changed. Any of them may be the cause.
	byValue func() map[manifest.Field]*state.Service
}

func haltsIn(current *state.State) halts {
	return halts{
		byRollout: sync.OnceValue(func() map[uint64]*state.Service { return firstByRollout(current.Members(state.Halting)) }),
		byValue: sync.OnceValue(func() map[manifest.Field]*state.Service {
			found := map[manifest.Field]*state.Service{}
			for _, culprit := range current.Members(state.Halting) {
				before := culprit.LastReady
				if culprit.Rollback != nil {
					before = culprit.Rollback.To
				}
				for _, value := range newValues(before, culprit.Asked) {
					if found[value] == nil {
						found[value] = culprit
					}
				}
			}
			return found
		}),
	}
}

// newValues lists what one version changes in another, or sets at all if there is no other.
func newValues(before, after *state.Content) (values []manifest.Field) {
	var earlier *manifest.Service
	if before != nil {
		earlier = &before.Service
	}
	for _, change := range manifest.Diff(earlier, &after.Service) {
		values = append(values, manifest.Field{Path: change.Path, Value: change.New})
	}
	return values
}

// halt stops a change that is in a rollout in which a service has failed, or that carries what that service got.
func (g *Gate) halt(service *state.Service) Hold {
	if !g.inWaves() || g.state.Count(state.Halting) == 0 {
		return Hold{}
	}
	wanted := service.Wanted
	for _, rollout := range append([]uint64{wanted.Place.Rollout}, wanted.Carries...) {
		if culprit := g.halts.byRollout()[rollout]; culprit != nil {
			return blockedBy(state.ForHalt, "halted: "+culprit.HaltReason())
		}
	}
	if wanted.Content == nil {
		return Hold{}
	}
	released := service.Content()
	if service.Unreleased {
		released = nil
	}
	for _, value := range newValues(released, wanted.Content) {
		if culprit := g.halts.byValue()[value]; culprit != nil {
			return blockedBy(state.ForHalt, fmt.Sprintf("halted: %s after the same change to %s", culprit.HaltReason(), value.Path))
		}
	}
	return Hold{}
}
