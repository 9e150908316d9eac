package delivery

import (
	"fmt"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Neighbour is a service that another instance serves.
type Neighbour struct {
	// Digest is what Git asks for, or "" if its files are invalid.
	Digest string
	Needs  []manifest.Key
	// Live is its resource, or nil if none is seen.
	Live *resource.AnkkaService
}

// standing is what a dependency means for those that need it. The zero value holds nothing up.
type standing struct {
	unproven, failed bool
	// why goes on from "which", and is empty for one that is simply on its way.
	why string
}

func failed(why string) standing { return standing{unproven: true, failed: true, why: why} }

// Needs orders a change after those of the services that it needs, and a deletion before theirs.
func (g *Gate) Needs(service *state.Service) (hold Hold) {
	if service.Wanted.Deletes() {
		return g.dependents(service)
	}
	for _, key := range service.Release.Needs {
		switch s := g.standingOf(key); {
		case s.failed:
			return blockedBy(state.ForNeeds, fmt.Sprintf("blocked by %s, which %s", nameFrom(service.Key, key), s.why))
		case s.unproven && hold.IsZero():
			hold = waitFor(state.ForNeeds, service.Key.Name+" waits for "+nameFrom(service.Key, key))
			if s.why != "" {
				hold.Reason += ", which " + s.why
			}
		}
	}
	return hold
}

// nameFrom names a service as the descriptor of another would.
func nameFrom(from, key manifest.Key) string {
	if from.Project == key.Project {
		return key.Name
	}
	return key.String()
}

func (g *Gate) standingOf(key manifest.Key) standing {
	if neighbour, elsewhere := g.outside.Neighbour(key); elsewhere {
		return g.neighbourStanding(neighbour)
	}
	switch s := g.state.Service(key); {
	case s.Fault != nil:
		return failed("has an invalid descriptor")
	case !s.InGit() && g.state.Faults.UnreadableIn(key.Project) != nil && !g.state.Faults.Halted:
		return failed("may be in a file that cannot be read")
	case !s.InGit() || !s.Unproven():
		return standing{}
	case s.Refused():
		return failed("cannot run on this platform")
	case s.Wanted != nil && s.Wanted.Blocked != state.Wait{}:
		return failed("is blocked too")
	case s.Wanted == nil && s.Rollback != nil:
		return failed("was rolled back")
	case s.Wanted == nil && s.Outcome() == state.OutcomeFailed:
		return failed("has failed")
	case s.Stopped():
		return standing{unproven: true, why: "is paused"}
	default:
		return standing{unproven: true}
	}
}

// neighbourStanding reads from a resource what standingOf reads from the journal.
func (g *Gate) neighbourStanding(n Neighbour) standing {
	if n.Digest == "" {
		return failed("has an invalid descriptor")
	}
	switch seen := projection.Inspect(n.Live); {
	case seen.RejectedDigest == n.Digest:
		return failed("was rolled back by another instance")
	case seen.Digest == n.Digest && !seen.Unbaked && (seen.Ready || !g.policy.IsZero()): // with no policy, it may never have had the mark
		return standing{}
	case n.Live != nil && n.Live.Spec.Paused:
		return standing{unproven: true, why: "is paused"}
	case seen.Digest != n.Digest:
		return standing{unproven: true, why: "another instance has yet to release"}
	default:
		return standing{unproven: true, why: "another instance is rolling out"}
	}
}

// dependents keeps a service from being deleted before those that need it, or before what replaces it is Ready.
func (g *Gate) dependents(service *state.Service) (hold Hold) {
	if service.Handover != nil {
		hold = waitFor(state.ForNeeds, service.HoldDetail())
	}
	for _, dependent := range g.state.Dependents(service.Key) {
		name := nameFrom(service.Key, dependent.Key)
		if dependent.InGit() || dependent.DeletionHeld() {
			return blockedBy(state.ForNeeds, fmt.Sprintf("deletion held: %s still needs it; restore it, or remove it from the needs of %[1]s", name))
		}
		hold = worst(hold, waitFor(state.ForNeeds, fmt.Sprintf("%s waits for %s to be deleted first", service.Key.Name, name)))
	}
	return hold
}

// returningDependents undoes a change in the opposite order to that in which it went out.
func (g *Gate) returningDependents(service *state.Service) Hold {
	for _, dependent := range g.state.Dependents(service.Key) {
		// One that cannot return must not keep the others from it.
		toStart := dependent.Returning() && !dependent.Refused() && dependent.Override != state.OverrideHandsOff
		underWay := dependent.Baking() && dependent.Bake.Return && dependent.Pending()
		if (toStart || underWay) && dependent.Fault == nil && !dependent.Stopped() {
			return waitFor(state.ForNeeds, fmt.Sprintf("%s waits for %s to go back first", service.Key.Name, nameFrom(service.Key, dependent.Key)))
		}
	}
	return Hold{}
}
