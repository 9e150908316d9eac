package statestore

import (
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/journal"
)

// SetReceivers records who hears of what happens from now on, unless the journal says so already.
func (s *Store) SetReceivers(subscriptions []state.Subscription) error {
	if slices.EqualFunc(subscriptions, s.Summary().Receivers, func(a state.Subscription, b state.Receiver) bool { return a.Equal(b.Subscription) }) {
		return nil
	}
	return s.Record(state.ReceiversSet{Receivers: subscriptions})
}

// SetReceiverProblem shows why a receiver took no notice; "" clears it. It reports whether that is a change.
func (s *Store) SetReceiverProblem(name, problem string) (changed bool) {
	s.liveMu.Lock()
	changed = s.receiverProblems[name] != problem
	s.receiverProblems[name] = problem
	s.liveMu.Unlock()
	if changed {
		s.watchers.changed.Fire()
	}
	return changed
}

// Receivers describes each receiver, in the order of their file.
func (s *Store) Receivers() []state.ReceiverStatus {
	receivers := s.Summary().Receivers
	s.liveMu.RLock()
	defer s.liveMu.RUnlock()
	statuses := make([]state.ReceiverStatus, len(receivers))
	for i, r := range receivers {
		statuses[i] = state.ReceiverStatus{Name: r.Name, Error: s.receiverProblems[r.Name], Owed: len(r.Owed), Dropped: r.Dropped}
	}
	return statuses
}

// Recording returns a commit by its number with its services' results, both as of one instant.
func (s *Store) Recording(commitNumber uint64) (commit *state.Commit, results []state.Result, err error) {
	err = s.journal.Read(func(snapshot *journal.Snapshot) error {
		if commit, err = commitAt(snapshot, commitNumber); err == nil {
			results, err = list[state.Result](snapshot, resultsOf(commitNumber), 0)
		}
		return err
	})
	return commit, results, err
}
