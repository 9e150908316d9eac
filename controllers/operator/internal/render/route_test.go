package render

import (
	"fmt"
	"strings"
	"testing"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

func routeOf(t *testing.T, s Service, gateway *Gateway, live *gatewayv1.HTTPRoute) *gatewayv1.HTTPRoute {
	t.Helper()
	route, err := s.Route(gateway, live)
	if err != nil {
		t.Fatal(err)
	}
	return route
}

func TestRoutesGoToTheFirstPortOfEachProtocol(t *testing.T) {
	for fields, want := range map[string]string{
		`port: 9000, grpcPort: 9090`: "9000, application/grpc 9090",
		`ports: [{name: http, port: 1, protocol: tcp}, {name: rpc, port: 2, protocol: grpc}, {name: web, port: 3, targetPort: 8}, {name: more, port: 4}]`: "3, application/grpc 2",
		`ports: [{name: rpc, port: 2, protocol: grpc}]`: "application/grpc 2",
	} {
		var rules []string
		for _, rule := range routeOf(t, cart(t, fields), nil, nil).Spec.Rules {
			text := fmt.Sprint(*rule.BackendRefs[0].Port)
			for _, header := range rule.Matches[0].Headers {
				text = header.Value + " " + text
			}
			rules = append(rules, text)
		}
		expect(t, fields, want, strings.Join(rules, ", "))
	}
}

func TestWhatCanHaveNoRouteSaysWhy(t *testing.T) {
	homeless := cart(t, `port: 9000`)
	homeless.Platform.BaseDomain = ""
	for want, s := range map[string]Service{
		"--base-domain": homeless, "no port": cart(t, ``), "http or grpc": cart(t, `ports: [{name: dns, port: 53, protocol: udp}]`),
	} {
		if _, err := s.Route(nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestACustomHostnameGetsTheClosestListenerOnThePublicPort(t *testing.T) {
	gateway := &Gateway{Listeners: []Listener{
		{Name: "plain", Hostname: "old.example.org", Protocol: "HTTP", Port: 80},
		{Name: "internal", Hostname: "admin.example.org", Protocol: "HTTPS", Port: 8443},
		{Name: "all", Protocol: "HTTPS", Port: 443},
		{Name: "https", Hostname: "*.example.com", Protocol: "HTTPS", Port: 443},
		{Name: "eu", Hostname: "*.eu.example.com", Protocol: "HTTPS", Port: 443},
		{Name: "a", Hostname: "a.eu.example.com", Protocol: "HTTPS", Port: 443},
	}}
	for hostname, want := range map[string]string{
		"old.example.org": "all", "admin.example.org": "all", "example.com": "all",
		"eu.example.com": "https", "b.eu.example.com": "eu", "a.eu.example.com": "a",
	} {
		s := cart(t, `port: 80, customHostnames: [`+hostname+`]`)
		s.Platform.BaseDomain, s.Platform.GatewayListener = "", "https"
		route := routeOf(t, s, gateway, nil)
		expect(t, hostname, []gatewayv1.ParentReference{s.Parent(want)}, route.Spec.ParentRefs)
		expect(t, "while the Gateway cannot be read", route.Spec.ParentRefs, routeOf(t, s, nil, route).Spec.ParentRefs)
	}
}

func TestWithNoBaseDomainOnlyTheDefaultHostnameIsKept(t *testing.T) {
	live := routeOf(t, cart(t, `port: 80, customHostnames: [cart-shop.example.org, cart-shop.example.net]`), nil, nil)
	s := cart(t, `port: 80, customHostnames: [cart-shop.example.net]`)
	s.Platform.BaseDomain = ""
	expect(t, "hostnames", []gatewayv1.Hostname{"cart-shop.example.com", "cart-shop.example.net"}, routeOf(t, s, nil, live).Spec.Hostnames)

	live.Spec.Hostnames = live.Spec.Hostnames[1:]
	expect(t, "a removed custom hostname", []gatewayv1.Hostname{"cart-shop.example.net"}, routeOf(t, s, nil, live).Spec.Hostnames)
}
