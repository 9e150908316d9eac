package state

import (
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// Kind says what happened to a service.
type Kind string

// The kinds that a commit can cause.
const (
	KindApplied      Kind = "applied"
	KindRestarted    Kind = "restarted"
	KindPaused       Kind = "paused"
	KindResumed      Kind = "resumed"
	KindExposed      Kind = "exposed"
	KindUnexposed    Kind = "unexposed"
	KindHostnames    Kind = "hostnames-changed"
	KindSuspended    Kind = "suspended"
	KindReinstated   Kind = "reinstated"
	KindDeleted      Kind = "deleted"
	KindDeletionHeld Kind = "deletion-held"
	KindRejected     Kind = "rejected"
	KindBlocked      Kind = "blocked"
	KindRefused      Kind = "refused"
)

// The kinds that come from outside Git.
const (
	KindRolledBack    Kind = "rolled-back"
	KindDriftRepaired Kind = "drift-repaired"
	KindOverridden    Kind = "overridden"
	KindAdopted       Kind = "adopted"
)

// Outcome says how a generation ended up. It is empty while the rollout goes on.
type Outcome string

// The outcomes. Ready is final: later trouble belongs to the service's status.
const (
	OutcomeReady      Outcome = "ready"
	OutcomeFailed     Outcome = "failed"
	OutcomeRolledBack Outcome = "rolled-back"
	OutcomeRefused    Outcome = "refused"
	OutcomeSuperseded Outcome = "superseded"
)

// selfActor is the actor of what sorsa does by itself.
const selfActor = "sorsa"

// HistoryEntry is one thing that happened to a service.
type HistoryEntry struct {
	// Sequence is the event that made the entry, and Index its position among that event's entries.
	Sequence   uint64    `json:"sequence"`
	Index      int       `json:"index"`
	Kind       Kind      `json:"kind"`
	Generation int64     `json:"generation"`
	Commit     string    `json:"commit"`
	Actor      string    `json:"actor"`
	At         time.Time `json:"at"`
	Image      string    `json:"image"`
	Digest     string    `json:"digest"`
	Detail     string    `json:"detail"`
	// Outcome is set only on the entry that began a generation.
	Outcome       Outcome `json:"outcome"`
	OutcomeDetail string  `json:"outcomeDetail"`

	// MergedAuthors wrote the commits that Actor merged.
	MergedAuthors []string `json:"mergedAuthors,omitempty"`
	// Changed holds the paths of the fields that differ from Git's previous version, without their values.
	Changed []string `json:"changed,omitempty"`
	// Migrates says that the version has init steps, and does not allow a rollback past them.
	Migrates bool `json:"migrates,omitempty"`
	// ReplacedDown is the digest of the last Ready version, if that was down when this generation began.
	ReplacedDown string `json:"replacedDown,omitempty"`
}

// Judges reports whether the entry's outcome says something of its version. That of a generation which was
// replaced before it had one does not. Nor does a rollback's own generation: it is Ready without baking.
func (e HistoryEntry) Judges() bool {
	return e.Outcome != "" && e.Outcome != OutcomeSuperseded && e.Kind != KindRolledBack
}

// Moment is a service's status from one event until its next moment.
type Moment struct {
	Sequence uint64    `json:"sequence"`
	At       time.Time `json:"at"`
	// Status is nil once the service is no longer listed.
	Status *Status `json:"status"`
}

// Of ties a record to its service.
type Of[T any] struct {
	Key    manifest.Key
	Record T
}
