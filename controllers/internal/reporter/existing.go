package reporter

import (
	"context"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/forge"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// keepExisting reports whether the commit status on the forge should stay, so that ours
// is not posted. It asks the forge only where the journal may not know: a failed post
// may have arrived after all, or another process may have deployed the commit.
func (r *reporter) keepExisting(ctx context.Context, commit *state.Commit, ours forge.Status) (bool, error) {
	_, retrying := r.failing[commit.Number]
	if !retrying && !r.predatesStart(commit) {
		return false, nil
	}
	// If the commit was deployed before, and nothing has been posted for this
	// deployment yet, then what the forge shows is about the earlier one.
	outdated := r.repeats[commit.Number] && commit.Delivered == ""
	// Pending and superseded say only that we saw no outcome. Another process may have seen one.
	sawNoOutcome := ours.Verdict == state.Pending || ours.Verdict == state.Superseded
	forgeMayKnowBetter := sawNoOutcome && r.predatesStart(commit) && !outdated

	existing, err := r.Forge.Status(ctx, commit.SHA, r.Name)
	if err != nil {
		class, _ := forge.Classify(err)
		if class == forge.Throttled || class != forge.Refused && forgeMayKnowBetter {
			return false, err
		}
		return false, nil // posting twice is better than never
	}
	if existing.Verdict != ours.Verdict {
		hasOutcome := existing.Verdict != "" && existing.Verdict != state.Pending
		return forgeMayKnowBetter && hasOutcome, nil
	}
	// An earlier deployment may have come to the same outcome for another reason.
	reasonMatters := outdated && ours.Verdict != state.Pending || r.topicChanged(commit)
	return !reasonMatters || existing.Description == forge.Describe(ours.Description), nil
}

// predatesStart reports whether a commit was in Git before this process started, so that another may have posted on it.
func (r *reporter) predatesStart(commit *state.Commit) bool {
	return commit.Backlog || commit.Number <= r.lastBeforeStart
}

// loadRepeats makes sure that r.repeats covers a commit, if keepExisting will need it.
func (r *reporter) loadRepeats(commit *state.Commit) (err error) {
	if _, known := r.repeats[commit.Number]; !known && r.predatesStart(commit) {
		r.repeats, err = findRepeats(r.Store)
	}
	return err
}

// historyPage is how many commits are read from the journal at a time.
const historyPage = 512

// repeats says, by a commit's number, whether the same SHA may have been deployed before.
type repeats map[uint64]bool

// findRepeats covers all open commits in one pass, newest first, so that a long backlog reads the history only once.
func findRepeats(store *statestore.Store) (repeats, error) {
	var oldest uint64
	store.Read(func(s *state.State) {
		if s.LastRewrite != 0 {
			return
		}
		// With no force-push, a SHA is recorded twice only when the head is read
		// again. So it is enough to look one commit behind each open one.
		oldest = s.Commits
		for open := range s.OpenCommits() {
			oldest = min(oldest, open.Number-1)
		}
	})
	found, later := repeats{}, map[string]*state.Commit{}
	for before := uint64(0); ; {
		page, err := store.Commits(before, historyPage)
		if err != nil || len(page) == 0 {
			return found, err
		}
		for _, commit := range page {
			found.mark(commit, later)
			if commit.Open() {
				found[commit.Number], later[commit.SHA] = commit.Rewrote != "", commit
			}
			if before = commit.Number; before <= oldest {
				return found, nil
			}
		}
	}
}

// mark marks those of the later commits that may be repeats, given an earlier one.
func (r repeats) mark(earlier *state.Commit, later map[string]*state.Commit) {
	if same := later[earlier.SHA]; same != nil {
		r[same.Number] = true
	}
	if earlier.Rewrote == "" {
		return
	}
	// A force-push may have removed commits that this journal never saw. Any commit
	// that is older than the force-push could be one of those, pushed again.
	for _, commit := range later {
		if !commit.CommittedAt.After(earlier.RecordedAt) {
			r[commit.Number] = true
		}
	}
}
