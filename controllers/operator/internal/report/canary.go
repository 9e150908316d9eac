package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	// gatewayLag is how long a gateway is given to learn of a change. It fails the requests for a backend that
	// has no pod, so a canary gets weight this long after it has one, and keeps its pods this long after it has none.
	gatewayLag = 5 * time.Second
	// sizeHold outlasts the metrics from the time when a canary took some of the stable's load.
	sizeHold = 2 * time.Minute
)

// Canary is the part of a status that is about the canary.
type Canary struct {
	// Status is nil if the service has no canary, and nothing is left of one.
	Status *resource.CanaryStatus
	// Recheck is when the passing of time alone could change it.
	Recheck time.Time
}

// Idle reports on a canary that takes no requests.
func Idle(service render.Service, state resource.CanaryState, detail string) *resource.CanaryStatus {
	status := &resource.CanaryStatus{State: state, Detail: oneLine(detail)}
	if asked := service.Spec.Canary; asked != nil {
		status.Digest, status.Generation = asked.Digest, asked.Spec.Generation
	}
	return status
}

// Barred reports on a canary that the spec asks for, and that must have no pods now. It returns nil for one that may run.
func (f *Findings) Barred(service render.Service) *resource.CanaryStatus {
	asked, previous, rollout := service.Spec.Canary, service.Status.Canary, service.Status.Rollout
	waits := func(detail string) *resource.CanaryStatus { return Idle(service, resource.CanaryPending, detail) }
	switch {
	case previous.Describes(asked) && previous.State == resource.CanaryFailed:
		return Idle(service, resource.CanaryFailed, previous.Detail)
	case service.Spec.Paused:
		return waits("the service is paused")
	case asked.Until != nil && !f.Now.Before(asked.Until.Time):
		return waits("stopped, because nothing has judged it: spec.canary.until has passed")
	case f.Obstacle != nil:
		return waits(joined("waiting for the stable", f.Obstacle.Message))
	}
	if err := service.Canary().Check(); err != nil {
		return Idle(service, resource.CanaryFailed, err.Error())
	}
	if conflict := service.CanaryConflict(); conflict != "" {
		return Idle(service, resource.CanaryImpossible, conflict)
	}
	// Instances of an ankka service that start with none running form a new cluster, and cannot see a canary's pods.
	if _, up := f.Serving(); !up || rollout == nil || rollout.Template != f.Template || !rollout.Complete {
		return waits("waiting for the stable to be ready")
	}
	return nil
}

// Promotes tells whether the stable is on its way to the version of a canary that is still serving.
func (f *Findings) Promotes(service render.Service, canary *Findings) bool {
	previous := service.Status.Canary
	arriving := f.Obstacle == nil && !service.Spec.Paused && !f.Up() && service.Status.Lifecycle != resource.LifecycleFailed
	return arriving && previous != nil && previous.Weight > 0 && canary.Template == f.Template
}

// Promoting reports on such a canary. It keeps its weight, so that callers do not go back to the old version meanwhile.
func (f *Findings) Promoting(service render.Service, canary *Findings) Canary {
	status := Idle(service, resource.CanaryPromoting, "")
	return f.weigh(service, canary, status, service.Status.Canary.Weight)
}

// CanaryOf reports on a canary that may run, given the findings about its own objects.
func (f *Findings) CanaryOf(service render.Service, canary *Findings) Canary {
	own := Of(service.Canary(), *canary)
	if own.Status.Lifecycle == resource.LifecycleFailed {
		return Canary{Status: Idle(service, resource.CanaryFailed, own.Status.Detail)}
	}
	if crashes := canary.crashes(service.Canary().FailureThreshold()); crashes != "" {
		return Canary{Status: Idle(service, resource.CanaryFailed, crashes)}
	}
	status := Idle(service, resource.CanaryPending, own.Status.Detail)
	status.Rollout = own.Status.Rollout
	report := f.weigh(service, canary, status, service.Spec.Canary.Weight)
	switch {
	case own.Status.Lifecycle != resource.LifecycleReady:
	case status.Weight == 0 || status.Backends != nil && status.Weight < service.Spec.Canary.Weight:
		status.Detail = "waiting for the gateway to learn of its pods"
	default:
		status.State = resource.CanaryServing
	}
	report.Recheck = Earliest(report.Recheck, own.Recheck)
	return report
}

// weigh adds the pods to a status, and gives the canary as much of a weight as its ready pods can take.
func (f *Findings) weigh(service render.Service, canary *Findings, status *resource.CanaryStatus, weight int) Canary {
	report := Canary{Status: status}
	status.Pods, status.StablePods = canary.podStatuses(), f.podStatuses()
	status.ReadyInstances, status.DesiredInstances = countReady(status.Pods), int(canary.Replicas)
	backends := service.Backends()
	if backends == nil {
		if ready := status.ReadyInstances; ready > 0 {
			status.Weight = max(100*ready/(ready+countReady(status.StablePods)), 1)
		}
		return report
	}
	known := 0
	for _, pod := range status.Pods {
		if pod.ReadySince == nil || canary.BackendsSince.IsZero() {
			continue
		}
		if at := latest(pod.ReadySince.Time, canary.BackendsSince).Add(gatewayLag); f.Now.Before(at) {
			report.Recheck = Earliest(report.Recheck, at)
		} else {
			known++
		}
	}
	if known > 0 {
		status.Backends, status.Weight = backends, min(weight, max(100*known/int(max(f.Replicas, 1)), 1))
	}
	return report
}

func (f *Findings) podStatuses() (pods []resource.PodStatus) {
	for _, pod := range f.instances() {
		status := resource.PodStatus{Name: pod.Name}
		if isReady(pod) {
			status.ReadySince = new(timestamp(latest(podCondition(pod, corev1.PodReady).LastTransitionTime.Time, pod.CreationTimestamp.Time)))
		}
		pods = append(pods, status)
	}
	return pods
}

func countReady(pods []resource.PodStatus) int {
	return len(slices.DeleteFunc(slices.Clone(pods), func(pod resource.PodStatus) bool { return pod.ReadySince == nil }))
}

// crashes says that the version's containers have restarted at least limit times, or returns "". A canary that has
// been ready still fails for that: a process that dies under load takes its count of errors with it.
func (f *Findings) crashes(limit int) string {
	restarts, last := 0, ""
	for _, pod := range f.instances() {
		for _, c := range pod.Status.ContainerStatuses {
			if c.RestartCount > 0 && slices.Contains(f.Containers, c.Name) {
				restarts += int(c.RestartCount)
				last = describeEnd(pod, c.Name, cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated))
			}
		}
	}
	if restarts < limit {
		return ""
	}
	return joined(fmt.Sprintf("its containers restarted %d times", restarts), last)
}

// Withdraw notes in a status since when a canary has had no requests, and returns when its pods may be deleted.
// Routed says that the live route still sends it some.
func (f *Findings) Withdraw(service render.Service, status *resource.CanaryStatus, routed bool) (due time.Time) {
	switch previous := service.Status.Canary; {
	case routed || previous != nil && previous.Weight > 0:
		status.WithdrawnAt = new(timestamp(f.Now))
	case previous != nil && previous.WithdrawnAt != nil:
		status.WithdrawnAt = previous.WithdrawnAt
	default:
		return f.Now
	}
	return status.WithdrawnAt.Add(gatewayLag)
}

// setCanary completes a report with the canary.
func (r *Report) setCanary(service render.Service, found Findings) {
	canary := found.Canary.Status.DeepCopy()
	if canary != nil && canary.State == resource.CanaryServing && canary.Backends != nil && found.Route.State == resource.RoutePending {
		canary.State, canary.Detail = resource.CanaryPending, "waiting for the gateway to accept the route's weights"
	}
	r.Status.Canary, r.Recheck = canary, Earliest(r.Recheck, found.Canary.Recheck)

	until := service.Status.SizeHeldUntil
	if canary == nil && service.Status.Canary != nil && found.Autoscaler != nil {
		until = &metav1.Time{Time: timestamp(found.Now).Add(sizeHold)}
	}
	if until != nil && found.Now.Before(until.Time) {
		r.Status.SizeHeldUntil, r.Recheck = until, Earliest(r.Recheck, until.Time)
	}
}
