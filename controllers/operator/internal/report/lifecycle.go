package report

import (
	"cmp"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// assessment is a lifecycle, its cause, and when time alone could change it.
type assessment struct {
	lifecycle resource.Lifecycle
	reason    Reason
	detail    string
	recheck   time.Time
}

func failed(reason Reason, detail string) assessment {
	return assessment{lifecycle: resource.LifecycleFailed, reason: reason, detail: detail}
}

func inProgress(reason Reason, detail string, recheck time.Time) assessment {
	return assessment{lifecycle: resource.LifecycleUpdateInProgress, reason: reason, detail: detail, recheck: recheck}
}

func judge(service render.Service, found Findings, rollout *resource.RolloutStatus, pods podSummary) assessment {
	switch {
	case service.Spec.Paused && stopped(found):
		v := assessment{lifecycle: resource.LifecyclePaused, reason: reasonPaused}
		if found.Obstacle != nil && found.Obstacle.Permanent {
			v.detail = found.Obstacle.Message
		}
		return v
	case found.Obstacle != nil && found.Obstacle.Reason == ReasonWaitingForOnce && rollout != nil:
		return judgeOnce(service, found, rollout, pods)
	case found.Obstacle != nil:
		return judgeObstacle(service, found, rollout)
	case service.Spec.Paused:
		return inProgress(reasonRollingOut, "the cluster does not keep the workload stopped: see its admission policies", time.Time{})
	case service.Scheduled():
		return judgeSchedule(service, found)
	case isUp(found, pods):
		return assessment{lifecycle: resource.LifecycleReady, reason: reasonReady, detail: scalingTrouble(found.Autoscaler)}
	case rollout.Complete:
		return judgeRunning(found, pods)
	default:
		return judgeRollout(service, found, rollout, pods)
	}
}

func stopped(found Findings) bool {
	noInstances := found.Deployment == nil || ptr.Deref(found.Deployment.Spec.Replicas, 1) == 0
	noRuns := found.CronJob == nil || ptr.Deref(found.CronJob.Spec.Suspend, false)
	return noInstances && noRuns
}

// isUp asks both the Deployment and the pods. Each comes through a cache of its own, and
// the Deployment's counts are themselves made from caches.
func isUp(found Findings, pods podSummary) bool {
	d := found.Deployment
	return d.Status.ObservedGeneration >= d.Generation &&
		d.Status.Replicas == found.Replicas &&
		d.Status.UpdatedReplicas == found.Replicas &&
		d.Status.AvailableReplicas >= found.Replicas &&
		pods.readyCurrent >= int(found.Replicas)
}

func judgeObstacle(service render.Service, found Findings, rollout *resource.RolloutStatus) assessment {
	o := found.Obstacle
	if o.Permanent {
		return failed(o.Reason, o.Message)
	}
	if o.Reason != ReasonWaitingForDatabase || rollout == nil || rollout.Complete {
		return inProgress(o.Reason, o.Message, time.Time{})
	}
	deadline := rollout.StartedAt.Add(service.Deadline())
	if found.Now.Before(deadline) {
		return inProgress(o.Reason, o.Message, deadline)
	}
	return failed(ReasonDatabaseFailed, joined(noProgress(service), o.Message))
}

// judgeRunning judges a version that has worked. Its troubles are not a failed release, and
// going back to an older one is unlikely to help.
func judgeRunning(found Findings, pods podSummary) assessment {
	v := assessment{reason: reasonNotReady, detail: cmp.Or(pods.trouble, string(found.replicaRefusal()))}
	switch {
	case pods.ready >= int(found.Replicas):
		return inProgress(reasonRollingOut, cmp.Or(v.detail, "waiting for the Deployment to settle"), time.Time{})
	case pods.ready > 0:
		v.lifecycle = resource.LifecyclePartiallyReady
	default:
		v.lifecycle = resource.LifecycleUnavailable
	}
	v.detail = cmp.Or(v.detail, fmt.Sprintf("%d of %d instances are ready", pods.ready, found.Replicas))
	return v
}

func judgeRollout(service render.Service, found Findings, rollout *resource.RolloutStatus, pods podSummary) assessment {
	if step := findStep(pods.steps, resource.StepFailed); step != nil {
		return failed(reasonInitFailed, describeStep(step))
	}
	if pods.failing() {
		return failed(reasonInstancesFailing, pods.trouble)
	}
	if refused := found.replicaRefusal(); refused.byPolicy() {
		return failed(reasonPodsRefused, string(refused))
	}
	detail := cmp.Or(pods.trouble, string(found.replicaRefusal()), describeStep(findStep(pods.steps, resource.StepRunning)),
		fmt.Sprintf("%d of %d new instances are ready", pods.readyCurrent, found.Replicas))
	deadline := lastProgress(found.Deployment, rollout, pods).Add(service.Deadline())
	// With every new instance ready, what is left is only for the caches to agree.
	if pods.readyCurrent >= int(found.Replicas) {
		return inProgress(reasonRollingOut, detail, time.Time{})
	}
	if !found.Now.Before(deadline) {
		return failed(reasonDeadline, joined(noProgress(service), detail))
	}
	return inProgress(reasonRollingOut, detail, Earliest(deadline, pods.nextFailure))
}

// lastProgress is where the deadline counts from. The Deployment's own deadline is not used:
// it lingers from one rollout into the next, and never comes for instances that resume.
func lastProgress(d *appsv1.Deployment, rollout *resource.RolloutStatus, pods podSummary) time.Time {
	last := latest(rollout.StartedAt.Time, pods.lastReady)
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionTrue {
			last = latest(last, c.LastUpdateTime.Time)
		}
	}
	// Timestamps are cut to whole seconds, and the deadline must never come early.
	return last.Add(time.Second)
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func noProgress(service render.Service) string {
	return fmt.Sprintf("%s: no progress for %s", reasonDeadline, service.Deadline())
}

// scalingTrouble gives only the autoscaler's reason. Its message names pods, and would
// change the status whenever they do.
func scalingTrouble(autoscaler *autoscalingv2.HorizontalPodAutoscaler) string {
	if autoscaler == nil {
		return ""
	}
	for _, c := range autoscaler.Status.Conditions {
		if c.Type == autoscalingv2.ScalingActive && c.Status == corev1.ConditionFalse {
			return joined("scaling is on hold", c.Reason)
		}
	}
	return ""
}
