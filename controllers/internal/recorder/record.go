package recorder

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

const (
	// groupWeight is how many commits and changed services are written in one synced batch while catching up.
	groupWeight = 2048
	// progressEvery is how often a long catch-up says how far it is.
	progressEvery = 2 * time.Second
	// loggedProblems bounds the lines that one commit can put in the log.
	loggedProblems = 10
)

// resolvedCommit is a commit that lacks only its plan, which is made with the state store locked.
type resolvedCommit struct {
	event      state.CommitRecorded
	resolution manifest.Resolution
}

// record appends a span to the journal. All but its last commit are marked Behind,
// which keeps the states between from being projected.
func (r *Recorder) record(ctx context.Context, summary state.Summary, s span) (err error) {
	if err := r.reread(summary, len(s.commits) > 0); err != nil {
		return err
	}
	// In a long catch-up, one group is appended while the next is resolved.
	var appending errgroup.Group
	defer func() { err = cmp.Or(appending.Wait(), err) }()
	backlog, lastProgress := !r.Store.Live().Fresh, time.Now()
	var group []resolvedCommit
	var weight int
	for i, commit := range s.commits {
		if err := ctx.Err(); err != nil {
			return err
		}
		next, err := r.resolveCommit(commit)
		if err != nil {
			return err
		}
		left := len(s.commits) - i - 1
		next.event.Behind, next.event.Imported, next.event.Backlog = left > 0, s.importing && left > 0, backlog
		next.event.Report = r.Report && !next.event.Imported
		group, weight = append(group, next), weight+1+len(next.resolution.Services)
		if left > 0 && weight < groupWeight {
			continue
		}
		if err := appending.Wait(); err != nil {
			return err
		}
		full, rewritten := group, s.rewritten
		group, weight, s.rewritten = nil, 0, false
		appending.Go(func() error {
			if err := r.append(full, rewritten); err != nil {
				return err
			}
			r.Store.SetLive(func(live *statestore.Live) { live.Backlog = left })
			if time.Since(lastProgress) > progressEvery && left > 0 {
				r.Logger.Info("catching up", "recorded", i+1, "commits", len(s.commits))
				lastProgress = time.Now()
			}
			return nil
		})
	}
	return nil
}

// reread gives a new resolver the files of the journal's head. After an upgrade, or with other
// --projects, the same files can give other services, and the head is then recorded again.
// more says that newer commits follow.
func (r *Recorder) reread(summary state.Summary, more bool) error {
	// If the branch was rewound to the commit at which a catch-up was interrupted, nothing else would end that catch-up.
	endsCatchUp := summary.Behind && !more
	if r.resolver != nil && !endsCatchUp {
		return nil
	}
	r.resolver, r.resolved = resolve.NewShard(r.Source.Environment, r.Scope), ""
	if summary.Head == "" {
		return nil
	}
	head, err := r.resolveCommit(pending{sha: summary.Head})
	if errors.Is(err, gitsource.ErrUnknownCommit) {
		return nil // it was force-pushed away, and the next commit is resolved in full
	} else if err != nil {
		return err
	}
	needsVerdict := false
	err = r.Store.Update(func(tx *statestore.Tx) {
		changes := decide.Plan(tx.State, head.resolution, r.Scope)
		needsVerdict = !decide.OnlyBookkeeping(changes)
		if worthRecording := endsCatchUp || !decide.Idle(tx.State, changes); worthRecording && !needsVerdict {
			tx.Record(state.HeadReread{Behind: more, Plan: changes})
		}
	})
	if err != nil || !needsVerdict {
		return err
	}
	last, err := r.Store.Commits(0, 1)
	if err != nil {
		return err
	}
	head.event.Commit = last[0].CommitInfo
	head.event.Behind, head.event.Backlog, head.event.Replaces, head.event.Report = more, true, true, r.Report
	return r.append([]resolvedCommit{head}, false)
}

func (r *Recorder) resolveCommit(commit pending) (resolvedCommit, error) {
	info, err := r.Git.Commit(commit.sha)
	if err != nil {
		return resolvedCommit{}, err
	}
	resolution, err := r.resolve(commit.sha)
	return resolvedCommit{
		resolution: resolution,
		event: state.CommitRecorded{Commit: state.CommitInfo{
			SHA: info.SHA, Subject: info.Subject, Author: info.Author, Committer: info.Committer,
			CommittedAt: info.Time, Signer: commit.signer, Accepted: commit.accepted, MergedAuthors: r.mergedAuthors(info),
		}},
	}, err
}

// resolve moves the resolver to a commit. One that can never be read fails and changes nothing, and the
// resolver stays where it was, so that the commit which fixes it is compared with the last readable one.
func (r *Recorder) resolve(sha string) (manifest.Resolution, error) {
	resolution, err := r.apply(r.resolver, r.resolved, sha)
	// The comparison may be what is too large, or its old side may have left the clone with a force-push.
	if r.resolved != "" && (errors.Is(err, gitsource.ErrUnreadable) || errors.Is(err, gitsource.ErrUnknownCommit)) {
		resolution, err = r.apply(resolve.NewShard(r.Source.Environment, r.Scope), "", sha)
	}
	switch {
	case errors.Is(err, gitsource.ErrNoPath): // a missing folder is not an empty one
		return halted(r.noPath(sha) + ": restore it, or change the flag"), nil
	case errors.Is(err, gitsource.ErrUnreadable):
		return halted(err.Error() + "; nothing changes until a commit fixes or reverts that"), nil
	}
	return resolution, err
}

// apply gives a resolver what differs between two commits, and keeps it if that succeeds.
func (r *Recorder) apply(resolver *resolve.Shard, from, to string) (manifest.Resolution, error) {
	resolution, err := resolver.Advance(plan.Changed(r.Git, from, to, r.Source.Path), plan.Changed(r.Git, "", to, r.Source.Path))
	if err == nil {
		r.resolver, r.resolved = resolver, to
		r.Store.SetNeighbours(resolution, r.Scope)
	}
	return resolution, err
}

// halted is the resolution of a commit whose problem stops all change.
func halted(message string) manifest.Resolution {
	fault := manifest.FileFault{Path: ".", Fault: manifest.Fault{Problems: []manifest.Problem{{Message: message}}}}
	return manifest.Resolution{Halted: true, Touched: true, Faults: []manifest.FileFault{fault}}
}

// append plans and records commits in one synced batch.
func (r *Recorder) append(group []resolvedCommit, rewritten bool) error {
	rewrite := state.HistoryRewritten{From: r.Store.Summary().Head, To: group[0].event.Commit.SHA}
	err := r.Store.Update(func(tx *statestore.Tx) {
		if rewritten {
			tx.Record(rewrite)
			group[0].event.Replaces = true
		}
		for i := range group {
			group[i].event.Plan = decide.Plan(tx.State, group[i].resolution, r.Scope)
			group[i].resolution = manifest.Resolution{} // it can be as large as the fleet, and the batch is yet to be built
			tx.Record(group[i].event)
		}
	})
	if err != nil {
		return err
	}
	if rewritten {
		r.Logger.Warn("the branch was rewritten", "from", rewrite.From, "to", rewrite.To)
	}
	for _, commit := range group {
		if event := commit.event; !event.Imported {
			r.Logger.Info("recorded a commit", "commit", event.Commit.SHA, "services", len(event.Changes))
			for _, problem := range event.Problems[:min(len(event.Problems), loggedProblems)] {
				r.Logger.Warn("the commit has a problem", "commit", event.Commit.SHA, "problem", problem.String())
			}
		}
	}
	return nil
}
