package state

import (
	"maps"
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// deadlineFactor times a service's rollout deadline is how long a commit waits for it.
// The operator gives up after one deadline, so its own report normally comes first.
const deadlineFactor = 2

const handsOffDetail = "not written: the hands-off override is set"

func (e CommitRecorded) fold(f *fold) {
	summary := f.summary()
	summary.Commits++
	summary.Head = e.Commit.SHA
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

	f.plan(e.Plan, e.Behind, func(service *Service, change Change) {
		before := *service
		f.change(service, change)
		f.addChangeToHistory(service, change, commit, service.Generation != before.Generation)
		// Restoring a held service changes no resource, but succeeds only once it is reported running.
		resumed := service.InGit() && (before.Presence == Held || before.Presence == Released)
		if len(change.Kinds) > 0 || resumed {
			f.await(service, change, commit, &before)
		}
	})
	commit.RootDigest = summary.RootDigest
	if e.Replaces {
		f.takeOverUnresolved(commit)
	}
}

func (e HeadReread) fold(f *fold) { f.plan(e.Plan, e.Behind, f.change) }

func (f *fold) plan(plan Plan, behind bool, apply func(*Service, Change)) {
	summary := f.summary()
	summary.Behind, summary.Faults = behind, plan.Faults
	if plan.Settings != nil {
		summary.Settings = *plan.Settings
	}
	for _, change := range plan.Changes {
		f.edit(change.Key, func(service *Service) { apply(service, change) })
	}
	summary.RootDigest = f.state.root.Digest()
}

// takeOverUnresolved extends a commit's verdict to every bad file, and to every unresolved
// service that it did not change. Otherwise amending a failed commit would turn it green.
func (f *fold) takeOverUnresolved(commit *Commit) {
	problems := slices.Clone(commit.Problems)
	for _, fault := range f.state.Faults.Files {
		problems = append(problems, fault.Problems...)
	}
	for _, key := range slices.SortedFunc(maps.Keys(f.state.services), manifest.Key.Compare) {
		service := f.state.Service(key)
		if service.Fault != nil {
			problems = append(problems, service.Fault.Problems...)
		}
		failure := service.lastingFailure()
		if !f.awaited[key] && service.Listed() && (failure != "" || len(service.Awaited) > 0) {
			f.edit(key, func(after *Service) { f.await(after, Change{Failure: failure}, commit, service) })
		}
	}
	commit.Problems = manifest.SortProblems(problems)
}

// lastingFailure is why the service will not become what Git asks for, or "" if nothing prevents it.
func (s *Service) lastingFailure() string {
	switch {
	case s.Presence == Held:
		return "deletion held"
	case s.InGit() && s.Rollback != nil:
		return s.Rollback.failure()
	default:
		return s.Unwritable()
	}
}

func (f *fold) change(service *Service, change Change) {
	before, sha := *service, f.state.Head
	service.Desired = change.Desired
	if change.Asked != nil {
		service.Asked = change.Asked
		f.effects.Contents = append(f.effects.Contents, change.Asked)
	}
	newGeneration := service.Generation != before.Generation
	if newGeneration {
		service.Rollback = nil
	}
	if service.Presence == Deleted && before.Presence != Deleted {
		// A service that comes back is a first deployment, with nothing to roll back to.
		service.LastReady, service.Gone = nil, false
	}
	if newGeneration || service.Presence == Deleted {
		if service.Outcome() == "" {
			f.setOutcome(service, OutcomeSuperseded, "by "+Short(sha))
		}
		service.FirstEntry = nil
	}
	if slices.ContainsFunc(change.Kinds, Kind.writes) || service.RestartedAt != before.RestartedAt {
		service.Commit = sha
		f.revise(service)
	} else if service.InGit() != before.InGit() {
		service.Revision = f.stamp.Sequence // writing stops or starts again, with the same intent
	}

	f.finish(service, func(a Awaited) bool { return !service.stillAimsFor(a) }, Superseded, "superseded by "+Short(sha))
}

// writes reports whether a change of this kind concerns the resource.
func (k Kind) writes() bool { return k != KindRejected && k != KindDeletionHeld }

// stillAimsFor reports whether the service is still on its way to an earlier commit's goal.
func (s *Service) stillAimsFor(a Awaited) bool {
	if a.Goal.Gone {
		return s.Presence == Deleted
	}
	sameRollout := s.InGit() && s.Refusal == "" && s.Generation == a.Generation
	samePause := a.Goal.Stopped == (s.State.Paused || s.State.Suspended)
	exposureUndone := a.Goal.Routed && !s.State.Exposed || a.Goal.Unrouted && s.State.Exposed
	return sameRollout && samePause && !exposureUndone
}

// addChangeToHistory adds an entry for each kind of a change.
func (f *fold) addChangeToHistory(service *Service, change Change, commit *Commit, newGeneration bool) {
	for _, kind := range change.Kinds {
		detail := ""
		switch kind {
		case KindRejected, KindDeletionHeld:
			detail = change.Failure
		case KindRefused:
			detail = service.Refusal
		}
		entry := f.addHistory(service, kind, commit.SHA, commit.Author, detail)
		if newGeneration && service.FirstEntry == nil {
			service.FirstEntry = entry
		}
	}
	if service.Refusal != "" {
		f.setOutcome(service, OutcomeRefused, service.Refusal)
	}
}

// await opens the service's result in a commit, and fails it at once if it cannot succeed.
func (f *fold) await(service *Service, change Change, commit *Commit, before *Service) {
	awaited := Awaited{
		Commit: commit.Number,
		Result: Result{
			ProjectID: service.Key.Project, Name: service.Key.Name, Kinds: append([]Kind{}, change.Kinds...), Generation: service.Generation,
		},
		Goal: Goal{
			Gone:     service.Presence == Deleted,
			Stopped:  service.State.Paused || service.State.Suspended,
			Routed:   slices.Contains(change.Kinds, KindExposed),
			Unrouted: slices.Contains(change.Kinds, KindUnexposed),
		},
	}
	if len(change.Kinds) == 0 {
		awaited.Goal.Routed = slices.ContainsFunc(service.Awaited, func(a Awaited) bool { return a.Goal.Routed })
	}
	if service.Asked != nil {
		awaited.Image = service.Content().Service.Image
		awaited.Deadline = f.stamp.Time.Add(service.timeout())
	}
	if service.InGit() {
		awaited.Digest = service.Asked.Digest
	}
	if before.Presence != Deleted {
		awaited.PreviousDigest = before.Asked.digest()
	}
	f.open(service, awaited)

	failure := change.Failure
	switch {
	case failure != "":
	case service.Override == OverrideHandsOff:
		failure = handsOffDetail
	default:
		failure = service.Unwritable()
	}
	if failure != "" {
		f.finish(service, func(a Awaited) bool { return a.Commit == commit.Number }, Failure, failure)
	}
}

// timeout is how long a commit waits for the service to reach its goal.
func (s *Service) timeout() time.Duration {
	return deadlineFactor * s.Asked.Service.RolloutDeadline()
}
