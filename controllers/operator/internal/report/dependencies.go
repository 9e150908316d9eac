package report

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Route returns the gateway's verdict on a route as it is now written.
func Route(route *gatewayv1.HTTPRoute) string {
	var conditions []metav1.Condition
	for _, parent := range route.Status.Parents {
		if sameGateway(parent.ParentRef, route.Spec.ParentRefs[0], route.Namespace) {
			conditions = parent.Conditions
		}
	}
	verdict := resource.RouteAccepted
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
		answered := c != nil && c.ObservedGeneration == route.Generation &&
			c.Status != metav1.ConditionUnknown && c.Reason != string(gatewayv1.RouteReasonPending)
		if answered && c.Status == check.bad {
			return resource.RouteRejected + joined(c.Reason, c.Message)
		}
		if !answered && check.required {
			verdict = resource.RoutePending
		}
	}
	return verdict
}

func sameGateway(reported, wanted gatewayv1.ParentReference, routeNamespace string) bool {
	namespace := cmp.Or(reported.Namespace, new(gatewayv1.Namespace(routeNamespace)))
	return reported.Name == wanted.Name && equality.Semantic.DeepEqual(namespace, wanted.Namespace) &&
		(reported.SectionName == nil || equality.Semantic.DeepEqual(reported.SectionName, wanted.SectionName))
}

// DatabaseParts are the live objects that make up a service's database. One that does not exist is nil.
type DatabaseParts struct {
	Credentials             metav1.Object
	Cluster, Role, Database *unstructured.Unstructured
}

// Missing returns the kind of the first part that does not exist, or "" if all do.
func (p DatabaseParts) Missing() string {
	switch {
	case p.Credentials == nil:
		return "Secret"
	case p.Cluster == nil:
		return render.KindCluster
	case p.Role == nil:
		return render.KindDatabaseRole
	case p.Database == nil:
		return render.KindDatabase
	default:
		return ""
	}
}

// Database says how far CloudNativePG has come with a service's database.
func Database(service render.Service, parts DatabaseParts, now time.Time) *resource.DatabaseStatus {
	status := &resource.DatabaseStatus{
		Phase:     resource.PhaseProvisioned,
		Name:      service.DatabaseName(),
		Cluster:   render.DatabaseCluster,
		Recovered: parts.Credentials != nil && service.Inherited(parts.Credentials),
	}
	if kind := parts.Missing(); kind != "" {
		status.Phase, status.Detail = resource.PhaseWaiting, "its "+kind+" has not been created"
		return status
	}
	if status.Recovered {
		status.Phase = resource.PhaseRecovered
	}
	for _, part := range []*unstructured.Unstructured{parts.Role, parts.Database} {
		applied, answered, _ := unstructured.NestedBool(part.Object, "status", "applied")
		if applied {
			continue
		}
		message, _, _ := unstructured.NestedString(part.Object, "status", "message")
		phase, _, _ := unstructured.NestedString(parts.Cluster.Object, "status", "phase")
		status.Phase = resource.PhaseWaiting
		// A refusal is normal at first, as when the database is tried before its owner exists.
		if answered && now.Sub(part.GetCreationTimestamp().Time) >= service.Deadline() {
			status.Phase = resource.PhaseFailed
		}
		subject := fmt.Sprintf("CloudNativePG has not applied %s %s", part.GetKind(), part.GetName())
		status.Detail = oneLine(joined(subject, cmp.Or(message, phase)))
		break
	}
	return status
}

// DatabaseReady tells whether a provisioned database can be used.
func DatabaseReady(database *resource.DatabaseStatus) bool {
	return database.Phase == resource.PhaseProvisioned || database.Phase == resource.PhaseRecovered
}
