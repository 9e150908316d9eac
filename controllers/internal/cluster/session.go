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
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// RequestTimeout bounds every request but a watch. One that runs out ends the session.
const RequestTimeout = 30 * time.Second

// syncTimeout bounds the first listing of the resources.
const syncTimeout = 3 * time.Minute

var errCRDChanged = errors.New("the AnkkaService CRD changed")

// Session is an unbroken watch.
type Session struct {
	// Client talks to the API server directly.
	Client client.Client
	// Target has the schema of the CRD as it is installed.
	Target projection.Target

	ctx      context.Context
	end      context.CancelCauseFunc
	services toolscache.SharedIndexInformer
}

// Open returns a session whose cache is full. The caller must end it.
func Open(ctx context.Context, config *rest.Config, target projection.Target) (*Session, error) {
	s := &Session{Target: target}
	s.ctx, s.end = context.WithCancelCause(ctx)
	if err := s.open(config); err != nil {
		s.end(err)
		return nil, context.Cause(s.ctx)
	}
	return s, nil
}

// Context ends with the session; its cause says why.
func (s *Session) Context() context.Context { return s.ctx }

// End ends the session, for a reason or with nil.
func (s *Session) End(cause error) { s.end(cause) }

func (s *Session) open(config *rest.Config) error {
	config = rest.CopyConfig(config)
	config.DisableCompression = true // or the API server compresses each event of a watch on its own
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return tripwire{next: next, trip: s.end} })
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	scheme, mapper, err := types()
	if err != nil {
		return err
	}
	if s.Client, err = client.New(config, client.Options{HTTPClient: httpClient, Scheme: scheme, Mapper: mapper}); err != nil {
		return err
	}
	watcher, err := newWatcher(config, httpClient, scheme)
	if err != nil {
		return err
	}
	informers, err := cache.New(config, cache.Options{
		HTTPClient: httpClient, Scheme: scheme, Mapper: mapper, SyncPeriod: new(time.Duration(0)),
		NewInformer:              watcher.informer,
		DefaultWatchErrorHandler: func(_ context.Context, _ *toolscache.Reflector, err error) { s.end(err) },
		ByObject: map[client.Object]cache.ByObject{
			&resource.AnkkaService{}:                  {Transform: pack},
			&apiextensions.CustomResourceDefinition{}: {Field: fields.OneTermEqualSelector("metadata.name", resource.CRDName)},
		},
	})
	if err != nil {
		return err
	}
	if err := s.watchCRD(informers); err != nil {
		return err
	}
	return s.watchServices(informers)
}

// types lists the three kinds that the control plane uses, so that it needs no discovery.
func types() (*runtime.Scheme, meta.RESTMapper, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(resource.AddToScheme, apiextensions.AddToScheme, corev1.AddToScheme)
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(resource.GroupVersionKind, meta.RESTScopeNamespace)
	mapper.Add(apiextensions.SchemeGroupVersion.WithKind("CustomResourceDefinition"), meta.RESTScopeRoot)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), meta.RESTScopeRoot)
	return scheme, mapper, builder.AddToScheme(scheme)
}

// watchCRD reads the schema, and ends the session if it changes.
func (s *Session) watchCRD(informers cache.Cache) error {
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
	informer, err := informers.GetInformer(s.ctx, &crd)
	if err != nil {
		return err
	}
	uid, generation := crd.UID, crd.Generation
	check := func(object any) {
		if now, ok := object.(metav1.Object); !ok || now.GetUID() != uid || now.GetGeneration() != generation || now.GetDeletionTimestamp() != nil {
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

func (s *Session) watchServices(informers cache.Cache) error {
	informer, err := informers.GetInformer(s.ctx, &resource.AnkkaService{})
	if err != nil {
		return err
	}
	var ok bool
	if s.services, ok = informer.(toolscache.SharedIndexInformer); !ok {
		return fmt.Errorf("the cache gave a %T, which has no store", informer)
	}
	go func() { s.end(informers.Start(s.ctx)) }()
	ctx, cancel := context.WithTimeout(s.ctx, syncTimeout)
	defer cancel()
	if !informers.WaitForCacheSync(ctx) {
		return fmt.Errorf("listing the services took over %s", syncTimeout)
	}
	return nil
}
