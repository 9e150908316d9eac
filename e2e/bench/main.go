// Command bench measures the built sorsa, as its own process, between a real Git
// server and a real API server, beside the floors that those two set. It needs
// Linux, for /proc, and a quiet machine. docs/performance.md gives the method.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

func main() {
	fleets, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	fmt.Printf("%d cores, %s/%s, %s\n\n| Services | Measure | Result | Target | Met |\n|--:|---|---|---|---|\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	if runs("fleets") {
		measureFleets(fleets)
	}
	// These take the size that their targets name, unless every size is smaller.
	largest := fleets[len(fleets)-1]
	if runs("gates") {
		within(func(t testbed.T) { newBench(t, min(largest, 1000)).gates() })
	}
	if runs("operator") {
		throughOperator(min(largest, 1000))
	}
	if runs("shared") {
		sharedValue(min(largest, 1000))
	}
	if runs("shards") {
		shards(largest, *instances)
	}
}

func measureFleets(fleets []int) {
	var smallest time.Duration
	for i, size := range fleets {
		var bulk bulkTimes
		for range extraRounds(size) {
			bulk.round(size, func(*bench) {})
		}
		bulk.round(size, func(b *bench) {
			bulk.report(b)
			quiet := b.measure(i == 0, i == len(fleets)-1)
			if i == 0 {
				smallest = quiet
			} else {
				b.ratio(fmt.Sprintf("One change, against %d services", fleets[0]), quiet, smallest, 1.5)
			}
		})
	}
}

// within runs one part of the benchmark, with a cluster of its own.
func within(part func(testbed.T)) {
	if err := testbed.Run(context.Background(), part); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// measure takes every other measure at one size, and returns the time of one change.
func (b *bench) measure(smallest, largest bool) time.Duration {
	b.reportAll()
	quiet := b.oneChange("One change")
	b.reportAll()
	b.oneChangeThroughOpenGates() // not last, since the plan is of the last commit, which must change a service
	b.reactions()
	if b.size >= 1000 {
		b.oneChangeUnderLoad(quiet)
	}
	b.hangingAdmission(quiet)
	b.reportAll()
	b.atRest()
	b.memory()
	if smallest && *fetches > 0 {
		b.agedClone()
	}
	if largest {
		b.plan()
	}
	if largest && *events > 0 {
		b.restart()
	}
	if largest && *commits > 0 {
		b.importHistory()
	}
	return quiet
}

func (b *bench) row(measure, result, target string, met bool) {
	verdict := "**no**"
	if target == "" {
		verdict = ""
	} else if met {
		verdict = "yes"
	}
	fmt.Printf("| %d | %s | %s | %s | %s |\n", b.size, measure, result, target, verdict)
}

// ratio reports a time against another. A limit of 0 is no target.
func (b *bench) ratio(measure string, got, base time.Duration, limit float64) {
	ratio, target := float64(got)/float64(base), ""
	if limit > 0 {
		target = fmt.Sprintf("≤ %g ×", limit)
	}
	b.row(measure, fmt.Sprintf("%s / %s = %.2f ×", show(got), show(base), ratio), target, ratio <= limit)
}

func (b *bench) limit(measure string, got, limit time.Duration) {
	b.row(measure, show(got), "≤ "+show(limit), got <= limit)
}

func (b *bench) count(measure string, got, want int) {
	b.row(measure, strconv.Itoa(got), strconv.Itoa(want), got == want)
}

func show(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.3g ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.3g s", d.Seconds())
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

func timed(act func()) time.Duration {
	start := time.Now()
	act()
	return time.Since(start)
}

// until polls at a pace fine enough for what is being timed.
func until(t testbed.T, pace time.Duration, done func() bool) {
	for deadline := time.Now().Add(10 * time.Minute); !done(); time.Sleep(pace) {
		testbed.Must(t, t.Context().Err())
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting")
		}
	}
}
