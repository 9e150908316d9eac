package render

import (
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// A canary's pods have the service's labels, except that of the project. So the stable's Deployment,
// autoscaler and budget, whose selector has all four and cannot change, do not count them.
// Scrapes and network policies that go by the service's name still find them.
//
// The service's own Service selects both sides while the canary takes requests, and so splits callers
// inside the cluster by the share of pods. The route splits by weight, between one more Service for each side.

// CanaryName names the canary's Deployment and its Service.
func (s Service) CanaryName() string { return podtemplate.Suffixed(s.Name, "-sorsa-canary") }

func (s Service) stableName() string { return podtemplate.Suffixed(s.Name, "-sorsa-stable") }

// Canary returns the service as its canary runs it, with what the status remembers of that. The spec must have a canary.
func (s Service) Canary() Service {
	asked := s.Spec.Canary
	canary := &resource.AnkkaService{ObjectMeta: s.ObjectMeta, Spec: asked.Spec, Status: resource.Status{RanOnce: s.Status.RanOnce}}
	spec := &canary.Spec
	spec.ProjectID, spec.ServiceName, spec.Canary = s.Spec.ProjectID, s.Spec.ServiceName, nil
	spec.Paused, spec.Exposed, spec.CustomHostnames = s.Spec.Paused, s.Spec.Exposed, s.Spec.CustomHostnames
	if spec.Hosting == "" {
		spec.Hosting = resource.HostingEmbedded // The CRD's default does not reach into a canary.
	}
	if previous := s.Status.Canary; previous.Describes(asked) {
		canary.Status.Generation, canary.Status.Rollout = previous.Generation, previous.Rollout
	}
	return Service{AnkkaService: canary, Platform: s.Platform}
}

// TemplateID identifies the template of the service's pods. The service must have passed Check.
func (s Service) TemplateID() string { return podtemplate.ID(new(s.pods().Main)) }

// CanaryConflict says why the canary's version cannot be tried beside the stable, or returns "".
// The two share their Services, their account and their database.
func (s Service) CanaryConflict() string {
	canary := s.Canary()
	switch {
	case s.Scheduled() || canary.Scheduled():
		return "a scheduled service takes no requests"
	case s.Spec.Hosting != canary.Spec.Hosting:
		return "the two versions differ in hosting"
	case !reflect.DeepEqual(s.Address().Spec.Ports, canary.Address().Spec.Ports):
		return "the two versions differ in their ports"
	case !reflect.DeepEqual(s.Spec.ServiceAccount, canary.Spec.ServiceAccount):
		return "the two versions differ in serviceAccount"
	case canary.ProvisionsDatabase() && !s.ProvisionsDatabase():
		return "only the new version has a database"
	case s.TemplateID() == canary.TemplateID():
		return "the change replaces no pod"
	default:
		return ""
	}
}

// CanaryReplicas returns how many pods the canary needs beside some of the stable's. Behind a route, each
// then has no more load than one of the stable's had. Without one, the number itself sets the share.
func (s Service) CanaryReplicas(stable int32, routed bool) int32 {
	weight, others := s.Spec.Canary.Weight, int(stable)
	if routed {
		return narrow(max((others*weight+99)/100, 1))
	}
	rest := max(100-weight, 1)
	return narrow(max(min((others*weight+rest/2)/rest, others), 1))
}

// CanaryDeployment returns the Deployment for a service that Canary returned. Its selector names
// the template, so another version needs a new Deployment.
func (s Service) CanaryDeployment(live Live, replicas int32) *appsv1.Deployment {
	d := s.Deployment(live)
	d.Name, d.Spec.Replicas = s.CanaryName(), &replicas
	d.Spec.Selector = &metav1.LabelSelector{MatchLabels: s.canarySelector()}
	d.Spec.Template.Labels = overlay(d.Spec.Template.Labels, s.canarySelector())
	delete(d.Spec.Template.Labels, resource.LabelProject)
	return d
}

// CanaryTemplate returns the TemplateID of a canary's Deployment.
func CanaryTemplate(d *appsv1.Deployment) string { return d.Spec.Template.Labels[resource.LabelCanary] }

// bothSides selects the pods of the stable and of the canary.
func (s Service) bothSides() map[string]string {
	selector := s.Selector()
	delete(selector, resource.LabelProject)
	return selector
}

func (s Service) canarySelector() map[string]string {
	return overlay(s.bothSides(), map[string]string{resource.LabelCanary: s.TemplateID()})
}

// addressSelector follows the status, and so takes the canary in only after the route has stopped using this Service.
func (s Service) addressSelector() map[string]string {
	if canary := s.Status.Canary; canary != nil && canary.Weight > 0 {
		return s.bothSides()
	}
	return s.Selector()
}

// holdsSize tells whether the autoscaler must not remove instances. The stable's load falls by
// the canary's share, and all of that comes back at once if the canary is removed.
func (s Service) holdsSize(now time.Time) bool {
	until := s.Status.SizeHeldUntil
	return s.Spec.Canary != nil || s.Status.Canary != nil || until != nil && now.Before(until.Time)
}

// Backends names the Services between which the route splits requests. It is nil if the service has no route.
func (s Service) Backends() *resource.CanaryBackends {
	if !s.Spec.Exposed || len(s.Status.RouteHostnames) == 0 {
		return nil
	}
	backends := &resource.CanaryBackends{Stable: s.stableName(), Canary: s.CanaryName()}
	for _, rule := range s.routeRules() {
		backends.Ports = append(backends.Ports, int(*rule.BackendRefs[0].Port))
	}
	return backends
}

// BackendAddresses returns the Services that Backends names, for a canary with some template. They lack the
// labels by which users pick the service's own Service, so that no ServiceMonitor scrapes a pod twice.
func (s Service) BackendAddresses(template string) []*corev1.Service {
	backend := func(name string, selector map[string]string) *corev1.Service {
		address := s.Address()
		address.ObjectMeta, address.Spec.Selector = s.ownedMeta(name), selector
		address.Labels = map[string]string{resource.LabelManagedBy: resource.ManagedBy, resource.LabelService: s.Name}
		address.Annotations = nil
		return address
	}
	return []*corev1.Service{
		backend(s.stableName(), s.Selector()),
		backend(s.CanaryName(), overlay(s.bothSides(), map[string]string{resource.LabelCanary: template})),
	}
}

// Weigh points each rule of a route at both sides while a canary has backends, and otherwise at the service's own Service.
func (s Service) Weigh(route *gatewayv1.HTTPRoute, canary *resource.CanaryStatus) {
	for i, rule := range route.Spec.Rules {
		if len(rule.BackendRefs) == 0 {
			continue // Someone has edited a route that is being held.
		}
		to := func(name string, weight int) gatewayv1.HTTPBackendRef {
			backend := rule.BackendRefs[0]
			backend.Name, backend.Weight = gatewayv1.ObjectName(name), new(narrow(weight))
			return backend
		}
		route.Spec.Rules[i].BackendRefs = []gatewayv1.HTTPBackendRef{to(s.Name, 1)}
		if canary != nil && canary.Backends != nil {
			route.Spec.Rules[i].BackendRefs = []gatewayv1.HTTPBackendRef{to(s.stableName(), 100-canary.Weight), to(s.CanaryName(), canary.Weight)}
		}
	}
}

// Splits tells whether a route sends any requests to the canary.
func (s Service) Splits(route *gatewayv1.HTTPRoute) bool {
	return slices.ContainsFunc(route.Spec.Rules, func(rule gatewayv1.HTTPRouteRule) bool {
		return slices.ContainsFunc(rule.BackendRefs, func(b gatewayv1.HTTPBackendRef) bool { return string(b.Name) == s.CanaryName() })
	})
}
