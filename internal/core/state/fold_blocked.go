package state

import "github.com/sorsa-gitops/sorsa/internal/core/manifest"

// BlockedChange is an edit of a service that a bad file keeps from taking effect.
// When another commit mends the file, history credits the change to this one.
type BlockedChange struct {
	Commit        string   `json:"commit"`
	Author        string   `json:"author"`
	MergedAuthors []string `json:"mergedAuthors,omitempty"`
	Reason        string   `json:"reason"`
}

// block remembers the services whose edits in a commit cannot take effect.
func (f *fold) block(commit *Commit, keys []manifest.Key) {
	for _, key := range keys {
		f.edit(key, func(service *Service) {
			blocked := &BlockedChange{Commit: commit.SHA, Author: commit.Author, MergedAuthors: commit.MergedAuthors}
			service.BlockedChange = blocked
			if !f.state.Faults.Halted {
				blocked.Reason = service.Fault.Problems[0].String() // its history has a rejection already
				return
			}
			blocked.Reason = f.state.Faults.UnreadableIn("").Problems[0].String()
			if service.Listed() {
				f.addEntry(service, HistoryEntry{
					Kind: KindBlocked, Commit: commit.SHA, Actor: commit.Author, MergedAuthors: commit.MergedAuthors, Detail: blocked.Reason,
				})
			}
		})
	}
}

// unblockAll is for the end of a halt. It covers the edits that turned out to change nothing.
func (f *fold) unblockAll() {
	f.editEach(func(s *Service) bool { return s.BlockedChange != nil && s.Fault == nil }, func(service *Service) { service.BlockedChange = nil })
}
