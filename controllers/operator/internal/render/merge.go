package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// These annotations list the keys that came from the spec, so that one which leaves the
// spec can be told from one that another tool added.
const (
	annotationOwnLabels      = "sorsa/own-labels"
	annotationOwnAnnotations = "sorsa/own-annotations"
)

// Merge returns what a live object should become. The content is replaced whole, so
// additions are undone as well as changes. Labels and annotations from other tools stay,
// and so does what the API server allocated.
func Merge(live, want client.Object) client.Object {
	next := live.DeepCopyObject().(client.Object)
	// The result is decoded into when it is written, so it must share nothing with want.
	want = want.DeepCopyObject().(client.Object)
	mergeMeta(next, want)
	switch next := next.(type) {
	case *appsv1.Deployment:
		next.Spec = want.(*appsv1.Deployment).Spec
	case *autoscalingv2.HorizontalPodAutoscaler:
		next.Spec = want.(*autoscalingv2.HorizontalPodAutoscaler).Spec
	case *batchv1.CronJob:
		next.Spec = want.(*batchv1.CronJob).Spec
	case *policyv1.PodDisruptionBudget:
		next.Spec = want.(*policyv1.PodDisruptionBudget).Spec
	case *gatewayv1.HTTPRoute:
		next.Spec = want.(*gatewayv1.HTTPRoute).Spec
	case *corev1.Service:
		allocated := next.Spec
		next.Spec = want.(*corev1.Service).Spec
		next.Spec.ClusterIP, next.Spec.ClusterIPs = allocated.ClusterIP, allocated.ClusterIPs
		next.Spec.IPFamilies, next.Spec.IPFamilyPolicy = allocated.IPFamilies, allocated.IPFamilyPolicy
	case *corev1.ConfigMap:
		content := want.(*corev1.ConfigMap)
		next.Data, next.BinaryData, next.Immutable = content.Data, content.BinaryData, content.Immutable
	case *rbacv1.Role:
		next.Rules = want.(*rbacv1.Role).Rules
	case *rbacv1.RoleBinding:
		binding := want.(*rbacv1.RoleBinding)
		next.RoleRef, next.Subjects = binding.RoleRef, binding.Subjects
	case *corev1.ServiceAccount:
		// Its lists of secrets belong to the cluster, which fills them in on some platforms.
	default:
		panic(fmt.Sprintf("no rule merges a %T", next))
	}
	return next
}

func mergeMeta(next, want client.Object) {
	labels, annotations := next.GetLabels(), next.GetAnnotations()
	for key := range strings.SplitSeq(annotations[annotationOwnLabels], ",") {
		delete(labels, key)
	}
	for key := range strings.SplitSeq(annotations[annotationOwnAnnotations], ",") {
		delete(annotations, key)
	}
	delete(annotations, annotationOwnLabels)
	delete(annotations, annotationOwnAnnotations)
	next.SetLabels(overlay(labels, want.GetLabels()))
	next.SetAnnotations(overlay(annotations, want.GetAnnotations()))

	if owner := metav1.GetControllerOf(want); owner != nil && metav1.GetControllerOf(next) == nil {
		others := slices.DeleteFunc(next.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
			return ref.UID == owner.UID
		})
		next.SetOwnerReferences(append(others, *owner))
	}
}

// annotate adds annotations from the spec to an object. The operator's own win.
func annotate(meta *metav1.ObjectMeta, fromSpec map[string]string) {
	meta.Annotations = overlay(fromSpec, meta.Annotations)
	recordKeys(meta, annotationOwnAnnotations, fromSpec)
}

func recordKeys(meta *metav1.ObjectMeta, annotation string, fromSpec map[string]string) {
	if len(fromSpec) > 0 {
		meta.Annotations[annotation] = strings.Join(slices.Sorted(maps.Keys(fromSpec)), ",")
	}
}
