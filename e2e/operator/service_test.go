package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// quietPeriod is how long a test watches for something that must not happen.
const quietPeriod = 3 * time.Second

// service is a test's handle on one resource. It plays the control plane.
type service struct {
	t               *testing.T
	bed             *bed
	namespace, name string
}

type edit = func(*resource.Spec)

func image(tag string) edit {
	return func(spec *resource.Spec) { spec.Image = "example.com/cart:" + tag }
}

func instances(n int) edit {
	return func(spec *resource.Spec) { spec.Autoscaling.MinInstances = n }
}

func paused(on bool) edit { return func(spec *resource.Spec) { spec.Paused = on } }

func exposed(on bool) edit { return func(spec *resource.Spec) { spec.Exposed = on } }

func unrunnable(spec *resource.Spec) { spec.Hosting = resource.HostingWasm }

func withDatabase(spec *resource.Spec) { spec.ProvisionDatabase = nil }

// cart starts a parallel test, with a service on the shared cluster that is yet to be created.
func cart(t *testing.T) *service {
	t.Helper()
	t.Parallel()
	return shared.service(t, "cart")
}

func (b *bed) service(t *testing.T, name string) *service {
	t.Helper()
	return &service{t: t, bed: b, namespace: b.Namespace(t), name: name}
}

func newResource(namespace, name string, edits ...edit) *resource.AnkkaService {
	object := &resource.AnkkaService{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: resource.Spec{
			ProjectID: "shop", ServiceName: name, Generation: 1, Image: "example.com/cart:1",
			Port: new(9000), ProvisionDatabase: new(false),
		},
	}
	for _, edit := range edits {
		edit(&object.Spec)
	}
	return object
}

func (s *service) create(edits ...edit) *service {
	s.t.Helper()
	testbed.Must(s.t, s.bed.Client.Create(s.t.Context(), newResource(s.namespace, s.name, edits...)))
	return s
}

// apply makes the next generation.
func (s *service) apply(edits ...edit) *service {
	s.t.Helper()
	return s.set(append(edits, func(spec *resource.Spec) { spec.Generation++ })...)
}

// set changes the spec within its generation, as a pause does.
func (s *service) set(edits ...edit) *service {
	s.t.Helper()
	change(s, s.name, func(object *resource.AnkkaService) {
		for _, edit := range edits {
			edit(&object.Spec)
		}
	})
	return s
}

func (s *service) delete() {
	s.t.Helper()
	testbed.Must(s.t, s.bed.Client.Delete(s.t.Context(), get[resource.AnkkaService](s, s.name)))
}

// await waits for a report on the present spec with a lifecycle, and a detail that has some texts.
func (s *service) await(lifecycle resource.Lifecycle, details ...string) resource.Status {
	s.t.Helper()
	return s.awaitStatus(fmt.Sprint(lifecycle, details), func(status resource.Status) bool {
		return status.Lifecycle == lifecycle && containsAll(status.Detail, details)
	})
}

func (s *service) awaitReady(count int) resource.Status {
	s.t.Helper()
	return s.awaitStatus(fmt.Sprint(count, " ready instances"), func(status resource.Status) bool {
		return status.Lifecycle == resource.LifecycleReady && status.ReadyInstances == count && status.DesiredInstances == count
	})
}

func (s *service) awaitStatus(what string, good func(resource.Status) bool) resource.Status {
	s.t.Helper()
	return awaitObject(s, s.name, what, func(object *resource.AnkkaService) bool {
		status := object.Status
		return status.ObservedGeneration == object.Generation && status.Generation == object.Spec.Generation && good(status)
	}).Status
}

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

func (s *service) deployment() *appsv1.Deployment {
	s.t.Helper()
	return get[appsv1.Deployment](s, s.name)
}

// pods returns those that are not being deleted.
func (s *service) pods() []corev1.Pod {
	s.t.Helper()
	var pods corev1.PodList
	testbed.Must(s.t, s.bed.Client.List(s.t.Context(), &pods, client.InNamespace(s.namespace), client.MatchingLabels{resource.LabelService: s.name}))
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

func (s *service) podNames() (names []string) {
	s.t.Helper()
	for _, pod := range s.pods() {
		names = append(names, pod.Name)
	}
	return names
}

// awaitPods waits for a number of pods with an image's tag, and returns their names.
func (s *service) awaitPods(tag string, count int) (names []string) {
	s.t.Helper()
	testbed.Eventually(s.t, fmt.Sprint(count, " pods of ", tag), func() error {
		names = nil
		for _, pod := range s.pods() {
			if strings.HasSuffix(pod.Spec.Containers[0].Image, ":"+tag) {
				names = append(names, pod.Name)
			}
		}
		return differs(count, len(names))
	})
	return names
}

// playKubelet writes the status of a pod whose image has the tag manual.
func (s *service) playKubelet(pod string, write func(*corev1.PodStatus)) {
	s.t.Helper()
	changeStatus(s, pod, func(pod *corev1.Pod) { write(&pod.Status) })
}

func readiness(ready corev1.ConditionStatus) func(*corev1.PodStatus) {
	return func(status *corev1.PodStatus) {
		status.Phase = corev1.PodRunning
		status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()}}
	}
}

func (s *service) awaitEvent(kind, reason string, texts ...string) {
	s.t.Helper()
	testbed.Eventually(s.t, "an Event "+reason, func() error {
		var events eventsv1.EventList
		testbed.Must(s.t, s.bed.Client.List(s.t.Context(), &events, client.InNamespace(s.namespace)))
		for _, e := range events.Items {
			if e.Regarding.Kind == resource.Kind && e.Type == kind && e.Reason == reason && containsAll(e.Note, texts) {
				return nil
			}
		}
		return errors.New("none matches")
	})
}

// awaitRest waits for a quiet period without a write, and fails if the operator never rests.
func (s *service) awaitRest() {
	s.t.Helper()
	seen, since := 0, time.Now()
	testbed.EventuallyWithin(s.t, 20*quietPeriod, "the operator to rest", func() error {
		writes := s.bed.writes(s.t, s.namespace)
		if len(writes) > seen {
			seen, since = len(writes), time.Now()
		}
		if time.Since(since) < quietPeriod {
			return fmt.Errorf("%d writes so far: %v", seen, writes[max(0, seen-3):])
		}
		return nil
	})
}

// record watches a kind in the service's namespace. The function that it returns gives
// every version of the service's object, from the present one to the latest.
func record[T any, P object[T]](s *service, list client.ObjectList) (versions func() []P) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*testbed.Patience)
	s.t.Cleanup(cancel)
	// A watch from no version may begin in the past, wherever the API server's cache is.
	testbed.Must(s.t, s.bed.Client.List(ctx, list, client.InNamespace(s.namespace)))
	present, err := meta.ExtractList(list)
	testbed.Must(s.t, err)
	from := &client.ListOptions{Namespace: s.namespace, Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}}
	watcher, err := s.bed.Client.Watch(ctx, list, from)
	testbed.Must(s.t, err)
	return func() (seen []P) {
		s.t.Helper()
		latest := get[T, P](s, s.name).GetResourceVersion()
		reaches := func(object runtime.Object) bool {
			version, ok := object.(P)
			if !ok || version.GetName() != s.name {
				return false
			}
			seen = append(seen, version)
			return version.GetResourceVersion() == latest
		}
		if slices.ContainsFunc(present, reaches) {
			return seen
		}
		for event := range watcher.ResultChan() {
			if event.Type != watch.Deleted && reaches(event.Object) {
				return seen
			}
		}
		s.t.Fatal("the watch ended early")
		return nil
	}
}

// recordLifecycles returns a function that gives the lifecycles reported for a generation, without repeats.
func (s *service) recordLifecycles() func(generation int64) []resource.Lifecycle {
	s.t.Helper()
	versions := record[resource.AnkkaService](s, &resource.AnkkaServiceList{})
	return func(generation int64) (lifecycles []resource.Lifecycle) {
		s.t.Helper()
		for _, version := range versions() {
			if version.Status.Generation == generation {
				lifecycles = append(lifecycles, version.Status.Lifecycle)
			}
		}
		return slices.Compact(lifecycles)
	}
}

type object[T any] interface {
	*T
	client.Object
}

func (s *service) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.namespace, Name: name}
}

// get returns an object of the service's namespace, once it exists.
func get[T any, P object[T]](s *service, name string) P {
	s.t.Helper()
	return awaitObject(s, name, "existence", func(P) bool { return true })
}

func awaitObject[T any, P object[T]](s *service, name, what string, good func(P) bool) (found P) {
	s.t.Helper()
	testbed.Eventually(s.t, fmt.Sprintf("%s of %T %s", what, found, name), func() error {
		found = new(T)
		if err := s.bed.Client.Get(s.t.Context(), s.key(name), found); err != nil || good(found) {
			return err
		}
		found.SetManagedFields(nil)
		return fmt.Errorf("it is %+v", found)
	})
	return found
}

func awaitGone[T any, P object[T]](s *service, name string) {
	s.t.Helper()
	testbed.Eventually(s.t, fmt.Sprintf("%T %s to be gone", P(nil), name), func() error { return absent[T, P](s, name) })
}

func absent[T any, P object[T]](s *service, name string) error {
	err := s.bed.Client.Get(s.t.Context(), s.key(name), P(new(T)))
	if err == nil {
		return errors.New(name + " exists")
	}
	return client.IgnoreNotFound(err)
}

func change[T any, P object[T]](s *service, name string, edit func(P)) {
	s.t.Helper()
	rewrite(s, name, edit, func(object P) error { return s.bed.Client.Update(s.t.Context(), object) })
}

func changeStatus[T any, P object[T]](s *service, name string, edit func(P)) {
	s.t.Helper()
	rewrite(s, name, edit, func(object P) error { return s.bed.Client.Status().Update(s.t.Context(), object) })
}

func rewrite[T any, P object[T]](s *service, name string, edit func(P), write func(P) error) {
	s.t.Helper()
	testbed.Eventually(s.t, "a write to "+name, func() error {
		object := get[T, P](s, name)
		edit(object)
		err := write(object)
		if !apierrors.IsConflict(err) {
			testbed.Must(s.t, err)
		}
		return err
	})
}

func differs[V any](want, got V) error {
	if diff := cmp.Diff(want, got); diff != "" {
		return errors.New("(-want +got)\n" + diff)
	}
	return nil
}

func expect[V any](t *testing.T, what string, want, got V) {
	t.Helper()
	if err := differs(want, got); err != nil {
		t.Errorf("%s: %v", what, err)
	}
}

// condition returns a condition as "Status/Reason", or "absent".
func condition(status resource.Status, kind string) string {
	if c := meta.FindStatusCondition(status.Conditions, kind); c != nil {
		return string(c.Status) + "/" + c.Reason
	}
	return "absent"
}
