package operator

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// watched names one object, which need not exist.
type watched struct {
	resource schema.GroupVersionResource
	key      client.ObjectKey
}

// untilChange returns a context that ends once one of the objects may have changed. That
// includes a watch that ends, or cannot be begun, so a caller with no right to watch polls.
func untilChange(ctx context.Context, cluster metadata.Interface, objects []watched) (context.Context, context.CancelFunc) {
	ctx, changed := context.WithCancel(ctx)
	for _, object := range objects {
		api, only := cluster.Resource(object.resource).Namespace(object.key.Namespace), metav1.ListOptions{FieldSelector: "metadata.name=" + object.key.Name}
		now, err := api.List(ctx, only)
		if err != nil {
			changed()
			break
		}
		only.ResourceVersion = now.ResourceVersion
		go func() {
			defer changed()
			if changes, err := api.Watch(ctx, only); err == nil {
				defer changes.Stop()
				<-changes.ResultChan()
			}
		}()
	}
	return ctx, changed
}
