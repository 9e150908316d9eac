package simulation

import (
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sorsa-gitops/sorsa/internal/core/canary"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// policy is what admission does with the control plane's requests in one project.
type policy int

const (
	allow policy = iota
	deny
	// hang outlasts the request, which may or may not be carried out.
	hang
	// mirror moves the image to another registry, and pin replaces it.
	mirror
	pin
)

const mirrorPrefix = "mirror/"

// Each obstacle has a name, which a status must give.
const (
	denial       = "policy denies this"
	timeout      = "webhook timed out"
	pinned       = "spec.image"
	finalizer    = "example.com/keep"
	rival        = "rival-controller"
	deadOperator = "the operator has stopped"
)

// obstacles are what the cluster puts in the control plane's way.
type obstacles struct {
	admission    map[string]policy
	rivals       map[manifest.Key]bool
	operatorDead bool
	// met lists the names of those that have had an effect since it was last emptied.
	met []string
}

func noObstacles() obstacles {
	return obstacles{admission: map[string]policy{}, rivals: map[manifest.Key]bool{}}
}

// build is an image, wherever it is pulled from.
func build(image string) string { return strings.TrimPrefix(image, mirrorPrefix) }

// admit passes a move through admission, and has the cluster carry out what is left of it.
func (w *world) admit(key manifest.Key, move projection.Move, carryOut func(projection.Move) projection.Attempt) projection.Attempt {
	rewrite := func(image string) {
		move.Write = move.Write.DeepCopy()
		move.Write.Spec.Image = image
	}
	switch policy := w.admission[key.Project]; {
	case policy == deny:
		w.meet(denial)
		return projection.Attempt{Err: errors.New(denial), Refused: true}
	case policy == hang:
		if w.random.IntN(8) == 0 {
			carryOut(move)
		} else {
			w.meet(timeout)
		}
		w.pass(10 * time.Second)
		return projection.Attempt{Err: errors.New(timeout)}
	case policy == mirror && move.Write != nil:
		rewrite(mirrorPrefix + build(move.Write.Spec.Image))
	case policy == pin && move.Write != nil && build(move.Write.Spec.Image) != handImage:
		w.meet(pinned)
		rewrite(handImage)
	}
	return carryOut(move)
}

func (w *world) meet(obstacle string) {
	w.met = append(w.met, obstacle)
	w.audit.met[obstacle]++
}

// rivalActs has a rival writer, if the service has one, undo the control plane's write.
func (w *world) rivalActs(key manifest.Key) {
	if live := w.cluster.resources[key]; w.rivals[key] && live != nil && build(live.Spec.Image) != handImage {
		w.meet(rival)
		w.cluster.editAs(rival, key)
	}
}

func (w *world) setFinalizer(key manifest.Key, set bool) {
	w.cluster.edit(key, func(live *resource.AnkkaService) {
		if live.Finalizers = nil; set {
			live.Finalizers = []string{finalizer}
		}
	})
	if live := w.cluster.resources[key]; live != nil && live.DeletionTimestamp != nil {
		w.cluster.delete(key)
	}
}

func (c *cluster) delete(key manifest.Key) {
	if live := c.resources[key]; live != nil && len(live.Finalizers) > 0 {
		c.edit(key, func(live *resource.AnkkaService) { live.DeletionTimestamp = &metav1.Time{} })
	} else {
		delete(c.resources, key)
	}
}

func (w *world) operatorProblem(string) string {
	if w.operatorDead && !w.sabotage.trustDeadOperator {
		return deadOperator
	}
	return ""
}

// letObstaclesLast changes nothing for some minutes, and checks that what still is in one service's way is named.
func (w *world) letObstaclesLast(key manifest.Key) {
	if w.poll(); w.cache == nil || w.git.down {
		return
	}
	var before uint64
	for range 8 {
		w.pass(20 * time.Second)
		w.met, before = nil, w.store.Service(key).Revision
		w.round(key)
	}
	service := w.store.Service(key)
	status, listed := w.store.Status(key)
	if !listed || service.Revision != before || service.Override == state.OverrideHandsOff {
		return
	}
	if live := w.cluster.resources[key]; live != nil && live.DeletionTimestamp != nil {
		w.meet(finalizer)
	}
	if w.met != nil && w.admission[key.Project] == hang {
		w.met = append(w.met, timeout) // even a request that was carried out got no answer
	}
	if service.CanaryRuns() && slices.Contains(w.met, rival) {
		return // A rival is named after five edits to one revision. At one edit a round, the canary's time is extended first.
	}
	names := func(text string) bool {
		return slices.ContainsFunc(w.met, func(obstacle string) bool { return strings.Contains(text, obstacle) })
	}
	if w.met != nil && !names(status.Detail) {
		w.violate("an obstacle to %s is not named: %q, with the detail %q", key, w.met, status.Detail)
	}
	if w.met != nil && service.Pending() {
		w.violate("an obstacle to %s is not named in a verdict: %q", key, w.met)
	}
	if w.operatorDead && service.Deployed() && !strings.Contains(status.Detail, deadOperator) {
		w.violate("an obstacle to %s is not named: the operator is dead, with the detail %q", key, status.Detail)
	}
}

// auditConfirmed checks a status against the cluster. Unless the cluster cannot
// be reached, the observer must have just seen the resource as it is.
func (w *world) auditConfirmed(key manifest.Key) {
	status, _ := w.store.Status(key)
	live, doubt := w.cluster.resources[key], ""
	switch {
	case !status.Confirmed:
	case w.cache == nil:
		doubt = "the cluster cannot be reached"
	case status.Obstacle != "" && status.Lifecycle == state.Unavailable:
		// All that is confirmed is that it cannot be written.
	case w.operatorDead:
		doubt = "the operator is dead"
	case live == nil || live.DeletionTimestamp != nil:
		doubt = "its resource is deleted"
	case status.Canary != nil && status.Canary.Verdict == canary.Running:
		if live.Status.ObservedGeneration != live.Generation || status.Lifecycle == state.Ready {
			doubt = "only its canary runs, or no report is on the resource"
		}
	case live.Status.ObservedGeneration != live.Generation || live.Spec.Generation != status.Generation:
		doubt = "no report is on that generation"
	case build(live.Spec.Image) != build(status.Image) || live.Spec.Paused != status.Paused:
		doubt = "its resource says otherwise"
	case !status.Paused && string(live.Status.Lifecycle) != string(status.Lifecycle):
		doubt = "the operator reports " + string(live.Status.Lifecycle)
	}
	if doubt != "" {
		w.violate("%s reads as confirmed %s with %s, but %s (%s)", key, status.Lifecycle, status.Image, doubt, status.Detail)
	}
}

// auditCleared checks a service a minute after its last obstacle went.
func (w *world) auditCleared(key manifest.Key) {
	status, _ := w.store.Status(key)
	if status.Obstacle != "" {
		w.violate("%s still shows an obstacle that has gone: %s", key, status.Obstacle)
	}
	// A deletion may still wait for another service, which replaces this one.
	serving := status.Confirmed && status.Lifecycle == state.Ready && !status.Deleting && !status.DeletionHeld && status.Waiting == nil && status.Bake == nil
	if awaited := w.store.Service(key).Awaited; serving && len(awaited) > 0 {
		w.violate("%s is Ready, and its commit has not turned green: %+v", key, awaited)
	}
}
