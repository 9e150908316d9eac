package report

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// condition is the part of a metav1.Condition that depends on its type.
type condition struct {
	holds   bool
	reason  Reason
	message string
}

// setConditions derives the conditions from the rest of a status. Nil removes one.
func setConditions(status *resource.Status, reason Reason, now time.Time) {
	set := func(kind string, c *condition) {
		if c == nil {
			meta.RemoveStatusCondition(&status.Conditions, kind)
			return
		}
		value := metav1.ConditionFalse
		if c.holds {
			value = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type:               kind,
			Status:             value,
			Reason:             string(c.reason),
			Message:            c.message,
			ObservedGeneration: status.ObservedGeneration,
			LastTransitionTime: timestamp(now),
		})
	}
	route := routeCondition(status.Route)
	ready, reconciling, stalled := summary(status, reason, route)
	set(resource.ConditionReady, ready)
	set(resource.ConditionReconciling, reconciling)
	set(resource.ConditionStalled, stalled)
	set(resource.ConditionDatabaseReady, databaseCondition(status.Database))
	set(resource.ConditionRouteAccepted, route)
	set(resource.ConditionInitialized, initCondition(status.Init))
}

// summary gives the conditions that generic tools read, of which at most one holds.
func summary(status *resource.Status, reason Reason, route *condition) (ready, reconciling, stalled *condition) {
	ready = &condition{reason: reason, message: status.Detail}
	if status.Lifecycle == resource.LifecycleReady && route != nil && !route.holds {
		// The lifecycle is about instances, but whoever waits for Ready means to call the service.
		ready = route
	}
	reconciling, stalled = &condition{reason: ready.reason}, &condition{reason: ready.reason}
	switch {
	case status.Lifecycle == resource.LifecyclePaused:
		// True would let a script go on to call the service, and kstatus reads False as
		// work in progress, which would hang whatever waits for a pause to finish.
		reconciling.holds = status.ReadyInstances > 0
		return nil, reconciling, stalled
	case status.Lifecycle == resource.LifecycleFailed, ready.reason == reasonRouteRejected:
		stalled.holds, stalled.message = true, ready.message
	case ready.reason == reasonReady:
		ready.holds = true
	default:
		reconciling.holds, reconciling.message = true, ready.message
	}
	return ready, reconciling, stalled
}

func routeCondition(route string) *condition {
	switch route {
	case "":
		return nil
	case resource.RouteAccepted:
		return &condition{holds: true, reason: "Accepted"}
	case resource.RoutePending:
		return &condition{reason: reasonRoutePending, message: "the route has yet to be written, or the gateway to answer for it"}
	default:
		return &condition{reason: reasonRouteRejected, message: strings.TrimPrefix(route, resource.RouteRejected)}
	}
}

func databaseCondition(database *resource.DatabaseStatus) *condition {
	if database == nil || database.Phase == resource.PhaseSupplied {
		return nil
	}
	return &condition{holds: DatabaseReady(database), reason: Reason(database.Phase), message: database.Detail}
}

func initCondition(steps []resource.InitStepStatus) *condition {
	if len(steps) == 0 {
		return nil
	}
	if step := findStep(steps, resource.StepFailed); step != nil {
		return &condition{reason: reasonInitFailed, message: describeStep(step)}
	}
	if step := cmp.Or(findStep(steps, resource.StepRunning), findStep(steps, resource.StepPending)); step != nil {
		return &condition{reason: "Initializing", message: describeStep(step)}
	}
	return &condition{holds: true, reason: "Complete"}
}
