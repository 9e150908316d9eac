// Package reporter posts each commit's verdict to a forge, as a commit status. Its queue
// is the journal: a commit stays in it until an event records that the forge accepted its
// current verdict. So only the latest verdict is sent, a restart loses nothing, and at
// rest there is no call. A pending status is posted again when an outage begins or ends,
// and when what it waits for at the gate changes.
package reporter

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/pace"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

const (
	// maxRefusals is how often the forge must refuse a commit for it to be given up. That
	// takes half a minute, which is enough for a forge's replicas to learn of a new commit.
	maxRefusals = 5
	// maxPendingPosts leaves room for the verdict: GitHub takes only 1,000 statuses of one name on a commit.
	maxPendingPosts = 200
	// longestPause caps the backoff that all commits share, for an outage.
	longestPause = 30 * time.Second
	// longestRetry caps the backoff of a single commit that keeps failing.
	longestRetry = 5 * time.Minute
	// longestHeadRetry caps it for the branch head. It is above longestPause, so that the others still get a turn.
	longestHeadRetry = longestPause + time.Second
)

// Config says where commit statuses go.
type Config struct {
	Store *statestore.Store
	Forge forge.Forge
	// Name is the name of the commit statuses.
	Name string
	// Branch is the branch that sorsa follows.
	Branch string
	// PublicURL is where the console is served, or "" for no links.
	PublicURL string
	// Show is called with each failure, and with nil once nothing is failing.
	Show func(error)
}

type reporter struct {
	Config
	// lastBeforeStart is the number of the last commit that an earlier process recorded.
	lastBeforeStart uint64
	repeats         repeats
	// failing holds, by number, the queued commits whose last post failed.
	failing map[uint64]attempts
	// outage is why no pending commit can make progress, or "".
	outage string
	lines  lines
	// named holds, by number, what the status of each pending commit was last about.
	named map[uint64]topics
	// streak counts the failures since the last success. It sets pausedUntil, the shared backoff.
	streak      int
	pausedUntil time.Time
}

// topics is the record of one commit's pending statuses.
type topics struct {
	last  string
	posts int
}

// attempts is the record of one commit's failed posts.
type attempts struct {
	// verdict is the one that was last tried.
	verdict            state.Verdict
	failures, refusals int
	retryAt            time.Time
}

// Run posts commit statuses until ctx ends. It fails only if the journal does.
func Run(ctx context.Context, config Config) error {
	r := &reporter{Config: config, lastBeforeStart: config.Store.Summary().Commits, failing: map[uint64]attempts{}, named: map[uint64]topics{}}
	for ctx.Err() == nil {
		changed := r.Store.Changed()
		commit, at := r.next(time.Now())
		if commit != nil {
			if err := r.attempt(ctx, commit); err != nil {
				return err
			}
			continue
		}
		pace.Await(ctx, changed, at)
	}
	return nil
}

// next returns the newest commit that may be posted now. If there is none, it
// returns when the first will be due, or the zero time if the queue is empty.
func (r *reporter) next(now time.Time) (newest *state.Commit, soonest time.Time) {
	r.Store.Read(func(s *state.State) {
		if s.Behind {
			return // the rest of the fetch may still change the verdicts
		}
		r.outage = r.Store.Outage(s)
		soonest = r.lines.update(r.Store, s, now)
		queued := map[uint64]bool{}
		for commit := range s.OpenCommits() {
			if !commit.NeedsPosting() && !r.topicChanged(commit) {
				continue
			}
			queued[commit.Number] = true
			if at := r.dueAt(commit, s.Commits); at.After(now) {
				if soonest.IsZero() || at.Before(soonest) {
					soonest = at
				}
			} else if newest == nil || commit.Number > newest.Number {
				newest = commit
			}
		}
		maps.DeleteFunc(r.failing, func(number uint64, _ attempts) bool { return !queued[number] })
	})
	return newest, soonest
}

// describe returns the description of a commit's status. While that is pending, its topic changes when it is worth posting again.
func (r *reporter) describe(commit *state.Commit) (description, topic string) {
	if commit.Overall() != state.Pending {
		return commit.OverallReason(), ""
	}
	line := r.lines.of[commit.Number]
	description = cmp.Or(line.Text, commit.OverallReason())
	if r.outage != "" {
		description += ": " + r.outage
	}
	return description, line.Topic + r.outage
}

// topicChanged reports whether a pending commit's status is out of date, although its verdict is not.
func (r *reporter) topicChanged(commit *state.Commit) bool {
	_, topic := r.describe(commit)
	named := r.named[commit.Number]
	return commit.Report && commit.Overall() == state.Pending && named.last != topic && named.posts < maxPendingPosts
}

// dueAt returns when a commit may next be posted. A new verdict on the branch head skips
// the shared backoff, since an older commit may have caused it. That cannot break a
// rate limit, which the client enforces by itself.
func (r *reporter) dueAt(commit *state.Commit, head uint64) time.Time {
	tried := r.failing[commit.Number]
	switch {
	case commit.Number == head && tried.verdict != commit.Overall():
		return time.Time{}
	case tried.retryAt.After(r.pausedUntil):
		return tried.retryAt
	default:
		return r.pausedUntil
	}
}

// attempt posts one commit's verdict and records the outcome. Its error is the journal's.
func (r *reporter) attempt(ctx context.Context, commit *state.Commit) error {
	if err := r.loadRepeats(commit); err != nil {
		return err
	}
	err := r.post(ctx, commit)
	if err == nil {
		r.streak, r.pausedUntil = 0, time.Time{}
		if delete(r.failing, commit.Number); len(r.failing) == 0 {
			r.Show(nil)
		}
		_, topic := r.describe(commit)
		if r.named[commit.Number] = (topics{topic, r.named[commit.Number].posts + 1}); commit.Overall() != state.Pending {
			delete(r.named, commit.Number)
		}
		if !commit.NeedsPosting() {
			return nil // only its description changed
		}
		return r.Store.Record(state.StatusDelivered{Commit: commit.Number, Verdict: commit.Overall()})
	}
	if ctx.Err() == nil {
		r.Show(err)
		// The head is never given up: its status is what people take for the state of the branch.
		isHead := commit.Number == r.Store.Summary().Commits
		if tried := r.backOff(commit, isHead, err); tried.refusals >= maxRefusals && !isHead {
			return r.Store.Record(state.StatusAbandoned{Commit: commit.Number, Reason: err.Error()})
		}
	}
	return nil
}

// backOff pauses all calls, so that an outage is not hammered. If the failure may be
// this commit's alone, the commit waits longer than that, and the others get their turn.
func (r *reporter) backOff(commit *state.Commit, isHead bool, err error) attempts {
	now, tried := time.Now(), r.failing[commit.Number]
	tried.verdict = commit.Overall()
	class, wait := forge.Classify(err)
	if class != forge.Throttled {
		r.streak++
		wait = pace.Backoff(r.streak, longestPause)
	}
	r.pausedUntil = now.Add(wait)

	if class == forge.Refused {
		tried.refusals++
	}
	if mayConcernOneCommit(err) {
		limit := longestRetry
		if isHead {
			limit = longestHeadRetry
		}
		tried.failures++
		tried.retryAt = now.Add(pace.Backoff(tried.failures+1, limit))
	}
	r.failing[commit.Number] = tried
	return tried
}

func mayConcernOneCommit(err error) bool {
	e, ok := errors.AsType[*forge.Error](err)
	return ok && (e.Class == forge.Refused || e.Class == forge.Denied || e.Code == http.StatusInternalServerError)
}

func (r *reporter) post(ctx context.Context, commit *state.Commit) error {
	status := forge.Status{SHA: commit.SHA, Name: r.Name, Verdict: commit.Overall(), Ref: r.Branch}
	status.Description, _ = r.describe(commit)
	if r.PublicURL != "" {
		status.Link = r.PublicURL + "/commits/" + commit.SHA
	}
	if keep, err := r.keepExisting(ctx, commit, status); keep || err != nil {
		return err
	}
	return r.Forge.SetStatus(ctx, status)
}
