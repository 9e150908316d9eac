package canary

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// The model. Time passes in ticks of 30 seconds, the default interval. Requests arrive by a
// Poisson process, each step adds a pod that warms up, and a removal takes one more tick.
const tick = 30

// release gives each side's share of errors in a tick. They come clump at a time.
type release struct {
	name           string
	stable, canary func(tick int) float64
	clump          int
}

func steady(rate float64) func(int) float64 { return func(int) float64 { return rate } }

// during is a rate of 0.1%, but for some ticks.
func during(from, to int, rate float64) func(int) float64 {
	return func(tick int) float64 {
		if from <= tick && tick < to {
			return rate
		}
		return 0.001
	}
}

func change(name string, stable, canary float64, clump int) release {
	return release{name, steady(stable), steady(canary), clump}
}

// traffic is one run's requests.
type traffic struct {
	release
	random    *rand.Rand
	perSecond float64
	ticks     int
	// failed counts the requests that the canary has failed.
	failed uint64
}

// next runs one tick. Of the canary's weight, a part goes to a pod that is warming up.
func (t *traffic) next(weight, warming int) Reading {
	percent, rate := t.perSecond*tick/100, t.canary(t.ticks)
	reading := Reading{Share: weight}
	reading.Canary = t.serve(percent*float64(weight-warming), rate)
	reading.Stable = t.serve(percent*float64(100-weight), t.stable(t.ticks))
	t.ticks, t.failed = t.ticks+1, t.failed+reading.Canary.Errors
	if warming > 0 {
		reading.Warming = []Counts{t.serve(percent*float64(warming), rate)}
		t.failed += reading.Warming[0].Errors
	}
	return reading
}

func (t *traffic) serve(mean, rate float64) Counts {
	errors := uint64(t.clump) * t.poisson(mean*rate/float64(t.clump))
	return Counts{Requests: errors + t.poisson(mean*(1-rate)), Errors: errors}
}

// poisson is exact up to a mean of 200, and a normal approximation above.
func (t *traffic) poisson(mean float64) (n uint64) {
	if mean > 200 {
		return uint64(math.Round(mean + math.Sqrt(mean)*t.random.NormFloat64()))
	}
	for left, p := t.random.Float64(), math.Exp(-mean); left > p && p > 0; p *= mean / float64(n) {
		left, n = left-p, n+1
	}
	return n
}

// A rule runs one canary to its end, and reports whether it removed it.
type rule func(*traffic) (removed bool)

func defaults() *manifest.Canary {
	return &manifest.Canary{Requests: "requests", Errors: "errors", Steps: manifest.DefaultCanarySteps(), Interval: "30s", Warmup: "1m"}
}

// sorsa is the product's judge, with every default.
func sorsa(t *traffic) bool {
	rules := defaults()
	judge, warm := NewJudge(rules, 1, 10*time.Minute), 0
	for _, weight := range rules.Steps {
		var outcome *Outcome
		for age := 0; outcome == nil; age++ {
			if age == 2 {
				warm = weight
			}
			_, outcome = judge.Look(time.Time{}, t.next(weight, weight-warm))
		}
		if outcome.Verdict == Failed {
			t.next(weight, 0)
			return true
		}
	}
	return false
}

// threshold checks once a minute that 99% of the canary's requests succeeded. Each success adds 10 to
// the weight, up to 50. The check after the fifth failure removes it. Flagger's documented example is so.
func threshold(t *traffic) bool {
	for weight, failures := 10, 0; weight <= 50; {
		minute := t.next(weight, 0).Canary.Plus(t.next(weight, 0).Canary)
		switch {
		case failures == 5:
			t.next(weight, 0)
			return true
		case minute.Requests == 0 || minute.ErrorRate() > 0.01:
			failures++
		default:
			weight += 10
		}
	}
	return false
}

// cell is the result of many runs: the percentage removed, and the mean of the requests that the canary failed.
type cell struct{ removed, failed float64 }

func (r release) simulate(judge rule, perSecond float64, runs int) cell {
	var removed, failed uint64
	for run := range runs {
		t := traffic{release: r, random: rand.New(rand.NewPCG(uint64(run), uint64(perSecond))), perSecond: perSecond}
		if judge(&t) {
			removed++
		}
		failed += t.failed
	}
	return cell{100 * float64(removed) / float64(runs), float64(failed) / float64(runs)}
}

var loads = [4]float64{1, 10, 100, 1000}

// releases are the table's rows, each with the least and the most that sorsa may remove at each load, in percent.
var releases = []struct {
	release
	least, most [4]float64
}{
	{release: change("Good, at 0.1% errors", 0.001, 0.001, 1)},
	{release: change("Good, at 1%", 0.01, 0.01, 1), most: [4]float64{0.1}}, // one run, where the bound allows five
	{release: change("Good, at 3%", 0.03, 0.03, 1)},
	{release: release{"Good, and both sides fail 30% for 10 minutes", during(2, 22, 0.3), during(2, 22, 0.3), 1}},
	{release: change("Good, at 0.1%, in clumps of 5", 0.001, 0.001, 5), most: all(3)},
	{release: change("Good, at 1%, in clumps of 5", 0.01, 0.01, 5), most: all(3)},
	{release: change("Good, at 3%, in clumps of 5", 0.03, 0.03, 5), most: all(3)},
	{release: release{"Good, and fails 20% for its first minute", steady(0.001), during(0, 2, 0.2), 1}, most: [4]float64{0.5}},
	{release: release{"Good, and fails 20% for its first 2 minutes", steady(0.001), during(0, 4, 0.2), 1}, most: all(100)},
	{release: change("0.1% → 100%", 0.001, 1, 1), least: all(100), most: all(100)},
	{release: change("0.1% → 5%", 0.001, 0.05, 1), least: [4]float64{0, 100, 100, 100}, most: all(100)},
	{release: change("0.1% → 2%", 0.001, 0.02, 1), least: [4]float64{0, 100, 100, 100}, most: all(100)},
	{release: change("0.1% → 0.8%", 0.001, 0.008, 1), least: [4]float64{1, 89, 100, 100}, most: all(100)},
	{release: change("1% → 3%", 0.01, 0.03, 1), least: [4]float64{3, 89, 100, 100}, most: all(100)},
	{release: change("1% → 3%, in clumps of 5", 0.01, 0.03, 5), least: [4]float64{0, 0, 99, 100}, most: all(100)},
}

func all(percent float64) [4]float64 { return [4]float64{percent, percent, percent, percent} }

const fullRuns = 1000

// slackOf is three standard errors of a percentage. The full size has none, and nor have 0% and 100%.
func slackOf(percent float64, runs int) float64 {
	if runs == fullRuns {
		return 0
	}
	return 3 * math.Sqrt(percent*(100-percent)/float64(runs))
}

// table simulates every cell, checks it against its bounds, and returns the manual's tables.
func table(t *testing.T, runs int) string {
	var removed, failed strings.Builder
	removed.WriteString("| Release | 1 req/s | 10 req/s | 100 req/s | 1,000 req/s |\n|---|---|---|---|---|\n")
	failed.WriteString("| Release | Failed requests, at 100 req/s |\n|---|---|\n")
	for _, row := range releases {
		removed.WriteString("| " + row.name + " |")
		for i, load := range loads {
			ours, fixed := row.simulate(sorsa, load, runs), row.simulate(threshold, load, runs)
			if ours.removed < row.least[i]-slackOf(row.least[i], runs) || ours.removed > row.most[i]+slackOf(row.most[i], runs) {
				t.Errorf("%s, %v req/s: %v%% were removed, want %v to %v", row.name, load, ours.removed, row.least[i], row.most[i])
			}
			fmt.Fprintf(&removed, " **%.4g%%** (%.4g%%) |", ours.removed, fixed.removed)
			if load == 100 && row.least[i] == 100 && fixed.removed == 100 {
				fmt.Fprintf(&failed, "| %s | **%.0f** (%.0f) |\n", row.name, ours.failed, fixed.failed)
			}
		}
		removed.WriteString("\n")
	}
	return removed.String() + "\n" + failed.String()
}

// Forty runs a cell find a gross fault. TestSoakSimulation has the full size.
func TestSimulation(t *testing.T) { table(t, 40) }
