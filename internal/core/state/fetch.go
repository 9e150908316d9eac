package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
)

// Only the last commit of a fetch is projected, and it is the one that people and
// pipelines watch. So besides its own verdict it has an overall one, which also
// covers whatever the earlier commits of that fetch left unresolved.

// Fetch is what the last commit of a fetch carries for the commits before it.
// A failure that was mended within the fetch, or a change that was replaced, is not counted.
type Fetch struct {
	// First is the number of the fetch's first commit.
	First uint64 `json:"first"`
	Progress
	// Culprits are the earlier commits that have a failure.
	Culprits []Culprit `json:"culprits,omitempty"`
}

// Culprit is a commit that fails the overall verdict of its fetch.
type Culprit struct {
	SHA string `json:"sha"`
	// Reason is that of one of its Failures, or empty if that one has recovered.
	Reason   string `json:"reason"`
	Failures int    `json:"failures"`
}

// Overall is the verdict on the commit together with the earlier ones of its fetch.
// It is what the commit status, the badge and `sorsa wait` say.
func (c *Commit) Overall() Verdict { return c.withFetch().Verdict() }

// OverallReason explains Overall in one short line.
func (c *Commit) OverallReason() string {
	if c.Fetch == nil || c.Fetch.Tally.Total() == 0 || c.Verdict() == Failure {
		return c.Reason()
	}
	if len(c.Fetch.Culprits) == 0 {
		return fmt.Sprintf("with %s: %s", phrase.Count(int(c.Number-c.Fetch.First), "earlier commit"), c.withFetch().Reason())
	}
	culprit := c.Fetch.Culprits[0]
	reason := cmp.Or(culprit.Reason, phrase.Count(culprit.Failures, "service")+" not ready")
	return fmt.Sprintf("earlier commit %s failed: %s%s", Short(culprit.SHA), reason, phrase.AndMore(c.Fetch.Tally.Failed-1))
}

// Culprit returns the SHA of the commit that makes Overall a failure, or "" if it is not one.
func (c *Commit) Culprit() string {
	switch {
	case c.Verdict() == Failure:
		return c.SHA
	case c.Overall() == Failure:
		return c.Fetch.Culprits[0].SHA
	default:
		return ""
	}
}

// withFetch returns the commit as if the results of its whole fetch were its own.
func (c *Commit) withFetch() *Commit {
	if c.Fetch == nil {
		return c
	}
	whole, earlier := *c, c.Fetch.Progress
	whole.Tally.Pending += earlier.Tally.Pending
	whole.Tally.Succeeded += earlier.Tally.Succeeded
	whole.Tally.Failed += earlier.Tally.Failed
	whole.Tally.Superseded += earlier.Tally.Superseded
	whole.Stored += earlier.Stored
	whole.Scheduled += earlier.Scheduled
	whole.SupersededBy = cmp.Or(whole.SupersededBy, earlier.SupersededBy)
	return &whole
}

func (f *Fetch) clone() *Fetch {
	if f == nil {
		return nil
	}
	clone := *f
	clone.Culprits = slices.Clone(f.Culprits)
	return &clone
}

// blame adds one failure of an earlier commit.
func (f *Fetch) blame(sha, reason string) {
	i := slices.IndexFunc(f.Culprits, func(c Culprit) bool { return c.SHA == sha })
	if i < 0 {
		i, f.Culprits = len(f.Culprits), append(f.Culprits, Culprit{SHA: sha})
	}
	f.Culprits[i].Reason = cmp.Or(f.Culprits[i].Reason, reason)
	f.Culprits[i].Failures++
}

// excuse undoes a blame.
func (f *Fetch) excuse(sha, reason string) {
	for i := range f.Culprits {
		if culprit := &f.Culprits[i]; culprit.SHA == sha {
			if culprit.Failures--; culprit.Reason == reason {
				culprit.Reason = ""
			}
		}
	}
	f.Culprits = slices.DeleteFunc(f.Culprits, func(c Culprit) bool { return c.Failures == 0 })
}

// OpenFetch is what the fold remembers of a fetch until its last commit is recorded.
type OpenFetch struct {
	// First is the number of its first commit, and identifies it.
	First uint64 `json:"first"`
	// Deletes says that one of its commits deleted a service.
	Deletes bool `json:"deletes,omitempty"`
	// BadFiles are those that its commits were blamed for, and that are still bad.
	BadFiles []BadFile `json:"badFiles,omitempty"`
}

// has reports whether a commit, which is recorded already, is one of the fetch's.
func (f OpenFetch) has(commit uint64) bool { return f.First != 0 && commit >= f.First }

// BadFile ties a file fault to the commit that was blamed for it.
type BadFile struct {
	Path    string `json:"path"`
	Project string `json:"project,omitempty"`
	Blame
}

// Blame is one failure of one commit.
type Blame struct {
	SHA    string `json:"sha"`
	Reason string `json:"reason"`
}
