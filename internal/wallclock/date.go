package wallclock

import (
	"fmt"
	"sync"
	"time"
	_ "time/tzdata" // A zone must be known on every machine.
)

// zones holds each *time.Location that was asked for, by name, since loading one reads a file.
var zones sync.Map

// Zone returns the time zone with an IANA name. An empty name is UTC.
func Zone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	// The machine's own zone would make the answer depend on where the program happens to run.
	if err != nil || name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("%q is unknown; use an IANA name such as Europe/Helsinki", name)
	}
	zones.Store(name, zone)
	return zone, nil
}

// DateLayout is how a date with its time of day is written.
const DateLayout = "2006-01-02T15:04"

// Moments returns the earliest and the latest moment that a date can mean in a zone.
// They differ only in an hour that the clock repeats or skips, which can be read by
// the offset before the change or by the one after.
func Moments(date, timezone string) (earliest, latest time.Time, err error) {
	zone, err := Zone(timezone)
	if err != nil {
		return earliest, latest, err
	}
	wall, err := time.Parse(DateLayout, date)
	if err != nil {
		return earliest, latest, fmt.Errorf("%q is not a date and time; write it as 2027-01-04T09:00", date)
	}
	// read reads the date by the offset that the zone has at some distance from it.
	read := func(distance time.Duration) (moment time.Time, happens bool) {
		_, offset := wall.Add(distance).In(zone).Zone()
		moment = wall.Add(-time.Duration(offset) * time.Second).In(zone)
		_, actual := moment.Zone()
		return moment, actual == offset
	}
	before, happensBefore := read(-24 * time.Hour)
	after, happensAfter := read(24 * time.Hour)
	switch {
	case happensBefore && !happensAfter:
		return before, before, nil
	case happensAfter && !happensBefore:
		return after, after, nil
	case after.Before(before):
		return after, before, nil
	default:
		return before, after, nil
	}
}
