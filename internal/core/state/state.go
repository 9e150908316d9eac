// Package state holds the journal's events and the fold that turns them into
// every status and verdict. It does no I/O and reads no clock or flag, so a
// replay of the same events gives the same state.
package state

import (
	"iter"
	"maps"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// Source says what a journal follows.
type Source struct {
	Repository  string `json:"repository"`
	Branch      string `json:"branch"`
	Path        string `json:"path"`
	Environment string `json:"environment"`
	// NamespacePrefix says where the services are written. It is no part of the owner mark.
	NamespacePrefix string `json:"namespacePrefix"`
}

// Summary is the part of the state that belongs to no one service or commit.
type Summary struct {
	Source Source `json:"source"`
	// Head is the last commit recorded, and Commits is its number.
	Head       string `json:"head,omitempty"`
	Commits    uint64 `json:"commits"`
	RootDigest string `json:"rootDigest,omitempty"`
	// Behind says that Head is not the last commit of its fetch, and so must not be projected.
	Behind bool `json:"behind,omitempty"`
	// Fetch is set while Behind is.
	Fetch    OpenFetch         `json:"fetch,omitzero"`
	Settings manifest.Settings `json:"settings"`
	Faults   Faults            `json:"faults,omitzero"`
	// RewrittenFrom is the head that a force-push replaced, until the new tip is recorded.
	RewrittenFrom string `json:"rewrittenFrom,omitempty"`
	// LastRewrite is the sequence of the last force-push.
	LastRewrite uint64 `json:"lastRewrite,omitempty"`
	// ClusterProblem is why the cluster could not be reached when last tried.
	ClusterProblem string `json:"clusterProblem,omitempty"`
	// LostEvents counts the events that damage has taken from the end of the journal.
	LostEvents uint64 `json:"lostEvents,omitempty"`
	// Receivers are those of notices.
	Receivers []Receiver `json:"receivers,omitempty"`
}

// Faults are the bad files that belong to no single service.
type Faults struct {
	Files []manifest.FileFault `json:"files,omitempty"`
	// Halted says that one of them stops all change.
	Halted bool `json:"halted,omitempty"`
}

// UnreadableIn returns the problems of the files that might describe a service of a
// project, but cannot be read; or nil if there are none.
func (f Faults) UnreadableIn(project string) *manifest.Fault {
	var problems []manifest.Problem
	for _, fault := range f.Files {
		if fault.Project == project || fault.Project == "" && f.Halted {
			problems = append(problems, fault.Problems...)
		}
	}
	if problems == nil {
		return nil
	}
	return &manifest.Fault{Problems: problems}
}

// State is the fold of all events so far. It keeps only what a later event can
// change. History is handed out as Effects, and not kept. The Services and Commits that it hands out
// are never modified, so they may be kept and read without a lock.
type State struct {
	Summary

	services map[manifest.Key]*Service
	gone     map[manifest.Key]tombstone
	// open holds the commits whose verdict may change or has yet to be delivered.
	open map[uint64]*Commit

	// Indexes, so that the cost of a commit follows its size and not the fleet's.
	root      manifest.Root
	inGit     map[string]int
	missing   map[manifest.Key]struct{}
	openSHAs  map[string]uint64
	differing int
	// replacements counts, by fetch, the new services that its deletions still wait for.
	replacements map[uint64]int
	releases     releaseIndex
}

// New returns the state before any event.
func New() *State { return Resume(Summary{}, nil, nil) }

// Resume rebuilds a state from the effects that an earlier fold left.
func Resume(summary Summary, services []*Service, open []*Commit) *State {
	s := &State{
		Summary:      summary,
		services:     map[manifest.Key]*Service{},
		gone:         map[manifest.Key]tombstone{},
		open:         map[uint64]*Commit{},
		inGit:        map[string]int{},
		missing:      map[manifest.Key]struct{}{},
		openSHAs:     map[string]uint64{},
		replacements: map[uint64]int{},
		releases:     newReleaseIndex(),
	}
	for _, service := range services {
		s.putService(service)
	}
	for _, commit := range open {
		s.putCommit(commit)
	}
	return s
}

// Service returns what is known of a service; for one never seen, a blank record.
func (s *State) Service(key manifest.Key) *Service {
	if service, ok := s.services[key]; ok {
		return service
	}
	if remains, ok := s.gone[key]; ok {
		return remains.service(key)
	}
	return &Service{Key: key}
}

// Services yields, in no order, every service but those that were deleted and are gone.
func (s *State) Services() iter.Seq[*Service] { return maps.Values(s.services) }

// OpenCommits yields, in no order, the commits whose verdict may change or has yet to be delivered.
func (s *State) OpenCommits() iter.Seq[*Commit] { return maps.Values(s.open) }

// Missing yields, in no order, the services that Git no longer shows but that are not deleted.
func (s *State) Missing() iter.Seq[manifest.Key] { return maps.Keys(s.missing) }

// InGit counts a project's deployed services that Git has not removed.
func (s *State) InGit(project string) int { return s.inGit[project] }

// Differing counts the services that differ from Git.
func (s *State) Differing() int { return s.differing }

// keysOf returns the keys of the services that match, in order.
func (s *State) keysOf(matches func(*Service) bool) []manifest.Key {
	var keys []manifest.Key
	for key, service := range s.services {
		if matches(service) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, manifest.Key.Compare)
	return keys
}

// count adds a service to the counters, or with -1 takes it out.
func (s *State) count(service *Service, n int) {
	s.releases.count(service, n)
	if service.InGit() {
		s.inGit[service.Key.Project] += n
	}
	if service.DiffersFromGit() {
		s.differing += n
	}
	for _, fetch := range service.Replaces {
		if s.replacements[fetch] += n; s.replacements[fetch] == 0 {
			delete(s.replacements, fetch)
		}
	}
}

func (s *State) putService(service *Service) {
	key, before := service.Key, s.Service(service.Key)
	if remains, gone := service.tombstone(); gone {
		s.gone[key], service = remains, remains.service(key)
		delete(s.services, key)
	} else {
		s.services[key] = service
		delete(s.gone, key)
	}

	s.count(before, -1)
	s.count(service, 1)
	switch {
	case !service.InGit():
		s.root.Delete(key)
	case !before.InGit() || before.Newest() != service.Newest() || !before.State.Equal(service.State):
		s.root.Set(key, service.Newest().Digest, service.State)
	}
	if service.Presence == Unreadable || service.Presence == Held {
		s.missing[key] = struct{}{}
	} else {
		delete(s.missing, key)
	}
}

func (s *State) putCommit(commit *Commit) {
	if commit.Open() {
		s.open[commit.Number] = commit
		s.openSHAs[commit.SHA] = max(s.openSHAs[commit.SHA], commit.Number)
		return
	}
	delete(s.open, commit.Number)
	if s.openSHAs[commit.SHA] == commit.Number {
		delete(s.openSHAs, commit.SHA)
	}
}
