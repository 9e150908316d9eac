package operator

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// recordEvent writes an Event as the kubelet or the Job controller would.
func (s *service) recordEvent(about client.Object, reason, message string, count int32) {
	s.t.Helper()
	testbed.Must(s.t, s.bed.Client.Create(s.t.Context(), &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: s.namespace, GenerateName: "event-"},
		InvolvedObject: corev1.ObjectReference{Namespace: s.namespace, Name: about.GetName(), UID: about.GetUID()},
		Reason:         reason, Message: message, Count: count, LastTimestamp: metav1.Now(),
	}))
}

func waitingFor(reason, message string) func(*corev1.PodStatus) {
	return func(status *corev1.PodStatus) {
		waiting := &corev1.ContainerStateWaiting{Reason: reason, Message: message}
		status.ContainerStatuses = []corev1.ContainerStatus{{Name: "cart", State: corev1.ContainerState{Waiting: waiting}}}
	}
}

// enforce sets the namespace's Pod Security level, and waits until a plain pod is judged by it.
func (s *service) enforce(level string) {
	s.t.Helper()
	change(&service{t: s.t, bed: s.bed}, s.namespace, func(n *corev1.Namespace) { n.Labels["pod-security.kubernetes.io/enforce"] = level })
	get[corev1.ServiceAccount](s, "default")
	testbed.Eventually(s.t, "the level to apply", func() error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "probe"}}
		pod.Spec.Containers = []corev1.Container{{Name: "probe", Image: "probe"}}
		return differs(level == "restricted", s.bed.Client.Create(s.t.Context(), pod, client.DryRunAll) != nil)
	})
}

func TestASlowPullAfterAFailedOneIsOneFailure(t *testing.T) {
	s := cart(t).create(image("manual"), threshold(2))
	pod := get[corev1.Pod](s, s.awaitPods("manual", 1)[0])
	s.recordEvent(pod, "Pulling", "Pulling image", 2)
	s.recordEvent(pod, "Failed", "Failed to pull image: no route to host", 1)
	s.playKubelet(pod.Name, waitingFor("ImagePullBackOff", "Back-off pulling image"))
	s.await(resource.LifecycleUpdateInProgress, "ImagePullBackOff")
	testbed.Consistently(t, 12*time.Second, "the lifecycle", func() error {
		return differs(resource.LifecycleUpdateInProgress, get[resource.AnkkaService](s, "cart").Status.Lifecycle)
	})

	s.recordEvent(pod, "Failed", "Failed to pull image: not found", 1)
	s.await(resource.LifecycleFailed, "ImagePullBackOff")
}

func TestAnInjectedSidecarsExitsAreShownButNotCounted(t *testing.T) {
	s := cart(t).create(image("manual"))
	s.playKubelet(s.awaitPods("manual", 1)[0], func(status *corev1.PodStatus) {
		status.ContainerStatuses = []corev1.ContainerStatus{crashed("mesh-proxy", 9, corev1.ContainerStateTerminated{ExitCode: 1})}
	})
	status := s.awaitStatus("the sidecar's trouble", func(got resource.Status) bool { return containsAll(got.Detail, []string{"mesh-proxy"}) })
	expect(t, "the lifecycle", resource.LifecycleUpdateInProgress, status.Lifecycle)
}

func TestASecretThatCannotBeMountedIsNamedAndFailsTheRollout(t *testing.T) {
	s := cart(t).create(image("manual"), threshold(1))
	pod := get[corev1.Pod](s, s.awaitPods("manual", 1)[0])
	s.playKubelet(pod.Name, waitingFor("ContainerCreating", ""))
	s.recordEvent(pod, "FailedMount", `MountVolume.SetUp failed for volume "keys" : secret "jwt-keys" not found`, 1)
	s.await(resource.LifecycleFailed, `secret "jwt-keys" not found`)
}

func TestPodsThatPodSecurityRefusesFailTheRolloutAtOnce(t *testing.T) {
	s := cart(t).create()
	s.awaitReady(1)
	serving := s.podNames()
	s.enforce("restricted")
	status := s.apply(image("2")).await(resource.LifecycleFailed, "violates PodSecurity")
	expect(t, "Stalled", "True/PodsRefused", condition(status, resource.ConditionStalled))
	expect(t, "pods that serve on", serving, s.podNames())

	// Kubernetes would wait ever longer before it tried again.
	testbed.EventuallyWithin(t, time.Minute, "the ReplicaSet to be prompted", func() error {
		var sets appsv1.ReplicaSetList
		testbed.Must(t, shared.Client.List(t.Context(), &sets, client.InNamespace(s.namespace)))
		return differs(true, sets.Items[0].Annotations["sorsa/retried-at"]+sets.Items[1].Annotations["sorsa/retried-at"] != "")
	})
	s.enforce("baseline")
	s.awaitReady(1)
}

func TestTheAutoscalerMeasuresEachContainerAndSelectsAQueue(t *testing.T) {
	s := cart(t).create(func(spec *resource.Spec) {
		spec.Hosting = resource.HostingProcess
		spec.Scaling = &resource.Scaling{CPUPercent: 60, Queues: []resource.Queue{{Name: "jobs", PerInstance: 5, Selector: map[string]string{"queue": "a"}}}}
	})
	var got []string
	for _, m := range get[autoscalingv2.HorizontalPodAutoscaler](s, "cart").Spec.Metrics {
		if m.ContainerResource != nil {
			got = append(got, fmt.Sprint(m.ContainerResource.Name, " of ", m.ContainerResource.Container))
		} else if m.External != nil {
			got = append(got, metav1.FormatLabelSelector(m.External.Metric.Selector))
		}
	}
	expect(t, "metrics", []string{"cpu of cart", "cpu of cart-app", "queue=a"}, got)

	// The process is busy, though that is less than 60% of what the whole pod requests.
	shared.SetMetrics(t, s.namespace, testbed.Metrics{Resource: map[string]string{"cpu": "100m"}, External: map[string]string{"jobs": "0"}})
	s.apply(scaled(1, 2, resource.Scaling{CPUPercent: 60})).awaitReady(2)
}
