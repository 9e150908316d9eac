// Package wallclock reads times that people write for a time zone: recurring windows, and dates.
//
// A window is judged by the wall clock of its time zone and nothing else. That one rule
// covers daylight saving: 08:00 is 08:00 on both sides of the change, an hour that the
// clock skips does not happen, and one that it repeats happens twice.
package wallclock

import (
	"fmt"
	"strings"
	"time"
)

const minutesPerDay = 24 * 60

// Window is a stretch of the day that recurs on some days of the week.
type Window struct {
	days     [7]bool // indexed by time.Weekday: the days on which the window opens
	from, to int     // minutes since midnight
	zone     *time.Location
}

// ParseWindow reads a window. A to that is not after from is on the next day. An error starts with the field at fault.
func ParseWindow(days, from, to, timezone string) (w Window, err error) {
	if w.days, err = parseDays(days); err != nil {
		return w, fmt.Errorf("days: %w", err)
	}
	if w.from, err = parseClock(from); err != nil {
		return w, fmt.Errorf("from: %w", err)
	}
	if to == "24:00" {
		w.to = minutesPerDay
	} else if w.to, err = parseClock(to); err != nil {
		return w, fmt.Errorf("to: %w", err)
	}
	if w.zone, err = Zone(timezone); err != nil {
		return w, fmt.Errorf("timezone: %w", err)
	}
	return w, nil
}

// Open reports whether the window is open at a moment.
func (w Window) Open(at time.Time) bool {
	local := at.In(w.zone)
	minute := local.Hour()*60 + local.Minute()
	openedToday := w.days[local.Weekday()] && minute >= w.from
	if w.from < w.to {
		return openedToday && minute < w.to
	}
	yesterday := (local.Weekday() + 6) % 7
	return openedToday || w.days[yesterday] && minute < w.to
}

// NextOpen returns the first moment from at on when the window is open, in the window's zone.
func (w Window) NextOpen(at time.Time) time.Time {
	at = at.In(w.zone)
	// A window opens only when the clock reaches from, or when the clock is changed.
	for !w.Open(at) {
		minute := at.Hour()*60 + at.Minute()
		wait := (w.from-minute-1+minutesPerDay)%minutesPerDay + 1
		next := at.Truncate(time.Minute).Add(time.Duration(wait) * time.Minute)
		if _, change := at.ZoneBounds(); change.After(at) && change.Before(next) {
			next = change
		}
		at = next
	}
	return at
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
