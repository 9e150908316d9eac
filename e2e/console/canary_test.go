package console

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/canary"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/server"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
)

// served returns the counts of some requests that fail, and are slow, at some rates.
func served(random *rand.Rand, requests int, errors, slow float64) canary.Counts {
	counts := canary.Counts{Requests: uint64(requests), Timed: uint64(requests)}
	for range requests {
		if random.Float64() < errors {
			counts.Errors++
		}
		if random.Float64() < slow {
			counts.Slow++
		}
	}
	return counts
}

func TestACanarysRatesAreDrawnOverTimeWithItsVerdict(t *testing.T) {
	const name = "shop/checkout"
	key, rules := servertest.Key(name), &manifest.Canary{Steps: manifest.DefaultCanarySteps(), Interval: "30s", Latency: &manifest.Latency{Over: 0.5}}
	f := servertest.New(t)
	f.Ago(time.Hour)
	f.Commit("Start", servertest.Service(name, "registry.example.com/checkout:2.0.4"))
	f.Settle()
	f.Ago(10 * time.Minute)
	f.Commit("Release 2.1.0", servertest.Service(name, "registry.example.com/checkout:2.1.0", func(m *manifest.Manifest) { m.Release.Canary = rules }))
	f.Record(state.ReleaseBegan{Key: key})
	f.Record(f.Service(key).ExtendCanary(f.Now()))

	// The version is fine at first, and fails more and more from its second step on.
	began, judge, random, looks := f.Service(key).Canary.Began, canary.NewJudge(rules, 1, time.Minute), rand.New(rand.NewPCG(1, 1)), 0
	look := func(reading canary.Reading) {
		looks++
		f.Ago(10*time.Minute - time.Duration(looks)*30*time.Second)
		look, outcome := judge.Look(f.Now(), reading)
		if f.Record(state.CanaryLooked{Key: key, Began: began, Look: look}); outcome != nil {
			f.Record(state.CanaryAssessed{Key: key, Began: began, Outcome: *outcome})
		}
	}
	traffic := func() canary.Reading {
		c := f.Service(key).Canary
		errors := 0.002 + 0.002*float64(max(looks-7, 0))
		return canary.Reading{Share: c.Weight, Sides: canary.Sides{Canary: served(random, 100*c.Weight, errors, 0.01), Stable: served(random, 100*(100-c.Weight), 0.002, 0.01)}}
	}
	look(canary.Reading{Skipped: "Prometheus said <b>no</b>"})
	b := openTab(t, serve(f, server.Config{})+"/services/"+name)
	b.see(".canary-verdict", "Running", "Canary at 10%; Prometheus said <b>no</b>")
	b.await(count(".canary-charts svg"), "0")

	for range 3 {
		look(traffic())
	}
	b.see(".canary-charts figcaption", "Errors", "Slow requests", "stable 0.")
	b.await(count(".canary-charts figure:first-child g.canary circle"), "3")

	for f.Service(key).CanaryRuns() {
		look(traffic())
	}
	f.Settle()
	b.see(".canary-verdict", "Failed", f.Service(key).Canary.Rates()[len("errors "):len("errors 0.00%")])
	b.see(".canary-steps", "1 of 3, at 10%Passed", "Failed")
	b.see(".canary-charts text", "at 25%", "failed at")
	// The canary's last point is drawn above the stable's, and inside the chart.
	b.await(`(() => {
		const [chart, canary, stable] = ["svg", "g.canary circle:last-of-type", "g.stable circle:last-of-type"]
			.map((part) => document.querySelector(".canary-charts " + part).getBoundingClientRect());
		return chart.top - 3 <= canary.top && canary.bottom < stable.top && stable.top < chart.bottom;
	})()`, "true")
	b.onEveryScreen("canary", func() { b.await(legible(".canary-verdict", "Failed"), "true") })
}
