package operator

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const canaryName = "cart-sorsa-canary"

// canaryOf asks for a canary that differs from the stable in its image's tag, and in some edits.
func canaryOf(tag string, weight int, edits ...edit) edit {
	return func(spec *resource.Spec) {
		spec.Canary = nil
		next := *spec.DeepCopy()
		next.Generation++
		for _, edit := range append(edits, image(tag)) {
			edit(&next)
		}
		spec.Canary = &resource.Canary{Digest: tag, Weight: weight, Spec: next}
	}
}

func noCanary(spec *resource.Spec) { spec.Canary = nil }

func (s *service) awaitCanary(state resource.CanaryState, weight int, details ...string) *resource.CanaryStatus {
	s.t.Helper()
	return s.awaitStatus(fmt.Sprint("a canary ", state, " at ", weight, details), func(status resource.Status) bool {
		c := status.Canary
		return c != nil && c.State == state && c.Weight == weight && containsAll(c.Detail, details)
	}).Canary
}

func (s *service) awaitNoCanary() resource.Status {
	s.t.Helper()
	status := s.awaitStatus("no canary", func(status resource.Status) bool { return status.Canary == nil })
	testbed.Must(s.t, absent[appsv1.Deployment](s, canaryName))
	awaitGone[corev1.Service](s, canaryName)
	awaitGone[corev1.Service](s, "cart-sorsa-stable")
	return status
}

func backendsOf(route *gatewayv1.HTTPRoute) string {
	var backends []string
	for _, backend := range route.Spec.Rules[0].BackendRefs {
		backends = append(backends, fmt.Sprint(backend.Name, "=", *backend.Weight))
	}
	return strings.Join(backends, " ")
}

// awaitWeight waits until the route gives the canary a weight, and accepts that as a gateway would.
func (s *service) awaitWeight(weight int) {
	s.t.Helper()
	want := fmt.Sprintf("cart-sorsa-stable=%d %s=%d", 100-weight, canaryName, weight)
	awaitObject(s, s.name, want, func(route *gatewayv1.HTTPRoute) bool { return backendsOf(route) == want })
	s.awaitCanary(resource.CanaryPending, weight, "waiting for the gateway to accept")
	s.playGateway(metav1.ConditionTrue, "Accepted")
}

// awaitSelected waits until a Service selects pods with just these tags.
func (s *service) awaitSelected(address string, tags ...string) {
	s.t.Helper()
	testbed.Eventually(s.t, fmt.Sprint(address, " to select ", tags), func() error {
		selector := labels.SelectorFromSet(get[corev1.Service](s, address).Spec.Selector)
		var got []string
		for _, pod := range s.pods() {
			if _, tag, _ := strings.Cut(pod.Spec.Containers[0].Image, ":"); selector.Matches(labels.Set(pod.Labels)) {
				got = append(got, tag)
			}
		}
		slices.Sort(got)
		return differs(tags, slices.Compact(got))
	})
}

func TestACanaryTakesItsWeightBesideAStableThatIsLeftAlone(t *testing.T) {
	s := cart(t).create(instances(4), exposed(true))
	s.awaitReady(4)
	stable := s.awaitPods("1", 4)
	routes := record[gatewayv1.HTTPRoute](s, &gatewayv1.HTTPRouteList{})

	s.set(canaryOf("2", 10)).awaitWeight(10)
	status := s.awaitCanary(resource.CanaryServing, 10)
	expect(t, "the canary's pods", s.awaitPods("2", 1), []string{status.Pods[0].Name})
	expect(t, "the stable's pods", 4, len(status.StablePods))
	s.awaitSelected("cart-sorsa-stable", "1")
	s.awaitSelected(canaryName, "2")
	s.awaitSelected("cart", "1", "2")
	s.awaitRest()

	s.set(canaryOf("2", 50)).awaitWeight(50)
	s.awaitPods("2", 2)

	// Another version comes, and its pod is never ready.
	s.set(canaryOf("slow", 10)).awaitPods("2", 0)
	s.awaitCanary(resource.CanaryPending, 0, "0 of 1")
	expect(t, "the route", "cart=1", backendsOf(get[gatewayv1.HTTPRoute](s, "cart")))
	s.awaitSelected("cart", "1")

	s.set(noCanary).awaitNoCanary()
	expect(t, "the stable's pods", stable, s.awaitPods("1", 4))
	s.awaitReady(4)
	var weights []string
	for _, route := range routes() {
		weights = append(weights, backendsOf(route))
	}
	weights = slices.Compact(weights)
	expect(t, "the route at the end", []string{"cart-sorsa-stable=50 " + canaryName + "=50", "cart=1"}, weights[len(weights)-2:])
}

func TestAPromotedCanaryServesUntilTheStableHasItsVersion(t *testing.T) {
	s := cart(t).create()
	s.awaitReady(1)
	s.set(canaryOf("manual", 10))
	tried := s.awaitPods("manual", 1)[0]
	s.playKubelet(tried, readiness(corev1.ConditionTrue))
	s.awaitCanary(resource.CanaryServing, 50) // With no route, its share is that of the pods.

	s.apply(noCanary, image("manual")).awaitCanary(resource.CanaryPromoting, 50)
	promoted := slices.DeleteFunc(s.awaitPods("manual", 2), func(name string) bool { return name == tried })
	s.playKubelet(promoted[0], readiness(corev1.ConditionTrue))
	s.awaitNoCanary()
	expect(t, "the pods", promoted, s.awaitPods("manual", 1))
}

func TestTheAutoscalerNeitherCountsACanaryNorShrinksItsStable(t *testing.T) {
	s := cart(t).create(scaled(1, 10, resource.Scaling{Metrics: []resource.Metric{{Name: "rps", Target: 10}}}), instances(2))
	s.awaitReady(2)
	s.set(canaryOf("2", 50), instances(1)).awaitCanary(resource.CanaryServing, 50)
	// The autoscaler multiplies by the pods that it counts: 2 × 1.5 is 3, where 4 × 1.5 would be 6.
	versions := record[appsv1.Deployment](s, &appsv1.DeploymentList{})
	shared.SetMetrics(t, s.namespace, testbed.Metrics{Custom: values{"rps": "15"}})
	awaitObject(s, "cart", "more instances", func(d *appsv1.Deployment) bool { return *d.Spec.Replicas > 2 })
	shared.SetMetrics(t, s.namespace, testbed.Metrics{Custom: values{"rps": "100m"}})
	awaitObject(s, "cart", "the low reading", func(a *autoscalingv2.HorizontalPodAutoscaler) bool {
		return len(a.Status.CurrentMetrics) > 0 && a.Status.CurrentMetrics[0].Pods != nil && a.Status.CurrentMetrics[0].Pods.Current.AverageValue.MilliValue() == 100
	})
	if s.set(noCanary).awaitNoCanary().SizeHeldUntil == nil {
		t.Error("the size is not held while the metrics catch up")
	}
	var counts []int32
	for _, d := range versions() {
		counts = append(counts, *d.Spec.Replicas)
	}
	if counts = slices.Compact(counts); counts[1] != 3 || !slices.IsSorted(counts) {
		t.Errorf("the stable's counts were %v", counts)
	}
}

func TestACanaryThatCannotServeSaysWhyAndLeavesTheStableReady(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		canary edit
		state  resource.CanaryState
		detail string
	}{
		"it crashes":       {canaryOf("crash", 10), resource.CanaryFailed, "CrashLoopBackOff"},
		"it is invalid":    {canaryOf("2", 10, unrunnable), resource.CanaryFailed, "wasm hosting"},
		"it moves a port":  {canaryOf("2", 10, func(spec *resource.Spec) { spec.Port = new(8000) }), resource.CanaryImpossible, "ports"},
		"it only has more": {canaryOf("1", 10, instances(3)), resource.CanaryImpossible, "replaces no pod"},
	} {
		t.Run(name, func(t *testing.T) {
			s := cart(t).create()
			s.awaitReady(1)
			stable, lifecycles := s.podNames(), s.recordLifecycles()
			s.set(c.canary).awaitCanary(c.state, 0, c.detail)
			testbed.Eventually(t, "only the stable's pod", func() error { return differs(stable, s.podNames()) })
			s.awaitCanary(c.state, 0, c.detail)
			s.awaitReady(1)
			expect(t, "that the stable was ever Failed", false, slices.Contains(lifecycles(1), resource.LifecycleFailed))
		})
	}
}

func TestACanaryThatWasReadyFailsOnceItKeepsRestarting(t *testing.T) {
	s := cart(t).create()
	s.awaitReady(1)
	pod := s.set(canaryOf("manual", 10)).awaitPods("manual", 1)[0]
	s.playKubelet(pod, readiness(corev1.ConditionTrue))
	s.awaitCanary(resource.CanaryServing, 50)
	s.playKubelet(pod, func(status *corev1.PodStatus) {
		status.ContainerStatuses = []corev1.ContainerStatus{{Name: "cart", Ready: true, RestartCount: 3, LastTerminationState: exited(137, "")}}
	})
	s.awaitCanary(resource.CanaryFailed, 0, "restarted 3 times", "code 137")
	s.awaitPods("manual", 0)
}

func TestACanaryStopsUnlessItsTimeIsMovedOn(t *testing.T) {
	until := func(d time.Duration) edit {
		return func(spec *resource.Spec) { spec.Canary.Until = new(metav1.NewTime(time.Now().Add(d))) }
	}
	s := cart(t).create()
	s.awaitReady(1)
	s.set(canaryOf("2", 10), until(time.Hour)).awaitCanary(resource.CanaryServing, 50)
	s.set(until(3*time.Second)).awaitCanary(resource.CanaryPending, 0, "nothing has judged it")
	s.awaitPods("2", 0)
	s.set(until(time.Hour)).awaitCanary(resource.CanaryServing, 50)
	s.set(paused(true)).awaitPods("2", 0)
}

func TestACanaryHasItsOwnFilesAndRunsItsStepsOnce(t *testing.T) {
	version := with(migration + ", files: {/etc/cart.conf: {content: new}}")
	s := cart(t).create(with(""))
	s.awaitReady(1)
	job := s.set(canaryOf("2", 10, version)).awaitJob()
	s.awaitCanary(resource.CanaryPending, 0, "waiting for Job")
	testbed.Must(t, absent[appsv1.Deployment](s, canaryName))
	s.finish(job, batchv1.JobComplete)
	s.awaitCanary(resource.CanaryServing, 50)
	files := get[corev1.ConfigMap](s, podtemplate.Stored(get[appsv1.Deployment](s, canaryName).Spec.Template.Annotations)[0])

	s.apply(noCanary, image("2"), version).awaitNoCanary()
	s.awaitReady(1)
	expect(t, "the Jobs made", 1, s.jobsCreated())
	expect(t, "the files", files.UID, get[corev1.ConfigMap](s, files.Name).UID)
}
