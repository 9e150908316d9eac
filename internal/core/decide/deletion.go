package decide

import (
	"fmt"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// planDeletions deletes the removed services, or holds them if the commit looks like an accident.
func (p *planner) planDeletions() {
	slices.SortFunc(p.removed, func(a, b *state.Service) int { return a.Key.Compare(b.Key) })
	commitsReason, consents := p.reasonToHold(), p.consents()
	needed := p.newlyNeeded()
	for _, service := range p.removed {
		reason := commitsReason
		if service.Presence == state.Unreadable && service.Asked.Recovered {
			reason = "it was found in the cluster, and this journal has never seen it in Git"
		}
		change := state.Change{Key: service.Key, Desired: service.Desired}
		change.Fault = nil
		alreadyHeld := service.Presence == state.Held
		gated := p.gated(service) || !p.atOnce && (needed[service.Key] || p.current.CountDependents(service.Key) > 0)
		switch {
		case service.Wanted.Deletes() && service.Handover == nil: // only the gate holds it
		case manifest.MatchesAny(consents, service.Key.String()), reason == "" && !alreadyHeld:
			change.Presence, change.Kinds = state.Deleted, []state.Kind{state.KindDeleted}
			if gated && !service.Unreleased {
				change.Presence, change.Wanted = state.Held, &state.Wanted{Kinds: change.Kinds}
			}
		case !alreadyHeld:
			change.Presence, change.Kinds = state.Held, []state.Kind{state.KindDeletionHeld}
			change.Failure = "deletion held: " + reason + "; add it to allowDelete in sorsa.yaml"
		}
		p.add(service, change)
	}
}

// newlyNeeded returns the services that those which the commit changes need.
func (p *planner) newlyNeeded() map[manifest.Key]bool {
	needed := map[manifest.Key]bool{}
	for _, change := range p.plan.Changes {
		for _, key := range change.Release.Needs {
			needed[key] = true
		}
	}
	return needed
}

// reasonToHold says why this commit's deletions need consent, if they do.
func (p *planner) reasonToHold() string {
	var deleting []manifest.Key
	for _, service := range p.removed {
		if service.Presence != state.Held {
			deleting = append(deleting, service.Key)
		}
	}
	if len(deleting) == 0 {
		return ""
	}
	// The lower limit counts, so that a commit cannot raise its own.
	if limit := min(p.current.Settings.DeletionLimit, p.resolution.Settings.DeletionLimit); len(deleting) > limit {
		return fmt.Sprintf("the commit deletes %d services, and deletionLimit is %d", len(deleting), limit)
	}
	gained := map[string]int{}
	for _, change := range p.plan.Changes {
		if change.Presence == state.Present && !p.current.Service(change.Key).InGit() {
			gained[change.Key.Project]++
		}
	}
	for _, key := range deleting {
		if gained[key.Project]--; p.current.InGit(key.Project)+gained[key.Project] == 0 {
			return "the commit empties project " + key.Project
		}
	}
	return ""
}

// consents returns the allowDelete entries that this very commit adds. One that is
// left over from an earlier deletion consents to nothing.
func (p *planner) consents() []string {
	return slices.DeleteFunc(slices.Clone(p.resolution.Settings.AllowDelete), func(pattern string) bool {
		return slices.Contains(p.current.Settings.AllowDelete, pattern)
	})
}
