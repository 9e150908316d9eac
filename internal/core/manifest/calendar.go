package manifest

import (
	"time"

	"github.com/sorsa-gitops/sorsa/internal/wallclock"
)

// The resolver refuses a window or a freeze that cannot be read. Should one come from
// elsewhere, such as a zone that this machine does not know, it errs on the closed side.

// Window is a recurring time in which releases may start.
type Window struct {
	Days     string `json:"days,omitempty" default:"daily" check:"days" doc:"The days on which the window opens: daily, weekdays, weekends, or days such as mon,wed-fri."`
	From     string `json:"from" required:"true" check:"clock" doc:"When the window opens, as HH:MM."`
	To       string `json:"to" required:"true" check:"clock" doc:"When it closes. A time that is not after from is on the next day."`
	Timezone string `json:"timezone,omitempty" default:"UTC" check:"timezone" doc:"An IANA time zone, such as Europe/Helsinki."`
}

func (w Window) String() string { return w.Days + " " + w.From + "-" + w.To + " " + w.Timezone }

// Windows are open when any one is, and always if there are none.
type Windows []Window

// Open reports whether a release may start at a moment, as far as the windows go.
func (ws Windows) Open(at time.Time) bool { return ws.NextOpen(at).Equal(at) }

// NextOpen returns at if a window is open then. Otherwise it returns the next opening, in
// that window's zone, or the zero time if no window can be read.
func (ws Windows) NextOpen(at time.Time) time.Time {
	if len(ws) == 0 {
		return at
	}
	var first time.Time
	for _, w := range ws {
		parsed, err := wallclock.ParseWindow(w.Days, w.From, w.To, w.Timezone)
		if err != nil {
			continue
		}
		if next := parsed.NextOpen(at); first.IsZero() || next.Before(first) {
			first = next
		}
	}
	if first.Equal(at) {
		return at
	}
	return first
}

// Freeze is a time in which no release may start.
type Freeze struct {
	From     string `json:"from" required:"true" check:"date" doc:"When the freeze begins, such as 2026-12-23T00:00."`
	To       string `json:"to" required:"true" check:"date" doc:"When it ends."`
	Timezone string `json:"timezone,omitempty" default:"UTC" check:"timezone" doc:"An IANA time zone, such as Europe/Helsinki."`
	Reason   string `json:"reason,omitempty" check:"oneLine" doc:"Shown to those whose commits wait."`
}

func (f Freeze) String() string {
	text := f.From + " to " + f.To + " " + f.Timezone
	if f.Reason != "" {
		text += " (" + f.Reason + ")"
	}
	return text
}

// Span returns when the freeze begins and ends, in its zone. Where daylight saving gives a time two readings, it takes the wider.
func (f Freeze) Span() (from, to time.Time, err error) {
	if from, _, err = wallclock.Moments(f.From, f.Timezone); err == nil {
		_, to, err = wallclock.Moments(f.To, f.Timezone)
	}
	return from, to, err
}

// Freezes may overlap.
type Freezes []Freeze

// InForce returns the freeze in force at a moment, and until when releases stay frozen, which
// takes in the freezes that overlap or adjoin it. Of several in force, it returns the one that
// ends last. A freeze that cannot be read is in force, until the zero time.
func (fs Freezes) InForce(at time.Time) (freeze Freeze, until time.Time, frozen bool) {
	freeze, until, frozen = fs.longest(at)
	for frozen && !until.IsZero() {
		_, later, goesOn := fs.longest(until)
		if !goesOn {
			break
		}
		until = later
	}
	return freeze, until, frozen
}

func (fs Freezes) longest(at time.Time) (freeze Freeze, until time.Time, found bool) {
	for _, f := range fs {
		from, to, err := f.Span()
		if err != nil {
			return f, time.Time{}, true
		}
		if !at.Before(from) && at.Before(to) && to.After(until) {
			freeze, until, found = f, to, true
		}
	}
	return freeze, until, found
}
