package render

import (
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Gateway is what routes depend on in the operator's Gateway.
type Gateway struct {
	// Listeners is empty only if the Gateway does not exist, since each must have one.
	Listeners []Listener
}

// Listener is one listener of a Gateway.
type Listener struct {
	Name string
	// Hostname is what it takes: one name, a wildcard, or "" for all.
	Hostname string
	Protocol gatewayv1.ProtocolType
	Port     int32
	// Fault is why the gateway says that it does not work, or "".
	Fault string
}

// Listener returns the listener with a name, or nil.
func (g *Gateway) Listener(name string) *Listener {
	if g != nil {
		for i := range g.Listeners {
			if g.Listeners[i].Name == name {
				return &g.Listeners[i]
			}
		}
	}
	return nil
}

// ListenerFor returns the listener that serves one of a route's hostnames, or nil if none does.
//
// The hostname under the base domain is served by the listener that the operator was given.
// A custom one usually has a listener of its own, for its certificate, and a gateway gives
// each request to the listener that matches best. Only those with the given listener's port
// and protocol count, so that no service appears on an internal port or in plain text.
func (s Service) ListenerFor(gateway *Gateway, route *gatewayv1.HTTPRoute, hostname gatewayv1.Hostname) (best *Listener) {
	named := gateway.Listener(s.Platform.GatewayListener)
	if named == nil {
		return nil
	}
	for i := range gateway.Listeners {
		l := &gateway.Listeners[i]
		eligible := l == named || IsCustom(route, hostname) && l.Port == named.Port && l.Protocol == named.Protocol
		if eligible && l.closeness(hostname) > best.closeness(hostname) {
			best = l
		}
	}
	return best
}

// closeness ranks the listeners that take a hostname: an exact one first, then wildcards
// by their length, then one that takes all. It is 0 if the listener does not take it.
func (l *Listener) closeness(hostname gatewayv1.Hostname) int {
	switch {
	case l == nil:
		return 0
	case l.Hostname == "":
		return 1
	case l.Hostname == string(hostname):
		return len(hostname) + 1
	case strings.HasPrefix(l.Hostname, "*.") && strings.HasSuffix(string(hostname), l.Hostname[1:]):
		return len(l.Hostname)
	default:
		return 0
	}
}
