package report

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Event is a change in the status that is worth a Kubernetes Event.
type Event struct {
	Reason  Reason
	Message string
	Warning bool
}

// Events returns the changes from the previous status to a new report.
func Events(previous *resource.Status, report Report) []Event {
	status := &report.Status
	var events []Event
	if status.Lifecycle != previous.Lifecycle || status.Generation != previous.Generation {
		bad := status.Lifecycle == resource.LifecycleFailed || status.Lifecycle == resource.LifecycleUnavailable
		events = append(events, Event{
			Reason:  report.Reason,
			Message: joined(fmt.Sprintf("generation %d is %s", status.Generation, status.Lifecycle), status.Detail),
			Warning: bad,
		})
	}
	if db := status.Database; db != nil && db.Phase != resource.PhaseSupplied &&
		(previous.Database == nil || previous.Database.Phase != db.Phase) {
		events = append(events, Event{
			Reason:  "Database" + Reason(db.Phase),
			Message: joined("the database is "+string(db.Phase), db.Detail),
			Warning: db.Phase == resource.PhaseFailed,
		})
	}
	if status.Route != previous.Route {
		switch {
		case status.Route == resource.RouteAccepted:
			events = append(events, Event{Reason: resource.ConditionRouteAccepted, Message: "the gateway accepted the route"})
		case strings.HasPrefix(status.Route, resource.RouteRejected):
			events = append(events, Event{Reason: reasonRouteRejected, Message: "the route is " + status.Route, Warning: true})
		}
	}
	if c, was := status.Canary, previous.Canary; c != nil && (was == nil || was.State != c.State || was.Generation != c.Generation) {
		events = append(events, Event{
			Reason:  "Canary" + Reason(c.State),
			Message: joined("the canary is "+string(c.State), c.Detail),
			Warning: c.State == resource.CanaryFailed,
		})
	}
	return events
}

// OnlyProgress tells whether two statuses describe one rollout that is going well, and differ only in how far it is.
func OnlyProgress(previous, next *resource.Status) bool {
	same := *previous
	same.ReadyInstances, same.DesiredInstances, same.Detail, same.Conditions = next.ReadyInstances, next.DesiredInstances, next.Detail, next.Conditions
	sameReason := func(a, b metav1.Condition) bool {
		return a.Type == b.Type && a.Status == b.Status && a.Reason == b.Reason
	}
	return next.Lifecycle == resource.LifecycleUpdateInProgress && equality.Semantic.DeepEqual(&same, next) &&
		slices.EqualFunc(previous.Conditions, next.Conditions, sameReason)
}

// AtRest tells whether a service's present spec has already been carried out.
func AtRest(service *resource.AnkkaService) bool {
	status := &service.Status
	return status.ObservedGeneration == service.Generation && status.Canary == nil &&
		(status.Lifecycle == resource.LifecyclePaused || status.Rollout != nil && status.Rollout.Complete)
}
