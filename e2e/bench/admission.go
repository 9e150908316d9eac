package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	stuckChanges = 40
	pauseSamples = 11
)

// hangingAdmission times the subject's changes and emergency pauses while a webhook holds every write to the first project.
func (b *bench) hangingAdmission(quiet time.Duration) {
	stuck := keyAt(0).Project
	if keyAt(b.subject).Project == stuck {
		return // the fleet is too small to have two projects
	}
	next, stop := b.server.watch(b.plane.Object(b.service()))
	defer stop()
	quietPause := b.pauses()

	var hanging atomic.Int32
	remove := b.plane.Admit(stuck, func(ctx context.Context, request admission.Request) admission.Response {
		hanging.Add(1)
		defer hanging.Add(-1)
		return rig.Hang(ctx, request)
	})
	changes := edit{}
	for i := range stuckChanges {
		maps.Copy(changes, release(i, 1))
	}
	sha, steps := b.branch.prepare(changes)[0], b.prepareSteps(*samples)
	b.branch.show(sha)
	b.sync()
	until(b.t, time.Millisecond, func() bool { return hanging.Load() > 0 })
	var times []time.Duration
	for _, s := range steps {
		times = append(times, b.take(s, next))
	}
	pause := b.pauses()
	for i := range stuckChanges {
		b.plane.Service(keyAt(i).String(), "says why it is stuck", func(s *api.Service) bool { return strings.Contains(s.Detail, "webhook") })
	}
	remove()
	for i := range stuckChanges {
		b.plane.Resource(keyAt(i).String(), "is written", func(live *resource.AnkkaService) bool { return live.Spec.Image == image(i, 1) })
	}

	while := fmt.Sprintf(" while admission hangs for another project's %d changes, against the quiet time", stuckChanges)
	b.ratio("One change"+while, median(slices.Clone(times)), quiet, 10)
	b.ratio("The first of those changes, against the quiet time", times[0], quiet, 10)
	b.ratio("An emergency pause"+while, pause, quietPause, 10)
}

// pauses returns the median time from the start of the write that sets the override to the watch event of the pause.
func (b *bench) pauses() time.Duration {
	next, stop := b.server.watchFor(b.plane.Object(b.service()))
	defer stop()
	override := func(value string, paused bool) {
		b.plane.Edit(b.service(), fmt.Sprintf(`{"metadata":{"annotations":{%q:%s}}}`, projection.AnnotationOverride, value))
		next("the override", func(live *resource.AnkkaService) bool { return live.Spec.Paused == paused })
	}
	times := make([]time.Duration, pauseSamples)
	for i := range times {
		times[i] = timed(func() { override(`"paused"`, true) })
		override("null", false)
	}
	return median(times)
}
