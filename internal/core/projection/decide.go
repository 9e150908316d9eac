package projection

import (
	"cmp"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Situation is the input of one decision about one service.
type Situation struct {
	Service *state.Service
	// Live is nil if the resource does not exist.
	Live *resource.AnkkaService
	// Faults are the repository's unreadable files.
	Faults state.Faults
	// Policy is the environment's release block.
	Policy manifest.Policy
	// LastRewrite is the sequence of the last force-push.
	LastRewrite uint64
	// Fresh says that the journal has caught up with Git.
	Fresh bool
	// InHistory says that the service has had the generation that Live has. It is needed only until Memory.Compared.
	InHistory bool
	Memory    Memory

	// Now is read from a clock that never steps, and SyncedAt is when a sync was last asked for.
	Now, SyncedAt time.Time
	// Grace is how long an obstacle that may pass by itself must last before it fails a commit.
	Grace time.Duration
}

// Memory is what the projector knows of a resource since it began to watch the cluster.
type Memory struct {
	// Compared says that the journal has been compared with the resource, and corrected if need be.
	Compared bool
	// Looked says that the journal has learnt all that the gate needs from the resource, even if it is not ours to write.
	Looked bool
	// Revision is the last that the resource was seen to have. A difference from that same revision is drift.
	Revision uint64

	// These two are about the revision wanted. A new one is tried at once, whatever became of the last.
	wanted  uint64
	trouble trouble
	contest contest
}

// Move is the next thing to do. At most one of its first four fields is set; with none, there is nothing to do.
type Move struct {
	// Record is an event to record, after which the caller decides again.
	Record state.Event
	// Write is the resource to apply.
	Write *resource.AnkkaService
	// SetPaused is a new value for spec.paused alone, for the emergency override.
	SetPaused *bool
	Delete    bool

	// Trouble is what to show in the service's status, which the journal may not have yet.
	Trouble string
	// Again is when to decide again even if nothing changes, or zero.
	Again time.Time
	// Memory is what to remember. If the move acts, After gives that instead.
	Memory Memory

	// obstacle is one that the decision met. With unobstructed set, any earlier one is known to have gone.
	obstacle     obstacle
	unobstructed bool
}

// Acts reports whether the move is a request to the cluster.
func (m Move) Acts() bool { return m.Write != nil || m.SetPaused != nil || m.Delete }

// Decide returns the next move for one service.
func (t Target) Decide(s Situation) Move {
	if s.Memory.wanted != s.Service.Revision {
		s.Memory = Memory{Compared: s.Memory.Compared, Looked: s.Memory.Looked, Revision: s.Memory.Revision, wanted: s.Service.Revision}
	}
	move := t.decide(&s)
	if move.Record == nil {
		s.Memory.Looked = s.Memory.Looked || s.Fresh
		move = s.name(move)
	}
	move.Trouble, move.Memory = cmp.Or(move.Trouble, misspeltOverride(s.Live)), s.Memory
	return move
}

func (t Target) decide(s *Situation) Move {
	service, live := s.Service, s.Live
	if live != nil && !t.Owns(live) {
		if !service.InGit() || !s.Fresh {
			return Move{}
		}
		// One that we had and another has taken is not taken back, or the two would fight over it.
		if !t.Adopt || s.Memory.Revision != 0 {
			return Move{obstacle: foreign(live)}
		}
	}
	// The gate must know what is live, and of any halt, even where nothing may be written.
	if s.Fresh && live != nil && service.Deployed() && s.gated() && (!s.Memory.Compared || service.Unreleased) {
		if adopted := t.adopt(*s, true); adopted != nil {
			s.Memory.Compared = true
			return Move{Record: *adopted}
		}
	}
	if move, decided := s.override(); decided {
		return move
	}
	if live != nil && live.DeletionTimestamp != nil {
		return Move{obstacle: terminating(live)}
	}
	if !s.Fresh {
		return Move{}
	}

	firstLook := !s.Memory.Compared
	s.Memory.Compared = true
	if live != nil && (firstLook || !service.Deployed()) {
		if adopted := t.adopt(*s, firstLook); adopted != nil {
			return Move{Record: *adopted}
		}
	}
	switch {
	case service.Presence == state.Deleted:
		s.Memory.Revision = 0
		return Move{Delete: live != nil}
	case !service.InGit() || service.Refusal != "" || service.Unreleased:
		return Move{unobstructed: true} // there is nothing to write
	default:
		return t.converge(s, firstLook)
	}
}

// converge brings a resource that is ours to write into line with its intent.
func (t Target) converge(s *Situation, firstLook bool) Move {
	service, live := s.Service, s.Live
	intent, lacking := t.Intent(service, live)
	if len(lacking) > 0 {
		return Move{obstacle: lacks(lacking)}
	}
	if service.Admission != nil && Matches(intent, live) {
		return Move{Record: state.Admitted{Key: service.Key, Revision: service.Revision}}
	}
	if holds(service, intent, live) {
		s.Memory.Revision = service.Revision
		return s.rest()
	}
	if s.Memory.Revision == service.Revision || firstLook && driftedUnwatched(service, intent, live) {
		if event := drift(service.Key, intent, live); s.Memory.contest.edited(s.Now, event, intent, live) {
			return Move{Record: event}
		}
	}
	if event := t.CheckLastReady(service, live); event != nil {
		return Move{Record: event}
	}
	return s.repair(Move{Write: intent})
}

// override follows the emergency annotation. It needs neither Git nor a journal that knows the service.
func (s *Situation) override() (move Move, decided bool) {
	service, live := s.Service, s.Live
	seen := state.Overridden{Key: service.Key}
	if live != nil {
		seen.Override, seen.By = OverrideOf(live), Editor(live)
	}
	if seen.Override == state.OverrideHandsOff {
		seen.Image = clip(live.Spec.Image)
	}
	pausedBySorsa := live != nil && live.Annotations[AnnotationPausedByOverride] != ""
	switch {
	case service.Listed() && (service.Override != seen.Override || service.HandsOffImage != seen.Image):
		return Move{Record: seen}, true
	case seen.Override == state.OverrideHandsOff:
		return Move{}, true
	case PauseDue(live):
		if pausedBySorsa { // and resumed by someone else
			s.Memory.contest.edited(s.Now, state.DriftRepaired{By: seen.By, Detail: "edited spec.paused"}, live, live)
		}
		return s.repair(Move{SetPaused: new(true)}), true
	case seen.Override == "" && pausedBySorsa:
		return Move{SetPaused: new(service.Stopped())}, true
	}
	return Move{}, false
}

// PauseDue reports whether a resource, which may be nil, asks for an emergency pause that it has not had.
func PauseDue(live *resource.AnkkaService) bool {
	return live != nil && OverrideOf(live) == state.OverridePaused && !live.Spec.Paused
}

// OverrideOf returns the override that a resource asks for. A misspelt one is none.
func OverrideOf(live *resource.AnkkaService) state.Override {
	switch asked := state.Override(live.Annotations[AnnotationOverride]); asked {
	case state.OverridePaused, state.OverrideHandsOff:
		return asked
	default:
		return ""
	}
}
