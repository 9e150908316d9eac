package projector

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/controllers/internal/cluster"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const asOwner = client.FieldOwner(projection.FieldManager)

// writer makes the projector's calls to the API server.
type writer struct {
	client client.Client

	mu sync.Mutex
	// namespaces holds, for each namespace, the one attempt to make it that all its services share.
	namespaces map[string]func() error
}

func (w *writer) read(ctx context.Context, namespace, name string) (*resource.AnkkaService, error) {
	ctx, cancel := context.WithTimeout(ctx, cluster.RequestTimeout)
	defer cancel()
	var live resource.AnkkaService
	if err := w.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &live, nil
}

// apply makes a resource its intent, and returns it as stored. Admission may have changed it.
func (w *writer) apply(ctx context.Context, intent *resource.AnkkaService, exists bool) (*resource.AnkkaService, error) {
	if !exists {
		if err := w.ensureNamespace(ctx, intent.Namespace, intent.Spec.ProjectID); err != nil {
			return nil, err
		}
	}
	body, err := projection.ApplyBody(intent)
	if err != nil {
		return nil, err
	}
	// To warn of a repeated key, which this body cannot have, the API server would parse it twice. An apply still refuses an unknown field.
	stored, err := w.patch(ctx, intent, types.ApplyPatchType, body, client.ForceOwnership, client.FieldValidation(metav1.FieldValidationIgnore))
	if err == nil && !projection.Matches(intent, stored) {
		stored, err = w.removeForeign(ctx, intent, stored)
	}
	if apierrors.IsNotFound(err) {
		w.forgetNamespace(intent.Namespace)
	}
	return stored, err
}

// refused reports whether the cluster turned a request down, and would again. Admission, quotas,
// RBAC and terminating namespaces do. Anything else is a failure to serve it, which may soon pass.
func refused(err error) bool {
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	switch {
	case says("metadata.uid"): // the resource was replaced under the write, and the next will work
		return false
	case says("field not declared in schema"), says("denied the request"): // a 500, and any code that a webhook likes
		return true
	default:
		return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
	}
}

// operation is one step of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

func sameResource(live *resource.AnkkaService) operation {
	// Unlike a failed test, a changed UID is an error that does not look like a bad patch.
	return operation{Op: "replace", Path: "/metadata/uid", Value: live.UID}
}

func annotationPath(name string) string {
	return "/metadata/annotations/" + strings.ReplaceAll(name, "/", "~1")
}

// removeForeign removes what an apply cannot: the fields that another writer also set.
func (w *writer) removeForeign(ctx context.Context, intent, live *resource.AnkkaService) (*resource.AnkkaService, error) {
	operations := []operation{sameResource(live), {Op: "replace", Path: "/spec", Value: projection.Whole(intent.Spec)}}
	for _, name := range projection.StampAnnotations {
		if live.Annotations[name] != "" && intent.Annotations[name] == "" {
			operations = append(operations, operation{Op: "remove", Path: annotationPath(name)})
		}
	}
	return w.jsonPatch(ctx, live, operations)
}

// setPaused changes nothing but the pause, so that it is safe whatever the journal knows.
func (w *writer) setPaused(ctx context.Context, live *resource.AnkkaService, paused bool) (*resource.AnkkaService, error) {
	marker := operation{Op: "remove", Path: annotationPath(projection.AnnotationPausedByOverride)}
	if projection.OverrideOf(live) != "" {
		marker.Op, marker.Value = "add", "true"
	}
	return w.jsonPatch(ctx, live, []operation{sameResource(live), {Op: "add", Path: "/spec/paused", Value: paused}, marker})
}

func (w *writer) jsonPatch(ctx context.Context, live *resource.AnkkaService, operations []operation) (*resource.AnkkaService, error) {
	body, err := json.Marshal(operations)
	if err != nil {
		return nil, err
	}
	return w.patch(ctx, live, types.JSONPatchType, body)
}

// patch sends ready-made JSON, which spares two conversions through maps on every write.
func (w *writer) patch(ctx context.Context, of *resource.AnkkaService, kind types.PatchType, body []byte, options ...client.PatchOption) (*resource.AnkkaService, error) {
	result := &resource.AnkkaService{ObjectMeta: metav1.ObjectMeta{Namespace: of.Namespace, Name: of.Name}}
	return result, w.client.Patch(ctx, result, client.RawPatch(kind, body), append(options, asOwner)...)
}

func (w *writer) delete(ctx context.Context, live *resource.AnkkaService) error {
	doomed := &resource.AnkkaService{ObjectMeta: metav1.ObjectMeta{Namespace: live.Namespace, Name: live.Name}}
	return client.IgnoreNotFound(w.client.Delete(ctx, doomed, client.Preconditions{UID: &live.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// ensureNamespace makes and labels a namespace, once a session.
func (w *writer) ensureNamespace(ctx context.Context, name, project string) error {
	w.mu.Lock()
	ensure, ok := w.namespaces[name]
	if !ok {
		ensure = sync.OnceValue(func() error {
			namespace := corev1apply.Namespace(name).WithLabels(map[string]string{resource.LabelManagedBy: resource.ManagedBy, resource.LabelProject: project})
			return w.client.Apply(ctx, namespace, asOwner, client.ForceOwnership)
		})
		w.namespaces[name] = ensure
	}
	w.mu.Unlock()
	if err := ensure(); err != nil {
		w.forgetNamespace(name)
		return fmt.Errorf("make namespace %s: %w", name, err)
	}
	return nil
}

func (w *writer) forgetNamespace(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.namespaces, name)
}
