// Package schedule tells how many instances a service's schedules ask for at a moment.
package schedule

import (
	"fmt"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/wallclock"
)

// horizon bounds the search for the next change, and so how long a caller sleeps.
const horizon = time.Hour

// Windows are a service's schedules, parsed.
type Windows []window

type window struct {
	wallclock.Window
	minimum int
}

// Parse reads schedules. An error names the field at fault.
func Parse(schedules []resource.Schedule) (Windows, error) {
	windows := make(Windows, len(schedules))
	for i, s := range schedules {
		w, err := wallclock.ParseWindow(s.Days, s.From, s.To, s.Timezone)
		if err != nil {
			return nil, fmt.Errorf("scaling.schedules[%d].%w", i, err)
		}
		windows[i] = window{w, s.Minimum}
	}
	return windows, nil
}

// Floor returns the largest minimum among the open windows, or 0 if none is open.
func (ws Windows) Floor(now time.Time) int {
	floor := 0
	for _, w := range ws {
		if w.Open(now) {
			floor = max(floor, w.minimum)
		}
	}
	return floor
}

// Next returns a time before which Floor keeps its value, or the zero time if it always will.
func (ws Windows) Next(now time.Time) time.Time {
	if len(ws) == 0 {
		return time.Time{}
	}
	floor := ws.Floor(now)
	next := now.Truncate(time.Minute).Add(time.Minute)
	for next.Sub(now) < horizon && ws.Floor(next) == floor {
		next = next.Add(time.Minute)
	}
	return next
}
