package state

import (
	"cmp"
	"slices"
)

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
// One that has failed already keeps its reason, unless that was an obstacle.
func (f *fold) setBack(awaited *Awaited, detail string) {
	if awaited.State != Pending && !awaited.Obstructed {
		return
	}
	replaced := awaited.reason()
	awaited.Obstructed = false
	commit := f.setVerdict(awaited, Failure, detail)
	if commit.Setback == replaced {
		commit.Setback = ""
	}
	commit.Setback = cmp.Or(commit.Setback, awaited.reason())
}

// finish gives a final verdict to each awaited result that matches, and stops tracking it.
func (f *fold) finish(service *Service, matches func(Awaited) bool, verdict Verdict, detail string) {
	service.Awaited = slices.DeleteFunc(service.Awaited, func(awaited Awaited) bool {
		if !matches(awaited) {
			return false
		}
		commit := f.commit(awaited.Commit)
		if commit.Setback == awaited.reason() {
			commit.Setback = ""
		}
		// A result that has failed stays failed when a later commit replaces it.
		if verdict != Superseded || awaited.State != Failure {
			f.setVerdict(&awaited, verdict, detail)
		}
		commit.finish(awaited.Result, f.state.Head)
		if awaited.CoveredBy != 0 {
			f.commit(awaited.CoveredBy).Fetch.finish(awaited.Result, f.state.Head)
		}
		if awaited.State == Failure {
			commit.Failure = cmp.Or(commit.Failure, awaited.reason())
			if f.state.Fetch.has(awaited.Commit) && f.state.Behind {
				service.FailedInFetch = &Blame{commit.SHA, awaited.reason()}
			}
		}
		return true
	})
}

// finish counts a result that has its final verdict.
func (p *Progress) finish(result Result, head string) {
	p.Awaiting--
	switch {
	case result.State == Superseded:
		p.SupersededBy = cmp.Or(p.SupersededBy, head)
	case result.Detail == storedNotRun:
		p.Stored++
	case result.Detail == scheduledNotRun:
		p.Scheduled++
	}
}

// setVerdict changes a result, in its commit and in the last commit of its fetch. It returns the first.
func (f *fold) setVerdict(awaited *Awaited, verdict Verdict, detail string) *Commit {
	commit, before := f.commit(awaited.Commit), awaited.Result
	awaited.State, awaited.Detail = verdict, detail
	f.effects.Results = append(f.effects.Results, CommitResult{awaited.Commit, awaited.Result})
	commit.Tally.move(before.State, verdict)
	if awaited.CoveredBy == 0 {
		return commit
	}
	fetch := f.commit(awaited.CoveredBy).Fetch
	fetch.Tally.move(before.State, verdict)
	if before.State == Failure {
		fetch.excuse(commit.SHA, before.reason())
	}
	if verdict == Failure {
		fetch.blame(commit.SHA, awaited.reason())
	}
	return commit
}

func (r Result) reason() string { return r.Name + ": " + r.Detail }

func every(Awaited) bool { return true }
