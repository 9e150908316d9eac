package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// RolloutPlanned puts services into waves. A service that waits in another rollout leaves that one.
type RolloutPlanned struct {
	Waves [][]manifest.Key `json:"waves"`
	// Recovery says that the cluster is empty, so that the services need no waves after all.
	Recovery bool `json:"recovery,omitempty"`
}

// ReleaseBegan makes a service's wanted change what the cluster is asked for.
type ReleaseBegan struct {
	Key manifest.Key `json:"key"`
	// Passed is what the change would have waited for, had it not been urgent.
	Passed Cause `json:"passed,omitempty"`
}

// ReleaseBlocked says that a wanted change waits for something that has failed or, with no
// wait, that it no longer does. Its results fail, and still succeed if it later reaches their goal.
type ReleaseBlocked struct {
	Key  manifest.Key `json:"key"`
	Wait Wait         `json:"wait,omitzero"`
}

// waits and released pick the results of a service's wanted change, and the others.
func waits(a Awaited) bool    { return a.Waiting }
func released(a Awaited) bool { return !a.Waiting }

// immediate returns the kinds of a change that do not wait.
func (c Change) immediate() []Kind {
	if c.Wanted == nil {
		return c.Kinds
	}
	return slices.DeleteFunc(slices.Clone(c.Kinds), func(kind Kind) bool { return slices.Contains(c.Wanted.Kinds, kind) })
}

// want follows what a change does to the service's wanted change, once the service has its new Desired.
func (f *fold) want(service, before *Service, change Change, origin HistoryEntry) {
	old := before.Wanted
	outdated := old != nil && (!service.Deployed() || old.Deletes() != (service.Presence == Held))
	if change.Wanted != nil || change.Withdraws || outdated {
		f.finish(service, waits, Superseded, "superseded by "+Short(f.state.Head))
		service.Wanted = change.Wanted
	}
	if service.Wanted == nil {
		return
	}
	service.editWanted(func(wanted *Wanted) {
		if change.Wanted != nil {
			wanted.Commit, wanted.Author, wanted.MergedAuthors = origin.Commit, origin.Actor, origin.MergedAuthors
			wanted.Carries = f.carriedBy(before)
			if service.Unreleased {
				wanted.Content = service.Asked
			}
			if old != nil {
				wanted.Proof, wanted.Recovery = old.Proof, old.Recovery
			}
		}
		// A version upstream that was unknown may have changed at any time.
		was, is := before.Upstream.Version(), service.Upstream.Version()
		if was != is && (was == "" || service.Newest().Digest != before.Newest().digest()) {
			wanted.Proof = is
		}
		if service.Urgent != before.Urgent {
			wanted.Urgent = service.Urgent
		}
		if wanted.Urgent != "" || !slices.Equal(service.Release.Needs, before.Release.Needs) {
			wanted.Place, wanted.Carries = Place{}, f.carriedBy(service)
		}
	})
}

// carriedBy lists the rollouts that may yet halt, and whose change a service has and has not baked.
func (f *fold) carriedBy(service *Service) (rollouts []uint64) {
	if wanted := service.Wanted; wanted != nil {
		rollouts = append(slices.Clone(wanted.Carries), wanted.Place.Rollout)
	}
	if service.Bake != nil {
		rollouts = append(rollouts, service.Place.Rollout)
	}
	slices.Sort(rollouts)
	rollouts = slices.DeleteFunc(slices.Compact(rollouts), func(id uint64) bool {
		total := f.state.Rollout(id).Total()
		return total == Wave{Baked: total.Baked}
	})
	if len(rollouts) == 0 {
		return nil
	}
	return rollouts
}

// awaitRelease gives a commit a result for a service whose change it only hurries on, or withdraws.
// Otherwise the commit would be green at once, whatever became of the version that it asks for.
func (f *fold) awaitRelease(service *Service, commit *Commit, before *Service) {
	switch hurried := service.Urgent != before.Urgent; {
	case !service.InGit():
	case service.Wanted != nil && hurried:
		f.await(service, Change{Wanted: service.Wanted}, commit, before)
	case service.Wanted == nil && before.Wanted != nil && service.Unproven(), service.Baking() && hurried:
		f.await(service, Change{Failure: service.lastingFailure()}, commit, before)
	}
}

func (e RolloutPlanned) fold(f *fold) {
	for i, wave := range e.Waves {
		place := Place{Rollout: f.stamp.Sequence, Wave: i + 1, Waves: len(e.Waves)}
		for _, key := range wave {
			f.edit(key, func(service *Service) {
				switch {
				case service.Wanted == nil:
					service.Place = place
				case e.Recovery:
					service.editWanted(func(wanted *Wanted) { wanted.Recovery = true })
					return
				default:
					carries := f.carriedBy(service)
					service.editWanted(func(wanted *Wanted) { wanted.Place, wanted.Carries = place, carries })
				}
				f.amendResults(service, func(a Awaited) bool { return a.Waiting == (service.Wanted != nil) }, func(a *Awaited) { a.Wave = place.Wave })
			})
		}
	}
	f.noteHalt(f.stamp.Sequence, nil)
}

// amendResults changes the awaited results that match in ways that leave their verdicts as they are.
func (f *fold) amendResults(service *Service, matches func(Awaited) bool, change func(*Awaited)) {
	for i := range service.Awaited {
		if awaited := &service.Awaited[i]; matches(*awaited) {
			change(awaited)
			f.effects.Results = append(f.effects.Results, CommitResult{awaited.Commit, awaited.Result})
		}
	}
}

func (e ReleaseBegan) fold(f *fold) {
	if f.state.Service(e.Key).Wanted == nil {
		return
	}
	f.edit(e.Key, func(service *Service) {
		before, wanted := *service, service.Wanted
		change := Change{Kinds: wanted.Kinds, Desired: service.Desired, Asked: wanted.Content, Fields: wanted.Fields, Withdraws: true}
		if change.Unreleased = false; wanted.Deletes() {
			change.Presence = Deleted
		} else {
			change.Generation++
		}
		if wanted.Restarts() {
			change.Restarts, change.RestartedAt = change.Restarts+1, service.State.RestartedAt
		}
		origin := HistoryEntry{Commit: wanted.Commit, Actor: wanted.Author, MergedAuthors: wanted.MergedAuthors}
		if wanted.Urgent != "" {
			origin.Detail = "urgent: " + wanted.Urgent
		}

		f.unobstruct(service, waits)
		f.amendResults(service, waits, func(a *Awaited) {
			f.startResult(service, a, change.Generation)
			if wanted.Urgent != "" {
				commit := f.commit(a.Commit)
				commit.Note = cmp.Or(commit.Note, fmt.Sprintf("%s released %s: %s", e.Key.Name, urgency(e.Passed), wanted.Urgent))
			}
		})
		f.change(service, change, origin, CurrentRules)
		f.addChangeToHistory(service, change, origin, !wanted.Deletes())
		if !wanted.Deletes() {
			f.beginBake(service, &before)
			f.beginCanary(service, &before)
		}
	})
}

// startResult starts the deadline of a result that has waited. Pauses and the like did not wait, so its goal follows them.
func (f *fold) startResult(service *Service, a *Awaited, generation int64) {
	a.Waiting, a.Generation, a.Deadline = false, generation, f.stamp.Time.Add(a.Timeout)
	a.Goal.Stopped = service.State.Stopped()
	a.Goal.Routed, a.Goal.Unrouted = a.Goal.Routed && service.State.Exposed, a.Goal.Unrouted && !service.State.Exposed
}

func urgency(passed Cause) string {
	switch passed {
	case ForFreeze:
		return "during a freeze"
	case ForWindow:
		return "outside the windows"
	case ForHalt:
		return "during a halt"
	case ForUpstream:
		return "without proof from upstream"
	default:
		return "as urgent"
	}
}

// beginBake follows the release of a generation. Before is the service while the change still waited.
func (f *fold) beginBake(service, before *Service) {
	wanted := before.Wanted
	service.Place, service.Former, service.ReleasedAsUrgent = wanted.Place, before.Former, wanted.Urgent
	service.Bake = &Bake{Exempt: before.SkipsWaves(), Return: before.Returning(), InWaves: wanted.Place.Waves > 1}
	f.measureBake(service)
	switch {
	case before.Returning():
		service.Former = "" // or reverting the revert would count as a return too
	case before.LastReady != nil && before.LastReady.Digest != service.Asked.Digest:
		service.Former = before.LastReady.Digest
	}
}

func (e ReleaseBlocked) fold(f *fold) {
	if f.state.Service(e.Key).Wanted == nil {
		return
	}
	f.edit(e.Key, func(service *Service) {
		service.editWanted(func(wanted *Wanted) { wanted.Blocked = e.Wait })
		if e.Wait == (Wait{}) {
			f.unobstruct(service, waits)
			return
		}
		f.addEntry(service, HistoryEntry{
			Kind: KindBlocked, Commit: service.Wanted.Commit, Actor: selfActor, Image: service.Newest().Service.Image, Detail: e.Wait.Reason,
		})
		f.obstructAll(service, waits, e.Wait.Reason)
	})
}

// noteHalt gives the line that sums up a rollout's halt, if it has one, to the commits of its waiting services
// and to those of some other results. A commit that an earlier halt has failed for good keeps that line.
func (f *fold) noteHalt(id uint64, results []Awaited) {
	total := f.state.Rollout(id).Total()
	if total.Halting == 0 || total.Waiting == 0 {
		return
	}
	halting := f.state.Members(Halting)
	culprit := halting[slices.IndexFunc(halting, func(s *Service) bool { return s.Place.Rollout == id })]
	line := fmt.Sprintf("halted in wave %d: %s. %d changed, %d untouched", culprit.Place.Wave, culprit.HaltReason(), total.Baking+total.Baked, total.Waiting)
	results = slices.Clone(results)
	for _, service := range f.state.WaitingIn(id) {
		results = append(results, slices.DeleteFunc(slices.Clone(service.Awaited), released)...)
	}
	for _, awaited := range results {
		if was := f.state.open[awaited.Commit]; was != nil && (was.Halt == "" || was.Failure == "") {
			f.commit(awaited.Commit).Halt = line
		}
	}
}

// Found is what a live resource says of its release, for a journal that did not write it.
type Found struct {
	// Wanted says that Git's version stays wanted, and goes through the gate if the resource differs from it.
	Wanted bool `json:"wanted,omitempty"`
	// Unbaked and InWaves are as in Bake, and Former as in Service. Urgent is the last value that was acted on.
	Unbaked bool   `json:"unbaked,omitempty"`
	InWaves bool   `json:"inWaves,omitempty"`
	Former  string `json:"former,omitempty"`
	Urgent  string `json:"urgent,omitempty"`
}

// adoptRelease follows the adoption of a live resource as the released version.
func (f *fold) adoptRelease(service, before *Service, found Found) {
	service.Unreleased, service.Former, service.Urgent = false, found.Former, cmp.Or(service.Urgent, found.Urgent)
	service.Bake, service.Place, service.ReleasedAsUrgent = nil, Place{}, ""
	if found.Unbaked {
		service.Bake = &Bake{InWaves: found.InWaves}
		f.measureBake(service)
	}
	if before.Wanted.Deletes() {
		return
	}
	if service.Wanted = nil; found.Wanted {
		service.Wanted = service.Lacks(before.Newest(), service.State.RestartedAt)
	}
	if wanted := service.Wanted; wanted != nil {
		wanted.Commit, wanted.Proof = before.Commit, service.Upstream.Version()
		if old := before.Wanted; old != nil {
			wanted.Commit, wanted.Author, wanted.MergedAuthors, wanted.Proof, wanted.Carries = old.Commit, old.Author, old.MergedAuthors, old.Proof, f.carriedBy(before)
			if old.Urgent != found.Urgent {
				wanted.Urgent = old.Urgent
			}
		}
	}
	if before.Wanted != nil {
		f.finish(service, released, Superseded, "the live resource is newer")
	}
	f.amendResults(service, every, func(a *Awaited) {
		f.startResult(service, a, service.Generation)
		a.Waiting, a.Wave = service.Wanted != nil, 0
	})
}
