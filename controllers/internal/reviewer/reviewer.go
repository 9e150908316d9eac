// Package reviewer plans each open pull request against the result of merging it, and
// keeps a comment and a status on it. It only reads the journal: nothing that a pull
// request holds is ever recorded, and nothing waits for a review.
package reviewer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

const (
	// maxPulls is how many of the newest open pull requests are reviewed.
	maxPulls = 200
	// maxFailures is how often a review is tried before its failure is posted as the result.
	maxFailures  = 5
	longestRetry = 5 * time.Minute
	// A step is followed by a rest as long as it took, within these bounds, so
	// that deployments always have the processor and the Git server.
	leastRest, mostRest = 250 * time.Millisecond, 5 * time.Second
	// never is the round of a pull request that is not to be planned again.
	never = math.MaxUint64
	// closingTime is how long a forge may go on listing a pull request that it has merged.
	closingTime = 10 * time.Second
)

// Config says what to review.
type Config struct {
	Store  *statestore.Store
	Git    *gitsource.Source
	Forge  forge.Forge
	Source state.Source
	Scope  decide.Scope
	// Name is the name of the commit statuses, and the marker of the comments.
	Name string
	// Interval is the time between listings of the pull requests, and Prompt asks for one at once.
	Interval time.Duration
	Prompt   <-chan struct{}
	// Show is called with each failure, and with nil once nothing is failing.
	Show func(error)
}

type reviewer struct {
	Config
	// round starts at 1, and goes up whenever something happens that may change any plan.
	round atomic.Uint64
	// base is the journal's head as last seen.
	base  string
	pulls []*tracked

	listAt, restUntil time.Time
	listFailures      int
}

// tracked is what is remembered of one head of a pull request. None of it is needed
// after a restart: the forge is then asked what it has.
type tracked struct {
	forge.PullRequest
	// round is the round in which its plan was last published, or 0.
	round uint64
	// comment and status are what the forge is known to have.
	comment [sha256.Size]byte
	status  forge.Status

	notBefore time.Time
	// failures counts the failed attempts in a row, and strikes those that were its own fault.
	failures, strikes int
	// closing says that it looks merged, and has been given closingTime to leave the list.
	closing bool
}

// Run reviews until ctx ends.
func Run(ctx context.Context, config Config) {
	r := &reviewer{Config: config}
	r.round.Store(1)
	defer r.Store.Watch(r.noteEffects)()
	for ctx.Err() == nil {
		changed := r.Store.Changed()
		var due <-chan time.Time
		if r.ready() {
			due = time.After(time.Until(r.step(ctx)))
		}
		select {
		case <-ctx.Done():
		case <-r.Prompt:
			r.listAt = time.Time{}
		case <-changed:
		case <-due:
		}
	}
}

// ready reports whether the journal has caught up with Git and the cluster. Plans
// made before that would differ from those made before a restart.
func (r *reviewer) ready() bool {
	live := r.Store.Live()
	clusterTried := live.Watching || live.ClusterProblem != ""
	return live.Fresh && clusterTried && !r.Store.Summary().Behind
}

// noteEffects starts a round after a rollback or an override: plans warn of those, and Git does not show them.
func (r *reviewer) noteEffects(effects *state.Effects) {
	for _, entry := range effects.History {
		if kind := entry.Record.Kind; kind == state.KindRolledBack || kind == state.KindOverridden {
			r.round.Add(1)
		}
	}
}

// step makes at most one listing and one review, and returns when to make the next.
func (r *reviewer) step(ctx context.Context) time.Time {
	r.followBase()
	now := time.Now()
	if now.Before(r.restUntil) {
		return r.restUntil
	}
	// A listing is followed by a review in the same step, so that a stream of prompts starves none.
	pull, at := r.next(now)
	if !now.Before(r.listAt) {
		if !r.list(ctx) {
			return r.restUntil
		}
		pull, _ = r.next(now)
	} else if pull == nil {
		return at
	}
	if pull != nil {
		r.attend(ctx, pull)
	}
	r.rest(min(max(time.Since(now), leastRest), mostRest))
	return r.restUntil
}

func (r *reviewer) rest(span time.Duration) {
	if until := time.Now().Add(span); until.After(r.restUntil) {
		r.restUntil = until
	}
}

// followBase starts a round when the branch's deployment files change.
func (r *reviewer) followBase() {
	before := r.base
	if r.base = r.Store.Summary().Head; r.base == before || len(r.pulls) == 0 {
		return
	}
	if files, err := (plan.Commit{Source: r.Git, SHA: r.base, Root: r.Source.Path}).Since(before); err != nil || len(files) > 0 {
		r.round.Add(1)
		r.listAt = time.Time{} // the commit may be the merge of one of them
	}
}

// list brings the tracked pull requests into line with the forge's, and reports whether it could.
func (r *reviewer) list(ctx context.Context) bool {
	listed, err := r.Forge.PullRequests(ctx, r.Source.Branch)
	if err != nil {
		r.listFailures++
		class, wait := forge.Classify(err)
		if class == forge.Refused {
			wait = r.Interval
		}
		r.rest(max(wait, forge.Backoff(r.listFailures, max(r.Interval, time.Minute))))
		r.show(ctx, err)
		return false
	}
	known := make(map[forge.PullRequest]*tracked, len(r.pulls))
	for _, pull := range r.pulls {
		known[pull.PullRequest] = pull
	}
	r.pulls = nil
	for _, pull := range listed[:min(len(listed), maxPulls)] {
		r.pulls = append(r.pulls, cmp.Or(known[pull], &tracked{PullRequest: pull}))
	}
	r.listFailures, r.listAt = 0, time.Now().Add(r.Interval)
	r.show(ctx, nil)
	return true
}

func (r *reviewer) show(ctx context.Context, err error) {
	troubled := slices.ContainsFunc(r.pulls, func(pull *tracked) bool { return pull.failures > 0 })
	if ctx.Err() == nil && (err != nil || !troubled) {
		r.Show(err)
	}
}

// next returns the due pull request with the oldest plan, so a new head comes first.
// It also returns when a listing or a retry will next be due.
func (r *reviewer) next(now time.Time) (oldest *tracked, at time.Time) {
	round, at := r.round.Load(), r.listAt
	for _, pull := range r.pulls {
		switch {
		case pull.round >= round:
		case pull.notBefore.After(now):
			if pull.notBefore.Before(at) {
				at = pull.notBefore
			}
		case oldest == nil || pull.round < oldest.round:
			oldest = pull
		}
	}
	return oldest, at
}

// attend plans a pull request and publishes the result, or decides when to try again.
func (r *reviewer) attend(ctx context.Context, pull *tracked) {
	round := r.round.Load()
	result, err := r.plan(ctx, pull)
	if err == nil && result.alreadyMerged && !pull.closing {
		// It has probably just been merged. Keep its last plan, as the record of what the merge did.
		pull.closing, pull.notBefore = true, time.Now().Add(closingTime)
		r.listBy(pull.notBefore)
		return
	}
	if err == nil {
		err = r.publish(ctx, pull, result)
	}
	if err == nil {
		if result.overLimit {
			round = never
		}
		pull.round, pull.failures, pull.closing = round, 0, result.alreadyMerged
		r.show(ctx, nil)
		return
	}

	pull.failures++
	pull.notBefore = time.Now().Add(forge.Backoff(pull.failures, longestRetry))
	switch class, wait := forge.Classify(err); {
	case class == forge.Throttled:
		r.rest(wait)
	case class == forge.Refused && pull.failures >= maxFailures:
		pull.round = round
	case errors.Is(err, errRefLags):
		r.listBy(pull.notBefore) // it may be the list that lags
		if pull.failures < maxFailures {
			return
		}
	}
	r.show(ctx, fmt.Errorf("review pull request %d: %w", pull.Number, err))
}

func (r *reviewer) listBy(at time.Time) {
	if at.Before(r.listAt) {
		r.listAt = at
	}
}

// plan returns a review, which may say that no plan is possible. An error means that it is worth trying again.
func (r *reviewer) plan(ctx context.Context, pull *tracked) (review, error) {
	// Fetch the branch first for a new head: it may descend from commits that are newer than
	// the last poll, which would look like its own changes. Do so after a failure too: if
	// the branch cannot be fetched either, the pull request is not to blame.
	base := r.base
	if pull.round == 0 || pull.failures > 0 {
		var err error
		if base, err = r.Git.Fetch(ctx); err != nil {
			return review{}, err
		}
	}
	result, err := r.review(ctx, base, pull.PullRequest)
	if err == nil {
		pull.strikes = 0
	} else if !errors.Is(err, errRefLags) && ctx.Err() == nil {
		if pull.strikes++; pull.strikes >= maxFailures {
			return r.unplanned(err), nil
		}
	}
	return result, err
}

// publish sends what the forge does not have. The comment goes first, so that it is there
// when the status appears. A locked pull request takes no comments, but still gets its status.
func (r *reviewer) publish(ctx context.Context, pull *tracked, result review) error {
	var refusal error
	comment := r.comment(pull.PullRequest, result)
	if sum := sha256.Sum256([]byte(comment.Body)); sum != pull.comment {
		pull.comment = [sha256.Size]byte{} // a write that fails may yet have arrived
		refusal = r.Forge.KeepComment(ctx, comment)
		if class, _ := forge.Classify(refusal); refusal == nil {
			pull.comment = sum
		} else if class != forge.Refused {
			return refusal
		}
	}

	status, known := r.status(pull.PullRequest, result), pull.status
	pull.status = forge.Status{}
	var err error
	if known.Verdict == "" {
		known, err = r.Forge.Status(ctx, pull.Head, r.Name)
	}
	if class, _ := forge.Classify(err); (err == nil || class == forge.Refused) && (known.Verdict != status.Verdict || known.Description != status.Description) {
		err = r.Forge.SetStatus(ctx, status)
	}
	if err == nil {
		pull.status = status
	}
	return cmp.Or(err, refusal)
}
