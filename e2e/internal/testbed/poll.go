package testbed

import "time"

const (
	// Patience is how long Eventually waits. It is far above what anything
	// needs, so that a busy machine makes a test slow and not red.
	Patience = 3 * time.Minute

	firstPause   = 20 * time.Millisecond
	longestPause = 250 * time.Millisecond
)

// Eventually polls until check returns nil, and fails with its last error
// after Patience.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	EventuallyWithin(t, Patience, what, check)
}

// EventuallyWithin is Eventually with another limit.
func EventuallyWithin(t T, limit time.Duration, what string, check func() error) {
	t.Helper()
	var err error
	poll(t, limit, func() bool {
		err = check()
		return err == nil
	})
	if err != nil {
		t.Fatalf("waited %s for %s: %v", limit, what, err)
	}
}

// Consistently polls for a period, and fails as soon as check returns an error.
func Consistently(t T, period time.Duration, what string, check func() error) {
	t.Helper()
	var err error
	poll(t, period, func() bool {
		err = check()
		return err != nil
	})
	if err != nil {
		t.Fatalf("%s did not hold: %v", what, err)
	}
}

// poll calls done until it returns true. Its last call begins after the limit.
func poll(t T, limit time.Duration, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		late := time.Now().After(deadline)
		if done() || late {
			return
		}
		select {
		case <-time.After(pause):
		case <-t.Context().Done():
			Must(t, t.Context().Err())
		}
	}
}
