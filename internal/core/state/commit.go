package state

import (
	"fmt"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
)

// Verdict is the state of a commit, or of one service's result in it.
type Verdict string

// The verdicts.
const (
	Pending    Verdict = "pending"
	Succeeded  Verdict = "succeeded"
	Failure    Verdict = "failed"
	Superseded Verdict = "superseded"
)

// The details of a success that ran nothing.
const (
	storedNotRun    = "stored, not run"
	scheduledNotRun = "scheduled, not run"
)

// CommitInfo is what Git says about a commit.
type CommitInfo struct {
	SHA         string    `json:"sha"`
	Subject     string    `json:"subject"`
	Author      string    `json:"author"`
	Committer   string    `json:"committer"`
	Signer      string    `json:"signer"`
	CommittedAt time.Time `json:"committedAt"`
	// Accepted says that a person vouched for the commit in place of a trusted signature.
	Accepted bool `json:"accepted,omitempty"`
	// MergedAuthors wrote the commits that a merge brought in.
	MergedAuthors []string `json:"mergedAuthors,omitempty"`
}

// Tally counts a commit's services by their results.
type Tally struct {
	Pending    int `json:"pending"`
	Succeeded  int `json:"succeeded"`
	Failed     int `json:"failed"`
	Superseded int `json:"superseded"`
}

// Total counts the services that the commit changed.
func (t Tally) Total() int { return t.Pending + t.Succeeded + t.Failed + t.Superseded }

func (t *Tally) add(verdict Verdict, n int) {
	switch verdict {
	case Pending:
		t.Pending += n
	case Succeeded:
		t.Succeeded += n
	case Failure:
		t.Failed += n
	case Superseded:
		t.Superseded += n
	}
}

func (t *Tally) move(from, to Verdict) {
	t.add(from, -1)
	t.add(to, 1)
}

// Progress sums up a set of results.
type Progress struct {
	Tally Tally `json:"tally"`
	// Stored and Scheduled count the successes that ran nothing, because their service is paused or has a schedule.
	Stored    int `json:"stored,omitempty"`
	Scheduled int `json:"scheduled,omitempty"`
	// Awaiting counts the results that may still change.
	Awaiting int `json:"awaiting,omitempty"`
	// SupersededBy is the first commit that replaced one of them.
	SupersededBy string `json:"supersededBy,omitempty"`
}

// Commit is one recording of a commit. A SHA that comes again gets a new Number.
// Its results are stored apart, so that a report on one service does not rewrite those of 10,000 others.
type Commit struct {
	Number uint64 `json:"number"`
	CommitInfo
	RecordedAt time.Time `json:"recordedAt"`
	// AnsweredAt is when the verdict last changed to something other than pending.
	AnsweredAt time.Time `json:"answeredAt,omitzero"`
	RootDigest string    `json:"rootDigest"`
	Imported   bool      `json:"imported,omitempty"`
	// Backlog says that the commit was already in Git when the process that recorded
	// it started. If the journal was lost or old, the forge may have a status for it already.
	Backlog bool `json:"backlog,omitempty"`
	// Rewrote is the head that this commit replaced by a force-push.
	Rewrote string `json:"rewrote,omitempty"`
	// Problems are those that the commit brought in, or that blocked its edits.
	Problems []manifest.Problem `json:"problems,omitempty"`

	// Rules are those under which it was recorded: see Plan.
	Rules int `json:"rules,omitempty"`

	Progress
	// Fetch is set on the last commit of a fetch of several.
	Fetch *Fetch `json:"fetch,omitempty"`
	// Differing counts the services that differed from Git when the commit succeeded.
	Differing int `json:"differing,omitempty"`
	// Failure is the reason of the first result that failed for good. Setback is that of
	// the first result that failed and may still recover; it is cleared if that one does.
	Failure string `json:"failure,omitempty"`
	Setback string `json:"setback,omitempty"`
	// Gated says that some of its changes went through the gate.
	Gated bool `json:"gated,omitempty"`
	// Halt sums up the halt of a rollout that the commit's services are in. Note is what its success should say first.
	Halt string `json:"halt,omitempty"`
	Note string `json:"note,omitempty"`

	// Report says that the verdict is to be posted to the forge. Delivered is the last
	// verdict that the forge accepted, and Undeliverable why posting was given up.
	Report        bool    `json:"report,omitempty"`
	Delivered     Verdict `json:"delivered,omitempty"`
	Undeliverable string  `json:"undeliverable,omitempty"`
}

// Verdict says whether the commit worked.
func (c *Commit) Verdict() Verdict {
	switch {
	case c.Tally.Failed > 0 || len(c.Problems) > 0:
		return Failure
	case c.Tally.Pending > 0:
		return Pending
	case c.Tally.Superseded > 0:
		return Superseded
	default:
		return Succeeded
	}
}

// Reason explains the verdict in one short line.
func (c *Commit) Reason() string {
	switch c.Verdict() {
	case Failure:
		return c.failureReason()
	case Pending:
		return fmt.Sprintf("waiting for %s", phrase.Count(c.Tally.Pending, "service"))
	case Superseded:
		return "superseded by " + Short(c.SupersededBy)
	}
	switch c.Differing {
	case 0:
		return c.successReason()
	case 1:
		return c.successReason() + "; 1 service differs from Git"
	default:
		return fmt.Sprintf("%s; %d services differ from Git", c.successReason(), c.Differing)
	}
}

func (c *Commit) successReason() string {
	if c.Tally.Total() == 0 {
		return "no service changed"
	}
	reason := phrase.Count(c.Tally.Total(), "service") + " changed"
	if c.Note != "" {
		reason = c.Note + "; " + reason
	}
	if c.Stored+c.Scheduled == 0 {
		return reason + ", and confirmed by the cluster"
	}
	if c.Stored > 0 {
		reason += fmt.Sprintf("; %d %s", c.Stored, storedNotRun)
	}
	if c.Scheduled > 0 {
		reason += fmt.Sprintf("; %d %s", c.Scheduled, scheduledNotRun)
	}
	return reason
}

func (c *Commit) failureReason() string {
	var reason string
	others := c.Tally.Failed - 1
	switch {
	case c.Halt != "":
		return c.Halt
	case c.Failure != "":
		reason = c.Failure
	case len(c.Problems) > 0:
		reason, others = c.Problems[0].String(), len(c.Problems)-1
	case c.Setback != "":
		reason = c.Setback
	default:
		return phrase.Count(c.Tally.Failed, "service") + " not ready"
	}
	return reason + phrase.AndMore(others)
}

// NeedsPosting reports whether the overall verdict has yet to be posted to the forge.
func (c *Commit) NeedsPosting() bool { return c.Report && c.Delivered != c.Overall() }

// Open reports whether a later event can still change the commit or its delivery.
func (c *Commit) Open() bool {
	return c.Awaiting > 0 || c.Fetch != nil && c.Fetch.Awaiting > 0 || c.NeedsPosting()
}

// Result is one service's part in a commit.
type Result struct {
	ProjectID  string `json:"projectId"`
	Name       string `json:"name"`
	Kinds      []Kind `json:"kinds"`
	Generation int64  `json:"generation"`
	Image      string `json:"image"`
	// Digest and PreviousDigest name what Git asked for after and before the commit.
	Digest         string  `json:"digest"`
	PreviousDigest string  `json:"previousDigest"`
	State          Verdict `json:"state"`
	Detail         string  `json:"detail"`
	// Waiting says that the change has not been released. Wave is its wave, counted from 1, if it has one.
	Waiting bool `json:"waiting,omitempty"`
	Wave    int  `json:"wave,omitempty"`
}

// Key returns the service's identity.
func (r Result) Key() manifest.Key { return manifest.Key{Project: r.ProjectID, Name: r.Name} }

// Goal is what must be seen for a commit's change to have worked.
type Goal struct {
	// Gone asks for the resource's absence; otherwise the result's generation must
	// be reported Ready, or Paused if Stopped.
	Gone    bool `json:"gone,omitempty"`
	Stopped bool `json:"stopped,omitempty"`
	// Routed and Unrouted are set by a commit that changes how the service is exposed.
	Routed   bool `json:"routed,omitempty"`
	Unrouted bool `json:"unrouted,omitempty"`
}

// metBy reports whether a report on the current revision shows the goal reached.
// An emergency pause meets no goal but a stop: it must not turn a bad release green.
func (g Goal) metBy(report *Report) bool {
	if g.Gone || g.Unrouted && report.Route != "" {
		return false
	} else if g.Stopped {
		return report.Lifecycle == Paused
	}
	return report.Lifecycle == Ready && (!g.Routed || report.Route == RouteAccepted)
}

// Awaited is a result that can still change: it is pending, or is a setback.
type Awaited struct {
	Commit uint64 `json:"commit"`
	Result
	Goal     Goal      `json:"goal"`
	Deadline time.Time `json:"deadline"`
	// Timeout is the time that was allowed until Deadline.
	Timeout time.Duration `json:"timeout"`
	// CoveredBy is the last commit of the fetch, if that is a later one.
	CoveredBy uint64 `json:"coveredBy,omitempty"`
	// Obstructed says that the result has failed for an obstacle, and not for its version.
	Obstructed bool `json:"obstructed,omitempty"`
}

// Short abbreviates a commit's SHA.
func Short(sha string) string { return sha[:min(len(sha), 7)] }
