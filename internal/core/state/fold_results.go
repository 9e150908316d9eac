package state

import "slices"

// A result starts pending. It may become a setback, which is a failure that turns
// into success if the service reaches its goal after all. It ends when finish gives it
// a final verdict. Only the functions in this file change a commit's tally.

// open adds a pending result to a commit.
func (f *fold) open(service *Service, awaited Awaited) {
	awaited.State = Pending
	commit := f.commit(awaited.Commit)
	commit.Tally.Pending++
	commit.Awaiting++
	f.awaited[service.Key] = true
	service.Awaited = append(service.Awaited, awaited)
	f.effects.Results = append(f.effects.Results, CommitResult{awaited.Commit, awaited.Result})
}

// setBack fails a pending result, and keeps waiting for its goal.
func (f *fold) setBack(awaited *Awaited, detail string) {
	if awaited.State != Pending {
		return
	}
	commit := f.setVerdict(awaited, Failure, detail)
	if commit.Setback == "" {
		commit.Setback = awaited.reason()
	}
}

// finish gives a final verdict to each awaited result that matches, and stops tracking it.
func (f *fold) finish(service *Service, matches func(Awaited) bool, verdict Verdict, detail string) {
	service.Awaited = slices.DeleteFunc(service.Awaited, func(awaited Awaited) bool {
		if !matches(awaited) {
			return false
		}
		commit := f.commit(awaited.Commit)
		commit.Awaiting--
		if commit.Setback == awaited.reason() {
			commit.Setback = ""
		}
		// A result that has failed stays failed when a later commit replaces it.
		if verdict != Superseded || awaited.State != Failure {
			f.setVerdict(&awaited, verdict, detail)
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

func (f *fold) setVerdict(awaited *Awaited, verdict Verdict, detail string) *Commit {
	commit := f.commit(awaited.Commit)
	commit.Tally.add(awaited.State, -1)
	commit.Tally.add(verdict, 1)
	awaited.State, awaited.Detail = verdict, detail
	f.effects.Results = append(f.effects.Results, CommitResult{awaited.Commit, awaited.Result})
	return commit
}

func (r Result) reason() string { return r.Name + ": " + r.Detail }

func every(Awaited) bool { return true }
