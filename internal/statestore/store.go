// Package statestore joins the journal to the fold. It keeps the folded state in
// memory, stores it as views in the same batch as the events behind it, and is the
// one place where the control plane's loops meet.
package statestore

import (
	"fmt"
	"sync"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/journal"
)

// Store is safe for concurrent use.
type Store struct {
	journal *journal.Journal
	clock   func() time.Time

	// mu is held from the first decision of a batch until it is synced, so that
	// nobody acts on a state that a crash could erase.
	mu       sync.RWMutex
	state    *state.State
	lastTime time.Time
	err      error
	broken   chan struct{}

	queueMu sync.Mutex
	queue   []func(*Tx)

	liveMu sync.RWMutex
	live   Live
	notes  map[manifest.Key]note

	watchers watchers
}

// Open reads a journal's views. The clock stamps new events.
func Open(j *journal.Journal, clock func() time.Time) (*Store, error) {
	l := &Store{journal: j, clock: clock, broken: make(chan struct{}), notes: map[manifest.Key]note{}}
	return l, l.load()
}

// Journal returns the store, for what needs no knowledge of events: export, backup, size.
func (l *Store) Journal() *journal.Journal { return l.journal }

// Now reads the state store's clock.
func (l *Store) Now() time.Time { return l.clock() }

// Broken is closed once a write has failed. Err then says why, and nothing more can be recorded.
func (l *Store) Broken() <-chan struct{} { return l.broken }

// Err returns the failure that broke the state store, if any.
func (l *Store) Err() error {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.err
}

// Read shows the synced state to a function, which must be brief and must not keep the state itself.
func (l *Store) Read(read func(*state.State)) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	read(l.state)
}

// Service returns one service's record; for one never seen, a blank record.
func (l *Store) Service(key manifest.Key) (service *state.Service) {
	l.Read(func(s *state.State) { service = s.Service(key) })
	return service
}

// Summary returns the state that belongs to no one service or commit.
func (l *Store) Summary() (summary state.Summary) {
	l.Read(func(s *state.State) { summary = s.Summary })
	return summary
}

// Tx is a batch in the making.
type Tx struct {
	// State includes the events recorded so far, which are not yet synced.
	State *state.State
	// Now is the time of the batch's events. It never goes back, whatever the clock does.
	Now time.Time

	next    uint64
	events  []journal.Event
	effects state.Effects
}

// Record adds events to the batch, and folds them at once.
func (tx *Tx) Record(events ...state.Event) {
	for _, event := range events {
		tx.State.Apply(state.Stamp{Sequence: tx.next, Time: tx.Now}, event, &tx.effects)
		tx.events = append(tx.events, journal.Event{Time: tx.Now, Type: event.Type(), Actor: actor(event), Data: encodeEvent(event)})
		tx.next++
	}
}

func actor(event state.Event) journal.Actor {
	switch e := event.(type) {
	case state.CommitRecorded:
		return journal.Actor{Author: e.Commit.Author, Committer: e.Commit.Committer, Signer: e.Commit.Signer}
	case state.DriftRepaired:
		return journal.Actor{Author: e.By}
	case state.Overridden:
		return journal.Actor{Author: e.By}
	default:
		return journal.Actor{}
	}
}

// Record appends events that were decided without the state.
func (l *Store) Record(events ...state.Event) error {
	return l.Update(func(tx *Tx) { tx.Record(events...) })
}

// Update lets decide record events against the current state, and returns once they
// are synced. Callers that arrive during one sync share the next, so decide may run
// on another caller's goroutine. It must do no I/O.
func (l *Store) Update(decide func(*Tx)) error {
	l.queueMu.Lock()
	l.queue = append(l.queue, decide)
	l.queueMu.Unlock()

	l.mu.Lock()
	defer l.mu.Unlock()
	l.queueMu.Lock()
	queue := l.queue
	l.queue = nil
	l.queueMu.Unlock()
	if l.err != nil {
		return l.err
	}

	tx := &Tx{State: l.state, Now: l.clock().UTC().Round(0), next: l.journal.Sequence() + 1}
	if tx.Now.Before(l.lastTime) {
		tx.Now = l.lastTime
	}
	wasBehind := l.state.Behind
	for _, decide := range queue {
		decide(tx)
	}
	if len(tx.events) > 0 {
		l.commit(tx)
	}
	if wasBehind && !l.state.Behind {
		l.watchers.levelled.fire()
	}
	return l.err
}

func (l *Store) commit(tx *Tx) {
	err := l.journal.Append(journal.Batch{Events: tx.events, Views: views(&l.state.Summary, &tx.effects)})
	if err == nil {
		l.lastTime = tx.Now
		l.watchers.announce(&tx.effects)
		return
	}
	l.err = err
	close(l.broken)
	// The state in memory is now ahead of the disk, and nobody may see it.
	if err := l.load(); err != nil {
		panic(fmt.Sprintf("%v; and it cannot be read back: %v", l.err, err))
	}
}
