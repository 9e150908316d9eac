// Package api holds the JSON that the control plane serves under /api/v1, and a
// client for it. Field names are a promise to scripts: add to them, never change them.
package api

import (
	"encoding/json"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/journal"
)

// The records that the fold makes are served as they are.
type (
	// Service is one service's status.
	Service = state.Status
	// HistoryEntry is one thing that happened to a service.
	HistoryEntry = state.HistoryEntry
	// Moment is a service's status from one event until the next that changed it.
	Moment = state.Moment
	// Result is one service's part in a commit's verdict.
	Result = state.Result
)

// The sizes of lists.
const (
	// DefaultLimit is how many commits or moments a request gets unless it asks, and MaxLimit the most it can ask for.
	DefaultLimit = 100
	MaxLimit     = 1000
	// Excerpt is how many of its services, and of its problems, a commit shows in a list.
	Excerpt = 20
)

// Commit is one recording of a commit, and the verdict on it.
type Commit struct {
	// Number counts recordings from 1. A SHA that comes again gets a new one.
	Number uint64 `json:"number"`
	state.CommitInfo
	State      state.Verdict `json:"state"`
	Reason     string        `json:"reason"`
	Overall    Overall       `json:"overall"`
	Actor      string        `json:"actor"`
	RootDigest string        `json:"rootDigest"`
	RecordedAt time.Time     `json:"recordedAt"`
	// AnsweredAt is nil while the commit is pending.
	AnsweredAt *time.Time `json:"answeredAt"`
	Imported   bool       `json:"imported"`
	// Rewrote is the head that this commit replaced by a force-push.
	Rewrote      string   `json:"rewrote"`
	SupersededBy string   `json:"supersededBy"`
	Delivery     Delivery `json:"delivery"`
	// WaitingFor is what the commit waits for at the gate, if anything. Reason then says more.
	WaitingFor state.Cause `json:"waitingFor"`
	// Waves is empty unless the commit's services are in several waves, and all are listed.
	Waves []Wave `json:"waves"`

	// Counts cover the whole commit, even where Truncated says that Services or Problems were cut short.
	Counts    Counts             `json:"counts"`
	Truncated bool               `json:"truncated"`
	Services  []Result           `json:"services"`
	Problems  []manifest.Problem `json:"problems"`
}

// Overall is the verdict that wait, the badge and the commit status give. For the last commit
// of a fetch it covers that whole fetch. For any other it is the commit's own.
type Overall struct {
	State  state.Verdict `json:"state"`
	Reason string        `json:"reason"`
	// Culprit is the SHA of the commit that failed, if one did.
	Culprit string `json:"culprit"`
	// First is the number of the oldest commit that it covers.
	First uint64 `json:"first"`
}

// UnmarshalJSON gives a commit from an older server, which sends no Overall, its own verdict as that.
func (c *Commit) UnmarshalJSON(data []byte) error {
	type withoutMethods Commit
	err := json.Unmarshal(data, (*withoutMethods)(c))
	if c.Overall.State == "" {
		c.Overall = c.Alone()
	}
	return err
}

// Alone returns the commit's own verdict as an Overall.
func (c *Commit) Alone() Overall {
	alone := Overall{State: c.State, Reason: c.Reason, First: c.Number}
	if c.State == state.Failure {
		alone.Culprit = c.SHA
	}
	return alone
}

// Counts sums up a commit's services and problems.
type Counts struct {
	Services int `json:"services"`
	state.Tally
	Problems int `json:"problems"`
}

// Delivery says how far a commit's verdict has got on its way to the forge.
type Delivery struct {
	// Delivered is the last verdict that the forge accepted. Owed says that a later one waits to be posted.
	Delivered state.Verdict `json:"delivered"`
	Owed      bool          `json:"owed"`
	// Error is why delivery is held up or, if nothing waits, why it was given up.
	Error string `json:"error"`
}

// Status describes the control plane as a whole.
type Status struct {
	Version    string       `json:"version"`
	Source     state.Source `json:"source"`
	Head       string       `json:"head"`
	RootDigest string       `json:"rootDigest"`
	// Sequence is the number of the journal's last event, and Commits that of its last commit.
	Sequence uint64 `json:"sequence"`
	Commits  uint64 `json:"commits"`

	Git      Git     `json:"git"`
	Cluster  Cluster `json:"cluster"`
	Forge    Forge   `json:"forge"`
	Disk     Part    `json:"disk"`
	Operator Part    `json:"operator"`
	Pruning  Part    `json:"pruning"`
	// Receivers are those of notices.
	Receivers []state.ReceiverStatus `json:"receivers"`
	// Upstream is the control plane of the environment that this one comes after. It is asked only while a change waits for it.
	Upstream Part `json:"upstream"`

	// PrunedUpTo is the time of the last event that was pruned, if any was.
	PrunedUpTo *time.Time `json:"prunedUpTo,omitempty"`
	// Standby says that the instance waits for the Lease, and so does nothing.
	Standby bool `json:"standby"`
	// Stalled is why commits that Git has are not being recorded.
	Stalled string `json:"stalled"`
	// Backlog counts the fetched commits that have yet to be recorded.
	Backlog int `json:"backlog"`
	// Differing counts the services that do not run what Git asks for, and will not until someone acts.
	Differing int `json:"differing"`
	// PublicURL is where people reach its console, if it was told.
	PublicURL string `json:"publicUrl"`
	// Peers counts the other control planes that this one reads for its grid.
	Peers int `json:"peers"`
	// Problems lists every problem that the repository has at Head.
	Problems []manifest.Problem `json:"problems"`
}

// Git says whether the repository answers.
type Git struct {
	Reachable bool   `json:"reachable"`
	Error     string `json:"error"`
	// Empty says that Error is only that the repository has no commit yet.
	Empty bool `json:"empty"`
	// FetchedAt is nil until this process has had an answer.
	FetchedAt *time.Time `json:"fetchedAt"`
}

// Connecting is Git's Error until the first fetch has ended.
const Connecting = "still connecting"

// Cluster says whether the cluster is being watched.
type Cluster struct {
	Reachable bool   `json:"reachable"`
	Error     string `json:"error"`
}

// Part says what is wrong with something that the control plane needs, if anything is known to be.
type Part struct {
	Error string `json:"error"`
}

// Forge says how commit statuses are faring.
type Forge struct {
	// Error is why the last call to the forge failed.
	Error string `json:"error"`
	// Owed counts the commits whose verdict has yet to be posted.
	Owed int `json:"owed"`
}

// Change is the data of each event in the stream, and the answer to a sync.
type Change struct {
	// Sequence stays as it was when only something that is not stored has changed.
	Sequence uint64 `json:"sequence"`
}

// Heartbeat is the longest that the event stream stays silent.
const Heartbeat = 15 * time.Second

// Verification is the result of checking a journal.
type Verification struct {
	Intact bool   `json:"intact"`
	Events uint64 `json:"events"`
	// Hash is that of an intact journal's last event, and Damage names a damaged one's first fault.
	Hash   string `json:"hash"`
	Damage string `json:"damage"`
	// Pruned is the last event that was pruned, and ArchivedFrom the first that a checked archive holds.
	Pruned       journal.Link `json:"pruned"`
	ArchivedFrom uint64       `json:"archivedFrom,omitempty"`
	// Lost counts the events that a start found missing from the journal's end.
	Lost uint64 `json:"lost"`
}

// Error is the body of every refusal and failure.
type Error struct {
	// Code is the response's HTTP status.
	Code    int    `json:"-"`
	Message string `json:"error"`
	// Passed says, of a commit that is not found, that it is an ancestor of the head, and so will not be recorded later.
	Passed bool `json:"passed,omitempty"`
}

func (e *Error) Error() string { return e.Message }
