package canary

import (
	"fmt"
	"strconv"
	"time"
)

// Verdict is what has become of a canary, or of one of its steps.
type Verdict string

// The verdicts.
const (
	// Running has no answer yet.
	Running Verdict = "running"
	// Passed was shown to be no worse than the stable.
	Passed Verdict = "passed"
	// Unproven was not shown to be worse, on too little evidence to show that it is fine.
	Unproven Verdict = "unproven"
	// Failed was shown to be worse, or could not be judged. It is removed.
	Failed Verdict = "failed"
	// Skipped was not tried, as when it has no stable to be compared with. The version was released without it.
	Skipped Verdict = "skipped"
)

// Counts are one side's requests over some time, and how many of them were bad.
type Counts struct {
	Requests uint64 `json:"requests"`
	Errors   uint64 `json:"errors"`
	// Timed counts the requests in the latency histogram, and Slow those over the bound. Both are 0 without one.
	Timed uint64 `json:"timed"`
	Slow  uint64 `json:"slow"`
}

// Plus returns the sum of two counts.
func (c Counts) Plus(d Counts) Counts {
	return Counts{c.Requests + d.Requests, c.Errors + d.Errors, c.Timed + d.Timed, c.Slow + d.Slow}
}

// ErrorRate is the share of requests that failed, from 0 to 1. It is 0 with no requests.
func (c Counts) ErrorRate() float64 { return float64(c.Errors) / float64(max(c.Requests, 1)) }

// SlowRate is the share of requests that took longer than the bound.
func (c Counts) SlowRate() float64 { return float64(c.Slow) / float64(max(c.Timed, 1)) }

// Sides are the counts of the canary and of the stable over the same time.
type Sides struct {
	Canary Counts `json:"canary"`
	Stable Counts `json:"stable"`
}

// Plus returns the sums on each side.
func (s Sides) Plus(t Sides) Sides { return Sides{s.Canary.Plus(t.Canary), s.Stable.Plus(t.Stable)} }

// Rates compares the sides in words: "errors 0.12% against 0.10%".
func (s Sides) Rates() string {
	rates := s.errorRates()
	if s.Canary.Timed > 0 {
		rates += ", " + s.slowRates()
	}
	return rates
}

func (s Sides) errorRates() string {
	return fmt.Sprintf("errors %s against %s", Percent(s.Canary.ErrorRate()), Percent(s.Stable.ErrorRate()))
}

func (s Sides) slowRates() string {
	return fmt.Sprintf("slow %s against %s", Percent(s.Canary.SlowRate()), Percent(s.Stable.SlowRate()))
}

// Percent writes a rate from 0 to 1 as a percentage.
func Percent(rate float64) string { return strconv.FormatFloat(100*rate, 'f', 2, 64) + "%" }

// Look is what was counted in one interval.
type Look struct {
	At time.Time `json:"at"`
	// Step counts from 1, and Weight is the percentage of traffic that it asks for.
	Step   int `json:"step"`
	Weight int `json:"weight"`
	// Share is the percentage that the canary really had. It is 0 if the look has no counts.
	Share int `json:"share"`
	Sides
	// Note is why the look did not move the step on, if it did not: a warm-up, say, or no answer from Prometheus.
	Note string `json:"note,omitempty"`
}

// Outcome is how one step ended.
type Outcome struct {
	At      time.Time `json:"at"`
	Step    int       `json:"step"`
	Weight  int       `json:"weight"`
	Verdict Verdict   `json:"verdict"`
	Reason  string    `json:"reason"`
	// Doubted says that the selector of errors may be mistyped. Reason says why.
	Doubted bool `json:"doubted,omitempty"`
	// Sides are the sums of the step's looks.
	Sides
}

// Summary is the state of a service's latest canary.
type Summary struct {
	// Generation and Digest name the version that it tries.
	Generation int64   `json:"generation"`
	Digest     string  `json:"digest"`
	Verdict    Verdict `json:"verdict"`
	// Reason says the step and both rates while it runs, and afterwards why it ended as it did.
	Reason string `json:"reason"`
	// Steps lists each step's weight. Step is the current or last one, counted from 1, and Weight is its weight.
	Steps  []int `json:"steps"`
	Step   int   `json:"step"`
	Weight int   `json:"weight"`
	// Sides are the sums over all steps so far.
	Sides
	// Outcomes has one entry for each step that has ended.
	Outcomes []Outcome `json:"outcomes"`
}

// Report is a Summary with the looks behind it, oldest first.
type Report struct {
	Summary
	Looks []Look `json:"looks"`
}
