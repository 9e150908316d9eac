package operator

import (
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

var (
	straightToReady  = []resource.Lifecycle{resource.LifecycleUpdateInProgress, resource.LifecycleReady}
	straightToFailed = []resource.Lifecycle{resource.LifecycleUpdateInProgress, resource.LifecycleFailed}
)

func deadline(seconds int) edit {
	return func(spec *resource.Spec) { spec.ProgressDeadlineSeconds = seconds }
}

func threshold(failures int) edit {
	return func(spec *resource.Spec) { spec.Rollout = &resource.Rollout{FailureThreshold: failures} }
}

func TestAFirstBootIsInProgressAndLaterTroubleIsNotAFailedRollout(t *testing.T) {
	s := cart(t)
	lifecycles := s.recordLifecycles()
	pods := s.create(image("manual"), instances(2)).awaitPods("manual", 2)
	s.playKubelet(pods[0], readiness(corev1.ConditionTrue))
	s.await(resource.LifecycleUpdateInProgress, "1 of 2")
	s.playKubelet(pods[1], readiness(corev1.ConditionTrue))
	s.awaitReady(2)
	expect(t, "the boot", straightToReady, lifecycles(1))

	for i, lifecycle := range []resource.Lifecycle{resource.LifecyclePartiallyReady, resource.LifecycleUnavailable} {
		s.playKubelet(pods[i], func(status *corev1.PodStatus) {
			readiness(corev1.ConditionFalse)(status)
			status.ContainerStatuses = []corev1.ContainerStatus{crashed("cart", 9, corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"})}
		})
		s.await(lifecycle, "OOMKilled")
	}
	s.awaitEvent(corev1.EventTypeWarning, "InstancesNotReady", "Unavailable")
}

func crashed(container string, restarts int32, end corev1.ContainerStateTerminated) corev1.ContainerStatus {
	return corev1.ContainerStatus{
		Name:                 container,
		RestartCount:         restarts,
		State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
		LastTerminationState: corev1.ContainerState{Terminated: &end},
	}
}

func TestABadReleaseFailsEarlyWhileTheOldOneServes(t *testing.T) {
	t.Parallel()
	for tag, reason := range map[string]string{"crash": "CrashLoopBackOff", "missing": "ImagePullBackOff"} {
		t.Run(tag, func(t *testing.T) {
			s := cart(t).create(threshold(2))
			s.awaitReady(1)
			old := s.podNames()

			lifecycles := s.recordLifecycles()
			status := s.apply(image(tag)).await(resource.LifecycleFailed, reason)
			expect(t, "the bad release", straightToFailed, lifecycles(2))
			expect(t, "ready instances", 1, status.ReadyInstances)
			expect(t, "Stalled", "True/InstancesFailing", condition(status, resource.ConditionStalled))
			s.awaitEndpoints(old...)
			s.awaitEvent(corev1.EventTypeWarning, "InstancesFailing", "generation 2 is Failed")

			lifecycles = s.recordLifecycles()
			s.apply(image("2")).awaitReady(1)
			expect(t, "the corrected release", straightToReady, lifecycles(3))
		})
	}
}

func TestARolloutFailsAtTheThresholdAndNotBefore(t *testing.T) {
	s := cart(t).create(image("manual"), threshold(4))
	pod := s.awaitPods("manual", 1)[0]
	for _, step := range []struct {
		restarts int32
		want     resource.Lifecycle
	}{{2, resource.LifecycleUpdateInProgress}, {3, resource.LifecycleFailed}} {
		s.playKubelet(pod, func(status *corev1.PodStatus) {
			status.ContainerStatuses = []corev1.ContainerStatus{crashed("cart", step.restarts, corev1.ContainerStateTerminated{ExitCode: step.restarts})}
		})
		s.await(step.want, fmt.Sprint("exited with code ", step.restarts))
	}
	s.playKubelet(pod, readiness(corev1.ConditionTrue))
	s.awaitReady(1)
}

func TestAMissedDeadlineIsNotInheritedByGoingBack(t *testing.T) {
	s := cart(t).create()
	s.awaitReady(1)
	s.apply(image("slow"), deadline(2)).await(resource.LifecycleFailed, "ProgressDeadlineExceeded")
	awaitObject(s, "cart", "Kubernetes' own verdict", func(d *appsv1.Deployment) bool {
		return d.Status.Conditions[len(d.Status.Conditions)-1].Reason == "ProgressDeadlineExceeded"
	})

	lifecycles := s.recordLifecycles()
	s.apply(deadline(600)).await(resource.LifecycleUpdateInProgress)
	s.awaitRest()
	expect(t, "with more time", []resource.Lifecycle{resource.LifecycleUpdateInProgress}, lifecycles(3))

	lifecycles = s.recordLifecycles()
	s.apply(image("1")).awaitReady(1)
	expect(t, "going back", straightToReady, lifecycles(4))
}

func TestARolloutKeepsToItsPace(t *testing.T) {
	t.Parallel()
	for _, pace := range []struct{ unavailable, extra int }{{0, 1}, {0, 3}, {2, 0}} {
		t.Run(fmt.Sprintf("%+v", pace), func(t *testing.T) {
			s := cart(t).create(instances(4), func(spec *resource.Spec) {
				spec.Rollout = &resource.Rollout{MaxUnavailable: &pace.unavailable, MaxExtra: &pace.extra}
			})
			s.awaitReady(4)
			s.apply(image("slow")).awaitPods("slow", pace.unavailable+pace.extra)
			s.awaitPods("1", 4-pace.unavailable)
			testbed.Consistently(t, quietPeriod, "the number of pods", func() error { return differs(4+pace.extra, len(s.pods())) })
			s.awaitStatus("the ready instances", func(status resource.Status) bool {
				return status.Lifecycle == resource.LifecycleUpdateInProgress && status.ReadyInstances == 4-pace.unavailable
			})
		})
	}
}

func TestAVersionStoredWhilePausedMustProveItselfOnResuming(t *testing.T) {
	s := cart(t).create()
	s.awaitReady(1)
	s.set(paused(true)).await(resource.LifecyclePaused)
	s.awaitPods("1", 0)
	s.apply(image("crash")).await(resource.LifecyclePaused)

	lifecycles := s.recordLifecycles()
	s.set(paused(false)).await(resource.LifecycleFailed, "CrashLoopBackOff")
	expect(t, "lifecycles", append([]resource.Lifecycle{resource.LifecyclePaused}, straightToFailed...), lifecycles(2))
}

func TestNoReportOnABurstOfBadGenerationsSaysReady(t *testing.T) {
	s := cart(t).create()
	s.awaitReady(1)
	versions := record[resource.AnkkaService](s, &resource.AnkkaServiceList{})
	for range 10 {
		s.apply(image("slow")).apply(image("1"))
	}
	s.awaitReady(1)
	for _, version := range versions() {
		status := version.Status
		if status.Lifecycle == resource.LifecycleFailed || status.Generation%2 == 0 && status.Lifecycle == resource.LifecycleReady {
			t.Errorf("generation %d was reported %s", status.Generation, status.Lifecycle)
		}
	}
}

func TestARefusedWriteIsShownAndTriedAgain(t *testing.T) {
	s := cart(t)
	// The local cluster runs no quota controller, so the test writes the status.
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "none"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourceServices: quantity.MustParse("0")}},
	}
	testbed.Must(t, shared.Client.Create(t.Context(), quota))
	changeStatus(s, "none", func(q *corev1.ResourceQuota) { q.Status.Hard, q.Status.Used = q.Spec.Hard, q.Spec.Hard })
	testbed.Eventually(t, "the quota to act", func() error {
		probe := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "probe"}}
		probe.Spec.Ports = []corev1.ServicePort{{Port: 80}}
		return differs(true, shared.Client.Create(t.Context(), probe, client.DryRunAll) != nil)
	})

	lifecycles := s.recordLifecycles()
	s.create().await(resource.LifecycleUpdateInProgress, "create Service cart", "quota")
	testbed.Must(t, shared.Client.Delete(t.Context(), quota))
	s.awaitReady(1)
	expect(t, "lifecycles", straightToReady, lifecycles(1))

	// A policy's refusal reads as Invalid, and no watched object changes when it is lifted.
	shared.Apply(t, strings.ReplaceAll(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: NAMESPACE}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [UPDATE]}]
  validations: [{expression: "false", message: releases are frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: NAMESPACE}
spec: {policyName: NAMESPACE, validationActions: [Deny]}
`, "NAMESPACE", s.namespace))
	testbed.Eventually(t, "the policy to act", func() error {
		return differs(true, apierrors.IsInvalid(shared.Client.Update(t.Context(), s.deployment(), client.DryRunAll)))
	})
	s.apply(image("2")).await(resource.LifecycleFailed, "update Deployment cart", "releases are frozen")
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}
	testbed.Must(t, shared.Client.Delete(t.Context(), binding))
	s.awaitReady(1)
}

func TestInitStepsShowTheirProgressAndFailTheRollout(t *testing.T) {
	s := cart(t).create(image("manual"), func(spec *resource.Spec) {
		spec.Init = []resource.InitStep{{Name: "migrate", Command: []string{"migrate"}}, {Name: "seed", Command: []string{"seed"}, Retries: 2}}
	})
	pod := s.awaitPods("manual", 1)[0]
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	done := corev1.ContainerStatus{Name: "migrate", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}}
	gaveUp := corev1.ContainerStateTerminated{ExitCode: 1, Message: "attempt 3 of 3: exit status 4; last output: no\nsuch table"}
	var status resource.Status
	for _, stage := range []struct {
		containers []corev1.ContainerStatus
		want       string
	}{
		{nil, "pending pending UpdateInProgress False/Initializing"},
		{[]corev1.ContainerStatus{{Name: "migrate", State: running}}, "running pending UpdateInProgress False/Initializing"},
		{[]corev1.ContainerStatus{done, {Name: "seed", State: running}}, "complete running UpdateInProgress False/Initializing"},
		{[]corev1.ContainerStatus{done, crashed("seed", 0, gaveUp)}, "complete failed Failed False/InitStepFailed"},
	} {
		s.playKubelet(pod, func(status *corev1.PodStatus) { status.InitContainerStatuses = stage.containers })
		status = s.awaitStatus(stage.want, func(got resource.Status) bool {
			return stage.want == fmt.Sprintf("%s %s %s %s", got.Init[0].State, got.Init[1].State, got.Lifecycle, condition(got, resource.ConditionInitialized))
		})
	}
	expect(t, "detail", "init step seed failed: attempt 3 of 3: exit status 4; last output: no such table", status.Detail)

	status = s.apply(image("2")).awaitReady(1)
	expect(t, "Initialized", "True/Complete", condition(status, resource.ConditionInitialized))
}
