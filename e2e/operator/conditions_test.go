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
