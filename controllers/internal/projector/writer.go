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

	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const asOwner = client.FieldOwner(projection.FieldManager)

// refusedError is a write that would fail in the same way if it were sent again.
type refusedError struct{ reason string }

func (e refusedError) Error() string { return e.reason }

// writer makes the projector's calls to the API server.
type writer struct {
	client client.Client

	mu sync.Mutex
	// namespaces holds, for each namespace, the one attempt to make it that all its services share.
	namespaces map[string]func() error
}

func (w *writer) read(ctx context.Context, namespace, name string) (*resource.AnkkaService, error) {
	var live resource.AnkkaService
	if err := w.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &live, nil
}

// apply makes a resource its intent, and returns its new version.
func (w *writer) apply(ctx context.Context, intent *resource.AnkkaService, exists bool) (string, error) {
	if !exists {
		if err := w.ensureNamespace(ctx, intent.Namespace); err != nil {
			return "", err
		}
	}
	body, err := projection.ApplyBody(intent)
	if err != nil {
		return "", err
	}
	live, err := w.patch(ctx, intent, types.ApplyPatchType, body, client.ForceOwnership)
	if err == nil && !projection.Matches(intent, live) {
		live, err = w.removeForeign(ctx, intent, live)
	}
	switch {
	case apierrors.IsNotFound(err):
		w.forgetNamespace(intent.Namespace)
		return "", err
	case refused(err):
		return "", refusedError{"the cluster refused the resource: " + err.Error()}
	case err != nil:
		return "", err
	case !projection.Matches(intent, live):
		// Writing again would only start a fight with an admission webhook.
		return "", refusedError{"the cluster alters every write of " + strings.Join(projection.Differences(intent, live), ", ")}
	}
	return live.ResourceVersion, nil
}

func refused(err error) bool {
	if err == nil {
		return false
	}
	replaced := strings.Contains(err.Error(), "metadata.uid")                        // this is Invalid too, but the next write will work
	undeclaredField := strings.Contains(err.Error(), "field not declared in schema") // this comes as a 500
	invalid := apierrors.IsInvalid(err) && !replaced
	return invalid || undeclaredField || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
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
func (w *writer) setPaused(ctx context.Context, live *resource.AnkkaService, paused bool) (string, error) {
	marker := operation{Op: "remove", Path: annotationPath(projection.AnnotationPausedByOverride)}
	if projection.OverrideOf(live) != "" {
		marker.Op, marker.Value = "add", "true"
	}
	live, err := w.jsonPatch(ctx, live, []operation{sameResource(live), {Op: "add", Path: "/spec/paused", Value: paused}, marker})
	if err != nil {
		return "", err
	}
	return live.ResourceVersion, nil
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
	return w.client.Delete(ctx, doomed, client.Preconditions{UID: &live.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground))
}

// ensureNamespace makes and labels a namespace, once a session.
func (w *writer) ensureNamespace(ctx context.Context, name string) error {
	w.mu.Lock()
	ensure, ok := w.namespaces[name]
	if !ok {
		ensure = sync.OnceValue(func() error {
			namespace := corev1apply.Namespace(name).WithLabels(map[string]string{resource.LabelManagedBy: resource.ManagedBy})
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
