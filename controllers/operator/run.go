package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/internal/kubeconfig"
	"github.com/sorsa-gitops/sorsa/internal/logging"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/version"
)

// requestLimit bounds a request that is not part of a pass over a service.
const requestLimit = 30 * time.Second

func run(ctx context.Context, opts options, logger *slog.Logger) error {
	library := logging.ForLibraries(logger)
	log.SetLogger(library)
	klog.SetLoggerWithOptions(library, klog.ContextualLogger(true))

	if opts.keyFile != defaultKeyFile {
		if _, err := readKeys(opts.keyFile); err != nil {
			return err
		}
	}
	config, namespace, err := kubeconfig.Load(opts.kubeconfig)
	if err != nil {
		return err
	}
	config.UserAgent = programName + "/" + version.String()
	apis, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	switch served, err := serves(ctx, apis.RESTClient(), resource.GroupVersion, resource.Kind); {
	case err != nil:
		return fmt.Errorf("cannot reach the cluster at %s: %w", config.Host, err)
	case !served:
		return errors.New("the cluster has no AnkkaService definition: install it with kubectl apply -k manifests/crd")
	}
	mgr, err := newManager(config, opts, cmp.Or(opts.leaseNamespace, namespace))
	if err != nil {
		return err
	}
	platform, err := loadPlatform(ctx, mgr.GetAPIReader(), opts, namespace)
	if err != nil {
		return err
	}
	if err := addController(ctx, mgr, newReconciler(mgr, platform, opts), apis.RESTClient()); err != nil {
		return err
	}
	if err := mgr.Add(newHeartbeat(mgr, &opts, cmp.Or(opts.leaseNamespace, namespace))); err != nil {
		return err
	}
	if err := addServer(mgr, opts.listen); err != nil {
		return err
	}
	logger.Info("operator started", "version", version.String(), "cluster", config.Host)
	defer logger.Info("operator stopped")
	return mgr.Start(ctx)
}

func newManager(config *rest.Config, opts options, leaseNamespace string) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(resource.AddToScheme, gatewayv1.Install,
		appsv1.AddToScheme, autoscalingv2.AddToScheme, batchv1.AddToScheme,
		coordinationv1.AddToScheme, corev1.AddToScheme, policyv1.AddToScheme, rbacv1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return manager.New(config, manager.Options{
		Scheme: scheme,
		Cache:  cacheOptions(),
		Client: client.Options{
			FieldOwner: resource.OperatorFieldManager,
			Cache:      &client.CacheOptions{Unstructured: true},
		},
		Metrics:                       metricsserver.Options{BindAddress: "0"},
		LeaderElection:                opts.leaderElect,
		LeaderElectionID:              programName,
		LeaderElectionNamespace:       leaseNamespace,
		LeaderElectionReleaseOnCancel: true,
	})
}

// addServer serves the probes and the metrics on one port, if there is to be one.
func addServer(mgr manager.Manager, address string) error {
	if address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics.Registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), time.Second/2)
		defer cancel()
		if !mgr.GetCache().WaitForCacheSync(ctx) {
			http.Error(w, "still reading the cluster", http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: requestLimit}
	return mgr.Add(&manager.Server{Name: "probes", Server: server, Listener: listener, ShutdownTimeout: new(time.Second)})
}
