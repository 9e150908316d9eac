package state

import (
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// Presence says whether a service is wanted. It is empty for one that has never been valid.
type Presence string

const (
	// Present means that Git describes the service, if perhaps invalidly.
	Present Presence = "present"
	// Unreadable means that no file describes the service, but one that cannot be read might.
	Unreadable Presence = "unreadable"
	// Held means that Git removed the service and the deletion awaits consent, a Handover or the gate.
	Held Presence = "held"
	// Deleted means that Git removed the service.
	Deleted Presence = "deleted"
	// Released means that the service's project now belongs to another instance.
	Released Presence = "released"
)

// Override is the emergency override in force on a service, if any.
type Override string

// The values of the override annotation.
const (
	OverridePaused   Override = "paused"
	OverrideHandsOff Override = "hands-off"
)

// Content is one version of a service. It is never modified.
type Content struct {
	Digest  string           `json:"digest"`
	Service manifest.Service `json:"service"`
	// Recovered says that Service was rebuilt from a live resource, and so lacks
	// whatever a resource does not carry. It may not hash to Digest.
	Recovered bool `json:"recovered,omitempty"`
}

// digest is empty for no content.
func (c *Content) digest() string {
	if c == nil {
		return ""
	}
	return c.Digest
}

// Desired is what the planner decides about a service, apart from its content.
type Desired struct {
	Presence Presence `json:"presence,omitempty"`
	// Generation never goes back, even through a deletion.
	Generation int64 `json:"generation"`
	Restarts   int64 `json:"restarts,omitempty"`
	// RestartedAt is the last value that State.RestartedAt had, which outlives its removal.
	RestartedAt string         `json:"restartedAt,omitempty"`
	State       manifest.State `json:"state"`
	// Refusal is why the platform cannot run the content.
	Refusal string `json:"refusal,omitempty"`
	// Fault is why the service's files in Git are invalid.
	Fault *manifest.Fault `json:"fault,omitempty"`

	Release  manifest.Release   `json:"release,omitzero"`
	Upstream *manifest.Upstream `json:"upstream,omitempty"`
	// Urgent is the last value that urgent had, which outlives its removal.
	Urgent string `json:"urgent,omitempty"`
	// Unreleased says that the service is new and waits for the gate, so that it is to have no resource yet.
	Unreleased bool `json:"unreleased,omitempty"`
}

// Rollback replaces the content that Git asks for until Git changes or restarts the service.
type Rollback struct {
	To     *Content `json:"to"`
	Reason string   `json:"reason"`
}

// Service is all that the fold remembers about one service.
type Service struct {
	Key manifest.Key `json:"key"`
	Desired
	// Asked is the last valid content in Git that has been released. See Newest.
	Asked    *Content  `json:"asked,omitempty"`
	Rollback *Rollback `json:"rollback,omitempty"`
	Override Override  `json:"override,omitempty"`
	// Commit is the commit that last changed the resource.
	Commit string `json:"commit,omitempty"`
	// Revision is the sequence of the event that last changed what the resource should be.
	Revision uint64 `json:"revision,omitempty"`
	// Blocked is why this revision cannot be written.
	Blocked string `json:"blocked,omitempty"`
	// Admission is set if admission changed this revision as it was written.
	Admission *Admission `json:"admission,omitempty"`
	// HandsOffImage is the resource's image while the hands-off override is set.
	HandsOffImage string `json:"handsOffImage,omitempty"`
	// Gone says that the resource of a deleted service was seen to be absent.
	Gone bool `json:"gone,omitempty"`

	// Report is the operator's last report, on generation ReportedOn. It is Current
	// only while it describes this revision of the resource.
	Report     *Report   `json:"report,omitempty"`
	ReportedOn int64     `json:"reportedOn,omitempty"`
	ReportedAt time.Time `json:"reportedAt,omitzero"`
	Current    bool      `json:"current,omitempty"`
	// FailedSince is when the current, unbroken run of Failed reports began.
	FailedSince time.Time `json:"failedSince,omitzero"`
	// LastReady is the content of the last generation that was Ready and, if it had to, baked.
	LastReady     *Content `json:"lastReady,omitempty"`
	LastReadyPast Past     `json:"lastReadyPast,omitzero"`
	// EarlierReady is what a rollback returns to if LastReady went down: the last version before it that is safe.
	EarlierReady *Content `json:"earlierReady,omitempty"`

	// Wanted is the change that waits for the gate.
	Wanted *Wanted `json:"wanted,omitempty"`
	// Bake is set until a generation that came through the gate has baked. Place is that generation's.
	Bake  *Bake `json:"bake,omitempty"`
	Place Place `json:"place,omitzero"`
	// Canary is that of the latest release, if it had one. Stable is the content that it runs beside, and is nil once it has ended.
	Canary *Canary  `json:"canary,omitempty"`
	Stable *Content `json:"stable,omitempty"`
	// Former is the digest of the version that had baked before the released one.
	Former string `json:"former,omitempty"`
	// ReleasedAsUrgent is the value of urgent that let this generation through.
	ReleasedAsUrgent string `json:"releasedAsUrgent,omitempty"`

	BlockedChange *BlockedChange `json:"blockedChange,omitempty"`
	// FailedInFetch is a failure in the fetch that is being recorded, which no later commit has mended.
	FailedInFetch *Blame `json:"failedInFetch,omitempty"`
	// CreatedIn is the fetch that brought the service. Replaces lists the fetches whose deletions wait for it.
	CreatedIn uint64    `json:"createdIn,omitempty"`
	Replaces  []uint64  `json:"replaces,omitempty"`
	Handover  *Handover `json:"handover,omitempty"`

	// FirstEntry is the history entry that began this generation, and holds its outcome.
	FirstEntry *HistoryEntry `json:"opened,omitempty"`
	// Awaited holds the service's results that can still change.
	Awaited []Awaited `json:"awaited,omitempty"`
}

// Content returns what this generation runs: what Git asks for, unless that was rolled back.
func (s *Service) Content() *Content {
	if s.Rollback != nil {
		return s.Rollback.To
	}
	return s.Asked
}

// InGit reports whether the service is deployed and Git has not removed it.
func (s *Service) InGit() bool { return s.Presence == Present || s.Presence == Unreadable }

// Deployed reports whether the service is ours and is not to be deleted.
func (s *Service) Deployed() bool { return s.InGit() || s.Presence == Held }

// Listed reports whether users should see the service: it is deployed, or not yet gone.
func (s *Service) Listed() bool { return s.Deployed() || s.Presence == Deleted && !s.Gone }

// DiffersFromGit reports whether the service will stay other than Git asks until somebody
// acts. One that is merely on its way there does not count.
func (s *Service) DiffersFromGit() bool {
	overruled := s.lastingFailure() != "" || s.Override != "" || s.BlockedChange != nil
	return s.Fault != nil || s.Listed() && overruled
}

// Stopped reports whether the service should have no instances.
func (s *Service) Stopped() bool {
	return s.State.Stopped() || s.Override == OverridePaused
}

// Outcome returns how this generation has ended up, or "" while its rollout goes on.
func (s *Service) Outcome() Outcome {
	if s.FirstEntry == nil {
		return ""
	}
	return s.FirstEntry.Outcome
}

// Refused reports whether the platform cannot run what Git asks for.
func (s *Service) Refused() bool { return s.Refusal != "" && s.InGit() }

// Pending reports whether the service has a pending result in some commit, other than one that waits for the gate.
func (s *Service) Pending() bool { return s.hasPending(released) }

func (s *Service) hasPending(matches func(Awaited) bool) bool {
	return slices.ContainsFunc(s.Awaited, func(a Awaited) bool { return a.State == Pending && matches(a) })
}

// meets reports whether a report on the current revision gives a result its success.
func (s *Service) meets(a Awaited, report *Report) bool {
	return !a.Waiting && (a.Goal.Stopped || !s.Baking()) && a.Goal.metBy(report)
}

// WouldDecide reports whether a report would change any result, or the generation's outcome.
func (s *Service) WouldDecide(report *Report) bool {
	if report.Lifecycle == Ready && !s.Baking() && s.FirstEntry != nil && s.Outcome() != OutcomeReady {
		return true
	}
	return slices.ContainsFunc(s.Awaited, func(a Awaited) bool { return s.meets(a, report) })
}
