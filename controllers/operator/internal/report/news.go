package report

import (
	"fmt"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// News is a change that a person would want to hear of.
type News struct {
	Reason  Reason
	Message string
	Bad     bool
}

// NewsOf returns what a report says that the one before it did not.
func NewsOf(previous *resource.Status, report Report) []News {
	status := &report.Status
	var news []News
	if status.Lifecycle != previous.Lifecycle || status.Generation != previous.Generation {
		bad := status.Lifecycle == resource.LifecycleFailed || status.Lifecycle == resource.LifecycleUnavailable
		news = append(news, News{
			Reason:  report.Reason,
			Message: joined(fmt.Sprintf("generation %d is %s", status.Generation, status.Lifecycle), status.Detail),
			Bad:     bad,
		})
	}
	if db := status.Database; db != nil && db.Phase != resource.PhaseSupplied &&
		(previous.Database == nil || previous.Database.Phase != db.Phase) {
		news = append(news, News{
			Reason:  "Database" + Reason(db.Phase),
			Message: joined("the database is "+string(db.Phase), db.Detail),
			Bad:     db.Phase == resource.PhaseFailed,
		})
	}
	if status.Route != previous.Route {
		switch {
		case status.Route == resource.RouteAccepted:
			news = append(news, News{Reason: resource.ConditionRouteAccepted, Message: "the gateway accepted the route"})
		case strings.HasPrefix(status.Route, resource.RouteRejected):
			news = append(news, News{Reason: reasonRouteRejected, Message: "the route is " + status.Route, Bad: true})
		}
	}
	return news
}

// AtRest tells whether a service's present spec has already been carried out.
func AtRest(service *resource.AnkkaService) bool {
	status := &service.Status
	return status.ObservedGeneration == service.Generation &&
		(status.Lifecycle == resource.LifecyclePaused || status.Rollout != nil && status.Rollout.Complete)
}
