package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

var gatewayKind = schema.GroupVersion(gatewayv1.GroupVersion).WithKind("Gateway")

// checkGateway looks at the Gateway that the operator names, so that a fault shows before the first
// route. If that is sound, it passes on what the operator says of the routes that there are.
func (c *cluster) checkGateway(ctx context.Context) []Finding {
	services, err := c.services()
	if err != nil {
		return unreadable(ctx, "the services", err)
	}
	exposed, _ := matching(services, func(s service) bool { return s.exposed })
	operator, _ := c.operator() // checkOperator reports an error
	named := operator != nil && operator.gateway != ""

	var findings []Finding
	switch {
	case named && (operator.baseDomain != "" || len(exposed) > 0):
		if findings = c.readGateway(ctx, operator); findings[0].State == Fault {
			return findings
		}
	case len(exposed) == 0:
		return skipped("no service is exposed, and no operator names a base domain")
	}
	if names, first := matching(services, func(s service) bool { return strings.HasPrefix(s.route, resource.RouteRejected) }); len(names) > 0 {
		return fault(fmt.Sprintf("the route of %s is %s", some(names), first.route), "do as that says; sorsa services get shows each service's route")
	}
	if names, _ := matching(services, func(s service) bool { return s.exposed && s.route != resource.RouteAccepted }); len(names) > 0 {
		return warning("the gateway has not yet accepted the route of "+some(names), "if that lasts, see the log of the gateway's controller")
	}
	return orOK(findings, "every route is accepted")
}

func (c *cluster) readGateway(ctx context.Context, operator *heartbeat) []Finding {
	namespace, name, _ := strings.Cut(operator.gateway, "/")
	var gateway gatewayv1.Gateway
	switch err := c.api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &gateway); {
	case apierrors.IsUnexpectedServerError(err) && apierrors.IsNotFound(err): // a 404 from no API at all
		return fault("the cluster has no Gateway API", "install it and an implementation such as Traefik, then create a Gateway like examples/gateway.yaml")
	case apierrors.IsNotFound(err):
		return fault("there is no Gateway "+operator.gateway, "create one like examples/gateway.yaml, or name yours in the operator's --gateway")
	case err != nil:
		return unreadable(ctx, "the Gateway", err)
	}
	return judgeGateway(&gateway, operator)
}

func judgeGateway(gateway *gatewayv1.Gateway, operator *heartbeat) []Finding {
	at := slices.IndexFunc(gateway.Spec.Listeners, func(l gatewayv1.Listener) bool { return string(l.Name) == operator.listener })
	if at < 0 {
		return fault(fmt.Sprintf("the Gateway %s has no listener %q", operator.gateway, operator.listener),
			"add it, or name one that it has in the operator's --gateway-listener")
	}
	listener, subject := gateway.Spec.Listeners[at], fmt.Sprintf("the listener %s of %s", operator.listener, operator.gateway)
	hostname, wanted := string(ptr.Deref(listener.Hostname, "")), "*."+operator.baseDomain
	takesDomain := operator.baseDomain == "" || hostname == "" || hostname[0] == '*' && strings.HasSuffix(wanted, hostname[1:])
	namespaces := ptr.Deref(ptr.Deref(listener.AllowedRoutes, gatewayv1.AllowedRoutes{}).Namespaces, gatewayv1.RouteNamespaces{})

	var conditions []metav1.Condition
	for _, status := range gateway.Status.Listeners {
		if status.Name == listener.Name {
			conditions = status.Conditions
		}
	}
	programmed := meta.FindStatusCondition(conditions, string(gatewayv1.ListenerConditionProgrammed))
	broken := slices.IndexFunc(conditions, breaksListener)
	switch {
	case !takesDomain:
		return fault(fmt.Sprintf("%s takes %s, and not %s", subject, hostname, wanted), "set its hostname to that, or correct the operator's --base-domain")
	case ptr.Deref(namespaces.From, gatewayv1.NamespacesFromSame) == gatewayv1.NamespacesFromSame:
		return fault(subject+" takes routes only from its own namespace", "give it the allowedRoutes of examples/gateway.yaml")
	case broken >= 0:
		return fault(fmt.Sprintf("%s does not work: %s: %s", subject, conditions[broken].Reason, conditions[broken].Message),
			"mend that in the Gateway; most often the Secret of its certificate is missing")
	case programmed == nil || programmed.Status != metav1.ConditionTrue:
		return fault("no controller serves "+subject,
			fmt.Sprintf("see that the GatewayClass %s exists, and that its controller runs", gateway.Spec.GatewayClassName))
	default:
		return ok(subject + " works")
	}
}

// breaksListener allows an invalid kind of route, since the listener still serves the valid kinds.
func breaksListener(c metav1.Condition) bool {
	mustHold := []gatewayv1.ListenerConditionType{gatewayv1.ListenerConditionResolvedRefs, gatewayv1.ListenerConditionAccepted, gatewayv1.ListenerConditionProgrammed}
	return slices.Contains(mustHold, gatewayv1.ListenerConditionType(c.Type)) &&
		c.Status == metav1.ConditionFalse && c.Reason != string(gatewayv1.ListenerReasonInvalidRouteKinds)
}
