package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// discoveryPeriod is the wait before each look at an optional API. It lets discovery catch up
// with a definition that has changed, and paces the looks where definitions cannot be watched.
const discoveryPeriod = 3 * time.Second

// optionalAPI is an API that a cluster may lack, and gain or lose at any time.
type optionalAPI struct {
	name    string
	version schema.GroupVersion
	// kinds holds an empty object of each kind that is needed.
	kinds map[string]client.Object
	// refresh, if set, reads an object that is not cached, after each look that finds the API.
	refresh   func(context.Context) (changed bool, err error)
	refreshed watched
	// present is nil while there is no answer, which is not the same as absence.
	present atomic.Pointer[bool]
}

// installed tells whether the API is served and its objects are in the cache.
func (a *optionalAPI) installed() (bool, error) {
	present := a.present.Load()
	if present == nil {
		return false, fmt.Errorf("cannot read %s yet: see the operator's log", a.name)
	}
	return *present, nil
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// apiWatch is a source of events that follows an optional API for as long as it is there.
type apiWatch struct {
	api       *optionalAPI
	discovery rest.Interface
	metadata  metadata.Interface
	cache     cache.Cache
	handler   handler.EventHandler
	services  func(ctx context.Context, namespace string) []reconcile.Request
}

func (w *apiWatch) String() string { return w.api.name }

// Start looks once before it returns, so that the first pass over a service has an answer.
func (w *apiWatch) Start(ctx context.Context, q queue) error {
	w.look(ctx, q)
	go func() {
		for ctx.Err() == nil {
			w.follow(ctx, q)
		}
	}()
	return nil
}

// follow looks once more, and returns when there may be something new to see.
func (w *apiWatch) follow(ctx context.Context, q queue) {
	// The watches begin before the look, so that no change falls between them.
	unchanged, stop := untilChange(ctx, w.metadata, w.sources())
	defer stop()
	select {
	case <-ctx.Done():
		return
	case <-time.After(discoveryPeriod):
	}
	changed, sure := w.look(ctx, q)
	if changed {
		for _, request := range w.services(ctx, metav1.NamespaceAll) {
			q.Add(request)
		}
	} else if sure {
		<-unchanged.Done()
	}
}

// sources returns the objects on which a look's answer depends.
func (w *apiWatch) sources() (objects []watched) {
	for kind := range w.api.kinds {
		plural, _ := meta.UnsafeGuessKindToResource(w.api.version.WithKind(kind))
		objects = append(objects, watched{definitions, client.ObjectKey{Name: plural.GroupResource().String()}})
	}
	if installed, _ := w.api.installed(); installed && w.api.refresh != nil {
		objects = append(objects, w.api.refreshed)
	}
	return objects
}

// look reports whether anything has changed, and whether every question had an answer.
func (w *apiWatch) look(ctx context.Context, q queue) (changed, sure bool) {
	changed, sure = w.discover(ctx, q)
	if installed, _ := w.api.installed(); installed && w.api.refresh != nil {
		refreshed, err := w.api.refresh(ctx)
		return changed || refreshed, sure && err == nil
	}
	return changed, sure
}

func (w *apiWatch) discover(ctx context.Context, q queue) (changed, sure bool) {
	logger := log.FromContext(ctx).WithValues("api", w.api.name)
	known := w.api.present.Load()
	present, err := serves(ctx, w.discovery, w.api.version, slices.Collect(maps.Keys(w.api.kinds))...)
	if known != nil && (err != nil || *known == present) {
		return false, err == nil
	}
	if err == nil {
		w.api.present.Store(nil)
		err = w.unwatch(ctx)
	}
	if err == nil && present {
		err = w.watch(ctx, q)
	}
	if err != nil {
		logger.Error(err, "cannot read an optional API")
		return known != nil, false
	}
	w.api.present.Store(&present)
	logger.Info("looked for an optional API", "installed", present)
	return true, true
}

func (w *apiWatch) watch(ctx context.Context, q queue) error {
	syncing, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	for kind, object := range w.api.kinds {
		informer, err := w.cache.GetInformer(syncing, object)
		if err == nil {
			err = (&source.Informer{Informer: informer, Handler: w.handler}).Start(ctx, q)
		}
		if err != nil {
			return fmt.Errorf("watch %s: %w", kind, err)
		}
	}
	return nil
}

func (w *apiWatch) unwatch(ctx context.Context) (err error) {
	for _, object := range w.api.kinds {
		err = errors.Join(err, w.cache.RemoveInformer(ctx, object))
	}
	return err
}

// serves tells whether the cluster has all of some kinds.
func serves(ctx context.Context, discovery rest.Interface, version schema.GroupVersion, kinds ...string) (bool, error) {
	body, err := discovery.Get().AbsPath("/apis", version.Group, version.Version).Timeout(requestLimit).Do(ctx).Raw()
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	var list metav1.APIResourceList
	if err := json.Unmarshal(body, &list); err != nil {
		return false, fmt.Errorf("it does not answer as Kubernetes does: %w", err)
	}
	lacks := func(kind string) bool {
		return !slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind })
	}
	return !slices.ContainsFunc(kinds, lacks), nil
}
