package report

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
)

// This file finds why a pod does not exist or does not start, where no pod's status says so.

const (
	// mostUnexplained bounds the requests for Events in one pass. Pods of one template fail alike.
	mostUnexplained = 3
	// usualStart is how long a pod may take to appear or to start before its Events are read.
	usualStart = 3 * time.Second
)

// Unexplained returns the Jobs and pods whose trouble, if they have any, shows only in their
// Events. If waiting is true, there are or will be some, so the caller must look again.
func (f *Findings) Unexplained() (objects []metav1.Object, waiting bool) {
	add := func(object metav1.Object, atOnce bool) {
		waiting = true
		if len(objects) < mostUnexplained && (atOnce || f.Now.Sub(object.GetCreationTimestamp().Time) >= usualStart) {
			objects = append(objects, object)
		}
	}
	for i := range f.Jobs {
		if job := &f.Jobs[i]; !Finished(job) && len(f.podsOf(job)) == 0 {
			add(job, false)
		}
	}
	for _, pod := range alive(f.Pods) {
		if jobOf(pod) == "" && !f.isCurrent(pod) {
			continue
		}
		if pulling := waitsFor(pod, pullFailed, pullBackOff); pulling || waitsFor(pod, "ContainerCreating", "PodInitializing") && !started(pod) {
			add(pod, pulling)
		}
	}
	return objects, waiting
}

func waitsFor(pod *corev1.Pod, reasons ...string) bool {
	return slices.ContainsFunc(containersOf(pod), func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil && slices.Contains(reasons, c.State.Waiting.Reason)
	})
}

func started(pod *corev1.Pod) bool {
	return slices.ContainsFunc(containersOf(pod), func(c corev1.ContainerStatus) bool {
		return cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated) != nil || c.State.Running != nil
	})
}

func containersOf(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// setupTrouble returns why the kubelet cannot mount a pod's volumes or give it a network, and
// whether the cause is a Secret, a ConfigMap or a key that does not exist.
func setupTrouble(events []corev1.Event) (trouble string, missing bool) {
	for _, event := range events {
		switch event.Reason {
		case "Pulling", "Pulled", "Created", "Started":
			return "", false // These come after the setup.
		case "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "NetworkNotReady":
			if !missing {
				trouble = joined(event.Reason, event.Message)
				missing = event.Reason == "FailedMount" && containsAny(event.Message, []string{"not found", "non-existent"})
			}
		}
	}
	return trouble, missing
}

// failedPulls counts the failed pulls of a container's image. It also tells whether the
// Events record any pull of it.
func failedPulls(events []corev1.Event, container string) (failures int, recorded bool) {
	for _, event := range events {
		if path := event.InvolvedObject.FieldPath; path != "" && !strings.HasSuffix(path, "{"+container+"}") {
			continue
		}
		if event.Reason == "Failed" && strings.Contains(event.Message, "Failed to pull image") {
			failures += int(max(event.Count, ptr.Deref(event.Series, corev1.EventSeries{}).Count, 1))
		}
		recorded = recorded || event.Reason == "Pulling"
	}
	return failures, recorded || failures > 0
}

// refusal is the API server's reason for not creating a pod.
type refusal string

// policyRefusals are what admission says when it rejects a pod for what the pod is. Other
// refusals may pass by themselves: a quota frees up, a webhook comes back, an account appears.
var policyRefusals = []string{
	"violates PodSecurity", "denied the request", "denied request", "is invalid",
	"must specify", "usage per Container", "usage per Pod", "limit to request ratio", "no PriorityClass", "pod rejected:",
}

func (r refusal) byPolicy() bool { return containsAny(string(r), policyRefusals) }

// RefusedSince returns since when the wanted version's pods cannot be created, or the zero time.
func (f *Findings) RefusedSince() time.Time { return f.replicaFailure().LastTransitionTime.Time }

// replicaRefusal reads the wanted version's own ReplicaSet. The Deployment's condition may be
// about an older one, and would fail the release that corrects it.
func (f *Findings) replicaRefusal() refusal {
	failure := f.replicaFailure()
	return refusal(joined(failure.Reason, failure.Message))
}

func (f *Findings) replicaFailure() appsv1.ReplicaSetCondition {
	for _, set := range f.ReplicaSets {
		if podtemplate.ID(&set.Spec.Template) != f.Template || ptr.Deref(set.Spec.Replicas, 0) == 0 {
			continue
		}
		for _, c := range set.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue {
				return c
			}
		}
	}
	return appsv1.ReplicaSetCondition{}
}

// jobRefusal reads Events, since a Job has no condition for a pod that cannot be created.
func (f *Findings) jobRefusal(job *batchv1.Job) (last refusal) {
	for _, event := range f.Events[job.UID] {
		if event.Reason == "FailedCreate" {
			// Each attempt names another pod, which would change the status each time.
			last = refusal(joined(event.Reason, podName.ReplaceAllString(event.Message, "the pod")))
		}
	}
	return last
}

var podName = regexp.MustCompile(`pods "[^"]*"`)
