package statestore

import "time"

const (
	// stepTolerance is the largest step of the wall clock that is ignored.
	stepTolerance = time.Second
	// countedDowntime is how much of the time between the last event and a start counts
	// towards deadlines. More may have passed, but a step of the clock looks the same.
	countedDowntime = time.Minute
)

// Clock tells the time.
type Clock struct {
	// Wall stamps events. It may step in either direction.
	Wall func() time.Time
	// Steady measures how much time passes, and never steps. If it is nil, the
	// monotonic reading that time.Now puts in its result serves.
	Steady func() time.Time
}

// stepDetector compares a Clock's two readings.
type stepDetector struct {
	Clock
	// wall and steady are the last readings. At a start, wall is the last event's time and steady is zero.
	wall, steady time.Time
}

// read returns the wall time, and by how much that clock has stepped since the last call.
func (d *stepDetector) read() (now time.Time, step time.Duration) {
	steady := d.Wall()
	now = steady.UTC().Round(0)
	if d.Steady != nil {
		steady = d.Steady()
	}
	moved, passed := now.Sub(d.wall), steady.Sub(d.steady)
	if d.steady.IsZero() {
		passed = min(moved, countedDowntime)
	}
	d.wall, d.steady = now, steady
	if step = moved - max(passed, 0); step.Abs() <= stepTolerance {
		return now, 0
	}
	return now, step
}
