package projection

import (
	"fmt"
	"strings"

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
	// LastRewrite is the sequence of the last force-push.
	LastRewrite uint64
	// Fresh says that the journal has caught up with Git.
	Fresh bool
	// InHistory says that the service has had the generation that Live has. It is needed only until Memory.Compared.
	InHistory bool
	Memory    Memory
}

// Memory is what the projector knows of a resource since it began to watch the cluster.
type Memory struct {
	// Compared says that the journal has been compared with the resource, and corrected if need be.
	Compared bool
	// Revision is the last that the resource was seen to have. A difference from that same revision is drift.
	Revision uint64
}

// Move is the next thing to do. At most one of its actions is set; with none, there is nothing to do.
type Move struct {
	// Record is an event to record, after which the caller decides again.
	Record state.Event
	// Write is the resource to apply.
	Write *resource.AnkkaService
	// SetPaused is a new value for spec.paused alone, for the emergency override.
	SetPaused *bool
	Delete    bool

	// Memory is what to remember once the action has succeeded.
	Memory Memory
}

// Decide returns the next move for one service.
func (t Target) Decide(s Situation) Move {
	move := t.decide(&s)
	move.Memory = s.Memory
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
			return block(service, foreign(live))
		}
	}
	if move, decided := override(service, live); decided {
		return move
	}
	if !s.Fresh || live != nil && live.DeletionTimestamp != nil {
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
	case !service.InGit() || service.Refusal != "":
		return Move{}
	default:
		return t.converge(s, firstLook)
	}
}

// converge brings a resource that is ours to write into line with its intent.
func (t Target) converge(s *Situation, firstLook bool) Move {
	service, live := s.Service, s.Live
	intent, lacking := t.Intent(service, live)
	if len(lacking) > 0 {
		return block(service, fmt.Sprintf("the installed CRD has no %s: install a newer one, or stop using that", strings.Join(lacking, ", ")))
	}
	if Matches(intent, live) {
		s.Memory.Revision = service.Revision
		return block(service, "")
	}
	if s.Memory.Revision == service.Revision || firstLook && driftedUnwatched(service, intent, live) {
		s.Memory.Revision = 0
		return Move{Record: drift(service.Key, intent, live)}
	}
	if event := t.CheckLastReady(service, live); event != nil {
		return Move{Record: event}
	}
	s.Memory.Revision = service.Revision
	return Move{Write: intent}
}

// driftedUnwatched reports whether a resource had this very intent once, and lost it while nobody watched.
func driftedUnwatched(service *state.Service, intent, live *resource.AnkkaService) bool {
	if live == nil {
		return service.Report != nil && service.ReportedOn == service.Generation
	}
	// What a newer CRD newly takes is no one's edit.
	spec := live.Spec
	spec.Database, spec.ProvisionBroker = intent.Spec.Database, intent.Spec.ProvisionBroker
	return sameMarks(intent, live) && spec.Generation == service.Generation && !sameSpec(intent.Spec, spec)
}

func drift(key manifest.Key, intent, live *resource.AnkkaService) state.DriftRepaired {
	if live == nil {
		return state.DriftRepaired{Key: key, Detail: "the resource was deleted"}
	}
	edited := Differences(intent, live)
	if !sameMarks(intent, live) {
		edited = append(edited, "metadata")
	}
	return state.DriftRepaired{Key: key, By: Editor(live), Detail: "edited " + strings.Join(edited, ", ")}
}

// block records why a service cannot be written, or with "" that it can, unless that is known.
func block(service *state.Service, reason string) Move {
	if service.Blocked == reason {
		return Move{}
	}
	return Move{Record: state.WriteBlocked{Key: service.Key, Revision: service.Revision, Reason: reason}}
}

func foreign(live *resource.AnkkaService) string {
	whose := "has no " + LabelOwner + " label, so it is not sorsa's"
	if live.Labels[LabelOwner] != "" {
		whose = "belongs to another sorsa (a different repository, branch, path or environment)"
	}
	return fmt.Sprintf("the resource %s/%s %s: run with --adopt to take it over", live.Namespace, live.Name, whose)
}

// override follows the emergency annotation. It needs neither Git nor a journal that knows the service.
func override(service *state.Service, live *resource.AnkkaService) (move Move, decided bool) {
	asked, by := state.Override(""), ""
	if live != nil {
		asked, by = OverrideOf(live), Editor(live)
	}
	switch {
	case service.Listed() && service.Override != asked:
		return Move{Record: state.Overridden{Key: service.Key, Override: asked, By: by}}, true
	case asked == state.OverrideHandsOff:
		return Move{}, true
	case asked == state.OverridePaused && !live.Spec.Paused:
		return Move{SetPaused: new(true)}, true
	case asked == "" && live != nil && live.Annotations[AnnotationPausedByOverride] != "":
		return Move{SetPaused: new(service.Stopped())}, true
	}
	return Move{}, false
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
