package state

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// Stamp is an event's place in the journal.
type Stamp struct {
	Sequence uint64
	Time     time.Time
}

// Effects are the records that events made or changed. In each list, a later
// record replaces an earlier one in the same place.
type Effects struct {
	Summary  bool
	Services map[manifest.Key]*Service
	Commits  map[uint64]*Commit
	// Recorded holds each new commit as it was first recorded.
	Recorded []*Commit
	// Decided holds each commit as it was when its verdict turned to something other than pending.
	Decided  []*Commit
	Results  []CommitResult
	History  []Of[HistoryEntry]
	Moments  []Of[Moment]
	Looks    []Of[CanaryLook]
	Contents []GivenContent
}

// GivenContent is a version, with the sequence of an event that gave it.
type GivenContent struct {
	Sequence uint64
	*Content
}

// CommitResult ties a result to its commit's number.
type CommitResult struct {
	Commit uint64
	Result Result
}

// Apply folds one event into the state, and adds what it changed to effects. An
// event that is out of date, such as a report on another generation, changes nothing.
func (s *State) Apply(stamp Stamp, event Event, effects *Effects) {
	if effects.Services == nil {
		effects.Services = map[manifest.Key]*Service{}
		effects.Commits = map[uint64]*Commit{}
	}
	f := fold{state: s, stamp: stamp, effects: effects, commits: map[uint64]*Commit{}, awaited: map[manifest.Key]bool{}}
	before := start{head: s.Head, results: len(effects.Results)}
	event.fold(&f)
	f.followHandovers()
	f.oweNotices(event, before)
	f.saveCommits()
}

// fold is the application of one event.
type fold struct {
	state   *State
	stamp   Stamp
	effects *Effects
	// commits holds private copies of the commits that the event has touched.
	commits map[uint64]*Commit
	// awaited holds the services that have got a new result from the event.
	awaited map[manifest.Key]bool
	// replacements holds the services that the event has changed, and that a deletion waits for.
	replacements []manifest.Key
	// entries counts the history entries that the event has made.
	entries int
}

// edit changes a private copy of a service, and then puts it in the original's place.
func (f *fold) edit(key manifest.Key, change func(*Service)) {
	before := f.state.Service(key)
	after := *before
	after.Awaited = slices.Clone(before.Awaited)
	change(&after)
	if len(after.Awaited) == 0 {
		after.Awaited = nil
	}
	f.state.putService(&after)
	if id := after.Place.Rollout; after.Halts() && !before.Halts() && f.state.Rollout(id).Total().Halting == 1 {
		f.noteHalt(id, before.Awaited)
	}
	f.effects.Services[key] = f.state.Service(key)
	if len(after.Replaces) > 0 {
		f.replacements = append(f.replacements, key)
	}

	if status := f.status(&after); !reflect.DeepEqual(status, f.status(before)) {
		f.effects.Moments = append(f.effects.Moments, Of[Moment]{key, Moment{f.stamp.Sequence, f.stamp.Time, status}})
	}
}

// editEach edits the services that match, in key order. It looks at the whole fleet, so it is for rare events.
func (f *fold) editEach(matches func(*Service) bool, change func(*Service)) {
	for _, key := range f.state.keysOf(matches) {
		f.edit(key, change)
	}
}

func (f *fold) status(service *Service) *Status {
	if !service.Listed() {
		return nil
	}
	status := service.Status(Circumstances{BaseDomain: f.state.Settings.BaseDomain})
	return &status
}

// commit returns a private copy of an open commit, or nil if it is not open.
func (f *fold) commit(number uint64) *Commit {
	if commit, ok := f.commits[number]; ok {
		return commit
	}
	open, ok := f.state.open[number]
	if !ok {
		return nil
	}
	commit := *open
	commit.Fetch = open.Fetch.clone()
	f.commits[number] = &commit
	return &commit
}

func (f *fold) saveCommits() {
	for number, commit := range f.commits {
		before, known := f.state.open[number]
		decided := commit.Verdict() != Pending && (!known || commit.Verdict() != before.Verdict())
		if decided {
			commit.AnsweredAt = f.stamp.Time
			f.effects.Decided = append(f.effects.Decided, commit)
		}
		if commit.Rules > 0 && (decided || known && commit.Overall() != before.Overall()) {
			commit.Differing = f.state.differing
		}
		f.state.putCommit(commit)
		f.effects.Commits[number] = commit
	}
}

func (f *fold) summary() *Summary {
	f.effects.Summary = true
	return &f.state.Summary
}

// revise marks a change in what the resource should be. Earlier reports on the
// resource, and any reason why it could not be written, no longer apply.
func (f *fold) revise(service *Service) {
	service.Revision = f.stamp.Sequence
	service.Blocked, service.Admission = "", nil
	withdrawReport(service)
}

func withdrawReport(service *Service) {
	service.Current = false
	service.FailedSince = time.Time{}
}

// addHistory adds an entry to the service's history, and returns it.
func (f *fold) addHistory(service *Service, kind Kind, commit, actor, detail string) *HistoryEntry {
	return f.addEntry(service, HistoryEntry{Kind: kind, Commit: commit, Actor: actor, Detail: detail})
}

// addEntry is addHistory for an entry with more fields. It fills in those that the event and the service give.
func (f *fold) addEntry(service *Service, entry HistoryEntry) *HistoryEntry {
	entry.Sequence, entry.Index, entry.At, entry.Generation = f.stamp.Sequence, f.entries, f.stamp.Time, service.Generation
	if content := service.Content(); content != nil {
		entry.Image, entry.Digest, entry.Migrates = cmp.Or(entry.Image, content.Service.Image), content.Digest, content.migrates()
	}
	f.entries++
	f.effects.History = append(f.effects.History, Of[HistoryEntry]{service.Key, entry})
	return &entry
}

// setOutcome sets the generation's outcome, unless it has been Ready.
func (f *fold) setOutcome(service *Service, outcome Outcome, detail string) {
	if service.FirstEntry != nil && service.Outcome() != OutcomeReady && service.Outcome() != outcome {
		f.amendFirstEntry(service, func(entry *HistoryEntry) { entry.Outcome, entry.OutcomeDetail = outcome, detail })
	}
}

func (f *fold) amendFirstEntry(service *Service, change func(*HistoryEntry)) {
	entry := *service.FirstEntry
	change(&entry)
	service.FirstEntry = &entry
	f.effects.History = append(f.effects.History, Of[HistoryEntry]{service.Key, entry})
}

func (e Followed) fold(f *fold) { f.summary().Source = e.Source }

func (e HistoryRewritten) fold(f *fold) {
	summary := f.summary()
	summary.RewrittenFrom, summary.LastRewrite = e.From, f.stamp.Sequence
}

func (e ClusterChanged) fold(f *fold) { f.summary().ClusterProblem = e.Problem }

func (e EventsLost) fold(f *fold) { f.summary().LostEvents += e.Count }

func (e StatusDelivered) fold(f *fold) {
	if commit := f.commit(e.Commit); commit != nil {
		commit.Delivered = e.Verdict
	}
}

func (e StatusAbandoned) fold(f *fold) {
	if commit := f.commit(e.Commit); commit != nil {
		commit.Report, commit.Undeliverable = false, e.Reason
	}
}
