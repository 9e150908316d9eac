package operator

import (
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func kstatusOf(t *testing.T, object *resource.AnkkaService) kstatus.Status {
	t.Helper()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	testbed.Must(t, err)
	result, err := kstatus.Compute(&unstructured.Unstructured{Object: content})
	testbed.Must(t, err)
	return result.Status
}

func TestGenericToolsReadEveryStateRightly(t *testing.T) {
	s := cart(t)
	unreported := newResource(s.namespace, s.name)
	testbed.Must(t, shared.Client.Create(t.Context(), unreported))
	expect(t, "kstatus before any report", kstatus.InProgressStatus, kstatusOf(t, unreported))

	for _, stage := range []struct {
		edit                        edit
		lifecycle                   resource.Lifecycle
		ready, reconciling, stalled string
		kstatus                     kstatus.Status
	}{
		{image("1"), resource.LifecycleReady, "True/Ready", "False/Ready", "False/Ready", kstatus.CurrentStatus},
		{image("slow"), resource.LifecycleUpdateInProgress, "False/RollingOut", "True/RollingOut", "False/RollingOut", kstatus.InProgressStatus},
		{image("crash"), resource.LifecycleFailed, "False/InstancesFailing", "False/InstancesFailing", "True/InstancesFailing", kstatus.FailedStatus},
		{paused(true), resource.LifecyclePaused, "absent", "False/Paused", "False/Paused", kstatus.CurrentStatus},
	} {
		status := s.apply(stage.edit).awaitStatus(string(stage.lifecycle), func(status resource.Status) bool {
			return status.Lifecycle == stage.lifecycle && condition(status, resource.ConditionReconciling) == stage.reconciling
		})
		expect(t, "Ready", stage.ready, condition(status, resource.ConditionReady))
		expect(t, "Stalled", stage.stalled, condition(status, resource.ConditionStalled))
		expect(t, "kstatus", stage.kstatus, kstatusOf(t, get[resource.AnkkaService](s, s.name)))
		for _, c := range status.Conditions {
			expect(t, c.Type+"'s observedGeneration", status.ObservedGeneration, c.ObservedGeneration)
		}
		for _, kind := range []string{resource.ConditionDatabaseReady, resource.ConditionRouteAccepted, resource.ConditionInitialized} {
			expect(t, kind, "absent", condition(status, kind))
		}
	}
	s.awaitEvent(corev1.EventTypeNormal, "Ready", "is Ready")
	s.awaitEvent(corev1.EventTypeNormal, "Paused")
}

func TestAConditionKeepsItsTimeWhileItHolds(t *testing.T) {
	s := cart(t).create()
	since := func(status resource.Status) metav1.Time {
		return meta.FindStatusCondition(status.Conditions, resource.ConditionStalled).LastTransitionTime
	}
	first := s.awaitReady(1)
	s.awaitRest()
	expect(t, "Stalled's time", since(first), since(s.apply(image("2")).awaitReady(1)))
}

func TestKubectlGetShowsTheState(t *testing.T) {
	s := cart(t).create(instances(2))
	s.awaitReady(2)
	api, err := discovery.NewDiscoveryClientForConfig(shared.Config)
	testbed.Must(t, err)
	body, err := api.RESTClient().Get().AbsPath("/apis", resource.GroupVersion.String(), "namespaces", s.namespace, resource.Plural).
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(t.Context())
	testbed.Must(t, err)
	var table metav1.Table
	testbed.Must(t, json.Unmarshal(body, &table))
	got := map[string]any{}
	for i, column := range table.ColumnDefinitions {
		if column.Priority == 0 && column.Name != "Age" {
			got[column.Name] = table.Rows[0].Cells[i]
		}
	}
	expect(t, "columns", map[string]any{"Name": "cart", "Status": "Ready", "Ready": 2.0, "Desired": 2.0, "Gen": 1.0, "Image": "example.com/cart:1"}, got)
}

// playGateway answers for the service's route as it now is.
func (s *service) playGateway(accepted metav1.ConditionStatus, reason string) {
	s.t.Helper()
	changeStatus(s, s.name, func(route *gatewayv1.HTTPRoute) {
		parent := gatewayv1.RouteParentStatus{ParentRef: route.Spec.ParentRefs[0], ControllerName: "example.com/gateway"}
		for _, c := range []metav1.Condition{
			{Type: "Accepted", Status: accepted, Reason: reason},
			{Type: "ResolvedRefs", Status: metav1.ConditionTrue, Reason: "ResolvedRefs"},
		} {
			c.ObservedGeneration = route.Generation
			meta.SetStatusCondition(&parent.Conditions, c)
		}
		route.Status.Parents = []gatewayv1.RouteParentStatus{parent}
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
	check("rejected: NotAllowedByListeners", "False/RouteRejected", "False/RouteRejected")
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
	s.awaitStatus("the new verdict", func(status resource.Status) bool { return status.Route == "rejected: NoMatchingParent" })
	s.set(exposed(false))
	awaitGone[gatewayv1.HTTPRoute](s, "cart")
}
