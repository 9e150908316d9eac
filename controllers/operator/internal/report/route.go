package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Route is the part of a status that is about the service's route.
type Route struct {
	// State is accepted, pending, or rejected with a reason. It is empty if the service has no route and wants none.
	State string
	// Hostnames are those that the live route has.
	Hostnames []string
	Custom    []resource.HostnameStatus
}

// RouteIn reports one state for every hostname, as when the route cannot be written.
func RouteIn(service render.Service, state string) Route {
	return Route{State: state, Custom: customHostnames(service, func(string) string { return state })}
}

// RouteOf reports on a route as it is now written. It is accepted only if each of its hostnames
// is served: a gateway itself accepts a route as soon as one is. gateway is nil if it cannot be read.
func RouteOf(service render.Service, route *gatewayv1.HTTPRoute, gateway *render.Gateway) Route {
	report := Route{State: resource.RouteAccepted}
	states := map[string]string{}
	for _, hostname := range route.Spec.Hostnames {
		name := string(hostname)
		states[name] = hostnameState(service, route, gateway, hostname)
		report.Hostnames, report.State = append(report.Hostnames, name), worse(report.State, states[name])
	}
	report.Custom = customHostnames(service, func(name string) string { return cmp.Or(states[name], resource.RoutePending) })
	return report
}

// worse returns the state that matters more, or the first if they are alike.
func worse(a, b string) string {
	if a == resource.RouteAccepted || a == resource.RoutePending && b != resource.RouteAccepted {
		return b
	}
	return a
}

func customHostnames(service render.Service, stateOf func(hostname string) string) (statuses []resource.HostnameStatus) {
	if !service.Spec.Exposed {
		return nil
	}
	for _, hostname := range service.Spec.CustomHostnames {
		status := resource.HostnameStatus{Hostname: hostname, State: resource.HostnamePending}
		state := oneLine(stateOf(hostname))
		if reason, rejected := strings.CutPrefix(state, resource.RouteRejected); rejected {
			status.State, status.Reason = resource.HostnameRejected, reason
		} else if state == resource.RouteAccepted {
			status.State = resource.HostnameServing
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// hostnameState asks the Gateway before the route's status, which nothing corrects when
// the Gateway is deleted, and which says nothing of a listener's certificate.
func hostnameState(service render.Service, route *gatewayv1.HTTPRoute, gateway *render.Gateway, hostname gatewayv1.Hostname) string {
	platform := service.Platform
	if platform.BaseDomain == "" && !render.IsCustom(route, hostname) {
		return rejected("%s. Until then the route keeps the hostname %s", render.NoBaseDomain, hostname)
	}
	if gateway == nil {
		state := resource.RouteAccepted
		for _, parent := range route.Spec.ParentRefs {
			state = worse(state, parentState(route, parent))
		}
		return state
	}
	name := "Gateway " + platform.GatewayNamespace + "/" + platform.GatewayName
	named, listener := gateway.Listener(platform.GatewayListener), service.ListenerFor(gateway, route, hostname)
	switch {
	case len(gateway.Listeners) == 0:
		return rejected("there is no %s: create it, or name another with the operator's --gateway", name)
	case named == nil:
		return rejected("%s has no listener named %s: name one of its listeners (%s) with the operator's --gateway-listener",
			name, platform.GatewayListener, listenerNames(gateway))
	case listener == nil && render.IsCustom(route, hostname):
		return rejected("no listener of %s takes %s: add a listener for it, with the protocol %s, the port %d and its certificate",
			name, hostname, named.Protocol, named.Port)
	case listener == nil:
		return rejected("listener %s of %s takes %s, and not %s: change its hostname, or the operator's --base-domain",
			named.Name, name, named.Hostname, hostname)
	case listener.Fault != "":
		return rejected("listener %s of %s does not work, so mend it there: %s", listener.Name, name, listener.Fault)
	default:
		return parentState(route, service.Parent(listener.Name))
	}
}

func rejected(format string, args ...any) string {
	return resource.RouteRejected + fmt.Sprintf(format, args...)
}

func listenerNames(gateway *render.Gateway) string {
	var names []string
	for _, listener := range gateway.Listeners {
		names = append(names, listener.Name)
	}
	return strings.Join(names, ", ")
}

// parentState returns what the gateway says of the route's present generation at one listener.
func parentState(route *gatewayv1.HTTPRoute, parent gatewayv1.ParentReference) string {
	var conditions []metav1.Condition
	for _, status := range route.Status.Parents {
		if sameParent(status.ParentRef, parent, route.Namespace) {
			conditions = status.Conditions
		}
	}
	state := resource.RouteAccepted
	for _, check := range []struct {
		kind     gatewayv1.RouteConditionType
		bad      metav1.ConditionStatus
		required bool
	}{
		{gatewayv1.RouteConditionAccepted, metav1.ConditionFalse, true},
		{gatewayv1.RouteConditionResolvedRefs, metav1.ConditionFalse, true},
		{gatewayv1.RouteConditionPartiallyInvalid, metav1.ConditionTrue, false},
	} {
		c := meta.FindStatusCondition(conditions, string(check.kind))
		decided := isDecided(c, route.Generation)
		if decided && c.Status == check.bad {
			return resource.RouteRejected + joined(c.Reason, c.Message, advice(c.Reason, route.Namespace, parent))
		}
		if !decided && check.required {
			state = resource.RoutePending
		}
	}
	return state
}

// isDecided tells whether a gateway has finished with one generation of an object.
func isDecided(c *metav1.Condition, generation int64) bool {
	return c != nil && c.ObservedGeneration == generation &&
		c.Status != metav1.ConditionUnknown && c.Reason != string(gatewayv1.RouteReasonPending)
}

func sameParent(reported, wanted gatewayv1.ParentReference, routeNamespace string) bool {
	namespace := cmp.Or(reported.Namespace, new(gatewayv1.Namespace(routeNamespace)))
	return reported.Name == wanted.Name && equality.Semantic.DeepEqual(namespace, wanted.Namespace) &&
		(reported.SectionName == nil || equality.Semantic.DeepEqual(reported.SectionName, wanted.SectionName))
}

// advice gives the fix for a standard reason. Gateways often send the reason with no message.
func advice(reason, namespace string, parent gatewayv1.ParentReference) string {
	listener := fmt.Sprintf("listener %s of Gateway %s/%s", ptr.Deref(parent.SectionName, ""), ptr.Deref(parent.Namespace, ""), parent.Name)
	switch gatewayv1.RouteConditionReason(reason) {
	case gatewayv1.RouteReasonNotAllowedByListeners:
		return fmt.Sprintf("%s takes no routes from namespace %s: set its allowedRoutes.namespaces to All, or to a Selector for the label %s=%s",
			listener, namespace, resource.LabelManagedBy, resource.ManagedBy)
	case gatewayv1.RouteReasonNoMatchingParent:
		return "there is no " + listener + ": add it, or name another with the operator's --gateway and --gateway-listener"
	case gatewayv1.RouteReasonNoMatchingListenerHostname:
		return listener + " takes none of the route's hostnames: change its hostname, or the operator's --base-domain"
	case gatewayv1.RouteReasonBackendNotFound:
		return "the gateway finds no Service or no endpoints: see whether the service has instances"
	case gatewayv1.RouteReasonUnsupportedValue, gatewayv1.RouteReasonUnsupportedProtocol:
		return "the gateway lacks a feature that the route uses: a gRPC port needs header matches, request timeouts and h2c"
	default:
		return ""
	}
}

// GatewayOf keeps what routes depend on in a live Gateway.
func GatewayOf(live *gatewayv1.Gateway) *render.Gateway {
	gateway := &render.Gateway{}
	for _, spec := range live.Spec.Listeners {
		listener := render.Listener{Name: string(spec.Name), Hostname: string(ptr.Deref(spec.Hostname, "")), Protocol: spec.Protocol, Port: spec.Port}
		if i := slices.IndexFunc(live.Status.Listeners, func(s gatewayv1.ListenerStatus) bool { return s.Name == spec.Name }); i >= 0 {
			listener.Fault = listenerFault(live.Status.Listeners[i].Conditions, live.Generation)
		}
		gateway.Listeners = append(gateway.Listeners, listener)
	}
	return gateway
}

// listenerFault gives the most specific cause first. A listener with an invalid kind of route still serves the valid kinds.
func listenerFault(conditions []metav1.Condition, generation int64) string {
	for _, kind := range []gatewayv1.ListenerConditionType{
		gatewayv1.ListenerConditionResolvedRefs, gatewayv1.ListenerConditionAccepted, gatewayv1.ListenerConditionProgrammed,
	} {
		c := meta.FindStatusCondition(conditions, string(kind))
		if isDecided(c, generation) && c.Status == metav1.ConditionFalse && c.Reason != string(gatewayv1.ListenerReasonInvalidRouteKinds) {
			return joined(c.Reason, c.Message)
		}
	}
	return ""
}
