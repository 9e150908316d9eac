package grid

import (
	"crypto/rand"
	"reflect"
	"sync"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/server/health"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// maxText is the most characters of a detail or an error that the grid keeps.
const maxText = 400

func entryOf(s *api.Service) *api.Entry {
	return &api.Entry{ProjectID: s.ProjectID, Name: s.Name, Cell: api.Cell{
		Summary: health.Of(s), Image: s.Image, AskedImage: s.AskedImage, Digest: s.Digest, Commit: s.Commit,
		ReadyInstances: s.ReadyInstances, DesiredInstances: s.DesiredInstances,
		WaitingFor: string(s.WaitingFor), Detail: phrase.Clip(s.Detail, maxText),
	}}
}

// feed holds a control plane's own cells, and when each last changed. It never holds a
// peer's, so control planes that name each other pass nothing round.
type feed struct {
	store *statestore.Store

	mu sync.Mutex
	// stale is closed once the state store has moved on.
	stale  <-chan struct{}
	cursor api.Cursor
	// entries are in key order and never modified. changedAt holds the version at which each last changed.
	entries   []*api.Entry
	changedAt []uint64
	// removedAt is the last version at which a service went. An older cursor gets the whole list, so nothing need be kept of it.
	removedAt uint64
}

func newFeed(store *statestore.Store) *feed {
	return &feed{store: store, cursor: api.Cursor{Instance: rand.Text()}}
}

// since returns what has changed since a cursor, or all if the cursor is of no use.
func (f *feed) since(cursor api.Cursor) (api.CellsHeader, []*api.Entry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refresh()
	if cursor.Instance != f.cursor.Instance || cursor.Version < f.removedAt {
		return api.CellsHeader{Cursor: f.cursor, Count: len(f.entries)}, f.entries
	}
	var changed []*api.Entry
	for i, version := range f.changedAt {
		if version > cursor.Version {
			changed = append(changed, f.entries[i])
		}
	}
	return api.CellsHeader{Cursor: f.cursor, Partial: true, Count: len(changed)}, changed
}

// refresh describes the fleet once for each change, however many ask.
func (f *feed) refresh() {
	stale := f.store.Changed()
	if stale == f.stale {
		return
	}
	f.stale = stale
	f.cursor.Version++
	statuses := f.store.Statuses("")
	entries, changedAt := make([]*api.Entry, len(statuses)), make([]uint64, len(statuses))
	old, kept := 0, 0
	for i := range statuses {
		entries[i], changedAt[i] = entryOf(&statuses[i]), f.cursor.Version
		key := entries[i].Key()
		for old < len(f.entries) && f.entries[old].Key().Compare(key) < 0 {
			old++
		}
		if old < len(f.entries) && f.entries[old].Key() == key {
			kept++
			if sameEntry(f.entries[old], entries[i]) {
				entries[i], changedAt[i] = f.entries[old], f.changedAt[old]
			}
		}
	}
	if kept < len(f.entries) {
		f.removedAt = f.cursor.Version
	}
	f.entries, f.changedAt = entries, changedAt
}

func sameEntry(a, b *api.Entry) bool { return a == b || reflect.DeepEqual(a, b) }
