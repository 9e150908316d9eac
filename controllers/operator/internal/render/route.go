package render

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// annotationCustomHostnames lists the hostnames of a route that came from the spec. Any
// other is the one under the base domain.
const annotationCustomHostnames = "sorsa/custom-hostnames"

// NoBaseDomain says what is wrong when the operator cannot make a service's hostname.
const NoBaseDomain = "the operator has no base domain: start it with --base-domain"

// Route returns the HTTPRoute of an exposed service, or why it can have none. gateway is nil
// if it cannot be read, and live is nil if the service has no route yet.
//
// A forgotten flag must not take a service off the internet. So where the operator has
// no base domain or no listener to offer, the route keeps what the live one has.
func (s Service) Route(gateway *Gateway, live *gatewayv1.HTTPRoute) (*gatewayv1.HTTPRoute, error) {
	route := &gatewayv1.HTTPRoute{ObjectMeta: s.stampedMeta(s.Name)}
	route.Annotations[annotationCustomHostnames] = strings.Join(s.Spec.CustomHostnames, ",")
	route.Spec.Rules = s.routeRules()
	for _, hostname := range append([]string{s.defaultHostname(live)}, s.Spec.CustomHostnames...) {
		if hostname := gatewayv1.Hostname(hostname); hostname != "" && !slices.Contains(route.Spec.Hostnames, hostname) {
			route.Spec.Hostnames = append(route.Spec.Hostnames, hostname)
		}
	}
	switch label := s.hostLabel(); {
	case len(route.Spec.Hostnames) == 0:
		return nil, errors.New(NoBaseDomain)
	case len(label) > validation.DNS1123LabelMaxLength:
		return nil, fmt.Errorf("the hostname's first label, %s, is over 63 characters: shorten the service's name", label)
	case len(route.Spec.Rules) == 0 && len(s.Spec.Ports) > 0:
		return nil, errors.New("the service has no port to route to: give one the protocol http or grpc")
	case len(route.Spec.Rules) == 0:
		return nil, errors.New("the service has no port to route to")
	}
	route.Spec.ParentRefs = s.parents(route, gateway, live)
	return route, nil
}

// HeldRoute returns what the live route should be while the last version serves, because
// the spec cannot be applied. address is the live Service, or nil.
func (s Service) HeldRoute(want, live *gatewayv1.HTTPRoute, address *corev1.Service) *gatewayv1.HTTPRoute {
	held := live.DeepCopy()
	// Hostnames belong to no version. But they must not follow a projectId that was never applied.
	if live.Labels[resource.LabelProject] == s.Spec.ProjectID {
		held.Spec.Hostnames, held.Spec.ParentRefs = want.Spec.Hostnames, want.Spec.ParentRefs
		held.Annotations = overlay(held.Annotations, map[string]string{annotationCustomHostnames: want.Annotations[annotationCustomHostnames]})
	}
	// The Service is written before the pods, so it may have the wanted ports already.
	samePort := func(a, b corev1.ServicePort) bool { return a.Name == b.Name && a.Port == b.Port }
	if address != nil && slices.EqualFunc(address.Spec.Ports, s.Address().Spec.Ports, samePort) {
		held.Spec.Rules = want.Spec.Rules
	}
	return held
}

func (s Service) hostLabel() string { return s.Name + "-" + s.Spec.ProjectID }

// defaultHostname returns the service's hostname under the base domain, or "" if it has none.
func (s Service) defaultHostname(live *gatewayv1.HTTPRoute) string {
	if s.Platform.BaseDomain != "" {
		return s.hostLabel() + "." + s.Platform.BaseDomain
	}
	if live != nil {
		for _, hostname := range live.Spec.Hostnames {
			if !IsCustom(live, hostname) && strings.HasPrefix(string(hostname), s.hostLabel()+".") {
				return string(hostname)
			}
		}
	}
	return ""
}

// IsCustom tells whether a hostname of a route came from the spec, and not from the base domain.
func IsCustom(route *gatewayv1.HTTPRoute, hostname gatewayv1.Hostname) bool {
	return slices.Contains(strings.Split(route.Annotations[annotationCustomHostnames], ","), string(hostname))
}

// parents returns the listeners that a route needs for its hostnames.
func (s Service) parents(route *gatewayv1.HTTPRoute, gateway *Gateway, live *gatewayv1.HTTPRoute) []gatewayv1.ParentReference {
	named := s.Parent(s.Platform.GatewayListener)
	if live != nil && len(live.Spec.ParentRefs) > 0 {
		unusable := gateway != nil && gateway.Listener(s.Platform.GatewayListener) == nil
		// Further listeners cannot be chosen again while the Gateway cannot be read.
		unreadable := gateway == nil && len(s.Spec.CustomHostnames) > 0 && live.Spec.ParentRefs[0].Name == named.Name
		if unusable || unreadable {
			return live.Spec.ParentRefs
		}
	}
	var names []string
	for _, hostname := range route.Spec.Hostnames {
		if listener := s.ListenerFor(gateway, route, hostname); listener != nil && !slices.Contains(names, listener.Name) {
			names = append(names, listener.Name)
		}
	}
	if len(names) == 0 {
		return []gatewayv1.ParentReference{named}
	}
	parents := make([]gatewayv1.ParentReference, len(names))
	for i, name := range names {
		parents[i] = s.Parent(name)
	}
	return parents
}

// Parent returns the reference to a listener of the operator's Gateway.
func (s Service) Parent(listener string) gatewayv1.ParentReference {
	return gatewayv1.ParentReference{
		Group:       new(gatewayv1.Group(gatewayv1.GroupName)),
		Kind:        new(gatewayv1.Kind("Gateway")),
		Namespace:   new(gatewayv1.Namespace(s.Platform.GatewayNamespace)),
		Name:        gatewayv1.ObjectName(s.Platform.GatewayName),
		SectionName: new(gatewayv1.SectionName(listener)),
	}
}

// routeRules send gRPC calls to the first gRPC port, and all other requests to the first HTTP port.
func (s Service) routeRules() (rules []gatewayv1.HTTPRouteRule) {
	if port := cmp.Or(ptr.Deref(s.Spec.Port, 0), s.firstPort(resource.ProtocolHTTP)); port != 0 {
		rules = append(rules, s.routeRule(port, matchAll()))
	}
	if port := cmp.Or(ptr.Deref(s.Spec.GRPCPort, 0), s.firstPort(resource.ProtocolGRPC)); port != 0 {
		// A match with a header outranks one without, whatever the order of the rules.
		rule := s.routeRule(port, matchContentType("application/grpc"), matchContentType("application/grpc+proto"))
		// A call carries its own deadline, and a stream may last for hours. Zero turns the gateway's timeout off.
		rule.Timeouts = &gatewayv1.HTTPRouteTimeouts{Request: new(gatewayv1.Duration("0s"))}
		rules = append(rules, rule)
	}
	return rules
}

func (s Service) firstPort(protocol resource.PortProtocol) int {
	for _, port := range s.Spec.Ports {
		if cmp.Or(port.Protocol, resource.ProtocolHTTP) == protocol {
			return port.Port
		}
	}
	return 0
}

func (s Service) routeRule(port int, matches ...gatewayv1.HTTPRouteMatch) gatewayv1.HTTPRouteRule {
	backend := gatewayv1.BackendRef{
		BackendObjectReference: gatewayv1.BackendObjectReference{
			Group: new(gatewayv1.Group(corev1.GroupName)),
			Kind:  new(gatewayv1.Kind("Service")),
			Name:  gatewayv1.ObjectName(s.Name),
			Port:  new(narrow(port)),
		},
		Weight: new(int32(1)),
	}
	return gatewayv1.HTTPRouteRule{Matches: matches, BackendRefs: []gatewayv1.HTTPBackendRef{{BackendRef: backend}}}
}

func matchAll() gatewayv1.HTTPRouteMatch {
	return gatewayv1.HTTPRouteMatch{Path: &gatewayv1.HTTPPathMatch{Type: new(gatewayv1.PathMatchPathPrefix), Value: new("/")}}
}

func matchContentType(value string) gatewayv1.HTTPRouteMatch {
	match := matchAll()
	match.Headers = []gatewayv1.HTTPHeaderMatch{{Type: new(gatewayv1.HeaderMatchExact), Name: "content-type", Value: value}}
	return match
}
