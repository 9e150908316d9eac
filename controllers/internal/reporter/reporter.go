// Package reporter tells a forge the verdict on each commit. Its queue is the journal:
// a commit is owed until an event says that the forge took its current verdict. So
// only the latest state is ever sent, a restart loses nothing, and at rest there is no call.
package reporter

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

const (
	// maxRefusals take half a minute, in which a forge's replicas can learn of a new commit.
	maxRefusals = 5
	// longestPause is between calls during an outage, and longestRetry between those for one troubled commit.
	longestPause = 30 * time.Second
	longestRetry = 5 * time.Minute
)

// Config says where statuses go.
type Config struct {
	Store *statestore.Store
	Forge forge.Forge
	// Name is that of the statuses, and Branch the one that is followed.
	Name, Branch string
	// PublicURL is where the console is served, or "" for no links.
	PublicURL string
	// Show is given each failure, and nil once there is no trouble.
	Show func(error)
}

type reporter struct {
	Config
	// inherited is the number of the last commit that an earlier process recorded.
	inherited uint64
	repeats   repeats
	// failing holds the owed commits whose last delivery failed.
	failing map[uint64]attempts
	// streak counts the failures since the last success, which pause all calls until pausedUntil.
	streak      int
	pausedUntil time.Time
}

type attempts struct {
	verdict            state.Verdict
	failures, refusals int
	retryAt            time.Time
}

// Run delivers statuses until ctx ends. It fails only if the journal does.
func Run(ctx context.Context, config Config) error {
	r := &reporter{Config: config, inherited: config.Store.Summary().Commits, failing: map[uint64]attempts{}}
	for ctx.Err() == nil {
		changed := r.Store.Changed()
		commit, at := r.next(time.Now())
		if commit != nil {
			if err := r.attempt(ctx, commit); err != nil {
				return err
			}
			continue
		}
		var due <-chan time.Time
		if !at.IsZero() {
			due = time.After(time.Until(at))
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-due:
		}
	}
	return nil
}

// next returns the newest commit that is due or else, if any is owed, when one will be.
func (r *reporter) next(now time.Time) (newest *state.Commit, soonest time.Time) {
	r.Store.Read(func(s *state.State) {
		if s.Behind {
			return // the rest of the fetch may yet change the verdicts
		}
		owed := map[uint64]bool{}
		for commit := range s.OpenCommits() {
			if !commit.NeedsPosting() {
				continue
			}
			owed[commit.Number] = true
			if at := r.dueAt(commit, s.Commits); at.After(now) {
				if soonest.IsZero() || at.Before(soonest) {
					soonest = at
				}
			} else if newest == nil || commit.Number > newest.Number {
				newest = commit
			}
		}
		maps.DeleteFunc(r.failing, func(number uint64, _ attempts) bool { return !owed[number] })
	})
	return newest, soonest
}

// dueAt lets news of the head past a pause, which may be only some older commit's fault.
// Under a rate limit that costs no call: the client itself holds them back.
func (r *reporter) dueAt(commit *state.Commit, head uint64) time.Time {
	tried := r.failing[commit.Number]
	switch {
	case commit.Number == head && tried.verdict != commit.Verdict():
		return time.Time{}
	case tried.retryAt.After(r.pausedUntil):
		return tried.retryAt
	default:
		return r.pausedUntil
	}
}

func (r *reporter) attempt(ctx context.Context, commit *state.Commit) error {
	if err := r.lookBack(commit); err != nil {
		return err
	}
	err := r.deliver(ctx, commit)
	if err == nil {
		r.streak, r.pausedUntil = 0, time.Time{}
		if delete(r.failing, commit.Number); len(r.failing) == 0 {
			r.Show(nil)
		}
		return r.Store.Record(state.StatusDelivered{Commit: commit.Number, Verdict: commit.Verdict()})
	}
	if ctx.Err() == nil {
		r.Show(err)
		if r.postpone(commit, err).refusals >= maxRefusals {
			return r.Store.Record(state.StatusAbandoned{Commit: commit.Number, Reason: err.Error()})
		}
	}
	return nil
}

// isInherited reports whether another process may have told the forge about a commit.
func (r *reporter) isInherited(commit *state.Commit) bool {
	return commit.Backlog || commit.Number <= r.inherited
}

// lookBack learns whether an inherited commit is a repeat, and the same of all that are open with it.
func (r *reporter) lookBack(commit *state.Commit) (err error) {
	if _, known := r.repeats[commit.Number]; !known && r.isInherited(commit) {
		r.repeats, err = findRepeats(r.Store)
	}
	return err
}

// postpone pauses all calls, so that an outage is not hammered. Where the failure may
// be this commit's alone, it waits longer still, and the others get their turn.
func (r *reporter) postpone(commit *state.Commit, err error) attempts {
	now, tried := time.Now(), r.failing[commit.Number]
	tried.verdict = commit.Verdict()
	class, wait := forge.Classify(err)
	if class != forge.Throttled {
		r.streak++
		wait = forge.Backoff(r.streak, longestPause)
	}
	r.pausedUntil = now.Add(wait)

	if class == forge.Refused {
		tried.refusals++
	}
	if e, ok := errors.AsType[*forge.Error](err); ok && (class == forge.Refused || e.Code == http.StatusInternalServerError) {
		tried.failures++
		tried.retryAt = now.Add(forge.Backoff(tried.failures+1, longestRetry))
	}
	r.failing[commit.Number] = tried
	return tried
}

func (r *reporter) deliver(ctx context.Context, commit *state.Commit) error {
	if needless, err := r.needless(ctx, commit); needless || err != nil {
		return err
	}
	status := forge.Status{SHA: commit.SHA, Name: r.Name, Verdict: commit.Verdict(), Description: commit.Reason(), Branch: r.Branch}
	if r.PublicURL != "" {
		status.Link = r.PublicURL + "/commits/" + commit.SHA
	}
	return r.Forge.SetStatus(ctx, status)
}

// needless asks the forge first where it may know more than the journal: a post may
// have arrived without its answer, or another process may have seen the commit through.
func (r *reporter) needless(ctx context.Context, commit *state.Commit) (bool, error) {
	verdict, inherited := commit.Verdict(), r.isInherited(commit)
	if _, retrying := r.failing[commit.Number]; !inherited && !retrying {
		return false, nil
	}
	// Until this recording has put a status on a repeat, the one there may be an earlier deployment's.
	stale := r.repeats[commit.Number] && commit.Delivered == ""
	// These verdicts say only that we know of no outcome, so they never replace one of this deployment.
	yields := inherited && !stale && (verdict == state.Pending || verdict == state.Superseded)

	there, err := r.Forge.Status(ctx, commit.SHA, r.Name)
	if err != nil {
		if class, _ := forge.Classify(err); class == forge.Throttled || class == forge.Transient && yields {
			return false, err
		}
		return false, nil // better twice than never
	}
	if there.Verdict == verdict {
		// An earlier deployment may have come to the same outcome for another reason.
		return !stale || verdict == state.Pending || there.Description == forge.Describe(commit.Reason()), nil
	}
	return yields && there.Verdict != "" && there.Verdict != state.Pending, nil
}
