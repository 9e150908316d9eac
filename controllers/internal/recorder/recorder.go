// Package recorder follows a Git branch, and records each of its commits in the
// journal. It never waits for the cluster.
package recorder

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// Git is the part of gitsource.Source that recording needs.
type Git interface {
	Fetch(ctx context.Context) (tip string, err error)
	Locate(ctx context.Context, rev string) (sha string, err error)
	Commit(sha string) (gitsource.Commit, error)
	Between(ctx context.Context, from, tip string) (shas []string, rewritten bool, err error)
	MergeBase(a, b string) (sha string, err error)
	Verify(sha string) (signer string, err error)
	plan.Git
}

// Recorder is used from one goroutine.
type Recorder struct {
	Git    Git
	Store  *statestore.Store
	Source state.Source
	Scope  manifest.Scope
	Logger *slog.Logger
	// Since is the revision from which an empty journal imports history.
	Since string
	// RequireSignatures stops at an unverified commit or a rewrite, unless Accept is its SHA or a later one's.
	RequireSignatures bool
	Accept            string
	// Report says that each verdict is to be posted to a forge.
	Report bool
	// FetchFailed is called for each fetch that fails.
	FetchFailed func()
	// Credentials, if set, returns a text that changes whenever those for Git do, which ends a back-off.
	Credentials func(context.Context) string

	// resolver holds the files of commit resolved. It is nil until first needed, and after any error.
	resolver *resolve.Shard
	resolved string
	// fetchErr is the outcome of the last fetch.
	fetchErr error
	// lastTip is what the last good fetch showed. If unconfirmed, it is recorded only when the next shows it too.
	lastTip     string
	unconfirmed bool
}

// Poll fetches once and records what is new. A failure that may pass is shown in the state
// store, and the next poll tries again. It returns an error only if trying again cannot help.
func (r *Recorder) Poll(ctx context.Context) error {
	empty := r.Store.Summary().Head == ""
	tip, err := r.Git.Fetch(ctx)
	r.fetchErr = err
	r.Store.SetLive(func(live *statestore.Live) { live.GitEmpty = empty && errors.Is(err, gitsource.ErrEmpty) })
	if shown := r.Store.Live().DiskProblem; r.Store.NoteDisk(err) {
		if shown == "" {
			r.Logger.Error("could not fetch, since the disk is full", "reason", err)
		}
		r.FetchFailed()
		r.Store.SetLive(func(live *statestore.Live) { live.GitProblem = "" })
		return nil
	} else if err != nil {
		// If nothing has ever been recorded, a refusal most likely means a mistake in the flags.
		refused := errors.Is(err, gitsource.ErrNoBranch) || errors.Is(err, gitsource.ErrNotFound) || errors.Is(err, gitsource.ErrDenied)
		if ctx.Err() != nil || empty && refused {
			return err
		}
		r.FetchFailed()
		r.show("could not fetch", err, func(live *statestore.Live) *string { return &live.GitProblem })
		return nil
	}
	if r.Store.Live().GitProblem != "" {
		r.Logger.Info("Git answers again")
	}
	r.Store.SetLive(func(live *statestore.Live) { live.GitProblem, live.FetchedAt = "", r.Store.Now() })

	err = r.catchUp(ctx, tip)
	_, misconfigured := errors.AsType[flagError](err)
	switch {
	case r.unconfirmed: // the journal is not known to be up to date
	case misconfigured, err != nil && (ctx.Err() != nil || r.Store.Err() != nil):
		return err
	case err != nil:
		r.show("commits are not being recorded", err, func(live *statestore.Live) *string { return &live.Stalled })
	default:
		r.Store.SetLive(func(live *statestore.Live) { live.Fresh, live.Stalled, live.Backlog = true, "", 0 })
	}
	return nil
}

// flagError is a mistake that only a restart with other flags can fix.
type flagError struct{ error }

// show puts a failure in a field of the live status, and logs it unless it is there already.
func (r *Recorder) show(message string, err error, field func(*statestore.Live) *string) {
	if live := r.Store.Live(); *field(&live) != err.Error() {
		r.Logger.Error(message, "reason", err)
	}
	r.Store.SetLive(func(live *statestore.Live) { *field(live) = err.Error() })
}

// catchUp records the commits from the journal's head to the tip.
func (r *Recorder) catchUp(ctx context.Context, tip string) error {
	summary, seenBefore := r.Store.Summary(), tip == r.lastTip
	r.lastTip, r.unconfirmed = tip, false
	if tip == summary.Head && r.resolver != nil && !summary.Behind {
		return nil
	}
	span, err := r.span(ctx, summary, tip)
	if err != nil {
		return err
	}
	if r.unconfirmed = !seenBefore && r.movesBack(ctx, span, summary.Head, tip); r.unconfirmed {
		r.Logger.Info("the branch seems to have moved back; waiting for a second fetch to confirm it", "tip", tip)
		return nil
	}
	var untrusted error
	if r.RequireSignatures {
		untrusted = r.vet(ctx, &span, summary.Head, tip)
	}
	if err := r.record(ctx, summary, span); err != nil {
		r.resolver = nil // it may be ahead of the journal
		return err
	}
	return untrusted
}

// movesBack reports whether a tip is an earlier one, or an ancestor of the head. A replica or a cache
// that is behind gives the same answer as such a force-push, and recording it would deploy old versions.
func (r *Recorder) movesBack(ctx context.Context, s span, head, tip string) bool {
	if head == "" || head == tip {
		return false
	}
	if _, err := r.Store.Commit(tip); err == nil {
		return true
	} else if !s.rewritten {
		return false
	}
	_, diverged, err := r.Git.Between(ctx, tip, head)
	return err == nil && !diverged
}

// span is a run of commits to record.
type span struct {
	commits []pending
	// rewritten says that the first commit does not descend from the head.
	rewritten bool
	// importing says that all but the last are history, on which no status is posted.
	importing bool
}

// pending is a commit to record, with the outcome of checking its signature.
type pending struct {
	sha      string
	signer   string
	accepted bool
}

func (s *span) add(shas ...string) {
	for _, sha := range shas {
		s.commits = append(s.commits, pending{sha: sha})
	}
}

func (r *Recorder) span(ctx context.Context, summary state.Summary, tip string) (s span, err error) {
	switch {
	case summary.Head == tip:
		return s, nil
	case summary.Head == "":
		return r.firstSpan(ctx, tip)
	case summary.Behind:
		last, err := r.Store.Commits(0, 1)
		if err != nil {
			return s, err
		}
		s.importing = last[0].Imported // an import that was interrupted is still an import
	}
	shas, rewritten, err := r.Git.Between(ctx, summary.Head, tip)
	s.add(shas...)
	s.rewritten = rewritten
	return s, err
}

// firstSpan starts an empty journal at the tip, or at Since.
func (r *Recorder) firstSpan(ctx context.Context, tip string) (s span, err error) {
	nothing := gitsource.Filter{Dir: func(string) bool { return false }, File: func(string) bool { return false }}
	if _, err := r.Git.Changes("", tip, r.Source.Path, nothing); errors.Is(err, gitsource.ErrNoPath) {
		return s, flagError{errors.New(r.noPath(tip))}
	}
	if r.Since == "" {
		s.add(tip)
		return s, nil
	}
	first, err := r.Git.Locate(ctx, r.Since)
	if err != nil {
		if err = fmt.Errorf("--since %s: %w", r.Since, err); errors.Is(err, gitsource.ErrUnknownCommit) {
			err = flagError{err}
		}
		return s, err
	}
	shas, rewritten, err := r.Git.Between(ctx, first, tip)
	if rewritten {
		return s, flagError{fmt.Errorf("--since %s is not in the history of branch %s", r.Since, r.Source.Branch)}
	}
	s.add(first)
	s.add(shas...)
	s.importing = true
	return s, err
}

func (r *Recorder) noPath(sha string) string {
	return fmt.Sprintf("--path %s is not a folder in commit %s of branch %s", r.Source.Path, state.Short(sha), r.Source.Branch)
}
