// Package delivery is the gate between what Git asks for and what the cluster is asked for.
// For each wanted change it says "release it", or what it waits for. The control plane records
// its decisions, statuses show its reasons, and a plan predicts with it. It does no I/O and reads no clock.
package delivery

import (
	"slices"
	"sync"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// Outside is what the gate needs that the journal does not hold.
type Outside interface {
	// Answer returns the latest answer from upstream about a service, or the zero value.
	Answer(manifest.Key) Answer
	// Neighbour describes a service that Git gives to another instance, if this is one.
	Neighbour(manifest.Key) (Neighbour, bool)
	// HasNeighbours reports whether Neighbour describes any service.
	HasNeighbours() bool
	// NeighboursNeeds lists all that other instances' services need.
	NeighboursNeeds() []manifest.Key
}

// Gate decides for one instant. It stays true while the events from Decide are recorded. After any other, make a new one.
type Gate struct {
	state   *state.State
	policy  manifest.Policy
	now     time.Time
	outside Outside

	// closed is why nothing may start at present, if that is so.
	closed Hold
	halts  halts
	// pausedIn names, by rollout, a paused service that holds up the next wave.
	pausedIn func() map[uint64]*state.Service
}

// New returns the gate as it stands at a time.
func New(current *state.State, now time.Time, outside Outside) *Gate {
	g := &Gate{state: current, policy: current.Settings.Release, now: now, outside: outside, halts: haltsIn(current)}
	g.pausedIn = sync.OnceValue(func() map[uint64]*state.Service { return firstByRollout(current.Members(state.PausedInWave)) })
	if g.closed = g.unreadable(); g.closed.IsZero() {
		g.closed = g.calendar()
	}
	return g
}

// Hold is the gate's answer for a change that may not go. The zero value lets it go.
type Hold struct {
	state.Wait
	// Blocked says that what it waits for has failed, so that its commit fails too.
	Blocked bool
}

// IsZero reports whether nothing holds the change.
func (h Hold) IsZero() bool { return h == Hold{} }

func waitFor(cause state.Cause, reason string) Hold {
	return Hold{Wait: state.Wait{For: cause, Reason: reason}}
}

func blockedBy(cause state.Cause, reason string) Hold {
	return Hold{Wait: state.Wait{For: cause, Reason: reason}, Blocked: true}
}

// worst returns the first hold that is blocked, or else the first of any kind.
func worst(holds ...Hold) Hold {
	if i := slices.IndexFunc(holds, func(h Hold) bool { return h.Blocked }); i >= 0 {
		return holds[i]
	}
	if i := slices.IndexFunc(holds, func(h Hold) bool { return !h.IsZero() }); i >= 0 {
		return holds[i]
	}
	return Hold{}
}

// Hold says what a service's wanted change waits for. This is the one rule of what may be released.
func (g *Gate) Hold(service *state.Service) Hold {
	switch wanted := service.Wanted; {
	case wanted == nil:
		return Hold{}
	case service.Refused():
		return waitFor("", service.Refusal) // its commit has failed already
	case service.Override == state.OverrideHandsOff:
		return blockedBy(state.ForFreeze, state.HandsOffDetail)
	case service.Returning():
		return g.returningDependents(service)
	case wanted.Urgent != "":
		return g.Needs(service)
	case wanted.Recovery:
		return worst(g.unreadable(), g.upstream(service), g.Needs(service))
	default:
		return g.ordinary(service)
	}
}

func (g *Gate) ordinary(service *state.Service) Hold {
	if halt := g.halt(service); !halt.IsZero() {
		return halt
	}
	return worst(g.closed, g.upstream(service), g.Needs(service), g.wave(service))
}

// Decide returns the event that a service's wanted change calls for, or nil. Any event from Plan must
// have been recorded first. The caller must know that the journal has caught up with Git and the cluster.
func (g *Gate) Decide(service *state.Service) state.Event {
	if service.Wanted == nil {
		return nil
	}
	hold := g.Hold(service)
	if hold.IsZero() {
		began := state.ReleaseBegan{Key: service.Key}
		if service.Wanted.Urgent != "" {
			began.Passed = g.ordinary(service).For
		}
		return began
	}
	if !hold.Blocked {
		hold = Hold{}
	}
	// A halt is recorded once, however many more services of its wave fail.
	if blocked := service.Wanted.Blocked; hold.Wait == blocked || hold.For == state.ForHalt && blocked.For == state.ForHalt {
		return nil
	}
	return state.ReleaseBlocked{Key: service.Key, Wait: hold.Wait}
}

// unreadable closes the gate while sorsa.yaml may hold a freeze that cannot be read.
func (g *Gate) unreadable() Hold {
	switch {
	case g.state.Faults.Halted:
		return waitFor(state.ForFreeze, "a bad file stops all change")
	case g.policy.Unreadable != "":
		return blockedBy(state.ForFreeze, "the release block cannot be read: "+g.policy.Unreadable)
	default:
		return Hold{}
	}
}

// calendar applies the freezes and the windows.
func (g *Gate) calendar() Hold {
	next := g.policy.NextStart(g.now)
	if next.Equal(g.now) {
		return Hold{}
	}
	freeze, until, frozen := g.policy.Freezes.InForce(g.now)
	switch {
	case next.IsZero():
		return blockedBy(state.ForFreeze, "a window or a freeze names a time zone that this machine does not know")
	case !frozen:
		return waitFor(state.ForWindow, "the next window opens "+phrase.Moment(next))
	case freeze.Reason == "":
		return waitFor(state.ForFreeze, "frozen until "+phrase.Moment(until))
	default:
		return waitFor(state.ForFreeze, "frozen until "+phrase.Moment(until)+" ("+freeze.Reason+")")
	}
}

// Closed says why no ordinary change may start at present, if that is so.
func (g *Gate) Closed() Hold { return g.closed }
