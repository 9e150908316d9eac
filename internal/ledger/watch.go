package ledger

import (
	"sync"

	"github.com/sorsa-gitops/sorsa/internal/state"
)

// watchers are those who want to hear of changes.
type watchers struct {
	mu      sync.Mutex
	changed chan struct{}
	hooks   map[*func(*state.Effects)]struct{}
}

// Changed returns a channel that is closed at the next change to anything that a
// reader can see, stored or live. Take it before reading, so that no change is missed.
func (l *Ledger) Changed() <-chan struct{} {
	w := &l.watchers
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.changed
}

// Watch calls hook with the effects of each batch, once it is synced, until stop is
// called. The ledger is locked meanwhile: the hook must be brief, and must not use it.
func (l *Ledger) Watch(hook func(*state.Effects)) (stop func()) {
	w := &l.watchers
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

// announce tells of a batch or, with no effects, of a live change.
func (w *watchers) announce(effects *state.Effects) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if effects != nil {
		for hook := range w.hooks {
			(*hook)(effects)
		}
	}
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}
