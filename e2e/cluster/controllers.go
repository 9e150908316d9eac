package main

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/scale"
	"k8s.io/controller-manager/pkg/informerfactory"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller/clusterroleaggregation"
	"k8s.io/kubernetes/pkg/controller/deployment"
	"k8s.io/kubernetes/pkg/controller/endpointslice"
	"k8s.io/kubernetes/pkg/controller/garbagecollector"
	"k8s.io/kubernetes/pkg/controller/namespace"
	"k8s.io/kubernetes/pkg/controller/podautoscaler"
	"k8s.io/kubernetes/pkg/controller/replicaset"
	"k8s.io/kubernetes/pkg/controller/serviceaccount"
)

const (
	workers = 5
	// discoveryPeriod bounds how long the garbage collector is blind to a new
	// CRD. Kubernetes' own value is 30s.
	discoveryPeriod = time.Second
)

// manager is what kube-controller-manager is to the controllers. Except where a
// comment says so, they get the settings that it gives them by default.
type manager struct {
	config    *rest.Config
	client    kubernetes.Interface
	metadata  metadata.Interface
	mapper    *restmapper.DeferredDiscoveryRESTMapper
	informers informers.SharedInformerFactory
}

func startControllers(ctx context.Context, config *rest.Config, autoscalerPeriod time.Duration) error {
	compact := rest.CopyConfig(config)
	compact.ContentType = runtime.ContentTypeProtobuf
	client := kubernetes.NewForConfigOrDie(compact)
	m := manager{
		config:    config,
		client:    client,
		metadata:  metadata.NewForConfigOrDie(config),
		mapper:    restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(client.Discovery())),
		informers: informers.NewSharedInformerFactory(client, 0),
	}
	informersStarted := make(chan struct{})
	if err := m.startWorkloads(ctx); err != nil {
		return err
	}
	if err := m.startNamespaces(ctx); err != nil {
		return err
	}
	if err := m.startAutoscaler(ctx, autoscalerPeriod); err != nil {
		return err
	}
	if err := m.startGarbageCollector(ctx, informersStarted); err != nil {
		return err
	}
	if err := startNode(ctx, client, m.informers.Core().V1().Pods()); err != nil {
		return err
	}
	m.informers.Start(ctx.Done())
	m.informers.WaitForCacheSync(ctx.Done())
	close(informersStarted)
	return context.Cause(ctx)
}

func (m manager) startWorkloads(ctx context.Context) error {
	const endpointsPerSlice = 100
	apps, core := m.informers.Apps().V1(), m.informers.Core().V1()
	deployments, err := deployment.NewDeploymentController(ctx, apps.Deployments(), apps.ReplicaSets(), core.Pods(), m.client)
	if err != nil {
		return err
	}
	replicaSets := replicaset.NewReplicaSetController(ctx, apps.ReplicaSets(), core.Pods(), m.client, replicaset.BurstReplicas)
	endpoints := endpointslice.NewController(ctx, core.Pods(), core.Services(), core.Nodes(),
		m.informers.Discovery().V1().EndpointSlices(), endpointsPerSlice, m.client, 0)
	go deployments.Run(ctx, workers)
	go replicaSets.Run(ctx, workers)
	go endpoints.Run(ctx, workers)
	return nil
}

func (m manager) startNamespaces(ctx context.Context) error {
	core := m.informers.Core().V1()
	accounts, err := serviceaccount.NewServiceAccountsController(klog.FromContext(ctx), core.ServiceAccounts(),
		core.Namespaces(), m.client, serviceaccount.DefaultServiceAccountsControllerOptions())
	if err != nil {
		return err
	}
	namespaces := namespace.NewNamespaceController(ctx, m.client, m.metadata,
		m.client.Discovery().ServerPreferredNamespacedResources, core.Namespaces(), 5*time.Minute, corev1.FinalizerKubernetes)
	roles := clusterroleaggregation.NewClusterRoleAggregation(m.informers.Rbac().V1().ClusterRoles(), m.client.RbacV1())
	go accounts.Run(ctx, workers)
	go namespaces.Run(ctx, workers)
	go roles.Run(ctx, workers)
	return nil
}

func (m manager) startAutoscaler(ctx context.Context, period time.Duration) error {
	const (
		downscaleStabilization = 5 * time.Minute
		tolerance              = 0.1
		// A simulated pod's CPU figure is good from its first moment.
		warmUp = 0
	)
	scales, err := scale.NewForConfig(rest.CopyConfig(m.config), m.mapper, dynamic.LegacyAPIPathResolverFunc,
		scale.NewDiscoveryScaleKindResolver(m.client.Discovery()))
	if err != nil {
		return err
	}
	core := m.informers.Core().V1()
	metrics := simulatedMetrics{configMaps: core.ConfigMaps().Lister(), pods: core.Pods().Lister()}
	autoscaler := podautoscaler.NewHorizontalController(ctx, m.client.CoreV1(), scales, m.client.AutoscalingV2(), m.mapper,
		metrics, m.informers.Autoscaling().V2().HorizontalPodAutoscalers(), core.Pods(),
		period, downscaleStabilization, tolerance, warmUp, warmUp)
	go autoscaler.Run(ctx, workers)
	return nil
}

func (m manager) startGarbageCollector(ctx context.Context, informersStarted <-chan struct{}) error {
	factory := informerfactory.NewInformerFactory(m.informers, metadatainformer.NewSharedInformerFactory(m.metadata, 0))
	collector, err := garbagecollector.NewGarbageCollector(ctx, m.client, m.metadata, m.mapper,
		garbagecollector.DefaultIgnoredResources(), factory, informersStarted)
	if err != nil {
		return err
	}
	go collector.Run(ctx, workers, 30*time.Second)
	go collector.Sync(ctx, m.client.Discovery(), discoveryPeriod)
	return nil
}
