package recorder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sorsa-gitops/sorsa/gitsource"
)

// fetchTimes runs the recorder for ten minutes of a fake clock, with an interval of 10 s, and
// returns the second of each fetch. They all fail with err. meanwhile may prompt the recorder.
func fetchTimes(t *testing.T, f following, err error, meanwhile func(prompt chan<- struct{})) (seconds []int) {
	synctest.Test(t, func(t *testing.T) {
		start, prompt := time.Now(), make(chan struct{})
		f.FetchFailed = func() {}
		f.Git = answering{f.source, func() (string, error) {
			seconds = append(seconds, int(time.Since(start).Seconds()))
			return "", fmt.Errorf("fetch: %w", err)
		}}
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute-time.Second)
		defer cancel()
		go meanwhile(prompt)
		f.must(f.Run(ctx, 10*time.Second, prompt))
	})
	return seconds
}

func TestARefusingServerIsAskedLessOften(t *testing.T) {
	t.Parallel()
	f := follow(t, 1)
	var token atomic.Int64
	f.Credentials = func(context.Context) string { return fmt.Sprint(token.Load()) }
	quiet := func(chan<- struct{}) {}
	promptAt45 := func(prompt chan<- struct{}) {
		time.Sleep(45 * time.Second)
		prompt <- struct{}{}
	}
	rotateAt315 := func(chan<- struct{}) {
		time.Sleep(315 * time.Second)
		token.Add(1)
	}
	for name, c := range map[string]struct {
		err       error
		meanwhile func(chan<- struct{})
		want      []int
	}{
		"denied":                        {gitsource.ErrDenied, quiet, []int{0, 20, 60, 140, 300}},
		"hidden":                        {gitsource.ErrNotFound, quiet, []int{0, 20, 60, 140, 300}},
		"denied, then a sync":           {gitsource.ErrDenied, promptAt45, []int{0, 20, 45, 125, 285, 585}},
		"denied, then a new token":      {gitsource.ErrDenied, rotateAt315, []int{0, 20, 60, 140, 300, 320, 340, 380, 460}},
		"Retry-After, and a sync":       {gitsource.ThrottledError{RetryAfter: 3 * time.Minute}, promptAt45, []int{0, 180, 360, 540}},
		"throttled, and a sync":         {gitsource.ThrottledError{}, promptAt45, []int{0, 20, 60, 140, 300}},
		"Retry-After, then a new token": {gitsource.ThrottledError{RetryAfter: time.Hour}, rotateAt315, []int{0, 320}},
	} {
		if got := fetchTimes(t, f, c.err, c.meanwhile); !slices.Equal(got, c.want) {
			t.Errorf("%s: fetched at %v, want %v", name, got, c.want)
		}
	}
	if got := fetchTimes(t, f, errors.New("connection refused"), quiet); len(got) != 60 {
		t.Errorf("an outage: fetched at %v, want every 10 s", got)
	}
}
