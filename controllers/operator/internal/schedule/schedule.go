// Package schedule tells how many instances a service's schedules ask for at a moment.
//
// A window is judged by the wall clock of its time zone and nothing else. That one rule
// covers daylight saving: 08:00 is 08:00 on both sides of the change, an hour that the
// clock skips does not happen, and one that it repeats happens twice.
package schedule

import (
	"fmt"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	minutesPerDay = 24 * 60
	// horizon bounds the search for the next change, and so how long a caller sleeps.
	horizon = time.Hour
)

// Windows are a service's schedules, parsed.
type Windows []window

type window struct {
	days     [7]bool // indexed by time.Weekday: the days on which the window opens
	from, to int     // minutes since midnight
	zone     *time.Location
	minimum  int
}

// Parse reads schedules. An error names the field at fault.
func Parse(schedules []resource.Schedule) (Windows, error) {
	windows := make(Windows, len(schedules))
	for i, s := range schedules {
		var err error
		if windows[i], err = parseWindow(s); err != nil {
			return nil, fmt.Errorf("scaling.schedules[%d].%w", i, err)
		}
	}
	return windows, nil
}

// Floor returns the largest minimum among the open windows, or 0 if none is open.
func (ws Windows) Floor(now time.Time) int {
	floor := 0
	for _, w := range ws {
		if w.open(now) {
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

func (w window) open(now time.Time) bool {
	local := now.In(w.zone)
	minute := local.Hour()*60 + local.Minute()
	openedToday := w.days[local.Weekday()] && minute >= w.from
	if w.from < w.to {
		return openedToday && minute < w.to
	}
	yesterday := (local.Weekday() + 6) % 7
	return openedToday || w.days[yesterday] && minute < w.to
}

func parseWindow(s resource.Schedule) (w window, err error) {
	w.minimum = s.Minimum
	if w.days, err = parseDays(s.Days); err != nil {
		return w, fmt.Errorf("days: %w", err)
	}
	if w.from, err = parseClock(s.From); err != nil {
		return w, fmt.Errorf("from: %w", err)
	}
	if s.To == "24:00" {
		w.to = minutesPerDay
	} else if w.to, err = parseClock(s.To); err != nil {
		return w, fmt.Errorf("to: %w", err)
	}
	// "Local" would make the answer depend on where the operator happens to run.
	if w.zone, err = time.LoadLocation(s.Timezone); err != nil || s.Timezone == "Local" {
		return w, fmt.Errorf("timezone: %q is unknown; use an IANA name such as Europe/Helsinki", s.Timezone)
	}
	return w, nil
}

func parseClock(text string) (int, error) {
	t, err := time.Parse("15:04", text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a time of day; write it as HH:MM", text)
	}
	return t.Hour()*60 + t.Minute(), nil
}

var namedRanges = map[string]string{"daily": "mon-sun", "weekdays": "mon-fri", "weekends": "sat-sun"}

func parseDays(text string) (days [7]bool, err error) {
	if text == "" {
		text = "daily"
	}
	for part := range strings.SplitSeq(strings.ToLower(text), ",") {
		part = strings.TrimSpace(part)
		if named, ok := namedRanges[part]; ok {
			part = named
		}
		firstName, lastName, isRange := strings.Cut(part, "-")
		if !isRange {
			lastName = firstName
		}
		first, firstOK := weekday(firstName)
		last, lastOK := weekday(lastName)
		if !firstOK || !lastOK {
			return days, fmt.Errorf("%q is unknown; use daily, weekdays, weekends, or days such as mon,wed-fri", part)
		}
		for day := first; day != last; day = (day + 1) % 7 {
			days[day] = true
		}
		days[last] = true
	}
	return days, nil
}

func weekday(name string) (time.Weekday, bool) {
	name = strings.TrimSpace(name)
	for day := time.Sunday; day <= time.Saturday; day++ {
		if full := strings.ToLower(day.String()); name == full || name == full[:3] {
			return day, true
		}
	}
	return 0, false
}
