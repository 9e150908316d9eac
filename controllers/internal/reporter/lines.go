package reporter

import (
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/delivery"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// linePeriod is the least time between two readings of the lines. Each reading looks
// at every service that waits, and a large rollout changes the state far more often.
const linePeriod = time.Second

// lines holds what the gate last said of each pending commit.
type lines struct {
	of     map[uint64]delivery.Line
	readAt time.Time
	// head is the number of the last commit at that time.
	head uint64
}

// update reads the lines again, unless it is too soon. Then it returns when to come back.
func (l *lines) update(store *statestore.Store, current *state.State, now time.Time) (again time.Time) {
	if due := l.readAt.Add(linePeriod); now.Before(due) && l.head == current.Commits && len(l.of) > 0 {
		return due
	}
	*l = lines{of: map[uint64]delivery.Line{}, readAt: now, head: current.Commits}
	gate := store.Gate(current, store.Now())
	for commit := range current.OpenCommits() {
		if commit.Report && commit.Overall() == state.Pending && current.CountUnderway(commit.Number) > 0 {
			l.of[commit.Number] = gate.Line(commit.Number)
		}
	}
	return time.Time{}
}
