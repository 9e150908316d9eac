package canary

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

func TestAWorkedExample(t *testing.T) {
	got := fmt.Sprintf("%.4f", worse.logE(tally{nc: 300, xc: 15, ns: 2700, xs: 3}))
	if want := "[4.7801 11.7555 18.2650 20.1267]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// The bound on false verdicts rests on this. The mean is summed over all likely counts, not sampled.
func TestOnItsLineAnEValueHasAMeanOfOne(t *testing.T) {
	poisson := func(k, mean float64) float64 {
		logFactorial, _ := math.Lgamma(k + 1)
		return k*math.Log(mean) - mean - logFactorial
	}
	for _, line := range []test{worse, fine} {
		for _, c := range []struct{ nc, ns, rate float64 }{{300, 2700, 0.001}, {100, 100, 0.03}, {3, 27, 0.2}} {
			means := make([]float64, len(line.bets))
			for xc := 0.0; xc < 90; xc++ {
				for xs := 0.0; xs < 40; xs++ {
					logChance := poisson(xc, c.nc*(line.rho*c.rate+line.delta)) + poisson(xs, c.ns*c.rate)
					for bet, logE := range line.logE(tally{c.nc, xc, c.ns, xs}) {
						means[bet] += math.Exp(logChance + logE)
					}
				}
			}
			for bet, mean := range means {
				if math.Abs(mean-1) > 1e-6 {
					t.Errorf("%+v, bet %v: the mean is %v", c, line.bets[bet], mean)
				}
			}
		}
	}
}

// counts is a reading at a share of 10%.
func counts(nc, xc, ns, xs uint64) Reading {
	return Reading{Sides: Sides{Counts{Requests: nc, Errors: xc}, Counts{Requests: ns, Errors: xs}}, Share: 10}
}

func warming(nc, xc uint64) Reading {
	reading := counts(0, 0, 2700, 3)
	reading.Warming = []Counts{{Requests: nc, Errors: xc}}
	return reading
}

func timedAs(canary, stable uint64) Reading {
	return Reading{Sides: Sides{Counts{3000, 0, 3000, canary}, Counts{27000, 0, 27000, stable}}, Share: 10}
}

func pending(reading Reading) Reading {
	reading.Pending = "pods are starting"
	return reading
}

func times(n int, reading Reading, then ...Reading) (readings []Reading) {
	for range n {
		readings = append(readings, reading)
	}
	return append(readings, then...)
}

func TestJudge(t *testing.T) {
	good, bad, idle := counts(3000, 3, 27000, 27), counts(300, 15, 2700, 3), counts(0, 0, 0, 0)
	withLatency := func(c *manifest.Canary) { c.Latency = &manifest.Latency{Histogram: "seconds", Over: 0.5} }
	requireProof := func(c *manifest.Canary) { c.RequireProof = true }
	for name, c := range map[string]struct {
		rules func(*manifest.Canary)
		// The last reading repeats until the canary ends.
		readings []Reading
		// want has each step's verdict and the look that gave it, and reason is the last one's.
		want, reason string
	}{
		"a good release":                          {nil, times(1, good), "passed@4 passed@8 passed@12", "errors 0.10% against 0.10%"},
		"good at a base of 3%":                    {nil, times(1, counts(3000, 90, 27000, 810)), "passed@4 passed@8 passed@12", "errors 3.00% against 3.00%"},
		"a bad release":                           {nil, times(1, bad), "failed@2", "errors 5.00% against 0.11%"},
		"one bad look is not enough":              {nil, times(1, counts(300, 30, 2700, 3), good), "passed@4 passed@8 passed@12", ""},
		"bad only under more load":                {nil, times(9, good, bad), "passed@4 passed@8 failed@11", ""},
		"only slow":                               {withLatency, times(1, timedAs(600, 270)), "failed@2", "slow 20.00% against 1.00%"},
		"as slow as the stable":                   {withLatency, times(1, timedAs(600, 5400)), "passed@4 passed@8 passed@12", "errors 0.00% against 0.00%, slow 20.00% against 20.00%"},
		"latency that is never measured":          {withLatency, times(1, good), "unproven@20 unproven@40 unproven@60", ""},
		"errors while warming up":                 {nil, times(2, warming(300, 150), good), "passed@6 passed@10 passed@14", "errors 0.10% against 0.10%"},
		"most requests fail while warming up":     {nil, times(1, warming(300, 151)), "failed@2", "errors 50.33% against 0.11%"},
		"no traffic":                              {nil, times(1, idle), "unproven@20 unproven@40 unproven@60", "0 requests"},
		"little traffic":                          {nil, times(1, counts(1, 0, 9, 0)), "unproven@20 unproven@40 unproven@60", "60 requests; errors 0.00% against 0.00%"},
		"the only request goes to the canary":     {nil, times(1, counts(1, 0, 0, 0), idle), "unproven@20 unproven@40 unproven@60", "1 request; errors 0.00% against 0.00%"},
		"little traffic, with requireProof":       {requireProof, times(1, counts(1, 0, 9, 0)), "unproven@20 unproven@40 failed@60", "requireProof is set, and it is unproven after 60 requests; errors 0.00% against 0.00%"},
		"proof at a later step":                   {requireProof, times(20, idle, good), "unproven@20 passed@24 passed@28", ""},
		"an outage stops the clock":               {nil, times(30, counts(300, 90, 2700, 810), good), "passed@34 passed@38 passed@42", ""},
		"an outage proves nothing":                {nil, times(30, counts(300, 90, 2700, 810), idle), "unproven@50 unproven@70 unproven@90", ""},
		"worse during an outage":                  {nil, times(1, counts(300, 270, 2700, 540)), "failed@2", "errors 90.00% against 20.00%"},
		"an outage with no end":                   {nil, times(1, counts(300, 90, 2700, 810)), "failed@120", "no answer after 120 looks: both sides fail over 10% of their requests"},
		"the canary counts nothing":               {nil, times(1, counts(0, 0, 2700, 3)), "failed@20", "the canary counted no request while the stable counted 54000"},
		"the canary hangs once it is proven":      {nil, times(11, good, counts(0, 0, 2700, 3)), "passed@4 passed@8 failed@31", ""},
		"the stable counts nothing":               {nil, times(1, counts(300, 300, 0, 0)), "failed@120", "no answer after 120 looks: the stable counted no request while the canary counted 36000"},
		"Prometheus is down for a while":          {nil, times(100, Reading{Skipped: "down"}, good), "passed@104 passed@108 passed@112", ""},
		"Prometheus stays down":                   {nil, times(3, good, Reading{Skipped: "down"}), "failed@120", "no answer after 120 looks: down"},
		"a step that is not in force cannot pass": {nil, times(1, pending(good)), "failed@142", "no answer after 120 looks: pods are starting"},
		"a step that is not in force can fail":    {nil, times(1, pending(bad)), "failed@2", ""},
	} {
		t.Run(name, func(t *testing.T) {
			rules := defaults()
			if c.rules != nil {
				c.rules(rules)
			}
			judge, last := NewJudge(rules, 1, 10*time.Minute), &Outcome{}
			var got []string
			for look := 1; last.Verdict != Failed && last.Step < len(rules.Steps); look++ {
				if _, outcome := judge.Look(time.Time{}, c.readings[min(look, len(c.readings))-1]); outcome != nil {
					got, last = append(got, fmt.Sprintf("%s@%d", outcome.Verdict, look)), outcome
				}
			}
			if strings.Join(got, " ") != c.want || c.reason != "" && last.Reason != c.reason {
				t.Errorf("got %s: %s\nwant %s: %s", got, last.Reason, c.want, c.reason)
			}
		})
	}
}

func TestClumpsAreMeasuredOnTheStableAlone(t *testing.T) {
	var even, clumped, unevenCanary evidence
	for look := range 20 {
		burst := float64(look % 2 * 10)
		even.add(tally{100, 1, 900, float64(4 + look%3)}, false)
		clumped.add(tally{100, 1, 900, burst}, false)
		unevenCanary.add(tally{100, burst, 900, 5}, false)
	}
	if got := fmt.Sprintf("%.1f %.1f %.1f", even.clump(), clumped.clump(), unevenCanary.clump()); got != "1.0 5.3 1.0" {
		t.Errorf("got %s", got)
	}
}
