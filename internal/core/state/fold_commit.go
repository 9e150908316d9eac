package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// deadlineFactor times a service's rollout deadline is how long a commit waits for it.
// The operator gives up after one deadline, so its own report normally comes first.
const deadlineFactor = 2

// HandsOffDetail is why nothing is written to a service under the hands-off override.
const HandsOffDetail = "not written: the hands-off override is set"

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
		Imported: e.Imported, Backlog: e.Backlog, Report: e.Report, Rewrote: summary.RewrittenFrom, Problems: e.Problems, Rules: e.Rules,
	}
	summary.RewrittenFrom = ""
	f.commits[commit.Number] = commit
	f.effects.Recorded = append(f.effects.Recorded, commit)

	f.joinFetch(commit, e.Faults)
	domain := summary.Settings.BaseDomain

	f.plan(e.Plan, e.Behind, func(service *Service, change Change) {
		before, origin := *service, HistoryEntry{Commit: commit.SHA, Actor: commit.Author, MergedAuthors: commit.MergedAuthors}
		// After a force-push, the blocked commit may no longer be on the branch.
		if blocked := service.BlockedChange; change.Unblocked && !e.Replaces {
			origin = HistoryEntry{Commit: blocked.Commit, Actor: blocked.Author, MergedAuthors: blocked.MergedAuthors, Detail: "blocked until " + Short(commit.SHA)}
		}
		// If the change replaces one of its own fetch that waited for the route, it waits for the route in that one's place.
		routed := slices.ContainsFunc(service.Awaited, func(a Awaited) bool { return a.Goal.Routed && summary.Fetch.has(a.Commit) })
		f.change(service, change, origin, e.Rules)
		routed = routed && service.State.Exposed && !service.awaitsRoute()
		f.addChangeToHistory(service, change, origin, service.Generation != before.Generation)
		// Restoring a held service changes no resource, but succeeds only once it is reported running.
		resumed := service.InGit() && (before.Presence == Held || before.Presence == Released)
		if len(change.Kinds) > 0 || resumed {
			f.await(service, change, commit, &before)
		} else {
			f.awaitRelease(service, commit, &before)
		}
		if routed {
			service.awaitRoute(commit.Number)
		}
	})
	f.block(commit, e.Blocked)
	if now := summary.Settings.BaseDomain; now != domain && now != "" {
		f.awaitRoutes(commit)
	}
	commit.RootDigest = summary.RootDigest
	if e.Replaces {
		f.takeOverUnresolved(commit)
	}
	if !e.Behind {
		f.endFetch(summary.Fetch.First != commit.Number)
	}
}

func (e HeadReread) fold(f *fold) {
	f.plan(e.Plan, e.Behind, func(service *Service, change Change) {
		f.change(service, change, HistoryEntry{Commit: f.state.Head}, e.Rules)
	})
	if !e.Behind {
		f.endFetch(true)
	}
}

func (f *fold) plan(plan Plan, behind bool, apply func(*Service, Change)) {
	summary := f.summary()
	haltEnds := summary.Faults.Halted && !plan.Faults.Halted
	policy := summary.Settings.Release
	summary.Behind, summary.Faults = behind, plan.Faults
	if plan.Settings != nil {
		summary.Settings = *plan.Settings
	}
	for _, change := range plan.Changes {
		f.storeContents(change)
		f.edit(change.Key, func(service *Service) { apply(service, change) })
	}
	if haltEnds {
		f.unblockAll()
	}
	if now := summary.Settings.Release; haltEnds || now.Bake != policy.Bake || now.Unreadable != policy.Unreadable {
		f.editEach((*Service).Baking, f.measureBake)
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
		if f.awaited[key] || !service.Listed() || failure == "" && len(service.Awaited) == 0 {
			continue
		}
		if commit.Rules > 0 && failure == service.Blocked || service.Wanted != nil && !service.Refused() {
			failure = "" // await makes it a setback
		}
		f.edit(key, func(after *Service) {
			f.await(after, Change{Failure: failure, Wanted: service.Wanted}, commit, service)
			// Only the latest commit to take a service over keeps waiting for it, or each force-push would add to every report's cost.
			takenOverBefore := func(a Awaited) bool { return commit.Rules > 0 && len(a.Kinds) == 0 && a.Commit != commit.Number }
			f.finish(after, takenOverBefore, Superseded, "superseded by "+Short(commit.SHA))
		})
	}
	commit.Problems = manifest.SortProblems(problems)
}

// lastingFailure is why the service will not become what Git asks for, or "" if nothing prevents it.
func (s *Service) lastingFailure() string {
	switch {
	case s.DeletionHeld():
		return "deletion held"
	case s.Wanted != nil:
		return cmp.Or(s.Unwritable(), s.Wanted.Blocked.Reason)
	case s.InGit() && s.Rollback != nil:
		return s.Rollback.failure()
	default:
		return s.Unwritable()
	}
}

// change makes a planned change the service's desired state, and credits it to the origin's commit.
func (f *fold) change(service *Service, change Change, origin HistoryEntry, rules int) {
	before, head := *service, Short(f.state.Head)
	service.Desired = change.Desired
	service.Asked = cmp.Or(change.Asked, service.Asked)
	f.want(service, &before, change, origin)
	f.followBake(service, &before)
	f.followCanary(service, &before)
	newGeneration := service.Generation != before.Generation
	if newGeneration || service.Unreleased {
		service.Rollback = nil
		service.trackReplaced(&before)
	}
	if service.Presence == Deleted && before.Presence != Deleted {
		service.Gone = false
		if rules == 0 {
			service.resetLastReady(nil) // later rules wait until the resource is gone
		}
	}
	if newGeneration || service.Presence == Deleted {
		if service.Outcome() == "" {
			f.setOutcome(service, OutcomeSuperseded, "by "+head)
		}
		service.FirstEntry = nil
	}
	switch {
	case slices.ContainsFunc(change.immediate(), Kind.writes), service.RestartedAt != before.RestartedAt, service.Unreleased && change.Wanted != nil:
		service.Commit = origin.Commit
		f.revise(service)
	case service.Admission != nil && service.Asked != before.Asked:
		f.revise(service) // what was admitted is a spec that was recovered from the cluster, and may hold an edit by hand
	case service.InGit() != before.InGit(), service.Refusal != before.Refusal:
		service.Revision = f.stamp.Sequence // writing stops or starts again, with the same intent
	case service.Urgent != before.Urgent:
		f.remark(service)
	}
	f.trackPresence(service, &before, change, origin.Commit)

	newHostnames := slices.Contains(change.Kinds, KindHostnames)
	f.finish(service, func(a Awaited) bool {
		return released(a) && (!service.stillAimsFor(a) || newHostnames && slices.Contains(a.Kinds, KindHostnames))
	}, Superseded, "superseded by "+head)

	if service.Fault == nil {
		service.BlockedChange = nil
		if service.lastingFailure() == "" {
			service.FailedInFetch = nil
		}
	}
}

// storeContents hands out the contents that a change brings.
func (f *fold) storeContents(change Change) {
	contents := []*Content{change.Asked}
	if change.Wanted != nil {
		contents = append(contents, change.Wanted.Content)
	}
	for _, content := range contents {
		if content != nil {
			f.effects.Contents = append(f.effects.Contents, GivenContent{f.stamp.Sequence, content})
		}
	}
}

// writes reports whether a change of this kind concerns the resource.
func (k Kind) writes() bool { return k != KindRejected && k != KindDeletionHeld }

// stillAimsFor reports whether the service is still on its way to an earlier commit's goal.
func (s *Service) stillAimsFor(a Awaited) bool {
	if a.Goal.Gone {
		return s.leaving()
	}
	sameRollout := s.InGit() && s.Refusal == "" && s.Generation == a.Generation
	samePause := a.Goal.Stopped == s.State.Stopped()
	exposureUndone := a.Goal.Routed && !s.State.Exposed || a.Goal.Unrouted && s.State.Exposed
	return sameRollout && samePause && !exposureUndone
}

// addChangeToHistory adds an entry for each kind of a change. Origin says whose change it is.
func (f *fold) addChangeToHistory(service *Service, change Change, origin HistoryEntry, newGeneration bool) {
	for _, kind := range change.immediate() {
		entry := origin
		switch entry.Kind = kind; kind {
		case KindRejected, KindDeletionHeld:
			entry.Detail = change.Failure
		case KindRefused:
			entry.Detail, entry.Image = service.Refusal, service.Newest().Service.Image
		case KindHostnames:
			entry.Detail = cmp.Or(strings.Join(service.State.Hostnames, ", "), "none")
		}
		if newGeneration && service.FirstEntry == nil {
			entry.Changed, entry.ReplacedDown = change.Fields, service.downDigest()
			service.FirstEntry = f.addEntry(service, entry)
		} else {
			f.addEntry(service, entry)
		}
	}
	if service.Refusal != "" && service.Wanted == nil {
		f.setOutcome(service, OutcomeRefused, service.Refusal)
	}
}

// await opens the service's result in a commit, and fails it at once if it cannot succeed.
func (f *fold) await(service *Service, change Change, commit *Commit, before *Service) {
	awaited := Awaited{
		Commit: commit.Number,
		Result: Result{
			ProjectID: service.Key.Project, Name: service.Key.Name, Kinds: append([]Kind{}, change.Kinds...), Generation: service.Generation,
			Waiting: service.Wanted != nil && (change.Wanted != nil || service.Unreleased),
		},
		Goal: Goal{
			Gone:     service.leaving(),
			Stopped:  service.State.Stopped(),
			Routed:   slices.Contains(change.Kinds, KindExposed) || slices.Contains(change.Kinds, KindHostnames) && service.State.Exposed,
			Unrouted: slices.Contains(change.Kinds, KindUnexposed),
		},
	}
	if len(change.Kinds) == 0 {
		awaited.Goal.Routed = service.awaitsRoute()
	}
	if service.Asked != nil {
		awaited.Image = service.Content().Service.Image
		awaited.Timeout = service.timeout()
		if awaited.Waiting {
			awaited.Image, awaited.Wave = service.Newest().Service.Image, service.Wanted.Place.Wave
		}
		awaited.Deadline = f.stamp.Time.Add(awaited.Timeout)
	}
	if service.InGit() {
		awaited.Digest = service.Newest().Digest
	}
	if before.Presence != Deleted {
		awaited.PreviousDigest = before.Newest().digest()
	}
	commit.Gated = commit.Gated || awaited.Waiting
	f.open(service, awaited)

	obstacle := service.Unwritable()
	if service.Override == OverrideHandsOff {
		obstacle = HandsOffDetail
	}
	if awaited.Waiting && !service.Refused() {
		obstacle = service.Wanted.Blocked.Reason // what is in the released version's way may be gone by the time that this one goes
	}
	// Only a later commit can end a rejection or a refusal. Other obstacles can go by themselves.
	final := change.Failure != "" || service.Refused() || commit.Rules == 0
	switch failure := cmp.Or(change.Failure, obstacle); {
	case failure == "":
	case final:
		f.finish(service, func(a Awaited) bool { return a.Commit == commit.Number }, Failure, failure)
	default:
		f.obstruct(&service.Awaited[len(service.Awaited)-1], failure)
	}
}

// awaitsRoute reports whether some commit waits for the service's route.
func (s *Service) awaitsRoute() bool {
	return slices.ContainsFunc(s.Awaited, func(a Awaited) bool { return a.Goal.Routed })
}

// awaitRoute adds the route to the goal of the service's result in a commit, if that is still awaited.
func (s *Service) awaitRoute(commit uint64) {
	if i := slices.IndexFunc(s.Awaited, func(a Awaited) bool { return a.Commit == commit }); i >= 0 {
		s.Awaited[i].Goal.Routed = true
	}
}

// timeout is how long a commit waits for the service to reach its goal.
func (s *Service) timeout() time.Duration {
	return deadlineFactor * s.Newest().Service.RolloutDeadline()
}
