package projection

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// The waits between attempts double from the first to the longest, which leaves
// time for a change to land within a minute of its obstacle going.
const (
	firstRetry        = 50 * time.Millisecond
	firstRefusedRetry = time.Second
	longestWait       = 20 * time.Second
)

// maxRecorded bounds the events for one spell of trouble, whose text may differ at every attempt.
const maxRecorded = 5

// obstacle is a reason why a resource is not what it should be.
type obstacle struct {
	reason string
	// definite says that waiting is unlikely to help, so that the commit fails at once.
	// Any other obstacle must first last for the grace period.
	definite bool
}

// trouble is an unbroken spell of obstacles to one revision.
type trouble struct {
	since    time.Time
	recorded int
	// failure is why the last attempt failed.
	failure obstacle
	retry   backoff
}

// backoff spaces out attempts.
type backoff struct {
	last time.Time
	wait time.Duration
}

func (b backoff) next(now time.Time, first time.Duration) backoff {
	return backoff{last: now, wait: min(max(first, 2*b.wait), longestWait)}
}

// Waiting reports whether an attempt may be being put off, so that a sync should bring it forward.
func (m Memory) Waiting() bool { return m.trouble.retry.wait > 0 || m.contest.open }

// postpone drops a move's action if a backoff has yet to run out. A sync ends every backoff.
func (s *Situation) postpone(move Move, b backoff) Move {
	if due := b.last.Add(b.wait); s.Now.Before(due) && !s.SyncedAt.After(b.last) {
		move.Write, move.SetPaused, move.Delete = nil, nil, false
		move.lookAgainAt(due)
	}
	return move
}

func (m *Move) lookAgainAt(at time.Time) {
	if m.Again.IsZero() || at.Before(m.Again) {
		m.Again = at
	}
}

// name is the one place where an obstacle is shown, recorded and cleared, and where a failed action waits its turn.
func (s *Situation) name(move Move) Move {
	service, spell := s.Service, &s.Memory.trouble
	if move.Acts() {
		move.obstacle = cmp.Or(spell.failure, move.obstacle)
		move = s.postpone(move, spell.retry)
	}
	if move.obstacle.reason == "" {
		if move.unobstructed {
			*spell = trouble{}
			move.Record = cleared(service)
		}
		return move
	}

	if spell.since.IsZero() {
		spell.since = s.Now
	}
	move.Trouble = move.obstacle.reason
	known := service.Blocked == move.Trouble || spell.recorded == maxRecorded
	switch due := spell.since.Add(s.Grace); {
	case known || !service.Listed():
	case move.obstacle.definite || !s.Now.Before(due):
		spell.recorded++
		return Move{Record: state.Obstructed{Key: service.Key, Revision: service.Revision, Reason: move.Trouble}}
	default:
		move.lookAgainAt(due)
	}
	return move
}

// cleared returns the event that ends a service's recorded obstacle, or nil if it has none.
func cleared(service *state.Service) state.Event {
	if service.Blocked == "" || !service.Listed() {
		return nil
	}
	return state.Obstructed{Key: service.Key, Revision: service.Revision}
}

// Attempt is how the cluster answered a move.
type Attempt struct {
	// Stored is the resource as a write left it.
	Stored *resource.AnkkaService
	Err    error
	// Refused says that the cluster turned the request down, and did not just fail to serve it.
	Refused bool
}

// After takes in the answer to a move, and returns the events to record and what to
// remember. After a failure, the next decision names the obstacle.
func After(service *state.Service, move Move, attempt Attempt, now time.Time) (events []state.Event, memory Memory) {
	memory = move.Memory
	if failure := failureOf(move, attempt); failure.reason != "" {
		first := firstRetry
		if failure.definite {
			first = firstRefusedRetry
		}
		memory.trouble.failure, memory.trouble.retry = failure, memory.trouble.retry.next(now, first)
		return nil, memory
	}

	if move.Write != nil {
		memory.Revision = service.Revision
		if !holds(service, move.Write, attempt.Stored) {
			events = append(events, state.Admitted{Key: service.Key, Revision: service.Revision, Admission: admission(move.Write, attempt.Stored)})
		}
	}
	memory.contest.repaired(now)
	if memory.contest.rival == "" {
		memory.trouble = trouble{}
		if event := cleared(service); event != nil {
			events = append(events, event)
		}
	}
	memory.trouble.failure, memory.trouble.retry = obstacle{}, backoff{}
	return events, memory
}

// failureOf returns the obstacle that an attempt met, if any.
func failureOf(move Move, attempt Attempt) obstacle {
	refused, failed := "the cluster refused the resource: ", "could not write the resource: "
	if move.Delete {
		refused, failed = "the cluster refused the deletion: ", "could not delete the resource: "
	}
	var undone []string
	switch {
	case attempt.Refused:
		return obstacle{reason: clip(refused + attempt.Err.Error()), definite: true}
	case attempt.Err != nil:
		return obstacle{reason: clip(failed + attempt.Err.Error())}
	case move.Write != nil:
		undone = undoneByAdmission(move.Write, attempt.Stored)
	case move.SetPaused != nil && attempt.Stored.Spec.Paused != *move.SetPaused:
		undone = []string{"spec.paused"}
	}
	if undone == nil {
		return obstacle{}
	}
	return obstacle{reason: "the cluster's admission alters every write of " + strings.Join(undone, ", "), definite: true}
}

// Failure is why the last attempt failed, or "" if it did not.
func (m Memory) Failure() string { return m.trouble.failure.reason }

func foreign(live *resource.AnkkaService) obstacle {
	whose := "has no " + LabelOwner + " label, so it is not sorsa's"
	if live.Labels[LabelOwner] != "" {
		whose = "belongs to another sorsa (a different repository, branch, path or environment)"
	}
	return obstacle{reason: fmt.Sprintf("the resource %s/%s %s: run with --adopt to take it over", live.Namespace, live.Name, whose), definite: true}
}

func lacks(fields []string) obstacle {
	return obstacle{reason: fmt.Sprintf("the installed CRD has no %s: install a newer one, or stop using that", strings.Join(fields, ", ")), definite: true}
}

func terminating(live *resource.AnkkaService) obstacle {
	return obstacle{reason: clip("the resource is being deleted, and waits for its finalizers: " + strings.Join(live.Finalizers, ", "))}
}

// misspeltOverride warns of an emergency annotation that does nothing.
func misspeltOverride(live *resource.AnkkaService) string {
	if live == nil || live.Annotations[AnnotationOverride] == "" || OverrideOf(live) != "" {
		return ""
	}
	return fmt.Sprintf("the annotation %s is ignored: it must be %s or %s", AnnotationOverride, state.OverridePaused, state.OverrideHandsOff)
}
