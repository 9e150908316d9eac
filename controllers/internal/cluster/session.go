// Package cluster keeps a watch on the cluster's AnkkaServices for the loops that need one.
//
// A Session lasts while the API server answers and the CRD stays the same. After
// that its cache is thrown away rather than left to catch up, so that nothing is
// ever decided from a picture that an outage has made stale.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	coordination "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// RequestTimeout bounds every request but a watch. It outlasts the 30 s that an admission
// webhook may take, so that the API server's own error, which names the webhook, arrives.
const RequestTimeout = 35 * time.Second

// syncTimeout bounds the first listing of the resources.
const syncTimeout = 3 * time.Minute

var (
	errCRDChanged = errors.New("the AnkkaService CRD changed")

	crdKind = apiextensions.SchemeGroupVersion.WithKind("CustomResourceDefinition")
)

// Session is an unbroken watch.
type Session struct {
	// Client talks to the API server directly.
	Client client.Client
	// Target has the schema of the CRD as it is installed.
	Target projection.Target

	ctx      context.Context
	end      context.CancelCauseFunc
	config   *rest.Config
	http     *http.Client
	projects manifest.Scope
	services toolscache.SharedInformer

	heartbeats heartbeats
	// blindToOperator says that the right to watch Leases is missing.
	blindToOperator bool
}

// Open returns a session whose cache is full, with the resources of some projects. The caller must end it.
func Open(ctx context.Context, config *rest.Config, target projection.Target, projects manifest.Scope) (*Session, error) {
	s := &Session{Target: target, projects: projects, config: rest.CopyConfig(config)}
	s.ctx, s.end = context.WithCancelCause(ctx)
	s.heartbeats = heartbeats{changed: make(chan struct{}, 1), leases: map[toolscache.ObjectName]*heartbeat{}}
	for _, step := range []func() error{s.connect, s.watchCRD, s.watchHeartbeats, s.watchServices} {
		if err := step(); err != nil {
			s.end(err)
			return nil, context.Cause(s.ctx)
		}
	}
	return s, nil
}

// Context ends with the session; its cause says why.
func (s *Session) Context() context.Context { return s.ctx }

// End ends the session, for a reason or with nil.
func (s *Session) End(cause error) { s.end(cause) }

// connect makes a client that knows the few kinds that the control plane uses, and so needs no discovery.
func (s *Session) connect() (err error) {
	s.config.DisableCompression = true // or the API server compresses each event of a watch on its own
	s.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return tripwire{next: next, trip: s.end} })
	if s.http, err = rest.HTTPClientFor(s.config); err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(resource.AddToScheme, apiextensions.AddToScheme, corev1.AddToScheme, coordination.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return err
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(resource.GroupVersionKind, meta.RESTScopeNamespace)
	mapper.Add(leaseKind, meta.RESTScopeNamespace)
	mapper.Add(crdKind, meta.RESTScopeRoot)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), meta.RESTScopeRoot)
	s.Client, err = client.New(s.config, client.Options{HTTPClient: s.http, Scheme: scheme, Mapper: mapper})
	return err
}

// inform starts an informer on one kind, in all namespaces, and waits until it watches. If it ever fails, the session ends.
func (s *Session) inform(kind schema.GroupVersionKind, example runtime.Object, narrow func(*metav1.ListOptions)) (toolscache.SharedInformer, error) {
	api, err := apiutil.RESTClientForGVK(kind, false, false, s.config, serializer.NewCodecFactory(s.Client.Scheme()), s.http)
	if err != nil {
		return nil, err
	}
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	source := toolscache.NewFilteredListWatchFromClient(api, plural.Resource, metav1.NamespaceAll, narrow)
	if kind == resource.GroupVersionKind && s.projects != nil {
		s.dropOthers(source)
	}
	// An informer counts as synced once it has a list, even if its watch is then refused.
	watching, begin := make(chan struct{}), source.WatchFuncWithContext
	began := sync.OnceFunc(func() { close(watching) })
	source.WatchFuncWithContext = func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		changes, err := begin(ctx, options)
		if err == nil {
			began()
		}
		return changes, err
	}
	informer := toolscache.NewSharedInformer(source, example, 0)
	failed := func(_ context.Context, _ *toolscache.Reflector, err error) { s.end(err) }
	if err := errors.Join(informer.SetTransform(trim), informer.SetWatchErrorHandlerWithContext(failed)); err != nil {
		return nil, err
	}
	go informer.RunWithContext(s.ctx)

	ctx, cancel := context.WithTimeout(s.ctx, syncTimeout)
	defer cancel()
	for _, done := range []<-chan struct{}{informer.HasSyncedChecker().Done(), watching} {
		select {
		case <-done:
		case <-ctx.Done():
			return nil, fmt.Errorf("listing and watching %s took over %s", plural.Resource, syncTimeout)
		}
	}
	return informer, nil
}

// watchCRD reads the schema, and ends the session if it changes.
func (s *Session) watchCRD() error {
	ctx, cancel := context.WithTimeout(s.ctx, RequestTimeout)
	defer cancel()
	var crd apiextensions.CustomResourceDefinition
	switch err := s.Client.Get(ctx, client.ObjectKey{Name: resource.CRDName}, &crd); {
	case apierrors.IsForbidden(err):
		return nil // the API server will name a field that it lacks, one write later
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the CRD %s is not installed: apply manifests/crd", resource.CRDName)
	case err != nil:
		return err
	}
	s.Target.Schema = projection.SchemaOf(&crd)
	informer, err := s.inform(crdKind, &apiextensions.CustomResourceDefinition{}, func(options *metav1.ListOptions) {
		options.FieldSelector = "metadata.name=" + resource.CRDName
	})
	if err != nil {
		return err
	}
	uid, generation := crd.UID, crd.Generation
	check := func(object any) {
		now := object.(*apiextensions.CustomResourceDefinition)
		if now.UID != uid || now.Generation != generation || now.DeletionTimestamp != nil {
			s.end(errCRDChanged)
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    check,
		UpdateFunc: func(_, object any) { check(object) },
		DeleteFunc: func(any) { s.end(errCRDChanged) },
	})
	return err
}

func (s *Session) watchServices() (err error) {
	s.services, err = s.inform(resource.GroupVersionKind, &resource.AnkkaService{}, func(*metav1.ListOptions) {})
	return err
}
