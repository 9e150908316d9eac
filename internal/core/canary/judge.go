package canary

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
)

const (
	// A step lasts provenLooks once the canary is shown to be fine, and unprovenLooks otherwise.
	// Only looks without a note count. After maxLooks of any kind, the canary fails.
	provenLooks, unprovenLooks, maxLooks = 4, 20, 120
	// outageRate is the share of errors above which, on both sides at once, the fault is taken to lie elsewhere.
	outageRate = 0.10
	// A side is silent once it has counted nothing while its share would have been silentRequests, and the other
	// side has counted silentOthers. Chance does that about twice in 100 times at worst. Without the second bound, one
	// request to a canary at 10% would silence the stable, whose share of it is 9.
	silentRequests, silentOthers = 5, 7
	// longestNote bounds a note, since a query that it quotes names every pod.
	longestNote = 500
)

// Reading is what was counted in one interval.
type Reading struct {
	// Sides leaves out the canary's pods that are warming up. Warming has one entry for each of those.
	Sides
	Warming []Counts
	// Share is the percentage of requests that the canary gets, which may be short of the step's.
	Share int
	// Pending is why the step is not in force yet. The counts can then fail the canary, but not pass it.
	Pending string
	// Skipped is why there are no counts.
	Skipped string
	// Doubt is why the count of errors may be 0 only by a mistake in its selector.
	Doubt string
}

// Judge follows one canary through its steps. Evidence carries over from one step to the next.
type Judge struct {
	rules *manifest.Canary
	// startup is how many looks each step may spend on starting pods, on top of maxLooks.
	startup int

	errors, latency evidence
	canary, stable  silence
	total           Sides
	step            step
}

// step is the progress of the current step.
type step struct {
	number int
	// looks counts those that moved it on, and excused those spent on starting pods. The rest are lost.
	looks, excused, lost int
	sums                 Sides
}

// NewJudge returns a judge that has no evidence, at the start of a step, counted from 1.
// The deadline is how long the pods of a step may take to become ready.
func NewJudge(rules *manifest.Canary, number int, deadline time.Duration) *Judge {
	startup := (rules.Warmup.Length() + deadline) / max(rules.Interval.Length(), time.Second)
	return &Judge{rules: rules, startup: int(startup), step: step{number: number}}
}

// Look weighs one reading. It returns the step's outcome if that ends it. After
// an outcome other than Failed, the judge is at the start of the next step.
func (j *Judge) Look(at time.Time, reading Reading) (Look, *Outcome) {
	look := Look{At: at, Step: j.step.number, Weight: j.rules.Steps[j.step.number-1], Share: reading.Share, Note: reading.Skipped}
	starting := reading.Pending != ""
	if reading.Skipped == "" {
		look.Sides, look.Note = j.weigh(reading)
		starting = starting || look.Note == warmingUp
	}
	look.Note = phrase.Clip(cmp.Or(reading.Pending, look.Note), longestNote)
	switch {
	case look.Note == "":
		j.step.looks++
	case starting && j.step.excused < j.startup:
		j.step.excused++
	default:
		j.step.lost++
	}

	verdict, reason := j.verdict(look.Note)
	if verdict == Running {
		return look, nil
	}
	outcome := j.End(at, verdict, reason)
	if verdict != Failed && reading.Doubt != "" {
		outcome.Doubted, outcome.Reason = true, reason+", but "+reading.Doubt
	}
	return look, outcome
}

// End ends the step with a verdict. It is also for one that does not come from the counts, as when the pods cannot start.
func (j *Judge) End(at time.Time, verdict Verdict, reason string) *Outcome {
	ended := j.step
	j.step = step{number: ended.number + 1}
	return &Outcome{At: at, Step: ended.number, Weight: j.rules.Steps[ended.number-1], Verdict: verdict, Reason: reason, Sides: ended.sums}
}

const warmingUp = "warming up"

// weigh adds a reading to the evidence. It returns the counts that it used, and why they do not move the step on.
func (j *Judge) weigh(reading Reading) (used Sides, note string) {
	used = reading.Sides
	heard := used.Canary.Requests
	for _, pod := range reading.Warming {
		if heard += pod.Requests; 2*pod.Errors > pod.Requests {
			used.Canary = used.Canary.Plus(Counts{Requests: pod.Requests, Errors: pod.Errors})
		}
	}
	c, s := used.Canary, used.Stable
	outage := c.ErrorRate() > outageRate && s.ErrorRate() > outageRate
	j.errors.add(tally{float64(c.Requests), float64(c.Errors), float64(s.Requests), float64(s.Errors)}, outage)
	j.latency.add(tally{float64(c.Timed), float64(c.Slow), float64(s.Timed), float64(s.Slow)}, outage)
	j.total, j.step.sums = j.total.Plus(used), j.step.sums.Plus(used)
	j.canary.follow(heard, s.Requests, reading.Share)
	j.stable.follow(s.Requests, heard, 100-reading.Share)

	switch {
	case j.canary.silent():
		note = j.canary.describe("canary", "stable")
	case j.stable.silent():
		note = j.stable.describe("stable", "canary")
	case outage:
		note = "both sides fail over 10% of their requests"
	case len(reading.Warming) > 0:
		note = warmingUp
	}
	return used, note
}

// verdict judges the step after a look, given that look's note.
func (j *Judge) verdict(note string) (Verdict, string) {
	mayEnd, lastStep := note == "", j.step.number == len(j.rules.Steps)
	switch {
	case j.errors.isWorse():
		return Failed, j.total.errorRates()
	case j.rules.Latency != nil && j.latency.isWorse():
		return Failed, j.total.slowRates()
	case j.canary.hung():
		return Failed, j.canary.describe("canary", "stable")
	case mayEnd && j.step.looks >= provenLooks && j.errors.isFine() && (j.rules.Latency == nil || j.latency.isFine()):
		return Passed, j.total.Rates()
	case mayEnd && j.step.looks >= unprovenLooks && lastStep && j.rules.RequireProof:
		return Failed, "requireProof is set, and it is unproven after " + j.counted()
	case mayEnd && j.step.looks >= unprovenLooks:
		return Unproven, j.counted()
	case j.step.looks+j.step.lost >= maxLooks:
		return Failed, fmt.Sprintf("no answer after %d looks: %s", maxLooks, cmp.Or(note, "too many were skipped"))
	default:
		return Running, ""
	}
}

// counted says how much the canary has been asked, and how it did.
func (j *Judge) counted() string {
	count := phrase.Count(int(j.total.Canary.Requests), "request")
	if j.total.Canary.Requests == 0 {
		return count
	}
	return count + "; " + j.total.Rates()
}

// silence measures how long one side has counted no request. A pod that hangs counts no errors either.
type silence struct {
	looks int
	// others is how many requests the other side counted meanwhile, and missed how many this side's share would have been.
	others uint64
	missed float64
}

func (s *silence) follow(own, others uint64, share int) {
	switch {
	case own > 0:
		*s = silence{}
	case share > 0 && share < 100:
		s.looks, s.others = s.looks+1, s.others+others
		s.missed += float64(others) * float64(share) / float64(100-share)
	}
}

func (s *silence) silent() bool { return s.missed >= silentRequests && s.others >= silentOthers }

// hung reports whether the silence has outlasted a whole step, and is far beyond chance.
func (s *silence) hung() bool {
	return s.silent() && s.looks >= unprovenLooks && s.missed >= 4*silentRequests
}

func (s *silence) describe(side, other string) string {
	return fmt.Sprintf("the %s counted no request while the %s counted %d", side, other, s.others)
}
