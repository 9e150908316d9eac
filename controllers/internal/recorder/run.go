package recorder

import (
	"context"
	"errors"
	"time"

	"github.com/sorsa-gitops/sorsa/gitsource"
)

const (
	// longestBackoff bounds the doubling wait after a refusal, and longestRetryAfter the wait that a server may ask for.
	longestBackoff    = 5 * time.Minute
	longestRetryAfter = time.Hour
	// confirmAfter is the longest wait for the poll that confirms a move backwards.
	confirmAfter = 5 * time.Second
)

// Run polls until ctx ends: once an interval, and whenever prompted, unless it is backing off.
func (r *Recorder) Run(ctx context.Context, interval time.Duration, prompt <-chan struct{}) error {
	var pause backoff
	for prompted := false; ; {
		if pause.delay > 0 {
			if now := r.credentials(ctx); now != pause.credentials {
				pause = backoff{credentials: now}
			}
		}
		wait := interval
		left, skipsBackoff := time.Until(pause.until), prompted && !pause.throttled
		if left <= 0 || skipsBackoff {
			if err := r.Poll(ctx); err != nil && ctx.Err() == nil {
				return err
			}
			pause, prompted = pause.after(r.fetchErr, interval, time.Now()), false
			if pause.delay > 0 && pause.credentials == "" {
				pause.credentials = r.credentials(ctx)
			}
		} else if prompted {
			wait = min(wait, left)
		}
		if r.unconfirmed {
			wait = min(wait, confirmAfter)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-prompt:
			prompted = true
		case <-time.After(wait):
		}
	}
}

func (r *Recorder) credentials(ctx context.Context) string {
	if r.Credentials == nil {
		return ""
	}
	return r.Credentials(ctx)
}

// backoff spaces out fetches that the server refuses, since repeating them can get an address banned.
// The zero value delays nothing.
type backoff struct {
	delay time.Duration
	until time.Time
	// throttled says that the server asked for fewer requests, so that a prompt has to wait too.
	throttled bool
	// credentials is what Recorder.Credentials gave for those that were refused.
	credentials string
}

// after returns the back-off that follows a fetch. An outage has none, so that its end is noticed soon.
func (b backoff) after(err error, interval time.Duration, now time.Time) backoff {
	throttling, throttled := errors.AsType[gitsource.ThrottledError](err)
	if !throttled && !errors.Is(err, gitsource.ErrDenied) && !errors.Is(err, gitsource.ErrNotFound) {
		return backoff{}
	}
	b.delay, b.throttled = min(2*max(b.delay, interval), longestBackoff), throttled
	b.until = now.Add(b.delay)
	if throttling.RetryAfter > 0 {
		b.until = now.Add(min(throttling.RetryAfter, longestRetryAfter))
	}
	return b
}
