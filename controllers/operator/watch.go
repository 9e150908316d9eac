package operator

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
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
	workers             = 32
	workersPerNamespace = 8
	passLimit           = time.Minute
	firstRetry          = 100 * time.Millisecond
	slowestRetry        = 30 * time.Second

	// byService is the index of the indexedKinds, with which a pass costs the same in a namespace of any size.
	byService = "service"
)

// indexedKinds are those of which a service has any number.
func indexedKinds() []client.Object {
	return []client.Object{&corev1.Pod{}, &appsv1.ReplicaSet{}, &batchv1.Job{}, &corev1.ConfigMap{}}
}

func serviceOf(object client.Object) []string {
	return []string{object.GetLabels()[resource.LabelService]}
}

// cacheOptions keep to what the operator manages, and to the parts of it that are read.
func cacheOptions() cache.Options {
	return cache.Options{
		ReaderFailOnMissingInformer: true,
		DefaultLabelSelector:        labels.SelectorFromSet(labels.Set{resource.LabelManagedBy: resource.ManagedBy}),
		DefaultTransform:            cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&resource.AnkkaService{}: {Label: labels.Everything()},
			&corev1.Pod{}:            {Transform: trim},
			&appsv1.ReplicaSet{}:     {Transform: trim},
			&batchv1.Job{}:           {Transform: trim},
			&corev1.ConfigMap{}:      {Transform: trim},
		},
	}
}

// trim drops the bulk of objects that are never updated from the cache's copy.
func trim(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Pod:
		o.Spec, o.ManagedFields, o.OwnerReferences = corev1.PodSpec{}, nil, nil
		o.Labels = only(o.Labels, resource.LabelService, resource.LabelCanary, batchv1.JobNameLabel, batchv1.ControllerUidLabel)
		o.Annotations = marks(o.Annotations)
	case *appsv1.ReplicaSet:
		o.ManagedFields, o.Annotations, o.Labels = nil, nil, only(o.Labels, resource.LabelService)
		o.Spec = appsv1.ReplicaSetSpec{Replicas: o.Spec.Replicas, Template: trimTemplate(o.Spec.Template)}
	case *batchv1.Job:
		o.ManagedFields, o.Spec = nil, batchv1.JobSpec{Template: trimTemplate(o.Spec.Template)}
	case *corev1.ConfigMap:
		o.ManagedFields = nil
		if ptr.Deref(o.Immutable, false) && o.Labels[resource.LabelService] != "" {
			o.Data, o.BinaryData = nil, nil
		}
	}
	return object, nil
}

func trimTemplate(template corev1.PodTemplateSpec) (trimmed corev1.PodTemplateSpec) {
	trimmed.Annotations = marks(template.Annotations)
	return trimmed
}

func marks(annotations map[string]string) map[string]string {
	return only(annotations, podtemplate.AnnotationID, podtemplate.AnnotationStored)
}

func only(all map[string]string, keys ...string) map[string]string {
	kept := map[string]string{}
	for _, key := range keys {
		if value, ok := all[key]; ok {
			kept[key] = value
		}
	}
	return kept
}

func addController(ctx context.Context, mgr manager.Manager, r *reconciler, discovery rest.Interface) error {
	for _, kind := range indexedKinds() {
		if err := mgr.GetFieldIndexer().IndexField(ctx, kind, byService, serviceOf); err != nil {
			return err
		}
	}
	// Events are matched by label, not by owner: pods and databases have no reference to the
	// resource, and an object that has lost its reference must still be repaired.
	concerned := handler.EnqueueRequestsFromMapFunc(r.concernedBy)
	b := builder.ControllerManagedBy(mgr).For(&resource.AnkkaService{})
	for _, kind := range append(indexedKinds(),
		&appsv1.Deployment{}, &batchv1.CronJob{}, &autoscalingv2.HorizontalPodAutoscaler{}, &policyv1.PodDisruptionBudget{},
		&corev1.Service{}, &corev1.ServiceAccount{}, &rbacv1.Role{}, &rbacv1.RoleBinding{},
	) {
		b = b.Watches(kind, concerned)
	}
	names, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	for _, api := range []*optionalAPI{r.databases, &r.gateway.optionalAPI} {
		b = b.WatchesRawSource(&apiWatch{api: api, discovery: discovery, metadata: names, cache: mgr.GetCache(), handler: concerned, services: r.servicesIn})
	}
	shared := newFairShare(r)
	return b.WatchesRawSource(shared).WithOptions(controller.Options{
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   passLimit,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, slowestRetry),
		LogConstructor: func(request *reconcile.Request) logr.Logger {
			if request == nil {
				return mgr.GetLogger()
			}
			return mgr.GetLogger().WithValues("namespace", request.Namespace, "service", request.Name)
		},
	}).Complete(shared)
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
