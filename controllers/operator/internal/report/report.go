// Package report derives a service's status from what the operator found. It does no I/O
// and reads no clock.
//
// A control plane rolls a service back on Failed, and calls a commit good on Ready. So Failed
// needs evidence about the wanted version itself, and Ready needs both the Deployment and
// the pods to agree that this version is up.
package report

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// longestDetail leaves a detail short enough for an Event, which takes 1,024 bytes.
const longestDetail = 900

// Findings are what one pass over a service saw.
type Findings struct {
	Now time.Time
	// Obstacle is what kept the spec from being applied, if anything did.
	Obstacle *Obstacle
	// Template identifies the wanted pod template. It is empty if none could be rendered.
	Template string
	// Containers names the containers of the wanted version. A pod may have others, from admission.
	Containers []string
	// OnceVersion identifies the wanted version, if it has init steps that run once.
	OnceVersion string
	// Replicas is the wanted number of instances.
	Replicas int32
	// Deployment and CronJob are the live ones. Unless there is an obstacle, the one that the spec
	// asks for is there, and as the spec asks. A service has both while it changes kind.
	Deployment  *appsv1.Deployment
	CronJob     *batchv1.CronJob
	ReplicaSets []appsv1.ReplicaSet
	Jobs        []batchv1.Job
	// Pods holds the instances and the pods of the Jobs.
	Pods []corev1.Pod
	// Events holds those of each object that Unexplained returned, oldest first.
	Events     map[types.UID][]corev1.Event
	Autoscaler *autoscalingv2.HorizontalPodAutoscaler
	Database   *resource.DatabaseStatus
	Route      Route
	Canary     Canary
	// BackendsSince is when a canary's backends were made. It is zero if they are not both there.
	BackendsSince time.Time
}

// Obstacle is a reason why a spec cannot be applied.
type Obstacle struct {
	Reason  Reason
	Message string
	// Permanent means that it will stay until a person acts.
	Permanent bool
}

func (o *Obstacle) Error() string { return o.Message }

// Reason is the cause of a condition or an Event, for programs to match on.
type Reason string

// The reasons for an obstacle.
const (
	ReasonCannotRun          Reason = "CannotRun"
	ReasonCannotOpen         Reason = "CannotOpenSealedValue"
	ReasonWaitingForOnce     Reason = "WaitingForOnceSteps"
	ReasonNameTaken          Reason = "NameTaken"
	ReasonDatabaseFailed     Reason = "DatabaseFailed"
	ReasonWaitingForDatabase Reason = "WaitingForDatabase"
	ReasonWaitingForDeletion Reason = "WaitingForDeletion"
	ReasonRetrying           Reason = "Retrying"
)

var obstacleReasons = []Reason{
	ReasonCannotRun, ReasonNameTaken, ReasonDatabaseFailed, ReasonWaitingForDatabase, ReasonWaitingForDeletion, ReasonRetrying,
	ReasonCannotOpen, ReasonWaitingForOnce, reasonOnceFailed,
}

const (
	reasonReady            Reason = "Ready"
	reasonPaused           Reason = "Paused"
	reasonRollingOut       Reason = "RollingOut"
	reasonNotReady         Reason = "InstancesNotReady"
	reasonInstancesFailing Reason = "InstancesFailing"
	reasonInitFailed       Reason = "InitStepFailed"
	reasonOnceFailed       Reason = "OnceStepFailed"
	reasonPodsRefused      Reason = "PodsRefused"
	reasonRunFailed        Reason = "RunFailed"
	reasonDeadline         Reason = "ProgressDeadlineExceeded"
	reasonRoutePending     Reason = "RoutePending"
	reasonRouteRejected    Reason = "RouteRejected"
)

// Report is a status, and what goes with it.
type Report struct {
	Status resource.Status
	// Reason is the cause of the lifecycle.
	Reason Reason
	// Recheck is when the passing of time alone could change the status. It is zero if never.
	Recheck time.Time
}

// Of reports on a service. The same findings give the same status as before, so a caller
// writes only on a difference.
func Of(service render.Service, found Findings) Report {
	found.Replicas = expectedReplicas(service, found)
	rollout := rolloutOf(service, found)
	pods := summarize(service, &found, rollout)
	v := judge(service, found, rollout, pods)
	if rollout != nil {
		rollout.Complete = rollout.Complete || v.lifecycle == resource.LifecycleReady
		rollout.StuckSince = nil
		if pods.stuck > 0 && !rollout.Complete {
			rollout.StuckSince = new(timestamp(pods.stuckSince))
		}
	}
	previous := &service.Status
	status := resource.Status{
		Generation:         service.Spec.Generation,
		ObservedGeneration: service.Generation,
		Lifecycle:          v.lifecycle,
		ReadyInstances:     pods.ready,
		DesiredInstances:   int(found.Replicas),
		Detail:             oneLine(v.detail),
		LastTransitionTime: previous.LastTransitionTime,
		Route:              oneLine(found.Route.State),
		RouteHostnames:     found.Route.Hostnames,
		Hostnames:          found.Route.Custom,
		Database:           found.Database,
		Conditions:         slices.Clone(previous.Conditions),
		Init:               pods.steps,
		Rollout:            rollout,
		RanOnce:            found.ranOnce(service),
		Schedule:           scheduleOf(service, found),
	}
	if status.Lifecycle != previous.Lifecycle || status.LastTransitionTime == "" {
		status.LastTransitionTime = found.Now.UTC().Format(time.RFC3339)
	}
	setConditions(&status, v.reason, found.Now)
	report := Report{Status: status, Reason: v.reason, Recheck: v.recheck}
	report.setCanary(service, found)
	return report
}

// expectedReplicas accepts a higher count that an admission policy has set. It does not accept
// a lower one, since the service then has fewer instances than it needs.
func expectedReplicas(service render.Service, found Findings) int32 {
	switch {
	case service.Scheduled() && found.Deployment == nil:
		return 0
	case service.Spec.Paused || found.Obstacle != nil:
		return found.Replicas
	default:
		return max(found.Replicas, ptr.Deref(found.Deployment.Spec.Replicas, 0))
	}
}

// rolloutOf continues the rollout in the previous status, or starts a new one. A paused service
// has none, so that a resume is judged as a new rollout.
func rolloutOf(service render.Service, found Findings) *resource.RolloutStatus {
	previous := service.Status.Rollout
	if service.Spec.Paused {
		return nil
	}
	if found.Template == "" {
		return previous.DeepCopy()
	}
	// A new generation gets the whole deadline, and so does one that has been kept waiting.
	afresh := service.Status.Generation != service.Spec.Generation || found.Obstacle == nil && obstructed(&service.Status)
	if previous != nil && previous.Template == found.Template && (previous.Complete || !afresh) {
		return previous.DeepCopy()
	}
	return &resource.RolloutStatus{Template: found.Template, StartedAt: timestamp(found.Now)}
}

func obstructed(status *resource.Status) bool {
	ready := meta.FindStatusCondition(status.Conditions, resource.ConditionReady)
	return ready != nil && slices.Contains(obstacleReasons, Reason(ready.Reason))
}

// timestamp is a time as the API server will return it.
func timestamp(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

// oneLine makes text from a pod or another controller safe to print, and bounds it.
func oneLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	text = strings.Join(words, " ")
	if len(text) > longestDetail {
		text = text[:longestDetail] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// joined puts the parts that are not empty together.
func joined(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// Earliest returns the earlier of two times, where the zero time means never.
func Earliest(a, b time.Time) time.Time {
	if !a.IsZero() && !b.IsZero() && b.Before(a) {
		return b
	}
	return cmp.Or(a, b)
}
