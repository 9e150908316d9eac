package report

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// podSummary sums up a service's pods. The field ready counts instances of any template. The others
// cover only the wanted version, so a corrected version inherits nothing from a broken one.
type podSummary struct {
	service render.Service
	found   *Findings
	began   time.Time // when the rollout started
	// stuckSince is when the rollout was first seen stuck, or now if it has not been.
	stuckSince time.Time

	ready        int
	readyCurrent int
	lastReady    time.Time
	// exits is the sum over the pods that are not ready.
	exits int
	// stuck counts the failures of the container that has been stuck longest. A sum would
	// let one bad moment at a registry fail a rollout, by meeting several pods.
	stuck int
	// nextFailure is when stuck will rise by itself, if it will.
	nextFailure time.Time
	fatal       bool
	// trouble is the reason given by the oldest pod that has one.
	trouble string
	steps   []resource.InitStepStatus
}

func (c *podSummary) failing() bool {
	return c.fatal || c.exits+c.stuck >= c.service.FailureThreshold()
}

func summarize(service render.Service, found *Findings, rollout *resource.RolloutStatus) podSummary {
	c := podSummary{service: service, found: found, stuckSince: timestamp(found.Now).Time}
	if rollout != nil {
		c.began = rollout.StartedAt.Time
		if rollout.StuckSince != nil {
			c.stuckSince = rollout.StuckSince.Time
		}
	}
	var current []*corev1.Pod
	for _, pod := range found.instances() {
		isCurrent := found.isCurrent(pod)
		if isCurrent {
			current = append(current, pod)
		}
		switch ready := isReady(pod); {
		case ready && isCurrent:
			c.ready++
			c.readyCurrent++
			c.lastReady = latest(c.lastReady, podCondition(pod, corev1.PodReady).LastTransitionTime.Time)
		case ready:
			c.ready++
		case isCurrent:
			c.examine(pod)
		}
	}
	if job := found.OnceJob(); job != nil && found.OncePending(service) {
		for _, pod := range found.podsOf(job) {
			c.examine(pod)
		}
	}
	if !service.Spec.Paused && found.Template != "" {
		c.steps = stepsOf(service, found, current)
	}
	if step := findStep(c.steps, resource.StepFailed); step != nil {
		c.trouble = describeStep(step)
	}
	return c
}

// alive returns the pods that count, oldest first. An evicted pod is left out: it lingers
// beside its replacement, and tells of its node rather than of the service.
func alive(pods []corev1.Pod) []*corev1.Pod {
	var kept []*corev1.Pod
	for i := range pods {
		if pod := &pods[i]; pod.DeletionTimestamp == nil && !ended(pod) {
			kept = append(kept, pod)
		}
	}
	slices.SortFunc(kept, byAge)
	return kept
}

// byAge puts the older object first.
func byAge[T metav1.Object](a, b T) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

func isReady(pod *corev1.Pod) bool {
	return podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}
