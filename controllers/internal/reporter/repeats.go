package reporter

import (
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// historyPage is how many recordings are read at a time.
const historyPage = 512

// repeats says, by a commit's number, whether it may have been deployed before this recording of it.
type repeats map[uint64]bool

// findRepeats answers for all open commits in one pass, newest first, so that a long backlog reads the history once.
func findRepeats(l *statestore.Store) (repeats, error) {
	var oldest uint64
	l.Read(func(s *state.State) {
		if s.LastRewrite != 0 {
			return
		}
		// With no force-push, a SHA comes again only as the head that is read again, right after itself.
		oldest = s.Commits
		for open := range s.OpenCommits() {
			oldest = min(oldest, open.Number-1)
		}
	})
	found, later := repeats{}, map[string]*state.Commit{}
	for before := uint64(0); ; {
		page, err := l.Commits(before, historyPage)
		if err != nil || len(page) == 0 {
			return found, err
		}
		for _, recording := range page {
			found.note(recording, later)
			if recording.Open() {
				found[recording.Number], later[recording.SHA] = recording.Rewrote != "", recording
			}
			if before = recording.Number; before <= oldest {
				return found, nil
			}
		}
	}
}

// note marks the later commits that an earlier recording shows may be back.
func (r repeats) note(earlier *state.Commit, later map[string]*state.Commit) {
	if same := later[earlier.SHA]; same != nil {
		r[same.Number] = true
	}
	if earlier.Rewrote == "" {
		return
	}
	// A force-push can also withdraw commits that this journal never had, but none that was made after it.
	for _, commit := range later {
		if !commit.CommittedAt.After(earlier.RecordedAt) {
			r[commit.Number] = true
		}
	}
}
