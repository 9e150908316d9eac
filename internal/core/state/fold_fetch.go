package state

import (
	"cmp"
	"slices"
)

// joinFetch makes a commit part of the fetch that is being recorded, or the start of one.
// Imported history is part of none: what went wrong in it is not this deployment's concern.
func (f *fold) joinFetch(commit *Commit, faults Faults) {
	if commit.Rules == 0 || commit.Imported {
		return
	}
	fetch := &f.summary().Fetch
	fetch.First = cmp.Or(fetch.First, commit.Number)

	var stillBad []BadFile
	for _, fault := range faults.Files {
		known := slices.IndexFunc(fetch.BadFiles, func(bad BadFile) bool { return bad.Path == fault.Path })
		if known >= 0 {
			stillBad = append(stillBad, fetch.BadFiles[known])
		} else if len(fault.Problems) > 0 && slices.Contains(commit.Problems, fault.Problems[0]) {
			stillBad = append(stillBad, BadFile{fault.Path, fault.Project, Blame{commit.SHA, fault.Problems[0].String()}})
		}
	}
	fetch.BadFiles = stillBad
}

// endFetch is called once the head is the last commit of its fetch. Several says that it took more than one event.
func (f *fold) endFetch(several bool) {
	fetch := f.state.Fetch
	f.summary().Fetch = OpenFetch{}
	if fetch.Deletes {
		f.startHandover(fetch)
	}
	if fetch.First != 0 && several {
		f.coverFetch(fetch)
	}
}

// coverFetch gives the head an overall verdict, over what the earlier commits of its fetch left unresolved.
func (f *fold) coverFetch(fetch OpenFetch) {
	covered, head := &Fetch{First: fetch.First}, f.state.Commits
	failed := func(blame Blame) {
		if blame.SHA != f.state.Head {
			covered.Tally.Failed++
			covered.blame(blame.SHA, blame.Reason)
		}
	}
	for _, bad := range fetch.BadFiles {
		failed(bad.Blame)
	}
	// The head can be closed only if the branch was rewound to the middle of a fetch.
	last := f.commit(head)
	isEarlier := func(a Awaited) bool { return last != nil && fetch.First <= a.Commit && a.Commit < head }
	f.editEach(func(s *Service) bool { return s.FailedInFetch != nil || slices.ContainsFunc(s.Awaited, isEarlier) }, func(service *Service) {
		if service.FailedInFetch != nil {
			failed(*service.FailedInFetch)
			service.FailedInFetch = nil
		}
		for i := range service.Awaited {
			if awaited := &service.Awaited[i]; isEarlier(*awaited) {
				awaited.CoveredBy = head
				covered.Awaiting++
				covered.Tally.add(awaited.State, 1)
				if awaited.State == Failure {
					covered.blame(f.commit(awaited.Commit).SHA, awaited.reason())
				}
			}
		}
	})
	if last != nil {
		last.Fetch = covered
	}
}
