package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
)

// stuckPeriod turns time into failures. The kubelet counts restarts, but not its attempts
// to find a Secret, so a container that is stuck on one has failed once, and once more for
// each such period. Nor does it say when the first attempt failed, which may be long after
// the pod started, so the rollout remembers that.
const stuckPeriod = 10 * time.Second

const (
	// crashLoop names every part of the cycle of exit, wait and restart, so that the status
	// does not change as a container goes round it.
	crashLoop   = "CrashLoopBackOff"
	pullFailed  = "ErrImagePull"
	pullBackOff = "ImagePullBackOff"
)

// The reasons for which a container waits, other than its turn and its image.
var (
	stuckReasons = []string{"CreateContainerConfigError", "CreateContainerError", "ImageInspectError"}
	fatalReasons = []string{"InvalidImageName", "ErrImageNeverPull"}
)

// interruptions are what a pull that broke off says, as opposed to one that was refused.
var interruptions = []string{"timeout", "deadline exceeded", "connection reset", "unexpected EOF", "Too Many Requests", "toomanyrequests", "Service Unavailable", "Bad Gateway"}

// examine adds the failures and the trouble of a pod that is not ready.
func (c *podSummary) examine(pod *corev1.Pod) {
	if scheduled := podCondition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		// No failure: the cluster may be adding a node. The deadline catches the rest.
		c.trouble = cmp.Or(c.trouble, joined(scheduled.Reason, scheduled.Message))
	}
	// A container is tried from when the one before it is done.
	since := ptr.Deref(pod.Status.StartTime, pod.CreationTimestamp).Time
	if trouble, missing := setupTrouble(c.found.Events[pod.UID]); trouble != "" {
		c.trouble = cmp.Or(c.trouble, trouble)
		if missing {
			c.countTime(since)
		}
	}
	for i, container := range containersOf(pod) {
		mayFinish := i < len(pod.Status.InitContainerStatuses) || jobOf(pod) != ""
		switch end := container.State.Terminated; {
		case mayFinish && end != nil && end.ExitCode == 0:
			since = latest(since, end.FinishedAt.Time)
		case slices.Contains(c.found.Containers, container.Name):
			c.trouble = cmp.Or(c.trouble, c.examineContainer(pod, container, since))
		default:
			// Admission injected it, as a service mesh does. Its failures say nothing about this
			// version, so they are shown but counted in a copy that is thrown away.
			uncounted := *c
			c.trouble = cmp.Or(c.trouble, uncounted.examineContainer(pod, container, since))
		}
	}
}

func (c *podSummary) examineContainer(pod *corev1.Pod, container corev1.ContainerStatus, since time.Time) (trouble string) {
	waiting := ptr.Deref(container.State.Waiting, corev1.ContainerStateWaiting{})
	end := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
	switch {
	case slices.Contains(fatalReasons, waiting.Reason):
		c.fatal = true
	case slices.Contains(stuckReasons, waiting.Reason):
		c.countTime(since)
	case waiting.Reason == pullFailed, waiting.Reason == pullBackOff:
		c.countPulls(pod, container, since)
	case container.State.Running != nil && end != nil && end.FinishedAt.Time.Before(c.began):
		return "" // Going back to a version finds its pods still there, with the restarts of their whole lives.
	case end != nil || waiting.Reason == crashLoop:
		// The restart count leaves out a failure that no restart has followed yet.
		c.exits += int(container.RestartCount)
		if container.State.Running == nil {
			c.exits++
		}
		return joined(crashLoop, describeEnd(pod, container.Name, end))
	default:
		return ""
	}
	return joined(waiting.Reason, waiting.Message)
}

func (c *podSummary) countTime(since time.Time) {
	since = latest(since, c.stuckSince)
	periods := max(c.found.Now.Sub(since), 0) / stuckPeriod
	c.stuck = max(c.stuck, 1+int(periods))
	c.nextFailure = Earliest(c.nextFailure, since.Add((periods+1)*stuckPeriod))
}

// countPulls counts failed pulls by the pod's Events. The pod's status goes on showing the last
// error for as long as the next pull takes, so time would count a slow pull as many failures.
// Time is used only where the cluster has no Events, and the registry has plainly refused.
func (c *podSummary) countPulls(pod *corev1.Pod, container corev1.ContainerStatus, since time.Time) {
	events, read := c.found.Events[pod.UID]
	failures, recorded := failedPulls(events, container.Name)
	waiting := container.State.Waiting
	if read && !recorded && waiting.Reason == pullBackOff && !containsAny(waiting.Message, interruptions) {
		c.countTime(since)
	} else {
		c.stuck = max(c.stuck, failures, 1)
	}
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func describeEnd(pod *corev1.Pod, container string, end *corev1.ContainerStateTerminated) string {
	if end == nil {
		return "container " + container + " keeps exiting"
	}
	text := fmt.Sprintf("container %s exited with code %d", container, end.ExitCode)
	if end.Reason != "" && end.Reason != "Error" {
		text += " (" + end.Reason + ")"
	}
	if podtemplate.HasSealed(pod) {
		return text // The container or its runtime wrote the message, so it could hold a sealed value.
	}
	return joined(text, end.Message)
}
