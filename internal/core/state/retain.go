package state

// These rules say what must outlive the events that made it, when a journal is pruned.

const (
	// keptTargets is how many versions that are safe to return to stay in a history. One may be
	// the current version, and another may go down later.
	keptTargets = 3
	// keptFailures is how many failed versions stay, however old. An environment that comes after this one may be blocked by one.
	keptFailures = 10
	// maxKeptEntries bounds what stays of a service that has had no such version for a long time.
	maxKeptEntries = 100
)

// NeededCommits returns the numbers of the commits that sorsa may still change, or read for its own work.
func (s *State) NeededCommits() map[uint64]bool {
	needed := map[uint64]bool{s.Commits: true}
	for number := range s.open {
		needed[number] = true
	}
	for _, receiver := range s.Receivers {
		for _, notice := range receiver.Owed {
			needed[notice.Commit] = true
		}
		for _, number := range receiver.Unrecovered {
			needed[number] = true
		}
	}
	return needed
}

// NeededHistory marks the entries of the service's history, which is newest first, that RollbackTarget,
// PastOf and the gate need in order to answer as before. Of entries that tell them the same, the newest will do.
func (s *Service) NeededHistory(history []HistoryEntry) []bool {
	type fact struct {
		kind                 Kind
		outcome              Outcome
		digest, replacedDown string
	}
	needed, seen, targets := make([]bool, len(history)), map[fact]bool{}, map[string]bool{}
	// A service that went to another instance may come back, and its first entry may then still change.
	if !s.Listed() && s.Fault == nil && s.FirstEntry == nil {
		return needed
	}
	for i, entry := range history {
		first := s.FirstEntry != nil && s.FirstEntry.Sequence == entry.Sequence && s.FirstEntry.Index == entry.Index
		told := fact{entry.Kind, entry.Outcome, entry.Digest, entry.ReplacedDown}
		if enough := len(targets) == keptTargets || len(seen) >= maxKeptEntries; !first && (enough || seen[told]) {
			continue
		}
		needed[i], seen[told] = true, true
		if entry.Outcome == OutcomeReady && !PastOf(history, i).WentDown {
			targets[entry.Digest] = true
		}
	}
	for _, i := range lastFailures(history) {
		needed[i] = true
	}
	return needed
}

// lastFailures returns the places in a history of the newest versions whose last attempt failed.
func lastFailures(history []HistoryEntry) (failures []int) {
	judged := map[string]bool{}
	for i, entry := range history {
		if !entry.Judges() || judged[entry.Digest] {
			continue
		}
		if judged[entry.Digest] = true; entry.Outcome != OutcomeReady && len(failures) < keptFailures {
			failures = append(failures, i)
		}
	}
	return failures
}
