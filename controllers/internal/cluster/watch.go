package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// watcher opens watches on the services. client-go's own must find out the type of
// each event and of its object, which made it the largest cost of a fleet-wide change.
type watcher struct{ client rest.Interface }

func newWatcher(config *rest.Config, httpClient *http.Client, scheme *runtime.Scheme) (watcher, error) {
	client, err := apiutil.RESTClientForGVK(resource.GroupVersionKind, true, false, config, serializer.NewCodecFactory(scheme), httpClient)
	return watcher{client}, err
}

// informer is the usual one, with the watch on services replaced.
func (w watcher) informer(source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	if _, ok := kind.(*resource.AnkkaService); ok {
		source = &toolscache.ListWatch{ListWithContextFunc: toolscache.ToListerWithContext(source).ListWithContext, WatchFuncWithContext: w.watch}
		indexers = nil // nothing is looked up by namespace
	}
	return toolscache.NewSharedIndexInformer(source, kind, resync, indexers)
}

func (w watcher) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	body, err := w.client.Get().Resource(resource.Plural).SetHeader("Accept", runtime.ContentTypeJSON).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Stream(ctx)
	if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcher(newEvents(body), reporter), nil
}

// events decodes a watch's body.
type events struct {
	body    io.Closer
	decoder *json.Decoder
}

func newEvents(body io.ReadCloser) events { return events{body, json.NewDecoder(body)} }

func (e events) Close() { _ = e.body.Close() } // there is nothing left to lose

func (e events) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type watch.EventType `json:"type"`
		// The object is a service or, in an error, a Status.
		Object struct {
			resource.AnkkaService
			Code    int32                 `json:"code"`
			Reason  metav1.StatusReason   `json:"reason"`
			Message string                `json:"message"`
			Details *metav1.StatusDetails `json:"details"`
		} `json:"object"`
	}
	err := e.decoder.Decode(&event)
	object := &event.Object
	switch event.Type {
	case watch.Added, watch.Modified, watch.Deleted, watch.Bookmark:
		return event.Type, &object.AnkkaService, err
	case watch.Error: // err is then about "status", which is a word in one and an object in the other
		return event.Type, &metav1.Status{
			Status: metav1.StatusFailure, Code: object.Code, Reason: object.Reason, Message: object.Message, Details: object.Details,
		}, nil
	default:
		return "", nil, cmp.Or(err, fmt.Errorf("the watch sent an event of type %q", event.Type))
	}
}
