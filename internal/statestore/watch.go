package statestore

import (
	"context"
	"sync"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/pace"
)

// watchers holds the signals and hooks that announce changes.
type watchers struct {
	changed, caughtUp pace.Signal

	mu    sync.Mutex
	hooks map[*func(*state.Effects)]struct{}
}

// Changed returns a channel that is closed at the next change to anything that a
// reader can see, stored or live. Take it before reading, so that no change is missed.
func (s *Store) Changed() <-chan struct{} { return s.watchers.changed.Next() }

// AwaitLive waits until the live state is as wanted. It reports false if ctx ends first.
func (s *Store) AwaitLive(ctx context.Context, wanted func(Live) bool) bool {
	for changed := s.Changed(); !wanted(s.Live()); changed = s.Changed() {
		if pace.Await(ctx, changed, time.Time{}); ctx.Err() != nil {
			return false
		}
	}
	return true
}

// NextCatchUp returns a channel that is closed when CaughtUp next turns true.
// Loops wait on it to do the work that they put off meanwhile.
func (s *Store) NextCatchUp() <-chan struct{} { return s.watchers.caughtUp.Next() }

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
	w.changed.Fire()
}
