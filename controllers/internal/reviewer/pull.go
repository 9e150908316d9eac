package reviewer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/pace"
)

const (
	// closingTime is how long a forge may go on listing a pull request that it has merged.
	closingTime = 10 * time.Second
	// pipelineTime is how long GitLab is given to start a pipeline for a new head. A passing plan that came first
	// would get a pipeline of its own, and that green pipeline would let the change merge before its CI has run.
	pipelineTime = 5 * time.Second
	// provisionalRetry is the time between looks for a head that Git does not have.
	provisionalRetry = time.Minute
)

// tracked is what is remembered of one head of a pull request. None of it is needed
// after a restart: the forge is then asked what it has.
type tracked struct {
	forge.PullRequest
	listedAt time.Time
	// round is the round in which its plan was last published, or 0.
	round uint64
	// status is what its last plan says.
	status forge.Status
	// postedComment and postedStatus are what the forge is known to have.
	postedComment [sha256.Size]byte
	postedStatus  forge.Status

	// recheckAt is when to see whether GitLab has made a new pipeline, which the status must
	// then join. It is zero on other forges. rechecks counts those since the status changed.
	recheckAt time.Time
	rechecks  int

	notBefore time.Time
	// failures counts the failed attempts in a row, and strikes those that were its own fault.
	failures, strikes int
	// closing says that it looks merged, and has been given closingTime to leave the list.
	closing bool
}

func (p *tracked) queued() bool  { return p.Number == 0 }
func (p *tracked) failing() bool { return p.status.Verdict == state.Failure }

func (p *tracked) String() string {
	if p.queued() {
		return p.Ref
	}
	return fmt.Sprintf("pull request %d", p.Number)
}

// dueAt returns when it next needs a plan or a recheck, and false if it needs neither in this round.
func (p *tracked) dueAt(round uint64) (time.Time, bool) {
	switch {
	case p.round < round:
		return p.notBefore, true
	case p.recheckAt.IsZero():
		return time.Time{}, false
	default:
		return slices.MaxFunc([]time.Time{p.recheckAt, p.notBefore}, time.Time.Compare), true
	}
}

// before orders work by urgency. The oldest plan comes first, so a new head does. Rechecks come
// last, and among them those of failing plans: until one has been made, a bad change might merge.
func (p *tracked) before(other *tracked, round uint64) bool {
	switch {
	case p.round < round || other.round < round:
		return p.round < other.round
	case p.failing() != other.failing():
		return p.failing()
	default:
		return p.recheckAt.Before(other.recheckAt)
	}
}

// attend does what a pull request is due for, or decides when to try again.
func (r *reviewer) attend(ctx context.Context, pull *tracked) {
	var err error
	if round := r.roundToPlan(); pull.round < round {
		err = r.update(ctx, pull, round)
	} else {
		err = r.keepStatus(ctx, pull)
	}
	if err == nil {
		pull.failures = 0
		r.show(ctx, nil)
		return
	}

	pull.failures++
	pull.notBefore = time.Now().Add(pace.Backoff(pull.failures, longestRetry))
	if class, wait := forge.Classify(err); class == forge.Throttled {
		r.rest(wait)
	}
	if errors.Is(err, errNoHead) || errors.Is(err, forge.ErrMoved) {
		// Just after a push that is no trouble: our list is probably out of date.
		r.listBy(pull.notBefore)
		if pull.failures < maxFailures {
			return
		}
	}
	r.show(ctx, fmt.Errorf("review %s: %w", pull, err))
}

// update plans a pull request and publishes the result.
func (r *reviewer) update(ctx context.Context, pull *tracked, round uint64) error {
	result, err := r.plan(ctx, pull)
	if err != nil {
		return err
	}
	if result.alreadyMerged && !pull.closing {
		// It has probably just been merged. Keep its last plan, as the record of what the merge did.
		pull.closing, pull.notBefore = true, time.Now().Add(closingTime)
		r.listBy(pull.notBefore)
		return nil
	}

	// The comment goes first, so that it is there when the status appears. The status
	// is what gates the merge, so it is posted even if the comment cannot be.
	commentErr := r.keepComment(ctx, pull, result)
	pull.status, pull.closing = r.status(pull.PullRequest, result), result.alreadyMerged
	if err := r.keepStatus(ctx, pull); err != nil {
		return cmp.Or(commentErr, err)
	}

	class, _ := forge.Classify(commentErr)
	takesNoComment := class == forge.Refused || class == forge.Denied && pull.Locked
	switch gaveUp := takesNoComment && pull.failures+1 >= maxFailures; {
	case commentErr != nil && !gaveUp: // it stays due
	case result.provisional:
		pull.notBefore = time.Now().Add(provisionalRetry)
	case result.overLimit:
		pull.round = never
	default:
		pull.round = round
	}
	return commentErr
}

// plan returns a review, which may say that no plan is possible. An error means that it is worth trying again.
func (r *reviewer) plan(ctx context.Context, pull *tracked) (review, error) {
	// Fetch the branch first for a new head: it may descend from commits that are newer than
	// the last poll, which would look like its own changes. Do so after a failure too: if
	// the branch cannot be fetched either, the pull request is not to blame.
	base := r.base
	if pull.round == 0 || pull.failures > 0 || pull.strikes > 0 {
		var err error
		if base, err = r.Git.Fetch(ctx); err != nil {
			return review{}, err
		}
	}
	result, err := r.review(ctx, base, pull.PullRequest)
	if err == nil {
		pull.strikes = 0
	} else if ctx.Err() == nil {
		if pull.strikes++; pull.strikes >= maxFailures {
			result = r.unplanned(err)
			result.provisional = errors.Is(err, errNoHead)
			return result, nil
		}
	}
	return result, err
}

func (r *reviewer) keepComment(ctx context.Context, pull *tracked, result review) error {
	comment := r.comment(pull.PullRequest, result)
	sum := sha256.Sum256([]byte(comment.Body))
	if pull.queued() || sum == pull.postedComment {
		return nil
	}
	pull.postedComment = [sha256.Size]byte{} // a write that fails may still have arrived
	err := r.Forge.KeepComment(ctx, comment)
	if err == nil {
		pull.postedComment = sum
	}
	return err
}

// keepStatus puts the last plan's status where it gates the pull request, unless it is there already.
func (r *reviewer) keepStatus(ctx context.Context, pull *tracked) error {
	pipeline, err := r.Forge.HeadPipeline(ctx, pull.PullRequest)
	if err != nil {
		return err
	}
	status := pull.status
	if pipeline != nil {
		status.Pipeline = *pipeline
		defer r.scheduleRecheck(pull)
		if pipeline.ID == 0 && !pull.failing() && time.Since(pull.listedAt) < pipelineTime {
			return nil
		}
	}
	if status == pull.postedStatus {
		return nil
	}
	pull.postedStatus, pull.rechecks = forge.Status{}, 0 // a write that fails may still have arrived
	if err = r.Forge.KeepStatus(ctx, status); err == nil {
		pull.postedStatus = status
	}
	return err
}

// scheduleRecheck looks again soon after a change, when a pipeline is most likely to be on its way, and then ever more slowly.
func (r *reviewer) scheduleRecheck(pull *tracked) {
	pull.rechecks++
	pull.recheckAt = time.Now().Add(pace.Backoff(pull.rechecks, r.Interval))
}
