package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// stuckPeriod turns time into failures. The kubelet counts restarts, but not its attempts
// to pull an image or to find a Secret, so a container that is stuck on one of those has
// failed once, and once more for each such period. Nor does it say when the first attempt
// failed, which may be long after the pod started, so the rollout remembers that.
const stuckPeriod = 10 * time.Second

// The reasons for which a container waits, other than its turn.
var (
	stuckReasons = []string{"ErrImagePull", "ImagePullBackOff", "CreateContainerConfigError", "CreateContainerError", "ImageInspectError"}
	fatalReasons = []string{"InvalidImageName", "ErrImageNeverPull"}
)

// podSummary sums up a service's pods. The field ready counts pods of any template. The others
// cover only the wanted template, so a corrected version inherits nothing from a broken one.
type podSummary struct {
	now   time.Time
	began time.Time // when the rollout started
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

func summarize(service render.Service, found Findings, rollout *resource.RolloutStatus) podSummary {
	c := podSummary{now: found.Now, stuckSince: timestamp(found.Now).Time}
	if rollout != nil {
		c.began = rollout.StartedAt.Time
		if rollout.StuckSince != nil {
			c.stuckSince = rollout.StuckSince.Time
		}
	}
	var current []*corev1.Pod
	for _, pod := range alive(found.Pods) {
		isCurrent := found.Template != "" && pod.Annotations[podtemplate.AnnotationID] == found.Template
		if isCurrent {
			current = append(current, pod)
		}
		ready := podCondition(pod, corev1.PodReady)
		switch isReady := ready.Status == corev1.ConditionTrue; {
		case isReady && isCurrent:
			c.ready++
			c.readyCurrent++
			c.lastReady = latest(c.lastReady, ready.LastTransitionTime.Time)
		case isReady:
			c.ready++
		case isCurrent:
			c.examine(pod)
		}
	}
	if !service.Spec.Paused && found.Template != "" {
		c.steps = stepsOf(service, current)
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
		pod := &pods[i]
		if pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded {
			kept = append(kept, pod)
		}
	}
	slices.SortFunc(kept, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return kept
}

func (c *podSummary) examine(pod *corev1.Pod) {
	if scheduled := podCondition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		// No failure: the cluster may be adding a node. The deadline catches the rest.
		c.trouble = cmp.Or(c.trouble, joined(scheduled.Reason, scheduled.Message))
	}
	// A container is tried from when the one before it is done.
	since := ptr.Deref(pod.Status.StartTime, pod.CreationTimestamp).Time
	for _, container := range pod.Status.InitContainerStatuses {
		if end := container.State.Terminated; end != nil && end.ExitCode == 0 {
			since = latest(since, end.FinishedAt.Time)
		} else {
			c.examineContainer(container, since)
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		c.examineContainer(container, since)
	}
}

func (c *podSummary) examineContainer(container corev1.ContainerStatus, since time.Time) {
	waiting := ptr.Deref(container.State.Waiting, corev1.ContainerStateWaiting{})
	end := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
	var trouble string
	switch {
	case slices.Contains(fatalReasons, waiting.Reason):
		c.fatal = true
		trouble = joined(waiting.Reason, waiting.Message)
	case slices.Contains(stuckReasons, waiting.Reason):
		since = latest(since, c.stuckSince)
		periods := max(c.now.Sub(since), 0) / stuckPeriod
		c.stuck = max(c.stuck, 1+int(periods))
		c.nextFailure = Earliest(c.nextFailure, since.Add((periods+1)*stuckPeriod))
		trouble = joined(waiting.Reason, waiting.Message)
	case container.State.Running != nil && end != nil && end.FinishedAt.Time.Before(c.began):
		// Going back to a version finds its pods still there, with the restarts of their whole lives.
	case end != nil || waiting.Reason == crashLoop:
		// The restart count leaves out a failure that no restart has followed yet.
		c.exits += int(container.RestartCount)
		if container.State.Running == nil {
			c.exits++
		}
		trouble = joined(crashLoop, describeEnd(container.Name, end))
	}
	c.trouble = cmp.Or(c.trouble, trouble)
}

// crashLoop names every part of the cycle of exit, wait and restart, so that the status
// does not change as a container goes round it.
const crashLoop = "CrashLoopBackOff"

func describeEnd(container string, end *corev1.ContainerStateTerminated) string {
	if end == nil {
		return "container " + container + " keeps exiting"
	}
	text := fmt.Sprintf("container %s exited with code %d", container, end.ExitCode)
	if end.Reason != "" && end.Reason != "Error" {
		text += " (" + end.Reason + ")"
	}
	return joined(text, end.Message)
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}
