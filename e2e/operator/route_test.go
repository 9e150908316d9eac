package operator

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// playGateway answers for the service's route as it now is.
func (s *service) playGateway(accepted metav1.ConditionStatus, reason string) {
	s.t.Helper()
	changeStatus(s, s.name, func(route *gatewayv1.HTTPRoute) {
		route.Status.Parents = nil
		for _, ref := range route.Spec.ParentRefs {
			parent := gatewayv1.RouteParentStatus{ParentRef: ref, ControllerName: "example.com/gateway"}
			for _, c := range []metav1.Condition{
				{Type: "Accepted", Status: accepted, Reason: reason},
				{Type: "ResolvedRefs", Status: metav1.ConditionTrue, Reason: "ResolvedRefs"},
			} {
				c.ObservedGeneration = route.Generation
				meta.SetStatusCondition(&parent.Conditions, c)
			}
			route.Status.Parents = append(route.Status.Parents, parent)
		}
	})
}

func (s *service) awaitRoute(verdict string) resource.Status {
	s.t.Helper()
	return s.awaitStatus("route "+verdict, func(status resource.Status) bool {
		return status.Lifecycle == resource.LifecycleReady && status.Route == verdict
	})
}

func TestTheGatewaysVerdictIsReported(t *testing.T) {
	s := cart(t).create(exposed(true))
	check := func(verdict, accepted, ready string) {
		t.Helper()
		status := s.awaitRoute(verdict)
		expect(t, "RouteAccepted", accepted, condition(status, resource.ConditionRouteAccepted))
		expect(t, "Ready", ready, condition(status, resource.ConditionReady))
	}
	check("pending", "False/RoutePending", "False/RoutePending")
	route := get[gatewayv1.HTTPRoute](s, "cart").Spec
	parent := route.ParentRefs[0]
	expect(t, "hostname and parent", []string{"cart-shop.apps.example.com", "ankka-gateway", "ankka", "https"},
		[]string{string(route.Hostnames[0]), string(*parent.Namespace), string(parent.Name), string(*parent.SectionName)})

	s.playGateway(metav1.ConditionFalse, "NotAllowedByListeners")
	check("rejected: NotAllowedByListeners: listener https of Gateway ankka-gateway/ankka takes no routes from namespace "+s.namespace+
		": set its allowedRoutes.namespaces to All, or to a Selector for the label app.kubernetes.io/managed-by=ankka", "False/RouteRejected", "False/RouteRejected")
	s.awaitEvent(corev1.EventTypeWarning, "RouteRejected", "NotAllowedByListeners")
	s.playGateway(metav1.ConditionTrue, "Accepted")
	check("accepted", "True/Accepted", "True/Ready")

	s.apply(func(spec *resource.Spec) { spec.Port = new(8000) })
	check("pending", "False/RoutePending", "False/RoutePending")
	s.set(exposed(false))
	check("", "absent", "True/Ready")
	awaitGone[gatewayv1.HTTPRoute](s, "cart")
}

func TestAServiceThatCannotRunCanStillBeUnexposed(t *testing.T) {
	s := cart(t).create(exposed(true))
	s.playGateway(metav1.ConditionTrue, "Accepted")
	s.awaitRoute("accepted")
	expect(t, "the route that serves on", "accepted", s.apply(unrunnable).await(resource.LifecycleFailed).Route)
	testbed.Must(t, shared.Client.Get(t.Context(), s.key("cart"), &gatewayv1.HTTPRoute{}))
	s.playGateway(metav1.ConditionFalse, "NoMatchingParent")
	s.awaitStatus("the new verdict", func(status resource.Status) bool {
		return strings.HasPrefix(status.Route, "rejected: NoMatchingParent: ") && strings.Contains(status.Route, "--gateway-listener")
	})
	s.set(exposed(false))
	awaitGone[gatewayv1.HTTPRoute](s, "cart")
}

func (s *service) awaitRejectedRoute(texts ...string) resource.Status {
	s.t.Helper()
	return s.awaitStatus(fmt.Sprint("a route rejected with ", texts), func(status resource.Status) bool {
		return strings.HasPrefix(status.Route, resource.RouteRejected) && containsAll(status.Route, texts)
	})
}

// awaitAttached waits until the route has some hostnames and listeners, and then accepts it as a gateway would.
func (s *service) awaitAttached(want string) {
	s.t.Helper()
	awaitObject(s, s.name, want, func(route *gatewayv1.HTTPRoute) bool {
		got := fmt.Sprint(route.Spec.Hostnames, " at")
		for _, ref := range route.Spec.ParentRefs {
			got += fmt.Sprintf(" %s/%s", ref.Name, *ref.SectionName)
		}
		return got == want
	})
	s.playGateway(metav1.ConditionTrue, "Accepted")
}

func hostnames(names ...string) edit {
	return func(spec *resource.Spec) { spec.CustomHostnames = names }
}

// The steps follow each other, since each changes the Gateway or the operator's flags.
func TestRoutesFollowTheGatewayAndOutlastWrongFlags(t *testing.T) {
	t.Parallel()
	b := newBed(t, testbed.ClusterOptions{})
	b.installGatewayAPI(t, "gateways")
	operator := b.start(t, "--base-domain=apps.example.com")
	restart := func(flags ...string) {
		operator.Stop(t)
		operator = b.start(t, flags...)
	}
	site := b.service(t, "site").create(exposed(true))
	step := func(name string, test func(s *service)) {
		t.Run(name, func(t *testing.T) { test(&service{t: t, bed: b, namespace: site.namespace, name: site.name}) })
	}
	gateway := &service{t: t, bed: b, namespace: "ankka-gateway", name: "ankka"}
	const (
		usual = "site-shop.apps.example.com"
		plain = "[" + usual + "] at ankka/https"
	)

	step("a missing Gateway shows", func(s *service) {
		s.awaitAttached(plain)
		s.awaitRejectedRoute("no Gateway ankka-gateway/ankka", "--gateway")
	})
	b.Install(t, testbed.Path("examples/gateway.yaml"))
	step("the status has the route's hostname", func(s *service) {
		expect(s.t, "hostnames", []string{usual}, s.awaitRoute(resource.RouteAccepted).RouteHostnames)
	})
	step("a custom hostname is served only by a listener that takes it", func(s *service) {
		s.set(hostnames("shop.example.com", "www.example.org"))
		s.awaitAttached("[" + usual + " shop.example.com www.example.org] at ankka/https ankka/shop")
		status := s.awaitStatus("one served and one not", func(status resource.Status) bool {
			return len(status.Hostnames) == 2 && status.Hostnames[0].State == "serving" && status.Hostnames[1].State == "rejected"
		})
		expect(s.t, "the route", resource.RouteRejected+status.Hostnames[1].Reason, status.Route)
		s.awaitRejectedRoute("takes www.example.org", "add a listener")
	})
	site.set(hostnames())
	step("a restart without a base domain keeps the route", func(s *service) {
		s.awaitAttached(plain)
		before := get[gatewayv1.HTTPRoute](s, s.name).UID
		restart()
		expect(s.t, "hostnames", []string{usual}, s.awaitRejectedRoute("--base-domain", usual).RouteHostnames)
		expect(s.t, "the route", before, get[gatewayv1.HTTPRoute](s, s.name).UID)
	})
	step("a restart with a wrong Gateway keeps the route", func(s *service) {
		restart("--base-domain=apps.example.com", "--gateway=ankka-gateway/other")
		s.awaitRejectedRoute("no Gateway ankka-gateway/other")
		s.awaitAttached(plain)
	})
	step("a base domain that the listener does not take is named", func(s *service) {
		restart("--base-domain=example.net")
		expect(s.t, "hostnames", []string{"site-shop.example.net"}, s.awaitRejectedRoute("*.apps.example.com", "--base-domain").RouteHostnames)
	})
	change(gateway, "ankka", func(g *gatewayv1.Gateway) { g.Spec.Listeners[0].Name = "websecure" })
	step("the listener can be named", func(s *service) {
		s.awaitRejectedRoute("no listener named https", "websecure", "--gateway-listener")
		restart("--base-domain=apps.example.com", "--gateway-listener=websecure")
		s.awaitAttached("[" + usual + "] at ankka/websecure")
		s.awaitRoute(resource.RouteAccepted)
	})
	step("a listener that does not work is named", func(s *service) {
		changeStatus(gateway, "ankka", func(g *gatewayv1.Gateway) {
			g.Status.Listeners = []gatewayv1.ListenerStatus{{Name: "websecure", Conditions: []metav1.Condition{{
				Type: "ResolvedRefs", Status: "False", Reason: "InvalidCertificateRef", Message: "no such Secret",
				ObservedGeneration: g.Generation, LastTransitionTime: metav1.Now(),
			}}}}
		})
		s.awaitRejectedRoute("listener websecure", "no such Secret")
	})
	step("a deleted Gateway shows", func(s *service) {
		testbed.Must(s.t, b.Client.Delete(t.Context(), get[gatewayv1.Gateway](gateway, "ankka")))
		s.awaitRejectedRoute("no Gateway ankka-gateway/ankka")
	})
}

func TestGRPCCallsHaveNoTimeout(t *testing.T) {
	s := cart(t).create(exposed(true), func(spec *resource.Spec) { spec.GRPCPort = new(9090) })
	rules := get[gatewayv1.HTTPRoute](s, "cart").Spec.Rules
	expect(t, "HTTP's timeouts", nil, rules[0].Timeouts)
	expect(t, "gRPC's timeouts", &gatewayv1.HTTPRouteTimeouts{Request: new(gatewayv1.Duration("0s"))}, rules[1].Timeouts)
}
