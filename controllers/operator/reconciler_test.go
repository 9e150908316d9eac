package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/time/rate"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

var cart = client.ObjectKey{Namespace: "ankka-shop", Name: "cart"}

// world is an exposed service on a fake cluster, where a test can have what a real one
// gives only by chance: a cache that lags, or a refusal at a chosen write.
type world struct {
	t *testing.T
	*reconciler
	cluster client.Client
	// refuse, if set, answers for the operator's updates and deletions.
	refuse func(client.Object) error
	// remembered, if set, is the resource as the cache still has it.
	remembered *resource.AnkkaService
}

func newWorld(t *testing.T) *world {
	t.Helper()
	kinds := runtime.NewScheme()
	must(t, errors.Join(scheme.AddToScheme(kinds), resource.AddToScheme(kinds), gatewayv1.Install(kinds)))
	service := &resource.AnkkaService{
		ObjectMeta: metav1.ObjectMeta{Namespace: cart.Namespace, Name: cart.Name, UID: "first"},
		Spec: resource.Spec{
			ProjectID: "shop", ServiceName: cart.Name, Image: "cart:1", Port: new(9000), Exposed: true, ProvisionDatabase: new(false),
		},
	}
	builder := fake.NewClientBuilder().WithScheme(kinds).WithObjects(service).WithStatusSubresource(service)
	for _, kind := range indexedKinds() {
		builder.WithIndex(kind, byService, serviceOf)
	}
	cluster := builder.Build()
	w := &world{t: t, cluster: cluster}
	w.reconciler = &reconciler{
		progress:  rate.NewLimiter(rate.Inf, 0),
		cached:    interceptor.NewClient(cluster, w.interceptors()),
		direct:    cluster,
		events:    &events.FakeRecorder{},
		platform:  &render.Platform{BaseDomain: "example.com", GatewayNamespace: "edge", GatewayName: "ankka"},
		databases: databaseAPI(),
	}
	w.gateway = newGateway(cluster, w.platform)
	w.databases.present.Store(new(true))
	w.gateway.present.Store(new(true))
	w.pass()
	return w
}

func (w *world) interceptors() interceptor.Funcs {
	admit := func(object client.Object, write func() error) error {
		if w.refuse != nil {
			if err := w.refuse(object); err != nil {
				return err
			}
		}
		return write()
	}
	return interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
			err := c.Get(ctx, key, object)
			service, isResource := object.(*resource.AnkkaService)
			switch {
			case isResource && w.remembered != nil:
				w.remembered.DeepCopyInto(service)
				return nil
			case err == nil && !isResource && object.GetLabels()[resource.LabelManagedBy] == "":
				return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
			default:
				return err
			}
		},
		Update: func(ctx context.Context, c client.WithWatch, object client.Object, opts ...client.UpdateOption) error {
			return admit(object, func() error { return c.Update(ctx, object, opts...) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, object client.Object, opts ...client.DeleteOption) error {
			return admit(object, func() error { return c.Delete(ctx, object, opts...) })
		},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *world) pass() reconcile.Result {
	w.t.Helper()
	result, err := w.Reconcile(w.t.Context(), reconcile.Request{NamespacedName: cart})
	must(w.t, err)
	return result
}

func read[T client.Object](w *world, object T) T {
	w.t.Helper()
	must(w.t, w.cluster.Get(w.t.Context(), cart, object))
	return object
}

func edit[T client.Object](w *world, object T, change func(T)) {
	w.t.Helper()
	change(read(w, object))
	must(w.t, w.cluster.Update(w.t.Context(), object))
}

func (w *world) set(change func(*resource.Spec)) {
	w.t.Helper()
	edit(w, &resource.AnkkaService{}, func(service *resource.AnkkaService) { change(&service.Spec) })
}

func (w *world) status() resource.Status { return read(w, &resource.AnkkaService{}).Status }

// published returns the route's hostname and port, or "" if there is no route.
func (w *world) published() string {
	w.t.Helper()
	var route gatewayv1.HTTPRoute
	err := w.cluster.Get(w.t.Context(), cart, &route)
	if apierrors.IsNotFound(err) {
		return ""
	}
	must(w.t, err)
	return fmt.Sprint(route.Spec.Hostnames[0], ":", *route.Spec.Rules[0].BackendRefs[0].Port)
}

// refuseAll has a kind refused as invalid, with its faults in a new order each time.
func refuseAll[T client.Object](w *world) {
	faults := field.ErrorList{field.Required(field.NewPath("a"), ""), field.Required(field.NewPath("b"), "")}
	w.refuse = func(object client.Object) error {
		if _, ok := object.(T); !ok {
			return nil
		}
		slices.Reverse(faults)
		return apierrors.NewInvalid(schema.GroupKind{}, object.GetName(), faults)
	}
}

func unrunnable(spec *resource.Spec) { spec.Hosting = resource.HostingWasm }

func unexposed(spec *resource.Spec) { spec.Exposed = false }

func TestAnInvalidWriteIsRepeatedSlowlyAndQuietly(t *testing.T) {
	for name, refuse := range map[string]func(*world){
		"Deployment": refuseAll[*appsv1.Deployment], "Service": refuseAll[*corev1.Service], "HTTPRoute": refuseAll[*gatewayv1.HTTPRoute],
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			refuse(w)
			w.set(func(spec *resource.Spec) { spec.Generation++ })
			w.pass()
			before := read(w, &resource.AnkkaService{})
			says := func() bool { return strings.Contains(w.status().Detail+w.status().Route, "update "+name+" cart") }
			if wait := w.pass().RequeueAfter; wait <= 0 || wait > time.Minute || !says() {
				t.Errorf("got a wait of %s and %+v, want the refusal and another attempt within a minute", wait, before.Status)
			}
			if after := read(w, &resource.AnkkaService{}); after.ResourceVersion != before.ResourceVersion {
				t.Errorf("the same refusal changed the status from %+v to %+v", before.Status, after.Status)
			}
			w.refuse = nil
			if w.pass(); says() {
				t.Errorf("got %+v once the write was allowed", w.status())
			}
		})
	}
}

func TestTheRouteAndItsVerdict(t *testing.T) {
	const public = "cart-shop.example.com:9000"
	for name, tc := range map[string]struct {
		change             func(*world)
		published, verdict string
	}{
		"no base domain": {func(w *world) { w.platform.BaseDomain = "" }, public, "rejected: the operator has no base domain"},
		"no port":        {func(w *world) { w.set(func(s *resource.Spec) { s.Port = nil }) }, "", "rejected: the service has no port"},
		"unexposed, and its labels lost": {func(w *world) {
			edit(w, &gatewayv1.HTTPRoute{}, func(r *gatewayv1.HTTPRoute) { r.Labels = nil })
			w.set(unexposed)
		}, "", ""},
		"unexposed, and its reference lost": {func(w *world) {
			edit(w, &gatewayv1.HTTPRoute{}, func(r *gatewayv1.HTTPRoute) { r.OwnerReferences = nil })
			w.set(unexposed)
		}, "", ""},
		"unexposed, but someone else's": {func(w *world) {
			edit(w, &gatewayv1.HTTPRoute{}, func(r *gatewayv1.HTTPRoute) { r.OwnerReferences, r.Labels[resource.LabelService] = nil, "other" })
			w.set(unexposed)
		}, public, ""},
		"unexposed, but no service's": {func(w *world) {
			edit(w, &gatewayv1.HTTPRoute{}, func(r *gatewayv1.HTTPRoute) {
				r.OwnerReferences, r.Labels = nil, map[string]string{resource.LabelManagedBy: resource.ManagedBy}
			})
			w.set(unexposed)
		}, public, ""},
		"unexposed, but the deletion is refused": {func(w *world) {
			refuseAll[*gatewayv1.HTTPRoute](w)
			w.set(unexposed)
		}, public, "rejected: delete HTTPRoute cart"},
		"unrunnable, with another port": {func(w *world) {
			w.set(func(s *resource.Spec) { unrunnable(s); s.Port = new(8000) })
		}, public, "pending"},
		"unrunnable, under another domain": {func(w *world) {
			w.set(unrunnable)
			w.platform.BaseDomain = "example.org"
		}, "cart-shop.example.org:9000", "pending"},
		"another projectId": {func(w *world) { w.set(func(s *resource.Spec) { s.ProjectID = "other" }) }, public, "pending"},
		"unrunnable, and newly exposed": {func(w *world) {
			w.set(unexposed)
			w.pass()
			w.set(func(s *resource.Spec) { unrunnable(s); s.Exposed = true })
		}, "", "pending"},
		"a port that only the Service could take": {func(w *world) {
			refuseAll[*appsv1.Deployment](w)
			w.set(func(s *resource.Spec) { s.Port = new(8000) })
		}, "cart-shop.example.com:8000", "pending"},
		"someone else's Service": {func(w *world) {
			edit(w, &corev1.Service{}, func(s *corev1.Service) { s.OwnerReferences, s.Labels = nil, nil })
		}, "", "rejected: Service cart exists and is not this service's"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			tc.change(w)
			w.pass()
			published, verdict := w.published(), w.status().Route
			if published != tc.published || !strings.HasPrefix(verdict, tc.verdict) || tc.verdict == "" && verdict != "" {
				t.Errorf("got the route %q and the verdict %q, want %q and %q", published, verdict, tc.published, tc.verdict)
			}
		})
	}
}

func TestAWorkloadThatCannotBeReadIsNamed(t *testing.T) {
	w := newWorld(t)
	must(t, w.cluster.Delete(t.Context(), read(w, &appsv1.Deployment{})))
	w.direct = interceptor.NewClient(w.cluster.(client.WithWatch), interceptor.Funcs{
		Get: func(_ context.Context, _ client.WithWatch, key client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
			return apierrors.NewForbidden(appsv1.Resource("deployments"), key.Name, errors.New("no such right"))
		},
	})
	_, err := w.Reconcile(t.Context(), reconcile.Request{NamespacedName: cart})
	if detail := w.status().Detail; err == nil || !strings.Contains(detail, "read Deployment cart") || !strings.Contains(detail, "no such right") {
		t.Errorf("got %v and the detail %q, want another attempt and the refusal", err, detail)
	}
}

func TestAServiceThatCannotBeUnexposedIsFailed(t *testing.T) {
	w := newWorld(t)
	refuseAll[*gatewayv1.HTTPRoute](w)
	w.set(unexposed)
	wait := w.pass().RequeueAfter
	if status := w.status(); status.Lifecycle != resource.LifecycleFailed || wait <= 0 {
		t.Errorf("got %s (%s) and a wait of %s, want Failed and another attempt", status.Lifecycle, status.Detail, wait)
	}
}

func TestASpecThatCannotRunHasItsDatabaseReportedButNotMade(t *testing.T) {
	w := newWorld(t)
	w.set(func(spec *resource.Spec) { unrunnable(spec); spec.ProvisionDatabase = nil })
	w.pass()
	if got := w.status().Database; got == nil || got.Phase != resource.PhaseWaiting || got.Detail != "its Secret has not been created" {
		t.Errorf("got %+v, want it waiting for its Secret", got)
	}
}

func TestAnotherProjectIDLeavesTheServiceOnItsPods(t *testing.T) {
	w := newWorld(t)
	w.set(func(spec *resource.Spec) { spec.ProjectID = "other" })
	w.pass()
	project, status := read(w, &corev1.Service{}).Spec.Selector[resource.LabelProject], w.status()
	if project != "shop" || status.Lifecycle != resource.LifecycleFailed || !strings.Contains(status.Detail, "restore projectId") {
		t.Errorf("got a Service for %q, and %s (%s)", project, status.Lifecycle, status.Detail)
	}
}

func TestWhatADeletionOrphansIsNotAdoptedFromAStaleCache(t *testing.T) {
	w := newWorld(t)
	edit(w, &resource.AnkkaService{}, func(s *resource.AnkkaService) { s.Finalizers = []string{metav1.FinalizerOrphanDependents} })
	w.remembered = read(w, &resource.AnkkaService{})
	must(t, w.cluster.Delete(t.Context(), w.remembered.DeepCopy()))
	edit(w, &appsv1.Deployment{}, func(d *appsv1.Deployment) { d.OwnerReferences = nil })
	w.pass()
	if got := read(w, &appsv1.Deployment{}).OwnerReferences; len(got) > 0 {
		t.Errorf("got the owners %v, so the garbage collector would delete it", got)
	}
}
