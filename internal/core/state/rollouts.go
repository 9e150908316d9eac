package state

import (
	"iter"
	"maps"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// Rollout counts the services in each wave of one rollout. It is not stored: it follows from their places.
type Rollout struct {
	Waves []Wave
}

// Wave counts services by how far they have come.
type Wave struct {
	Waiting, Baking, Baked int
	// Halting counts those that failed, and Mended those that failed and that Git has changed since.
	Halting, Mended int
}

// Released counts the wave's services that have begun.
func (w Wave) Released() int { return w.Baking + w.Baked + w.Halting + w.Mended }

// Unfinished reports whether the wave holds up the next.
func (w Wave) Unfinished() bool { return w.Waiting+w.Baking+w.Halting > 0 }

// Total adds up the waves.
func (r Rollout) Total() (total Wave) {
	for _, w := range r.Waves {
		total = Wave{total.Waiting + w.Waiting, total.Baking + w.Baking, total.Baked + w.Baked, total.Halting + w.Halting, total.Mended + w.Mended}
	}
	return total
}

// Current returns the number of the first wave that is unfinished, or 0 if none is.
func (r Rollout) Current() int { return slices.IndexFunc(r.Waves, Wave.Unfinished) + 1 }

type keySet = map[manifest.Key]struct{}

// groups holds sets of services, and drops a set when it is empty.
type groups[K comparable] map[K]keySet

// count adds a service to a set, or with -1 takes it out.
func (g groups[K]) count(name K, key manifest.Key, n int) {
	if n < 0 {
		if delete(g[name], key); len(g[name]) == 0 {
			delete(g, name)
		}
		return
	}
	if g[name] == nil {
		g[name] = keySet{}
	}
	g[name][key] = struct{}{}
}

// A Group is a set of services that the gate must find without looking at the fleet.
type Group int

// The groups.
const (
	// Waiting services have a wanted change. Unplaced ones are those of them that belong in a wave and have none.
	Waiting Group = iota
	Unplaced
	// Hurried ones are those of them that are in no wave, and still wait for what they need: urgent changes and recoveries.
	Hurried
	// Leaving ones are those of them that are to be deleted or to return, and so wait for their dependents.
	Leaving
	// Halting services hold up their rollouts.
	Halting
	// Strays were found in the cluster in mid-rollout, and this journal has yet to give them a place.
	Strays
	// PausedInWave services were stopped before they had baked, in a wave that is not their rollout's last.
	PausedInWave
)

// releaseIndex is derived from the services' records.
type releaseIndex struct {
	groups     groups[Group]
	dependents groups[manifest.Key]
	// waitingIn holds the waiting services of each rollout. underway holds, by commit, those that wait or bake.
	waitingIn, underway groups[uint64]
	rollouts            map[uint64]Rollout
	// released counts the services that the cluster has been asked for.
	released int
}

func newReleaseIndex() releaseIndex {
	return releaseIndex{
		groups: groups[Group]{}, dependents: groups[manifest.Key]{},
		waitingIn: groups[uint64]{}, underway: groups[uint64]{}, rollouts: map[uint64]Rollout{},
	}
}

func (x *releaseIndex) count(s *Service, n int) {
	if !s.Listed() {
		return
	}
	if !s.Unreleased {
		x.released += n
	}
	for _, need := range s.Release.Needs {
		x.dependents.count(need, s.Key, n)
	}
	if s.Wanted != nil {
		x.countWanted(s, n)
	}
	if s.Wanted != nil || s.Baking() {
		for _, awaited := range s.Awaited {
			if x.underway.count(awaited.Commit, s.Key, n); awaited.CoveredBy != 0 {
				x.underway.count(awaited.CoveredBy, s.Key, n)
			}
		}
	}
	if s.Halts() {
		x.groups.count(Halting, s.Key, n)
	}
	if s.Baking() && s.Stopped() && s.Place.Wave < s.Place.Waves {
		x.groups.count(PausedInWave, s.Key, n)
	}
	if s.Place.Rollout != 0 {
		x.countIn(s.Place, s.stage, n)
	} else if s.Bake != nil && s.Bake.InWaves && s.InGit() && s.Wanted == nil {
		x.groups.count(Strays, s.Key, n)
	}
}

func (x *releaseIndex) countWanted(s *Service, n int) {
	x.groups.count(Waiting, s.Key, n)
	if s.Wanted.Deletes() || s.Returning() {
		x.groups.count(Leaving, s.Key, n)
	}
	switch place := s.Wanted.Place; {
	case place.Rollout != 0:
		x.waitingIn.count(place.Rollout, s.Key, n)
		x.countIn(place, func(w *Wave) *int { return &w.Waiting }, n)
	case s.Returning():
	case s.SkipsWaves():
		x.groups.count(Hurried, s.Key, n)
	case !s.Refused():
		x.groups.count(Unplaced, s.Key, n)
	}
}

func (x *releaseIndex) countIn(place Place, counter func(*Wave) *int, n int) {
	rollout, known := x.rollouts[place.Rollout]
	if !known {
		rollout = Rollout{Waves: make([]Wave, place.Waves)}
		x.rollouts[place.Rollout] = rollout
	}
	if *counter(&rollout.Waves[place.Wave-1]) += n; rollout.Total() == (Wave{}) {
		delete(x.rollouts, place.Rollout)
	}
}

// stage picks the count that a released service belongs to.
func (s *Service) stage(w *Wave) *int {
	switch {
	case s.Halts():
		return &w.Halting
	case s.FailedToBake():
		return &w.Mended
	case s.Bake != nil:
		return &w.Baking
	default:
		return &w.Baked
	}
}

func (s *State) sorted(keys keySet) []*Service {
	services := make([]*Service, 0, len(keys))
	for _, key := range slices.SortedFunc(maps.Keys(keys), manifest.Key.Compare) {
		services = append(services, s.services[key])
	}
	return services
}

// Members returns the services of a group, in key order.
func (s *State) Members(group Group) []*Service { return s.sorted(s.releases.groups[group]) }

// Count returns the size of a group.
func (s *State) Count(group Group) int { return len(s.releases.groups[group]) }

// Dependents returns, in key order, the listed services that need one.
func (s *State) Dependents(key manifest.Key) []*Service { return s.sorted(s.releases.dependents[key]) }

// CountDependents returns how many listed services need one.
func (s *State) CountDependents(key manifest.Key) int { return len(s.releases.dependents[key]) }

// Rollout returns a rollout's counts. They change with the state, and must not be kept.
func (s *State) Rollout(id uint64) Rollout { return s.releases.rollouts[id] }

// OpenRollouts yields, in no order, the rollouts in which some service waits.
func (s *State) OpenRollouts() iter.Seq[uint64] { return maps.Keys(s.releases.waitingIn) }

// WaitingIn returns, in key order, the services that wait in a rollout.
func (s *State) WaitingIn(rollout uint64) []*Service { return s.sorted(s.releases.waitingIn[rollout]) }

// Underway returns, in key order, the services of a commit's overall verdict that wait or bake.
func (s *State) Underway(commit uint64) []*Service { return s.sorted(s.releases.underway[commit]) }

// NothingReleased reports whether the cluster has been asked for no service.
func (s *State) NothingReleased() bool { return s.releases.released == 0 }

// CountUnderway returns how many services Underway would.
func (s *State) CountUnderway(commit uint64) int { return len(s.releases.underway[commit]) }
