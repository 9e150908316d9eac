package state

import (
	"slices"
	"time"
)

// deadlineFactor times a service's rollout deadline is how long a commit waits for it.
// The operator has the first such span to report its own verdict.
const deadlineFactor = 2

const handsOffDetail = "not written: the hands-off override is set"

func (e CommitRecorded) fold(f *fold) {
	summary := f.summary()
	summary.Commits++
	summary.Head, summary.Behind, summary.Faults = e.Commit.SHA, e.Behind, e.Faults
	if e.Settings != nil {
		summary.Settings = *e.Settings
	}
	// A forge has one status for a SHA, and it belongs to the latest recording.
	if earlier := f.commit(f.state.openSHAs[e.Commit.SHA]); earlier != nil {
		earlier.Report = false
	}
	commit := &Commit{
		Number: summary.Commits, CommitInfo: e.Commit, RecordedAt: f.stamp.Time,
		Imported: e.Imported, Backlog: e.Backlog, Report: e.Report, Rewrote: summary.RewrittenFrom, Problems: e.Problems,
	}
	summary.RewrittenFrom = ""
	f.commits[commit.Number] = commit
	f.effects.Recorded = append(f.effects.Recorded, commit)

	for _, change := range e.Changes {
		f.edit(change.Key, func(service *Service) { f.change(service, change, commit) })
	}
	commit.RootDigest = f.state.root.Digest()
	summary.RootDigest = commit.RootDigest
}

func (f *fold) change(service *Service, change Change, commit *Commit) {
	before := *service
	service.Desired = change.Desired
	if change.Asked != nil {
		service.Asked = change.Asked
		f.effects.Contents = append(f.effects.Contents, change.Asked)
	}
	renewed := service.Generation != before.Generation
	if renewed {
		service.Rollback = nil
	}
	if service.Presence == Deleted && before.Presence != Deleted {
		// A service that comes back is a first deployment, with nothing to roll back to.
		service.LastReady, service.Gone = nil, false
	}
	if renewed || service.Presence == Deleted {
		if service.Outcome() == "" {
			f.conclude(service, OutcomeSuperseded, "by "+Short(commit.SHA))
		}
		service.Opened = nil
	}
	if slices.ContainsFunc(change.Kinds, Kind.writes) || service.RestartedAt != before.RestartedAt {
		service.Commit = commit.SHA
		f.revise(service)
	} else if service.InGit() != before.InGit() {
		service.Revision = f.stamp.Sequence // writing stops or starts again, with the same intent
	}

	f.settle(service, func(a Awaited) bool { return !service.pursues(a) }, Superseded, "superseded by "+Short(commit.SHA))
	if len(change.Kinds) > 0 {
		previous := before.Asked.digest()
		if before.Presence == Deleted {
			previous = ""
		}
		f.chronicle(service, change, commit, renewed)
		f.await(service, change, commit, previous)
	}
}

// writes reports whether a change of this kind concerns the resource.
func (k Kind) writes() bool { return k != KindRejected && k != KindDeletionHeld }

// pursues reports whether the service is still on its way to an earlier commit's goal.
func (s *Service) pursues(a Awaited) bool {
	if a.Goal.Gone {
		return s.Presence == Deleted
	}
	return s.InGit() && s.Refusal == "" && s.Generation == a.Generation &&
		a.Goal.Stopped == (s.State.Paused || s.State.Suspended) &&
		(!a.Goal.Routed || s.State.Exposed) && (!a.Goal.Unrouted || !s.State.Exposed)
}

// chronicle writes a change into the service's history.
func (f *fold) chronicle(service *Service, change Change, commit *Commit, renewed bool) {
	for _, kind := range change.Kinds {
		detail := ""
		switch kind {
		case KindRejected, KindDeletionHeld:
			detail = change.Failure
		case KindRefused:
			detail = service.Refusal
		}
		entry := f.note(service, kind, commit.SHA, commit.Author, detail)
		if renewed && service.Opened == nil {
			service.Opened = entry
		}
	}
	if service.Refusal != "" {
		f.conclude(service, OutcomeRefused, service.Refusal)
	}
}

// await opens the service's answer to a commit, and fails it at once if it cannot succeed.
func (f *fold) await(service *Service, change Change, commit *Commit, previousDigest string) {
	awaited := Awaited{
		Commit: commit.Number,
		Answer: Answer{
			ProjectID: service.Key.Project, Name: service.Key.Name, Kinds: change.Kinds,
			Generation: service.Generation, PreviousDigest: previousDigest,
		},
		Goal: Goal{
			Gone:     service.Presence == Deleted,
			Stopped:  service.State.Paused || service.State.Suspended,
			Routed:   slices.Contains(change.Kinds, KindExposed),
			Unrouted: slices.Contains(change.Kinds, KindUnexposed),
		},
	}
	if service.Asked != nil {
		awaited.Image = service.Asked.Service.Image
		awaited.Deadline = f.stamp.Time.Add(service.patience())
	}
	if service.InGit() {
		awaited.Digest = service.Asked.Digest
	}
	f.open(service, awaited)

	failure := change.Failure
	switch {
	case failure != "":
	case service.Override == OverrideHandsOff:
		failure = handsOffDetail
	case !awaited.Goal.Gone:
		failure = service.Refusal
	}
	if failure != "" {
		f.settle(service, func(a Awaited) bool { return a.Commit == commit.Number }, Failure, failure)
	}
}

func (s *Service) patience() time.Duration {
	return deadlineFactor * s.Asked.Service.RolloutDeadline()
}
