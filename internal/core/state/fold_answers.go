package state

import "slices"

// The life of an answer: it opens pending, may suffer a setback (a failure that a
// later Ready overturns), and ends settled. Only these functions move a tally.

// open makes a commit await a service.
func (f *fold) open(service *Service, awaited Awaited) {
	awaited.State = Pending
	commit := f.commit(awaited.Commit)
	commit.Tally.Pending++
	commit.Awaiting++
	f.answering[service.Key] = true
	service.Awaited = append(service.Awaited, awaited)
	f.effects.Results = append(f.effects.Results, CommitResult{awaited.Commit, awaited.Result})
}

// setBack fails a pending answer in a way that a later Ready overturns.
func (f *fold) setBack(awaited *Awaited, detail string) {
	if awaited.State != Pending {
		return
	}
	commit := f.move(awaited, Failure, detail)
	if commit.Setback == "" {
		commit.Setback = awaited.reason()
	}
}

// settle gives their last word to the answers that chosen picks.
func (f *fold) settle(service *Service, chosen func(Awaited) bool, verdict Verdict, detail string) {
	service.Awaited = slices.DeleteFunc(service.Awaited, func(awaited Awaited) bool {
		if !chosen(awaited) {
			return false
		}
		commit := f.commit(awaited.Commit)
		commit.Awaiting--
		if commit.Setback == awaited.reason() {
			commit.Setback = ""
		}
		// An answer that had already failed is not excused by being replaced.
		if verdict != Superseded || awaited.State != Failure {
			f.move(&awaited, verdict, detail)
		}
		switch {
		case awaited.State == Failure && commit.Failure == "":
			commit.Failure = awaited.reason()
		case awaited.State == Superseded && commit.SupersededBy == "":
			commit.SupersededBy = f.state.Head
		case awaited.Detail == storedNotRun:
			commit.Stored++
		}
		return true
	})
}

func (f *fold) move(awaited *Awaited, verdict Verdict, detail string) *Commit {
	commit := f.commit(awaited.Commit)
	commit.Tally.add(awaited.State, -1)
	commit.Tally.add(verdict, 1)
	awaited.State, awaited.Detail = verdict, detail
	f.effects.Results = append(f.effects.Results, CommitResult{awaited.Commit, awaited.Result})
	return commit
}

func (a Result) reason() string { return a.Name + ": " + a.Detail }

func every(Awaited) bool { return true }
