package state

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// Event is one fact in the journal. Type names and JSON fields are a stored
// format: they may be added to, and never changed.
type Event interface {
	fold(*fold)
}

// Followed says what the journal follows from now on.
type Followed struct {
	Source Source `json:"source"`
}

// HistoryRewritten says that the branch moved to a commit that does not descend from the head.
type HistoryRewritten struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// CommitRecorded is a commit and all that it did, in one event so that none can be half recorded.
type CommitRecorded struct {
	Commit   CommitInfo `json:"commit"`
	Imported bool       `json:"imported,omitempty"`
	// Backlog says that the commit was already in Git when the process started.
	Backlog bool `json:"backlog,omitempty"`
	// Report says that the verdict is to be posted to a forge.
	Report bool `json:"report,omitempty"`
	// Behind says that more commits of the same fetch follow.
	Behind bool `json:"behind,omitempty"`
	// Replaces says that the commit takes the place of recorded ones, as after an amend.
	// Its verdict then covers every unresolved service and bad file, even those that it does not change.
	Replaces bool `json:"restates,omitempty"`
	Plan
}

// HeadReread is bookkeeping from reading the head again, such as the release of a
// project to another instance. The head keeps its verdict.
type HeadReread struct {
	Behind bool `json:"behind,omitempty"`
	Plan
}

// CurrentRules are those under which this release records commits. Under 0, each commit
// stands alone, and deletes at once. 1 adds the overall verdict of a fetch, deletions that
// wait, the count of services that differ from Git, and results that outlast an obstacle.
const CurrentRules = 1

// Plan is what a commit does to the state.
type Plan struct {
	// Rules lets the fold change without changing its verdict on an older commit.
	Rules int `json:"rules,omitempty"`
	// Settings is nil where they stay as they were.
	Settings *manifest.Settings `json:"settings,omitempty"`
	// Faults are all the bad files that the repository has after the commit.
	Faults Faults `json:"faults,omitzero"`
	// Problems are those that the commit is to blame for.
	Problems []manifest.Problem `json:"problems,omitempty"`
	// Blocked are the services whose edits in the commit cannot take effect.
	Blocked []manifest.Key `json:"blocked,omitempty"`
	Changes []Change       `json:"changes,omitempty"`
}

// Change is what a commit does to one service.
type Change struct {
	Key manifest.Key `json:"key"`
	// Kinds is empty for bookkeeping that makes no history, such as a mended file.
	Kinds []Kind `json:"kinds,omitempty"`
	Desired
	// Asked is nil where the content stays as it was.
	Asked *Content `json:"asked,omitempty"`
	// Fields are the paths in which Asked differs from the content before it.
	Fields []string `json:"fields,omitempty"`
	// Wanted is the part of the change that waits for the gate. It takes the place of any that waited before.
	Wanted *Wanted `json:"wanted,omitempty"`
	// Withdraws says that Git no longer asks for the change that waited.
	Withdraws bool `json:"withdraws,omitempty"`
	// Unblocked says that the change is the service's BlockedChange, which this commit only lets through.
	Unblocked bool `json:"unblocked,omitempty"`
	// Failure is why the change, or part of it, is rejected or held.
	Failure string `json:"failure,omitempty"`
}

// Observed is an operator's report on a generation. With no report, it withdraws the last one.
type Observed struct {
	Key        manifest.Key `json:"key"`
	Generation int64        `json:"generation"`
	Report     *Report      `json:"report"`
}

// Removed says that a deleted service's resource no longer exists.
type Removed struct {
	Key manifest.Key `json:"key"`
}

// FailureConfirmed says that a generation stayed Failed for the whole grace period.
type FailureConfirmed struct {
	Key        manifest.Key `json:"key"`
	Generation int64        `json:"generation"`
	// Risk is why it was not rolled back to the last Ready version, if it otherwise would have been.
	Risk string `json:"risk,omitempty"`
	// Reason is set where the generation failed its bake, whatever its report says.
	Reason string `json:"reason,omitempty"`
}

// DeadlineExpired says that a service did not reach a commit's goal in time.
type DeadlineExpired struct {
	Key    manifest.Key `json:"key"`
	Commit uint64       `json:"commit"`
	// Obstacle is what was in the way, if anything. The journal may have no other trace of it.
	Obstacle string `json:"obstacle,omitempty"`
}

// RolledBack replaces a failed generation with a new one that has earlier content.
type RolledBack struct {
	Key        manifest.Key `json:"key"`
	Generation int64        `json:"generation"`
	// Earlier says that it passes over the last Ready version, for the one before.
	Earlier bool `json:"earlier,omitempty"`
	// Reason is as in FailureConfirmed.
	Reason string `json:"reason,omitempty"`
}

// DriftRepaired says that someone else's edit or deletion of a resource is being undone.
type DriftRepaired struct {
	Key    manifest.Key `json:"key"`
	By     string       `json:"by,omitempty"`
	Detail string       `json:"detail"`
}

// Overridden says that an emergency override was set, changed or removed.
type Overridden struct {
	Key      manifest.Key `json:"key"`
	Override Override     `json:"override"`
	By       string       `json:"by,omitempty"`
	// Image is the resource's, under hands-off. The event comes again whenever that is edited.
	Image string `json:"image,omitempty"`
}

// Adopted updates the journal from a live resource, which is ahead of it after a lost or restored journal.
type Adopted struct {
	Key         manifest.Key `json:"key"`
	Generation  int64        `json:"generation"`
	Restarts    int64        `json:"restarts,omitempty"`
	RestartedAt string       `json:"restartedAt,omitempty"`
	// Commit is set where the resource stays as that commit left it.
	Commit string `json:"commit,omitempty"`
	// Kept is set where Git has no valid descriptor, so that the live resource becomes the desired state.
	Kept *Kept `json:"kept,omitempty"`
	// Rollback is the rollback in force from now on, if any.
	Rollback *Rollback `json:"rollback,omitempty"`
	// Ready is the live content, if it is Ready and about to be replaced.
	Ready  *Content `json:"ready,omitempty"`
	Detail string   `json:"detail"`
}

// Kept is desired state read from a live resource.
type Kept struct {
	Presence Presence        `json:"presence"`
	Asked    *Content        `json:"asked"`
	State    manifest.State  `json:"state"`
	Fault    *manifest.Fault `json:"fault,omitempty"`
	Found    Found           `json:"found,omitzero"`
}

// LastReadyRevised corrects what a rollback would return to, after deployments that
// the journal did not record. With no content, there is nothing safe to return to.
type LastReadyRevised struct {
	Key     manifest.Key `json:"key"`
	Content *Content     `json:"content"`
}

// LastReadyChecked says whether the last Ready version was down as its resource was about to be written.
type LastReadyChecked struct {
	Key    manifest.Key `json:"key"`
	Digest string       `json:"digest"`
	Down   bool         `json:"down"`
}

// ClockStepped says that the wall clock moved by more, or less, than the time that is known
// to have passed. The deadlines and grace periods that are running move with it.
type ClockStepped struct {
	By time.Duration `json:"by"`
}

// WriteBlocked says why a revision of a resource cannot be written or, with no reason, that now it can.
type WriteBlocked struct {
	Key      manifest.Key `json:"key"`
	Revision uint64       `json:"revision"`
	Reason   string       `json:"reason"`
}

// ClusterChanged says why the cluster cannot be reached or, with no problem, that it can again.
type ClusterChanged struct {
	Problem string `json:"problem"`
}

// EventsLost says that a start found events missing from the end of the journal, although they had been synced.
type EventsLost struct {
	Count uint64 `json:"count"`
}

// StatusDelivered says that the forge accepted a commit's verdict.
type StatusDelivered struct {
	Commit  uint64  `json:"commit"`
	Verdict Verdict `json:"verdict"`
}

// StatusAbandoned says that the forge kept refusing a commit's status, and will not be asked again.
type StatusAbandoned struct {
	Commit uint64 `json:"commit"`
	Reason string `json:"reason"`
}

// eventTypes gives each event its name in the journal.
var eventTypes = map[reflect.Type]string{
	reflect.TypeFor[Followed]():         "followed",
	reflect.TypeFor[HistoryRewritten](): "history-rewritten",
	reflect.TypeFor[CommitRecorded]():   "commit-recorded",
	reflect.TypeFor[Observed]():         "observed",
	reflect.TypeFor[Removed]():          "removed",
	reflect.TypeFor[FailureConfirmed](): "failure-confirmed",
	reflect.TypeFor[DeadlineExpired]():  "deadline-expired",
	reflect.TypeFor[RolledBack]():       "rolled-back",
	reflect.TypeFor[DriftRepaired]():    "drift-repaired",
	reflect.TypeFor[Overridden]():       "overridden",
	reflect.TypeFor[Adopted]():          "adopted",
	reflect.TypeFor[WriteBlocked]():     "write-blocked",
	reflect.TypeFor[ClusterChanged]():   "cluster-changed",
	reflect.TypeFor[StatusDelivered]():  "status-delivered",
	reflect.TypeFor[StatusAbandoned]():  "status-abandoned",
	reflect.TypeFor[ReceiversSet]():     "receivers-set",
	reflect.TypeFor[NoticeSettled]():    "notice-settled",
	reflect.TypeFor[HeadReread]():       "head-reread",
	reflect.TypeFor[LastReadyRevised](): "last-ready-revised",
	reflect.TypeFor[LastReadyChecked](): "last-ready-checked",
	reflect.TypeFor[ClockStepped]():     "clock-stepped",
	reflect.TypeFor[EventsLost]():       "events-lost",
	reflect.TypeFor[Obstructed]():       "obstructed",
	reflect.TypeFor[Admitted]():         "admitted",
	reflect.TypeFor[RolloutPlanned]():   "rollout-planned",
	reflect.TypeFor[ReleaseBegan]():     "release-began",
	reflect.TypeFor[ReleaseBlocked]():   "release-blocked",
	reflect.TypeFor[BakeTimed]():        "bake-timed",
	reflect.TypeFor[Baked]():            "baked",
	reflect.TypeFor[CanaryExtended]():   "canary-extended",
	reflect.TypeFor[CanaryLooked]():     "canary-looked",
	reflect.TypeFor[CanaryAssessed]():   "canary-assessed",
}

// EventTypes lists the names of all events, in order.
func EventTypes() []string { return slices.Sorted(maps.Values(eventTypes)) }

// TypeOf returns an event's name in the journal.
func TypeOf(event Event) string {
	name, listed := eventTypes[reflect.TypeOf(event)]
	if !listed {
		panic(fmt.Sprintf("%T is not in eventTypes, so it could not be read back", event))
	}
	return name
}

// Decode reads an event from its name and its JSON.
func Decode(eventType string, data []byte) (Event, error) {
	for goType, name := range eventTypes {
		if name == eventType {
			event := reflect.New(goType)
			err := json.Unmarshal(data, event.Interface())
			return event.Elem().Interface().(Event), err
		}
	}
	return nil, fmt.Errorf("unknown event type %q", eventType)
}
