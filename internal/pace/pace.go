// Package pace holds the ways in which a loop waits: for a time, or for another goroutine.
package pace

import (
	"context"
	"sync"
	"time"
)

// Sleep waits for a time, and reports whether ctx is still going.
func Sleep(ctx context.Context, d time.Duration) bool {
	Await(ctx, nil, time.Now().Add(d))
	return ctx.Err() == nil
}

// Await waits until ctx ends, a channel is ready, or a time comes. The channel may be nil, and the time zero.
func Await(ctx context.Context, ready <-chan struct{}, at time.Time) {
	var due <-chan time.Time
	if !at.IsZero() {
		due = time.After(time.Until(at))
	}
	select {
	case <-ctx.Done():
	case <-ready:
	case <-due:
	}
}

// Backoff returns how long to wait after some failures in a row: a second, doubling up to a limit.
func Backoff(failures int, limit time.Duration) time.Duration {
	return min(time.Second<<min(max(failures-1, 0), 20), limit)
}

// Nudge wakes the one receiver of a channel with room for one. It never waits: a second nudge adds nothing to the first.
func Nudge(receiver chan<- struct{}) {
	select {
	case receiver <- struct{}{}:
	default:
	}
}

// Signal wakes any number of goroutines. The zero value is ready for use.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Fire closes.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Fire wakes all who have called Next.
func (s *Signal) Fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}
