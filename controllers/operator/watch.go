package operator

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	workers      = 8
	passLimit    = time.Minute
	firstRetry   = 100 * time.Millisecond
	slowestRetry = 30 * time.Second

	// podsByService indexes pods, so that a pass costs the same in a namespace of any size.
	podsByService = "service"
)

// cacheOptions keep to what the operator manages, and to the parts of it that are read.
func cacheOptions() cache.Options {
	return cache.Options{
		ReaderFailOnMissingInformer: true,
		DefaultLabelSelector:        labels.SelectorFromSet(labels.Set{resource.LabelManagedBy: resource.ManagedBy}),
		DefaultTransform:            cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&resource.AnkkaService{}: {Label: labels.Everything()},
			&corev1.Pod{}:            {Transform: trimPod},
		},
	}
}

// trimPod is safe because pods are never written.
func trimPod(object any) (any, error) {
	if pod, ok := object.(*corev1.Pod); ok {
		pod.Spec, pod.ManagedFields, pod.OwnerReferences = corev1.PodSpec{}, nil, nil
		pod.Labels = map[string]string{resource.LabelService: pod.Labels[resource.LabelService]}
		pod.Annotations = map[string]string{podtemplate.AnnotationID: pod.Annotations[podtemplate.AnnotationID]}
	}
	return object, nil
}

func addController(ctx context.Context, mgr manager.Manager, r *reconciler, discovery rest.Interface) error {
	err := mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, podsByService, func(pod client.Object) []string {
		return []string{pod.GetLabels()[resource.LabelService]}
	})
	if err != nil {
		return err
	}
	// Events are matched by label, not by owner: pods and databases have no reference to the
	// resource, and an object that has lost its reference must still be repaired.
	concerned := handler.EnqueueRequestsFromMapFunc(r.concernedBy)
	b := builder.ControllerManagedBy(mgr).For(&resource.AnkkaService{})
	for _, kind := range []client.Object{
		&appsv1.Deployment{}, &autoscalingv2.HorizontalPodAutoscaler{}, &corev1.Pod{},
		&corev1.Service{}, &corev1.ServiceAccount{}, &rbacv1.Role{}, &rbacv1.RoleBinding{},
	} {
		b = b.Watches(kind, concerned)
	}
	for _, api := range []*optionalAPI{r.databases, r.gateways} {
		b = b.WatchesRawSource(&apiWatch{api: api, discovery: discovery, cache: mgr.GetCache(), handler: concerned, services: r.servicesIn})
	}
	return b.WithOptions(controller.Options{
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   passLimit,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, slowestRetry),
		LogConstructor: func(request *reconcile.Request) logr.Logger {
			if request == nil {
				return mgr.GetLogger()
			}
			return mgr.GetLogger().WithValues("namespace", request.Namespace, "service", request.Name)
		},
	}).Complete(r)
}

// concernedBy returns the service that an object belongs to, or all of its project's
// services if it is one that they share.
func (r *reconciler) concernedBy(ctx context.Context, object client.Object) []reconcile.Request {
	if name := object.GetLabels()[resource.LabelService]; name != "" {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
	}
	if object.GetName() == render.DatabaseCluster {
		return r.servicesIn(ctx, object.GetNamespace())
	}
	return nil
}

// servicesIn lists the services of a namespace, or of all if it is empty.
func (r *reconciler) servicesIn(ctx context.Context, namespace string) []reconcile.Request {
	var services resource.AnkkaServiceList
	if err := r.cached.List(ctx, &services, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "cannot list services")
	}
	requests := make([]reconcile.Request, len(services.Items))
	for i := range services.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&services.Items[i])
	}
	return requests
}
