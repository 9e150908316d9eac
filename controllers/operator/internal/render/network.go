package render

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

const gatewaySection = "https"

// Route returns the HTTPRoute of an exposed service, or why it can have none.
func (s Service) Route() (*gatewayv1.HTTPRoute, error) {
	label := s.Name + "-" + s.Spec.ProjectID
	address, hasPort := s.Address()
	switch {
	case s.Platform.BaseDomain == "":
		return nil, errors.New("the operator has no base domain: start it with --base-domain")
	case len(label) > validation.DNS1123LabelMaxLength:
		return nil, fmt.Errorf("the hostname's first label, %s, is over 63 characters: shorten the service's name", label)
	case !hasPort:
		return nil, errors.New("the service has no port to route to")
	}
	route := &gatewayv1.HTTPRoute{ObjectMeta: s.stampedMeta(s.Name)}
	route.Spec.Hostnames = []gatewayv1.Hostname{gatewayv1.Hostname(label + "." + s.Platform.BaseDomain)}
	route.Spec.ParentRefs = []gatewayv1.ParentReference{{
		Group:       new(gatewayv1.Group(gatewayv1.GroupName)),
		Kind:        new(gatewayv1.Kind("Gateway")),
		Namespace:   new(gatewayv1.Namespace(s.Platform.GatewayNamespace)),
		Name:        gatewayv1.ObjectName(s.Platform.GatewayName),
		SectionName: new(gatewayv1.SectionName(gatewaySection)),
	}}
	route.Spec.Rules = s.RouteRules(address)
	return route, nil
}

// RouteRules returns the rules that send requests to the ports of the service's Service.
func (s Service) RouteRules(address *corev1.Service) (rules []gatewayv1.HTTPRouteRule) {
	for _, port := range address.Spec.Ports {
		switch port.Name {
		case portHTTP:
			rules = append(rules, s.routeRule(port.Port, matchAll()))
		case portGRPC:
			// A match with a header outranks one without, whatever the order of the rules.
			rules = append(rules, s.routeRule(port.Port, matchContentType("application/grpc"), matchContentType("application/grpc+proto")))
		}
	}
	return rules
}

func (s Service) routeRule(port int32, matches ...gatewayv1.HTTPRouteMatch) gatewayv1.HTTPRouteRule {
	backend := gatewayv1.BackendRef{
		BackendObjectReference: gatewayv1.BackendObjectReference{
			Group: new(gatewayv1.Group(corev1.GroupName)),
			Kind:  new(gatewayv1.Kind("Service")),
			Name:  gatewayv1.ObjectName(s.Name),
			Port:  &port,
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
