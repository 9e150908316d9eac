package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// step is something that can happen next, to one service, with its relative odds.
type step struct {
	odds int
	name string
	take func(*world, manifest.Key)
}

var steps = []step{
	{12, "push", func(w *world, key manifest.Key) { w.push(w.git.tip, key) }},
	{2, "force-push", (*world).forcePush},
	{5, "push to the gate", (*world).pushGate},
	{6, "release", func(w *world, _ manifest.Key) { w.release() }},
	{1, "staging goes down, or up", func(w *world, _ manifest.Key) { w.stagingDown = w.random.IntN(3) == 0 }},
	{12, "poll", func(w *world, _ manifest.Key) { w.poll() }},
	{10, "project", (*world).project},
	{8, "observe", (*world).observe},
	{8, "watch event", (*world).catchUp},
	{10, "round", (*world).round},
	{4, "everything runs", func(w *world, _ manifest.Key) { w.runAll() }},
	{5, "operator decides", func(w *world, key manifest.Key) {
		if !w.operatorDead {
			w.operatorDecides(key, w.passingState)
		}
	}},
	{5, "operator reports", func(w *world, _ manifest.Key) {
		if n := len(w.cluster.reports); n > 0 {
			w.report(w.random.IntN(n))
		}
	}},
	{6, "time passes", func(w *world, key manifest.Key) {
		w.pass(pick(w, time.Second, failureGrace, failureGrace, time.Minute, time.Hour))
		w.expire(key)
	}},
	{2, "Git goes down, or up", func(w *world, _ manifest.Key) { w.git.down = w.random.IntN(3) == 0 }},
	{2, "the cluster goes down, or up", func(w *world, _ manifest.Key) {
		if w.connect(); w.random.IntN(3) == 0 {
			w.disconnect()
		}
	}},
	{3, "restart", func(w *world, _ manifest.Key) { w.restart() }},
	{1, "back up", func(w *world, _ manifest.Key) { w.backUp() }},
	{2, "lose or restore the journal", func(w *world, _ manifest.Key) { w.replaceJournal(pick(w, append(slices.Clip(w.backups), nil)...)) }},
	{3, "prune the journal", func(w *world, _ manifest.Key) {
		_, err := w.store.Prune(context.Background(), w.store.Now().Add(-pick(w, -time.Second, time.Minute, time.Hour)), nil)
		w.must(err)
	}},
	{1, "edit by hand", func(w *world, key manifest.Key) { w.cluster.editAs("kubectl", key) }},
	{1, "delete by hand", func(w *world, key manifest.Key) { w.cluster.delete(key) }},
	{1, "override", func(w *world, key manifest.Key) { w.override(key, pick(w, "paused", "hands-off", "", "")) }},
	{3, "admission changes", func(w *world, key manifest.Key) {
		w.admission[key.Project] = pick(w, allow, allow, allow, allow, deny, hang, mirror, mirror, pin)
		w.note("  policy %d", w.admission[key.Project])
	}},
	{2, "a finalizer comes or goes", func(w *world, key manifest.Key) { w.setFinalizer(key, w.random.IntN(2) == 0) }},
	{2, "a rival comes or goes", func(w *world, key manifest.Key) { w.rivals[key] = w.random.IntN(4) == 0 }},
	{1, "the operator dies, or is back", func(w *world, _ manifest.Key) { w.operatorDead = w.random.IntN(4) == 0 }},
	{1, "the clock steps", func(w *world, _ manifest.Key) {
		w.skew, w.steppedAt = pick(w, 0, 0, 24*time.Hour, -36*time.Hour), w.now
	}},
	{1, "a Ready version crashes", func(w *world, key manifest.Key) { w.cluster.crash(key) }},
	{1, "the process will crash after a request", func(w *world, _ manifest.Key) { w.crashesLate = true }},
	{1, "a finalizer holds up a deletion by hand", func(w *world, key manifest.Key) {
		w.setFinalizer(key, true)
		w.cluster.delete(key)
		w.letObstaclesLast(key)
		w.setFinalizer(key, false)
	}},
	{2, "obstacles last", (*world).letObstaclesLast},
}

const handImage = "app:by-hand"

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) step() {
	total, steps := 0, steps
	if w.canaries {
		steps = slices.Concat(steps, canarySteps)
	}
	for _, step := range steps {
		total += step.odds
	}
	draw, key := w.random.IntN(total), pick(w, keys...)
	for _, step := range steps {
		if draw -= step.odds; draw < 0 {
			w.note("%s (%s)", step.name, key)
			step.take(w, key)
			return
		}
	}
}

func (w *world) runAll() {
	w.poll()
	for _, key := range keys {
		w.round(key)
	}
}

// passingState includes the Unavailable and the inherited Failed that ankka's operator shows on the way.
func (w *world) passingState(spec resource.Spec) resource.Lifecycle {
	return pick(w, w.cluster.fate(spec), w.cluster.fate(spec), resource.LifecycleUpdateInProgress, resource.LifecycleUnavailable, resource.LifecycleFailed)
}

func (w *world) override(key manifest.Key, value string) {
	w.cluster.edit(key, func(live *resource.AnkkaService) { live.Annotations[projection.AnnotationOverride] = value })
}

// child returns a commit that changes nothing yet, but for mending sorsa.yaml.
func (w *world) child(parent *commit) *commit {
	return &commit{sha: fmt.Sprintf("%040d", len(w.trace)), parent: parent, services: maps.Clone(parent.services), consent: parent.consent, rules: parent.rules, canaries: parent.canaries}
}

// push commits one random edit on top of parent, and makes that the tip.
func (w *world) push(parent *commit, key manifest.Key) {
	next := w.child(parent)
	service, exists := next.services[key]
	switch edit := w.random.IntN(20); {
	case !exists || edit < 7:
		service.image, service.damage = "app:"+pick(w, "v1", "v2", "v3", "bad1", "bad2", "slow"), sound
		if w.canaries && edit < 2 {
			service.image = flakyImage
		}
	case edit < 9:
		service.paused = !service.paused
	case edit < 11:
		service.restartedAt = pick(w, "", fmt.Sprint("at", len(w.trace)))
	case edit < 14:
		service.damage = pick(w, sound, invalid, unparseable)
	case edit < 15:
		service.folder = pick(w, "", "moved/")
	case edit < 16:
		next.consent = pick(w, "", `"a/*"`, `"*/x"`)
	case edit < 17:
		next.halted = true
	default:
		delete(next.services, key)
		if edit == 19 {
			delete(next.services, pick(w, keys...))
		}
		w.moveTip(next)
		return
	}
	next.services[key] = service
	w.moveTip(next)
}

// forcePush rewinds, amends, or starts unrelated history.
func (w *world) forcePush(key manifest.Key) {
	base := w.git.tip
	for range w.random.IntN(4) {
		if base.parent != nil {
			base = base.parent
		}
	}
	switch w.random.IntN(3) {
	case 0:
		w.moveTip(base)
	case 1:
		w.push(base, key)
	default:
		w.push(base, key)
		w.git.tip.parent = nil
	}
}

func (w *world) moveTip(tip *commit) {
	w.note("  tip %s: %v halted=%t consent=%s %+v", tip.sha[36:], tip.services, tip.halted, tip.consent, tip.rules)
	w.auditPush(w.git.tip, tip)
	w.git.commits[tip.sha], w.git.tip = tip, tip
}

// endFaults ends all faults and lets the loops come to rest.
func (w *world) endFaults() {
	w.note("faults stop")
	w.git.down, w.cluster.reports, w.obstacles, w.crashesLate = false, nil, noObstacles(), false
	for _, key := range keys {
		w.override(key, "")
		w.setFinalizer(key, false)
	}
	w.prometheus.down, w.prometheus.outage = false, false
	if w.stagingDown = false; w.cache == nil {
		w.connect()
	}
	for range 4 { // at 0, 20, 40 and 60 seconds
		w.runAll()
		w.pass(20 * time.Second)
	}
	for _, key := range keys {
		w.auditCleared(key)
	}
	// Each wave and each need may take a bake and a rollback, so it goes on until a few hours have brought nothing.
	for calm, hours := 0, 0; calm < 3; calm, hours = calm+1, hours+1 {
		before := w.journal.Sequence()
		w.pass(time.Hour)
		w.runAll()
		if w.watchCanaries(300); w.journal.Sequence() != before && w.gated {
			calm = 0
		}
		if hours == 200 {
			w.violate("the loops do not come to rest")
		}
	}
}
