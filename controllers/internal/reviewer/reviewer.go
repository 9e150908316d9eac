// Package reviewer plans each open pull request against the result of merging it, and
// keeps a comment and a status on it. Each commit of a merge queue gets a status too. It only
// reads the journal: nothing that a pull request holds is ever recorded, and nothing waits for a review.
package reviewer

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/pace"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

const (
	// maxPulls is how many of the newest open pull requests are reviewed.
	maxPulls = 200
	// maxFailures is how often a review is tried before its failure is posted as the result.
	maxFailures = 5
	// longestRetry caps the backoff of one pull request, and longestListRetry that of the listing.
	longestRetry, longestListRetry = 5 * time.Minute, time.Minute
	// A step is followed by a rest as long as it took, within these bounds, so
	// that deployments always have the processor and the Git server.
	leastRest, mostRest = 250 * time.Millisecond, 5 * time.Second
	// never is the round of a pull request that is not to be planned again.
	never = math.MaxUint64
)

// Config says what to review.
type Config struct {
	Store  *statestore.Store
	Git    *gitsource.Source
	Forge  forge.Forge
	Source state.Source
	Scope  manifest.Scope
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
	// queue holds the merge queue's commits as last listed, as pull requests with no number.
	queue []forge.PullRequest

	listAt, restUntil time.Time
	listFailures      int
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
			r.prompted()
		case <-changed:
		case <-due:
		}
	}
}

// ready reports whether the journal has caught up with Git and the cluster. Plans
// made before that would differ from those made before a restart.
func (r *reviewer) ready() bool {
	live := r.Store.Live()
	return live.Fresh && live.ClusterTried() && !r.Store.Summary().Behind
}

// gitFailing reports whether the recorder cannot fetch. It is then backing off, and our requests would undo that.
func (r *reviewer) gitFailing() bool { return r.Store.Live().GitProblem != "" }

// roundToPlan returns the current round or, while Git fails, 0, in which no plan is due.
func (r *reviewer) roundToPlan() uint64 {
	if r.gitFailing() {
		return 0
	}
	return r.round.Load()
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
		_, wait := forge.Classify(err)
		r.rest(max(wait, pace.Backoff(r.listFailures, longestListRetry)))
		r.show(ctx, err)
		return false
	}
	r.listFailures, r.listAt = 0, time.Now().Add(r.Interval)
	if prefix := r.Forge.QueuePrefix(r.Source.Branch); prefix != "" && !r.listQueue(ctx, prefix) {
		r.listBy(time.Now().Add(longestListRetry)) // the last list serves until then, and the recorder shows Git's trouble
	}
	known := make(map[forge.PullRequest]*tracked, len(r.pulls))
	for _, pull := range r.pulls {
		known[pull.PullRequest] = pull
	}
	r.pulls = nil
	for _, pull := range slices.Concat(r.queue, listed[:min(len(listed), maxPulls)]) {
		r.pulls = append(r.pulls, cmp.Or(known[pull], &tracked{PullRequest: pull, listedAt: time.Now()}))
	}
	r.show(ctx, nil)
	return true
}

// listQueue finds the commits that the merge queue wants checked, and reports whether it could.
// They are branches, so Git lists them at no cost to the forge's rate limit.
func (r *reviewer) listQueue(ctx context.Context, prefix string) bool {
	if r.gitFailing() {
		return false
	}
	refs, err := r.Git.ListRefs(ctx, prefix)
	if err != nil {
		return false
	}
	r.queue = nil
	for _, ref := range slices.Sorted(maps.Keys(refs))[:min(len(refs), maxPulls)] {
		r.queue = append(r.queue, forge.PullRequest{Head: refs[ref], Ref: ref})
	}
	return true
}

// prompted follows a webhook. That may be about a new pipeline, which a failing plan must reach before it passes.
func (r *reviewer) prompted() {
	r.listAt = time.Time{}
	for _, pull := range r.pulls {
		if pull.failing() && !pull.recheckAt.IsZero() {
			pull.recheckAt = time.Now()
		}
	}
}

func (r *reviewer) show(ctx context.Context, err error) {
	troubled := slices.ContainsFunc(r.pulls, func(pull *tracked) bool { return pull.failures > 0 })
	if ctx.Err() == nil && (err != nil || !troubled) {
		r.Show(err)
	}
}

// next returns the most urgent pull request that is due, or nil. It also returns when something else will be due.
func (r *reviewer) next(now time.Time) (best *tracked, at time.Time) {
	round, at := r.roundToPlan(), r.listAt
	for _, pull := range r.pulls {
		due, ever := pull.dueAt(round)
		switch {
		case !ever:
		case due.After(now):
			if due.Before(at) {
				at = due
			}
		case best == nil || pull.before(best, round):
			best = pull
		}
	}
	return best, at
}

func (r *reviewer) listBy(at time.Time) {
	if at.Before(r.listAt) {
		r.listAt = at
	}
}
