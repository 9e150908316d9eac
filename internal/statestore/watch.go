package statestore

import (
	"context"
	"sync"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// watchers holds the signals and hooks that announce changes.
type watchers struct {
	changed, caughtUp signal

	mu    sync.Mutex
	hooks map[*func(*state.Effects)]struct{}
}

// signal hands out a channel that is closed when it next fires.
type signal struct {
	mu   sync.Mutex
	next chan struct{}
}

func (s *signal) wait() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

func (s *signal) fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Changed returns a channel that is closed at the next change to anything that a
// reader can see, stored or live. Take it before reading, so that no change is missed.
func (s *Store) Changed() <-chan struct{} { return s.watchers.changed.wait() }

// Await waits until ctx ends, a channel from Changed is closed, or a time comes. The channel may be nil, and the time zero.
func Await(ctx context.Context, changed <-chan struct{}, at time.Time) {
	var due <-chan time.Time
	if !at.IsZero() {
		due = time.After(time.Until(at))
	}
	select {
	case <-ctx.Done():
	case <-changed:
	case <-due:
	}
}

// NextCatchUp returns a channel that is closed when CaughtUp next turns true.
// Loops wait on it to do the work that they put off meanwhile.
func (s *Store) NextCatchUp() <-chan struct{} { return s.watchers.caughtUp.wait() }

// Watch calls hook with the effects of each batch once it is synced, until stop is
// called. The state store is locked meanwhile: the hook must be brief, and must not use it.
func (s *Store) Watch(hook func(*state.Effects)) (stop func()) {
	w := &s.watchers
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.hooks == nil {
		w.hooks = map[*func(*state.Effects)]struct{}{}
	}
	w.hooks[&hook] = struct{}{}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.hooks, &hook)
	}
}

func (w *watchers) announce(effects *state.Effects) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for hook := range w.hooks {
		(*hook)(effects)
	}
	w.changed.fire()
}
