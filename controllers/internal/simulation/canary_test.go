package simulation

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/controllers/internal/judge"
	"github.com/sorsa-gitops/sorsa/internal/core/canary"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// In a run with canaries, every service has one.
const (
	canaryLayer    = "precedence: 10\nrelease: {canary: {requests: requests, errors: errors, steps: [10, 50], interval: 5s, warmup: 0s}}\n"
	canaryInterval = 5 * time.Second
	// longestUnjudged is what the manual promises.
	longestUnjudged = 2*time.Minute + 4*canaryInterval
	flakyImage      = "app:flaky"
)

var canarySteps = []step{
	{2, "judge", (*world).judge},
	{4, "canaries are watched", func(w *world, _ manifest.Key) { w.watchCanaries(pick(w, 2, 6, 15)) }},
	{1, "the traffic changes", func(w *world, _ manifest.Key) {
		w.prometheus.perSecond, w.prometheus.down, w.prometheus.outage = pick(w, 0, 1e4, 1e4), w.random.IntN(4) == 0, w.random.IntN(6) == 0
	}},
}

// operatorDecides has the operator form a report on a resource and its canary, and checks that no canary is left serving unjudged.
func (w *world) operatorDecides(key manifest.Key, lifecycle func(resource.Spec) resource.Lifecycle) {
	live := w.cluster.resources[key]
	if w.cluster.decide(key, lifecycle); live == nil {
		return
	}
	report, now := w.cluster.reports[len(w.cluster.reports)-1], w.now.Add(w.skew)
	if w.sabotage.ignoreCanaryTime {
		now = time.Time{}
	}
	report.Status.Canary = canaryOf(live, report.Status.Lifecycle, now)
	// A step of the clock moves the end of the time that a canary was given before it.
	serving, judged := report.Status.Canary != nil && report.Status.Canary.Weight > 0, w.audit.judged[key]
	if unjudged := w.now.Sub(judged); serving && unjudged > longestUnjudged && !w.audit.givenBeforeStep(live, w.steppedAt) {
		w.violate("the canary of %s is left serving unjudged for %s", key, unjudged)
	}
}

func (a *audit) givenBeforeStep(live *resource.AnkkaService, steppedAt time.Time) bool {
	return !steppedAt.IsZero() && !a.extended[live.Spec.Canary.Until.Unix()].After(steppedAt)
}

// judge gives the judge its turn at one service, if it may have one.
func (w *world) judge(key manifest.Key) {
	if !w.compared() {
		return
	}
	w.evidence[key] = cmp.Or(w.evidence[key], &judge.Memory{})
	_, err := w.prometheus.judge(w.store, &w.cluster, w.steady).Turn(context.Background(), target, key, w.cache[key], w.evidence[key])
	w.must(err)
}

// watchCanaries lets some intervals pass with every loop at work, so that canaries come to an end.
func (w *world) watchCanaries(intervals int) {
	for range intervals {
		running := slices.DeleteFunc(slices.Clone(keys), func(key manifest.Key) bool { return !w.store.Service(key).CanaryIsJudged() })
		if len(running) == 0 {
			return
		}
		w.pass(canaryInterval)
		for _, key := range running {
			w.round(key)
		}
	}
}

// auditCanaries follows the looks and the verdicts that a batch holds.
func (w *world) auditCanaries(effects *state.Effects) {
	for _, look := range effects.Looks {
		w.audit.judged[look.Key] = w.now
	}
	for key, service := range effects.Services {
		c := service.Canary
		if c == nil {
			continue
		}
		if _, known := w.audit.extended[c.Until.Unix()]; !known && !c.Until.IsZero() {
			w.audit.extended[c.Until.Unix()], w.audit.judged[key] = w.now, w.now
		}
		if c.Verdict == canary.Running || c.Digest != service.Asked.Digest {
			continue
		}
		w.audit.met["a canary that is "+string(c.Verdict)]++
		image := service.Asked.Service.Image
		if c.Verdict != canary.Failed {
			w.audit.letThrough[ran{key: key, image: image}] = true
		}
		if c.Verdict == canary.Passed && c.Canary.ErrorRate() > 10*c.Stable.ErrorRate() {
			w.violate("the canary of %s passed with %s", key, c.Rates())
		}
	}
}

// auditCanaryWrite checks that an image takes the stable's place only if it has run before, or its canary has let it through.
func (w *world) auditCanaryWrite(key manifest.Key, after *resource.AnkkaService) {
	image := build(after.Spec.Image)
	if w.canaries && strings.HasPrefix(image, "app:") && !byHand(after.Spec) && !w.audit.letThrough[ran{key: key, image: image}] {
		w.violate("%s runs %s, which no canary has let through", key, image)
	}
}
