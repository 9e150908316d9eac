// Package statestore joins the journal to the fold. It keeps the folded state in
// memory, stores it as views in the same batch as the events behind it, and is the
// one place where the control plane's loops meet.
package statestore

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/delivery"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/journal"
)

// Store is safe for concurrent use.
type Store struct {
	journal *journal.Journal
	now     func() time.Time
	// lastAtOpen is the time of the last event that an earlier process recorded, or zero.
	lastAtOpen time.Time

	// mu is held from the first decision of a batch until it is synced, so that
	// nobody acts on a state that a crash could erase.
	mu     sync.RWMutex
	state  *state.State
	clock  stepDetector
	err    error
	broken chan struct{}

	queueMu sync.Mutex
	queue   []func(*Tx)

	liveMu   sync.RWMutex
	live     Live
	unstored map[manifest.Key]unstored
	// operatorProblems holds the services whose operator has stopped.
	operatorProblems map[manifest.Key]string
	// receiverProblems holds, by name, why the last notice to a receiver failed.
	receiverProblems map[string]string
	outside          outside

	watchers watchers
}

// Open reads a journal's views, and first rebuilds them if it must. The clock stamps new events.
// To show the progress of a rebuild, or to interrupt one, call Rebuild first.
func Open(j *journal.Journal, clock func() time.Time) (*Store, error) {
	return OpenWith(j, Clock{Wall: clock})
}

// OpenWith is Open with a clock whose two readings are given apart.
func OpenWith(j *journal.Journal, clock Clock) (*Store, error) {
	if err := Rebuild(context.Background(), j, slog.New(slog.DiscardHandler)); err != nil {
		return nil, err
	}
	s := &Store{
		journal: j, now: clock.Wall, clock: stepDetector{Clock: clock}, broken: make(chan struct{}),
		unstored: map[manifest.Key]unstored{}, operatorProblems: map[manifest.Key]string{}, receiverProblems: map[string]string{},
		outside: outside{neighbours: map[manifest.Key]delivery.Neighbour{}},
	}
	err := s.load()
	if s.lastAtOpen = s.clock.wall; err != nil || j.Lost() == 0 {
		return s, err
	}
	return s, s.Record(state.EventsLost{Count: j.Lost()})
}

// load replaces the state in memory with the one in the views.
func (s *Store) load() error {
	return s.journal.Read(func(snapshot *journal.Snapshot) (err error) {
		if s.state, err = loadState(snapshot); err != nil || snapshot.Sequence() == 0 {
			return err
		}
		return snapshot.Events(snapshot.Sequence(), func(last journal.Event) error {
			s.clock.wall = last.Time.UTC()
			return nil
		})
	})
}

// Journal returns the journal, for what needs no knowledge of events: export, backup, size.
func (s *Store) Journal() *journal.Journal { return s.journal }

// Now reads the state store's clock.
func (s *Store) Now() time.Time { return s.now() }

// TimeAtStart is Now for a loop that starts, less any downtime that may have been a step of the clock.
func (s *Store) TimeAtStart() time.Time {
	now, latest := s.now().Round(0), s.lastAtOpen.Add(countedDowntime)
	if !s.lastAtOpen.IsZero() && now.After(latest) {
		return latest
	}
	return now
}

// Broken is closed once a write has failed. Err then says why, and nothing more can be recorded.
func (s *Store) Broken() <-chan struct{} { return s.broken }

// Err returns the failure that broke the state store, if any.
func (s *Store) Err() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.err
}

// Read shows the synced state to a function, which must be brief and must not keep the state itself.
func (s *Store) Read(read func(*state.State)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	read(s.state)
}

// Service returns one service's record; for one never seen, a blank record.
func (s *Store) Service(key manifest.Key) (service *state.Service) {
	s.Read(func(current *state.State) { service = current.Service(key) })
	return service
}

// Summary returns the state that belongs to no one service or commit.
func (s *Store) Summary() (summary state.Summary) {
	s.Read(func(current *state.State) { summary = current.Summary })
	return summary
}

// Tx collects the events of one batch.
type Tx struct {
	// State includes the events recorded so far, which are not yet synced.
	State *state.State
	// Now is the time of the batch's events. If the clock has stepped, the deadlines in State have moved with it.
	Now time.Time

	next    uint64
	events  []journal.Event
	effects state.Effects
}

// Record adds events to the batch, and folds them at once. It skips nil,
// which is what a decision returns when it has nothing to record.
func (tx *Tx) Record(events ...state.Event) {
	for _, event := range events {
		if event == nil {
			continue
		}
		tx.State.Apply(state.Stamp{Sequence: tx.next, Time: tx.Now}, event, &tx.effects)
		tx.events = append(tx.events, journal.Event{Time: tx.Now, Type: state.TypeOf(event), Actor: actor(event), Data: encodeEvent(event)})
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
func (s *Store) Record(events ...state.Event) error {
	return s.Update(func(tx *Tx) { tx.Record(events...) })
}

// Update lets record add events against the current state, and returns once they
// are synced. Callers that arrive during one sync share the next, so record may run
// on another caller's goroutine. It must do no I/O.
func (s *Store) Update(record func(*Tx)) error {
	s.queueMu.Lock()
	s.queue = append(s.queue, record)
	s.queueMu.Unlock()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.queueMu.Lock()
	queue := s.queue
	s.queue = nil
	s.queueMu.Unlock()
	if s.err != nil {
		return s.err
	}

	now, step := s.clock.read()
	tx := &Tx{State: s.state, Now: now, next: s.journal.Sequence() + 1}
	tx.Record(decide.ClockStep(s.state, step))
	wasBehind := s.state.Behind
	for _, record := range queue {
		record(tx)
	}
	if len(tx.events) > 0 {
		s.commit(tx)
	}
	if wasBehind && !s.state.Behind {
		s.watchers.caughtUp.Fire()
	}
	return s.err
}

func (s *Store) commit(tx *Tx) {
	err := s.journal.Append(journal.Batch{Events: tx.events, Views: views(&s.state.Summary, &tx.effects, tx.next-1)})
	if err == nil {
		s.watchers.announce(&tx.effects)
		return
	}
	s.fail(err)
	// The state in memory is now ahead of the disk, and nobody may see it.
	if err := s.load(); err != nil {
		panic(fmt.Sprintf("%v; and it cannot be read back: %v", s.err, err))
	}
}

// fail breaks the state store, after a write that failed.
func (s *Store) fail(err error) {
	if s.err = err; isDiskFull(err) {
		s.err = fmt.Errorf("%s%w", diskFullPrefix, err)
	}
	close(s.broken)
}
