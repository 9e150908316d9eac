package simulation

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/journal"
)

// audit is a record of the run, kept apart from the control plane's own.
type audit struct {
	// removed holds the services that Git has plainly lacked since they last agreed with it.
	removed map[manifest.Key]bool
	// cause holds the services whose pods something has given cause to roll since then.
	cause map[manifest.Key]bool
	// restartDue holds the services whose last restart in Git no journal has carried out.
	restartDue map[manifest.Key]bool
	reported   map[ran]bool
	// The last write of each resource, and of each service by the present journal.
	byResource map[types.UID]resource.Spec
	byJournal  map[manifest.Key]resource.Spec
	recorded   map[manifest.Key]int64
	// released holds when each generation was first released or rolled back to, and wasReady the images that have been Ready.
	released map[ran]time.Time
	wasReady map[ran]bool
	// judged holds when each service's canary was last looked at, and extended when each end of a canary's time was set.
	judged   map[manifest.Key]time.Time
	extended map[int64]time.Time
	// letThrough holds the images whose canaries ended in anything but failure.
	letThrough map[ran]bool
	// readyByHand holds the digests of resources that were Ready with an edit by hand.
	readyByHand map[string]bool
	// head and services are what the present journal has, as of its last batch.
	head     *commit
	services map[manifest.Key]*state.Service
	// seen counts what happened, to show that the runs reach what the invariants are about.
	seen map[state.Kind]int
	met  map[string]int
}

// ran is a report that the operator has made.
type ran struct {
	key        manifest.Key
	generation int64
	image      string
	lifecycle  resource.Lifecycle
}

func newAudit() audit {
	return audit{
		removed: map[manifest.Key]bool{}, cause: map[manifest.Key]bool{}, restartDue: map[manifest.Key]bool{},
		reported: map[ran]bool{}, byResource: map[types.UID]resource.Spec{}, seen: map[state.Kind]int{}, met: map[string]int{},
		released: map[ran]time.Time{}, wasReady: map[ran]bool{}, readyByHand: map[string]bool{}, services: map[manifest.Key]*state.Service{},
		judged: map[manifest.Key]time.Time{}, extended: map[int64]time.Time{}, letThrough: map[ran]bool{},
	}
}

func (a *audit) forgetJournal() {
	a.byJournal, a.recorded = map[manifest.Key]resource.Spec{}, map[manifest.Key]int64{}
}

func (w *world) auditPush(before, after *commit) {
	for _, key := range keys {
		was := before.services[key]
		is, exists := after.services[key]
		if !exists && !after.unreadableIn(key.Project) {
			w.audit.removed[key] = true
		}
		if was.image != is.image || was.restartedAt != is.restartedAt {
			w.audit.cause[key] = true
		}
		if is.restartedAt != "" && is.restartedAt != was.restartedAt {
			w.audit.restartDue[key] = true
		}
	}
}

// auditRest clears a service's account once the cluster is plainly what the tip says.
func (w *world) auditRest(service *state.Service, live *resource.AnkkaService) {
	tip, key := w.git.tip, service.Key
	if !tip.usable(key) || service.Wanted != nil || service.Unreleased || service.CanaryRuns() || w.store.Summary().Head != tip.sha || !w.store.Live().Fresh || live == nil {
		return
	}
	if intent, _ := target.Intent(service, live); projection.Matches(intent, live) {
		w.audit.removed[key], w.audit.cause[key] = false, false
	}
}

func (w *world) auditDelete(key manifest.Key) {
	if !w.audit.removed[key] {
		w.violate("%s was deleted, and Git did not delete it", key)
	}
}

func byHand(spec resource.Spec) bool { return build(spec.Image) == handImage }

func (w *world) auditWrite(key manifest.Key, before, after *resource.AnkkaService) {
	w.auditCanaryWrite(key, after)
	spec := after.Spec
	for _, last := range []resource.Spec{w.audit.byResource[after.UID], w.audit.byJournal[key]} {
		if spec.Generation < last.Generation {
			w.violate("the generation of %s went back from %d to %d", key, last.Generation, spec.Generation)
		}
		// A spec that was kept for want of a journal may hold an edit that was made by hand.
		if spec.Generation == last.Generation && template(spec) != template(last) && !byHand(spec) && !byHand(last) {
			w.violate("generation %d of %s names two contents: %s and %s", spec.Generation, key, template(last), template(spec))
		}
	}
	w.audit.byResource[after.UID], w.audit.byJournal[key] = spec, spec

	// With no valid descriptor in Git, a missing resource is made from the journal's last good state, which may be old.
	if _, exists := w.git.tip.services[key]; before == nil && (exists && !w.git.tip.usable(key) || w.git.tip.halted || w.store.Service(key).Wanted != nil) {
		w.audit.cause[key] = true
	}
	if before != nil && before.Spec.Restarts != spec.Restarts && w.audit.restartDue[key] {
		w.audit.restartDue[key] = false
		if build(before.Spec.Image) == build(spec.Image) {
			return
		}
	}
	if before == nil || template(before.Spec) == template(spec) || w.audit.cause[key] || byHand(before.Spec) || byHand(spec) && w.admission[key.Project] == pin {
		return
	}
	rolledBack := before.Annotations[projection.AnnotationRejectedDigest] == "" && after.Annotations[projection.AnnotationRejectedDigest] != ""
	if !rolledBack {
		w.violate("the pods of %s rolled from %s to %s without cause", key, template(before.Spec), template(spec))
	}
}

func (w *world) auditEffects(effects *state.Effects) {
	for key, service := range effects.Services {
		if service.Generation < w.audit.recorded[key] {
			w.violate("the generation of %s went back in the journal", key)
		}
		w.audit.recorded[key] = service.Generation
	}
	for _, entry := range effects.History {
		w.audit.seen[entry.Record.Kind]++
	}
	for _, a := range effects.Results {
		if a.Result.State != state.Succeeded {
			continue
		}
		key := a.Result.Key()
		service, goal := effects.Services[key], resource.LifecycleReady
		if service.Stopped() {
			goal = resource.LifecyclePaused
		}
		if service.Presence == state.Deleted && w.cache[key] != nil {
			w.violate("the deletion of %s succeeded while it was there", key)
		}
		generation := a.Result.Generation
		if service.CanaryRuns() && service.Stopped() { // what has stopped is the stable
			service = service.AsStable()
			generation = service.Generation
		}
		if service.Presence != state.Deleted && !w.audit.reported[ran{key, generation, build(service.Content().Service.Image), goal}] {
			w.violate("success for generation %d of %s with no report on it", a.Result.Generation, key)
		}
	}
}

func (w *world) checkReplay() {
	_, err := statestore.Verify(w.journal)
	w.must(err)
}

// auditEnd checks a world that has come to rest.
func (w *world) auditEnd() {
	commits, err := w.store.Commits(0, 0)
	w.must(err)
	for _, commit := range commits {
		results, err := w.store.Results(commit.Number, 0)
		w.must(err)
		if slices.ContainsFunc(results, func(r state.Result) bool { return r.State == state.Pending && !r.Waiting && !w.excused(r.Key()) }) {
			w.violate("commit %s stays pending", commit.SHA)
		}
	}
	for _, key := range keys {
		w.auditConverged(key)
	}
	// A held service's resource is left alone, so it may lack changes that the journal has.
	// The first look after a start may then take the resource's spec, once.
	w.auditRestart(func(key manifest.Key) bool { return w.store.Service(key).Presence == state.Held || w.excused(key) })
	w.auditRestart(func(key manifest.Key) bool { return w.store.Service(key).Baking() && w.excused(key) })
	w.checkReplay()
}

// excused reports whether a released change may go without a verdict: it waits for a new service that the gate
// holds, or its bake cannot end while sorsa.yaml does not say how long that is.
func (w *world) excused(key manifest.Key) bool {
	service, tip := w.store.Service(key), w.git.tip
	return w.gated && (service.DeletionWaits() || service.Baking() && (tip.halted || tip.rules.unreadable))
}

// auditRestart checks that a restart at rest writes no resource, and records nothing but corrections to the services that may have them.
func (w *world) auditRestart(mayBeCorrected func(manifest.Key) bool) {
	sequence, resources := w.journal.Sequence(), maps.Clone(w.cluster.resources)
	w.restart()
	w.runAll()
	for key, live := range w.cluster.resources {
		if before := resources[key]; before == nil || before.Generation != live.Generation || !maps.Equal(before.Annotations, live.Annotations) {
			w.violate("%s was written after a restart at rest", key)
		}
	}
	w.must(w.journal.Read(func(snapshot *journal.Snapshot) error {
		return snapshot.Events(sequence+1, func(event journal.Event) error {
			var about struct{ Key manifest.Key }
			stillTimed := event.Type == state.TypeOf(state.ClockStepped{}) && slices.ContainsFunc(keys, w.excused)
			if err := json.Unmarshal(event.Data, &about); err != nil || mayBeCorrected(about.Key) || stillTimed {
				return err
			}
			return fmt.Errorf("the journal grew after a restart at rest: %s %s", event.Type, event.Data)
		})
	}))
}

// auditConverged checks that a resource is what Git says, or that the reason is on show.
func (w *world) auditConverged(key manifest.Key) {
	tip, live := w.git.tip, w.cluster.resources[key]
	meant, exists := tip.services[key]
	status, _ := w.store.Status(key)
	if live != nil && live.Status.Canary != nil && live.Status.Canary.Weight > 0 && !w.audit.givenBeforeStep(live, w.steppedAt) {
		w.violate("the canary of %s is left serving unjudged, in a world at rest", key)
	}
	switch {
	case status.Waiting != nil:
		w.auditWait(key)
	case tip.halted || exists && !tip.usable(key) || !exists && tip.unreadableIn(key.Project):
		if len(w.store.Problems()) == 0 {
			w.violate("%s is held back by a problem that is not shown", key)
		}
	case !exists:
		if live != nil && !status.DeletionHeld && !w.excused(key) {
			w.violate("the cluster differs from Git: %s is still there, and not shown as held", key)
		}
	case live == nil:
		w.violate("the cluster differs from Git: %s is missing", key)
	case meant.paused && live.Spec.Paused && strings.Contains(status.Detail, "its canary waits"):
	case live.Spec.Paused != meant.paused, build(live.Spec.Image) != meant.image && !status.RolledBack:
		w.violate("the cluster differs from Git: %s is %+v, not %+v", key, live.Spec, meant)
	case status.RolledBack && fate(resource.Spec{Image: live.Spec.Image}) != resource.LifecycleReady:
		w.violate("%s was rolled back to %s, which was never Ready", key, live.Spec.Image)
	}
}
