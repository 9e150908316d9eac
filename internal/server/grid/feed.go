package grid

import (
	"crypto/rand"
	"reflect"
	"sync"
	"time"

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

// After a pass over the fleet, the feed rests feedRestFactor times as long as that took, up
// to longestFeedRest. So however many peers ask, it takes about a tenth of one core.
const (
	feedRestFactor  = 9
	longestFeedRest = time.Second
)

// feed holds a control plane's own cells, and when each last changed. It never holds a
// peer's, so control planes that name each other pass nothing round.
type feed struct {
	store *statestore.Store

	mu sync.Mutex
	// stale is closed once the state store has moved on.
	stale <-chan struct{}
	// began is when the last pass began, and rested when the next one may.
	began, rested time.Time
	cursor        api.Cursor
	// entries are in key order and never modified. Each has its origin at the same index.
	entries []*api.Entry
	origins []*origin
	// removedAt is the last version at which a service went. An older cursor gets the whole list, so nothing need be kept of it.
	removedAt uint64
}

// origin is what an entry was made from, and the version at which the entry last changed.
type origin struct {
	basis     statestore.Basis
	changedAt uint64
}

func newFeed(store *statestore.Store) *feed {
	return &feed{store: store, cursor: api.Cursor{Instance: rand.Text()}}
}

// since returns what has changed since a cursor, or all if the cursor is of no use.
func (f *feed) since(cursor api.Cursor) (api.CellsHeader, []*api.Entry) {
	asked := time.Now()
	f.mu.Lock()
	defer f.mu.Unlock()
	// All who asked before a pass began share it.
	if !f.began.After(asked) && f.stale != f.store.Changed() {
		time.Sleep(time.Until(f.rested))
		f.began = time.Now()
		f.refresh()
		f.rested = time.Now().Add(min(feedRestFactor*time.Since(f.began), longestFeedRest))
	}
	if cursor.Instance != f.cursor.Instance || cursor.Version < f.removedAt {
		return api.CellsHeader{Cursor: f.cursor, Count: len(f.entries)}, f.entries
	}
	var changed []*api.Entry
	for i, origin := range f.origins {
		if origin.changedAt > cursor.Version {
			changed = append(changed, f.entries[i])
		}
	}
	return api.CellsHeader{Cursor: f.cursor, Partial: true, Count: len(changed)}, changed
}

// refresh passes over the fleet, and describes again only the services whose basis has changed.
func (f *feed) refresh() {
	f.stale = f.store.Changed()
	f.cursor.Version++
	entries, origins := make([]*api.Entry, 0, len(f.entries)), make([]*origin, 0, len(f.origins))
	old, kept := 0, 0
	for basis := range f.store.Bases() {
		for old < len(f.entries) && f.entries[old].Key().Compare(basis.Service.Key) < 0 {
			old++
		}
		var entry *api.Entry
		var from *origin
		if old < len(f.entries) && f.entries[old].Key() == basis.Service.Key {
			entry, from, kept = f.entries[old], f.origins[old], kept+1
		} else {
			from = &origin{}
		}
		if from.basis != basis {
			from.basis = basis
			if now := entryOf(new(basis.Status())); !sameEntry(entry, now) {
				entry, from.changedAt = now, f.cursor.Version
			}
		}
		entries, origins = append(entries, entry), append(origins, from)
	}
	if kept < len(f.entries) {
		f.removedAt = f.cursor.Version
	}
	f.entries, f.origins = entries, origins
}

func sameEntry(a, b *api.Entry) bool { return a == b || reflect.DeepEqual(a, b) }
