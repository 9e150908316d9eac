package main

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// The image tags that make a container do something other than work.
const (
	tagMissing = "missing" // cannot be pulled
	tagCrash   = "crash"   // exits with code 1, again and again
	tagSlow    = "slow"    // runs, and is never ready
	tagManual  = "manual"  // the pod's status is left to a test
)

const (
	// firstBackOff is a tenth of the kubelet's, so that tests are quick.
	firstBackOff = time.Second
	maxBackOff   = 5 * time.Minute
)

func tagOf(image string) string {
	reference, _, _ := strings.Cut(image, "@")
	_, tag, _ := strings.Cut(path.Base(reference), ":")
	return tag
}

func isManual(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return tagOf(c.Image) == tagManual })
}

// podClock tells the time of one pod, and remembers its soonest next change.
type podClock struct {
	start     metav1.Time
	age       time.Duration
	changesIn time.Duration
}

// passed tells whether the pod has reached an age, and notes the wait if not.
func (c *podClock) passed(age time.Duration) bool {
	wait := age - c.age
	if wait > 0 && (c.changesIn == 0 || wait < c.changesIn) {
		c.changesIn = wait
	}
	return wait <= 0
}

// nextStatus returns what a kubelet would report of the pod now, and how soon
// that changes, or 0 if it never does.
func nextStatus(pod *corev1.Pod, now time.Time) (corev1.PodStatus, time.Duration) {
	status := *pod.Status.DeepCopy()
	stamp := metav1.NewTime(now).Rfc3339Copy() // The API keeps whole seconds.
	if status.StartTime == nil {
		// IPs follow from the UID, and 24 bits of it make a clash unlikely.
		id := sha256.Sum256([]byte(pod.UID))
		status.StartTime, status.PodIP = &stamp, fmt.Sprintf("10.%d.%d.%d", id[0], id[1], id[2])
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}
	clock := &podClock{start: *status.StartTime, age: now.Sub(status.StartTime.Time)}

	initialized := true
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, container := range pod.Spec.InitContainers {
		s := containerStatus(container, initialized, clock)
		if sidecar := ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways; s.State.Running == nil {
			initialized = false
		} else if !sidecar {
			s.Ready, s.Started = true, ptr.To(false)
			s.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
				Reason: "Completed", StartedAt: clock.start, FinishedAt: clock.start,
			}}
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, s)
	}
	ready, created := true, true
	for _, container := range pod.Spec.Containers {
		s := containerStatus(container, initialized, clock)
		ready = ready && s.Ready
		created = created && (s.State.Running != nil || s.LastTerminationState.Terminated != nil)
		status.ContainerStatuses = append(status.ContainerStatuses, s)
	}

	if created {
		status.Phase = corev1.PodRunning
	}
	setCondition(&status, corev1.PodInitialized, initialized, "ContainersNotInitialized", stamp)
	setCondition(&status, corev1.ContainersReady, ready, "ContainersNotReady", stamp)
	setCondition(&status, corev1.PodReady, ready, "ContainersNotReady", stamp)
	return status, clock.changesIn
}

func containerStatus(container corev1.Container, itsTurn bool, clock *podClock) corev1.ContainerStatus {
	s := corev1.ContainerStatus{Name: container.Name, Image: container.Image, Started: ptr.To(false)}
	wait := func(reason, message string) {
		s.State.Waiting = &corev1.ContainerStateWaiting{Reason: reason, Message: message}
	}
	switch tag := tagOf(container.Image); {
	case !itsTurn:
		wait("PodInitializing", "")
	case tag == tagMissing && !clock.passed(firstBackOff):
		wait("ErrImagePull", fmt.Sprintf("failed to pull and unpack image %q: not found", container.Image))
	case tag == tagMissing:
		wait("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q", container.Image))
	case tag == tagCrash:
		restarts, crashedAt, backOff := crashLoop(clock)
		s.RestartCount = restarts
		s.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{
			ExitCode: 1, Reason: "Error", StartedAt: crashedAt, FinishedAt: crashedAt,
		}
		if container.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
			s.LastTerminationState.Terminated.Message = "simulated crash\n"
		}
		wait("CrashLoopBackOff", fmt.Sprintf("back-off %s restarting failed container=%s", backOff, container.Name))
	default:
		s.Ready, s.Started = tag != tagSlow, ptr.To(true)
		s.State.Running = &corev1.ContainerStateRunning{StartedAt: clock.start}
	}
	return s
}

// crashLoop plays a container that dies as it starts: at 0s, 1s, 3s, 7s and so on.
func crashLoop(clock *podClock) (restarts int32, crashedAt metav1.Time, backOff time.Duration) {
	var last time.Duration
	for backOff = firstBackOff; clock.passed(last + backOff); backOff = min(2*backOff, maxBackOff) {
		last += backOff
		restarts++
	}
	return restarts, metav1.NewTime(clock.start.Add(last)), backOff
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, reasonIfNot string, now metav1.Time) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now}
	if !holds {
		condition.Status, condition.Reason = corev1.ConditionFalse, reasonIfNot
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
	} else if status.Conditions[i].Status != condition.Status {
		status.Conditions[i] = condition
	}
}
