package pace

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestSleepEndsWithItsTimeOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		start := time.Now()
		if !Sleep(ctx, time.Minute) || time.Since(start) != time.Minute {
			t.Errorf("a whole sleep ended after %s", time.Since(start))
		}
		if Sleep(ctx, time.Minute) || time.Since(start) != 90*time.Second {
			t.Errorf("a sleep past the deadline ended after %s", time.Since(start))
		}
	})
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	for failures, want := range map[int]time.Duration{0: time.Second, 1: time.Second, 4: 8 * time.Second, 7: time.Minute, 1000: time.Minute} {
		if got := Backoff(failures, time.Minute); got != want {
			t.Errorf("after %d failures: %s, want %s", failures, got, want)
		}
	}
}

func TestAFireWakesOnlyThoseWhoWaitedBeforeIt(t *testing.T) {
	var signal Signal
	first, second := signal.Next(), signal.Next()
	signal.Fire()
	<-first
	<-second
	select {
	case <-signal.Next():
		t.Error("a later wait ended too")
	default:
	}
}
