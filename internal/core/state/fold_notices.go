package state

import (
	"maps"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// A notice is owed by the event that brings the news, to the receivers that the journal has at that
// moment. So a receiver never hears of what happened before it was added, however the views are rebuilt.

// news is one thing that an event did to a commit. A project of "" concerns every receiver.
type news struct {
	commit  uint64
	project string
	outcome NoticeOutcome
}

// start is what the fold knew before an event, as far as notices need it.
type start struct {
	head string
	// results counts those that earlier events of the batch left in the effects.
	results int
}

// oweNotices runs once an event has made its changes, and before the commits are saved.
func (f *fold) oweNotices(event Event, before start) {
	// What is adopted from a live resource happened under another journal.
	if _, adopted := event.(Adopted); adopted || len(f.state.Receivers) == 0 {
		return
	}
	all := slices.Concat(f.failures(event, before), f.successes())
	all = slices.DeleteFunc(slices.Compact(all), func(n news) bool { return f.commit(n.commit).Imported })
	if len(all) == 0 {
		return
	}
	for _, receiver := range f.state.Receivers {
		scope := receiver.Scope()
		for _, n := range all {
			if receiver.Wants(n.outcome) && scope.Has(n.project) && f.state.Receiver(receiver.Name).isNews(n) {
				f.editReceiver(receiver.Name, func(r *Receiver) { r.owe(OwedNotice{n.commit, n.outcome, f.stamp.Time}) })
			}
		}
	}
}

func (f *fold) failures(event Event, before start) (found []news) {
	// The head is recorded again when a new release or new flags read it differently.
	// It then takes over every failure that still stands, and those are not news.
	recorded, isCommit := event.(CommitRecorded)
	again := isCommit && recorded.Commit.SHA == before.head

	for _, r := range f.effects.Results[before.results:] {
		if r.Result.State != Failure || again && len(r.Result.Kinds) == 0 {
			continue
		}
		outcome := f.state.Service(r.Result.Key()).failureOutcome(r.Result)
		if r.Result.Waiting && f.state.Service(r.Result.Key()).halted() || f.commit(r.Commit).Halt != "" {
			outcome = NoticeHalted
		}
		// A result that had failed already, and only has a new reason, leaves the tally as it was.
		if was := f.state.open[r.Commit]; outcome != NoticeFailed || was == nil || f.commit(r.Commit).Tally.Failed > was.Tally.Failed {
			found = append(found, news{r.Commit, r.Result.ProjectID, outcome})
		}
	}
	if !isCommit {
		return found
	}
	problems := f.commit(f.state.Commits).Problems
	if again {
		problems = recorded.Problems
	}
	for _, problem := range problems {
		found = append(found, news{f.state.Commits, problem.Project(), NoticeFailed})
	}
	return found
}

// failureOutcome says which kind of failure one of the service's failed results is.
func (s *Service) failureOutcome(result Result) NoticeOutcome {
	switch {
	case s.Rollback != nil && result.Detail == s.Rollback.failure():
		return NoticeRolledBack
	case s.DeletionHeld():
		return NoticeHeld
	default:
		return NoticeFailed
	}
}

func (s *Service) halted() bool { return s.Wanted != nil && s.Wanted.Blocked.For == ForHalt }

// successes are owed whatever a receiver's projects, since a commit's earlier results are no longer in memory.
func (f *fold) successes() (found []news) {
	for _, number := range slices.Sorted(maps.Keys(f.commits)) {
		commit, was := f.commits[number], f.state.open[number]
		if commit.Verdict() == Succeeded && commit.Tally.Total() > 0 && (was == nil || was.Verdict() != Succeeded) {
			found = append(found, news{number, "", NoticeSucceeded})
		}
	}
	return found
}

// isNews reports whether something adds to what the receiver is owed, or has been told.
func (r Receiver) isNews(n news) bool {
	if !slices.Contains(r.Unrecovered, n.commit) {
		return true
	}
	i := r.index(n.commit, NoticeFailed)
	if n.outcome == NoticeSucceeded {
		return i >= 0 || !r.Wants(NoticeRecovered) // otherwise its recovery says so
	}
	return i >= 0 && slices.Index(FailureOutcomes(), n.outcome) > slices.Index(FailureOutcomes(), r.Owed[i].Outcome)
}

func (r *Receiver) owe(notice OwedNotice) {
	if i := r.index(notice.Commit, notice.Outcome); i >= 0 {
		r.Owed[i].Outcome = notice.Outcome
		return
	}
	r.Owed = append(r.Owed, notice)
	if len(r.Owed) > MaxNotices {
		// The oldest success makes room, or else the oldest failure. Nobody hears of that one's recovery.
		i := max(0, slices.IndexFunc(r.Owed, func(n OwedNotice) bool { return n.Outcome == NoticeSucceeded }))
		if r.Owed[i].Outcome.IsFailure() {
			r.forget(r.Owed[i].Commit)
		}
		r.Owed, r.Dropped = slices.Delete(r.Owed, i, i+1), r.Dropped+1
	}
	if notice.Outcome.IsFailure() {
		r.Unrecovered = append(r.Unrecovered, notice.Commit)
		r.Unrecovered = r.Unrecovered[max(0, len(r.Unrecovered)-MaxNotices):]
	}
}

// Recovered reports whether nothing is left of a failure: each of these services runs
// what Git asks for, or is gone, and none of the files of these problems is still bad.
func (s *State) Recovered(keys []manifest.Key, problems []manifest.Problem) bool {
	stillBad := slices.ContainsFunc(s.Faults.Files, func(fault manifest.FileFault) bool { return fault.InFileOf(problems) })
	return !stillBad && !slices.ContainsFunc(keys, func(key manifest.Key) bool { return s.Service(key).unsettled() })
}

// unsettled reports whether the service is in trouble, or has yet to show that it is not.
func (s *Service) unsettled() bool {
	if s.DiffersFromGit() || s.BlockedChange != nil || len(s.Awaited) > 0 || s.Wanted != nil || s.Baking() {
		return true
	}
	if !s.InGit() {
		return false
	}
	// A pause stops a failing version, and proves nothing about it.
	return !s.Current || s.Report.Lifecycle != Ready && (s.Report.Lifecycle != Paused || s.Outcome() == OutcomeFailed)
}
