package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// A rename or a move is a deletion and a new service, and nothing in Git ties the two
// together. So when one fetch has both, all its deletions wait until all its new
// services are Ready, and are held while one of those is failing. A service that waits
// has the presence Held, which leaves its resource alone and keeps it observed.

// Handover is a deletion that waits for the new services of its fetch.
type Handover struct {
	// Fetch identifies the fetch. It is 0 once the wait can no longer end by itself.
	Fetch uint64 `json:"fetch"`
	// DeletedBy is the commit that deleted the service, and Written the one that its resource names.
	DeletedBy string `json:"deletedBy"`
	Written   string `json:"written"`
	// For names the new services, and Failure says which of them is failing and why.
	For     string `json:"for,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// DeletionWaits reports whether the service will be deleted as soon as the new services of its fetch are Ready, and the gate allows.
func (s *Service) DeletionWaits() bool {
	stillNeeded := s.Wanted != nil && s.Wanted.Blocked.For == ForNeeds
	return s.Presence == Held && s.leaving() && !stillNeeded && (s.Handover == nil || s.Handover.Failure == "")
}

// DeletionHeld reports whether the service's deletion needs somebody to act.
func (s *Service) DeletionHeld() bool { return s.Presence == Held && !s.DeletionWaits() }

// leaving reports whether the service's goal is to be gone.
func (s *Service) leaving() bool {
	return s.Presence == Deleted || s.Presence == Held && (s.Handover != nil || s.Wanted.Deletes())
}

// HoldDetail says why a held service is still there, and what would end that. It is "" if only the gate holds it.
func (s *Service) HoldDetail() string {
	consent := fmt.Sprintf("add a new entry for %s to allowDelete in sorsa.yaml", s.Key)
	switch h := s.Handover; {
	case h == nil && s.Wanted.Deletes():
		return ""
	case h == nil:
		return "deletion held: restore its descriptor, or " + consent
	case h.Failure == "":
		return "deletion waits for " + h.For + " to be Ready"
	case h.Fetch == 0:
		return h.Failure + "; restore its descriptor, or " + consent
	default:
		return h.Failure + "; mend that, restore its descriptor, or " + consent
	}
}

// trackPresence marks the services that a commit creates and deletes, for the end of its fetch.
func (f *fold) trackPresence(service, before *Service, change Change, sha string) {
	fetch := f.state.Fetch.First
	if service.Presence != before.Presence || change.Wanted.Deletes() {
		service.Handover = nil
	}
	// A service that is deleted and restored within one fetch never stops serving.
	serving := before.Deployed() || before.Handover != nil
	switch {
	case fetch == 0:
	case !serving && (service.InGit() || service.Fault != nil && before.Fault == nil):
		service.CreatedIn = fetch
	case before.Deployed() && (service.Presence == Deleted || change.Wanted.Deletes()) && service.CreatedIn != fetch && !service.Unreleased:
		service.Handover = &Handover{Fetch: fetch, DeletedBy: sha, Written: before.Commit}
		f.summary().Fetch.Deletes = true
	}
}

// startHandover makes the deletions of a fetch wait, if it also has new services that are meant to run.
func (f *fold) startHandover(fetch OpenFetch) {
	deleted := func(s *Service) bool {
		return s.Presence == Deleted && s.Handover != nil || s.Wanted.Deletes() && s.waitsFor(fetch.First)
	}
	var created []manifest.Key
	if len(f.state.keysOf(deleted)) > 0 {
		created = f.state.keysOf(func(s *Service) bool {
			return s.CreatedIn == fetch.First && (s.InGit() && !s.Stopped() || !s.Deployed() && s.Fault != nil)
		})
	}
	unreadable := slices.IndexFunc(fetch.BadFiles, f.mayBeNewService)

	f.editEach(deleted, func(service *Service) {
		if len(created) == 0 && unreadable < 0 {
			service.Handover = nil
			return
		}
		handover := *service.Handover
		if handover.For = fmt.Sprint(len(created), " new services"); len(created) == 1 {
			handover.For = "the new service " + created[0].String()
		}
		service.Presence, service.Commit, service.Handover = Held, handover.Written, &handover
	})
	if unreadable >= 0 {
		f.holdDeletions(fetch.First, "a file that may describe its replacement cannot be read: "+fetch.BadFiles[unreadable].Reason, true)
		return
	}
	for _, key := range created {
		f.edit(key, func(service *Service) { service.Replaces = append(slices.Clip(service.Replaces), fetch.First) })
	}
}

// mayBeNewService reports whether a bad file may be a new descriptor. It is taken
// for an old one if a service of its project has gone missing.
func (f *fold) mayBeNewService(bad BadFile) bool {
	return bad.Project != "" && len(f.state.keysOf(func(s *Service) bool {
		return s.Key.Project == bad.Project && s.InGit() && s.Fault != nil
	})) == 0
}

// followHandovers releases or holds the deletions that wait for the services which an event has changed.
func (f *fold) followHandovers() {
	for _, key := range slices.Clone(f.replacements) {
		service := f.state.Service(key)
		withdrawn := !service.InGit() && service.Fault == nil
		if service.serves() || withdrawn {
			f.edit(key, func(service *Service) { service.Replaces = nil })
		}
		for _, fetch := range service.Replaces {
			switch {
			case withdrawn:
				f.holdDeletions(fetch, fmt.Sprintf("the new service %s was removed before it was Ready", key), true)
			case service.serves():
				if f.state.replacements[fetch] == 0 {
					f.releaseDeletions(fetch)
				}
			case !service.hasPending(every):
				f.holdDeletions(fetch, fmt.Sprintf("the new service %s is not Ready: %s", key, service.whyNotServing()), false)
			}
		}
	}
}

// serves reports whether the service is Ready, has baked and, if exposed, has its route.
func (s *Service) serves() bool {
	return s.InGit() && s.Current && !s.Baking() && Goal{Routed: s.State.Exposed}.metBy(s.Report)
}

func (s *Service) whyNotServing() string {
	switch {
	case s.Fault != nil:
		return s.Fault.Problems[0].String()
	case len(s.Awaited) > 0:
		return s.Awaited[0].Detail
	case s.Stopped():
		return "it is paused"
	default:
		return cmp.Or(s.lastingFailure(), "its commit failed")
	}
}

// holdDeletions holds the deletions of a fetch. With forGood, only Git can release them.
func (f *fold) holdDeletions(fetch uint64, reason string, forGood bool) {
	f.editEach(func(s *Service) bool { return s.waitsFor(fetch) && (s.DeletionWaits() || forGood) }, func(service *Service) {
		handover := *service.Handover
		if handover.Failure = "deletion held: " + reason; forGood {
			handover.Fetch = 0
		}
		service.Handover = &handover
		f.addHistory(service, KindDeletionHeld, handover.DeletedBy, selfActor, handover.Failure)
		f.obstructAll(service, every, handover.Failure)
	})
}

func (f *fold) releaseDeletions(fetch uint64) {
	f.editEach(func(s *Service) bool { return s.waitsFor(fetch) }, func(service *Service) {
		if service.Wanted.Deletes() { // the gate has the last word
			if service.Handover = nil; service.Wanted.Blocked == (Wait{}) {
				f.unobstruct(service, every)
			}
			return
		}
		if service.DeletionHeld() {
			f.addHistory(service, KindDeleted, service.Handover.DeletedBy, selfActor, "released: the new services of its commit are Ready")
		}
		service.Presence, service.Commit, service.Handover = Deleted, service.Handover.DeletedBy, nil
		f.revise(service)
		f.unobstruct(service, every)
		f.restartDeadlines(service)
	})
}

func (s *Service) waitsFor(fetch uint64) bool {
	return s.Presence == Held && s.Handover != nil && s.Handover.Fetch == fetch
}
