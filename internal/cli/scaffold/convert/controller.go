package convert

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// defaultBackoffLimit is how often Kubernetes retries a Job that does not say.
const defaultBackoffLimit = 6

// takeController carries over what the Deployment or CronJob says beside its pod template.
func (w *workload) takeController() {
	switch content := w.source.content.(type) {
	case *appsv1.Deployment:
		w.takeDeployment(&content.Spec)
	case *batchv1.CronJob:
		w.takeCronJob(&content.Spec)
	}
}

func (w *workload) takeDeployment(spec *appsv1.DeploymentSpec) {
	replicas := int(ptr.Deref(take(&spec.Replicas), 1))
	w.Paused = replicas == 0
	instances := &w.Service.Resources.Autoscaling
	instances.MinInstances, instances.MaxInstances = max(replicas, 1), max(replicas, instances.MaxInstances)
	if deadline := spec.ProgressDeadlineSeconds; deadline != nil && seconds(*deadline).Validate() == nil {
		w.Service.Rollout.Deadline = seconds(*take(&spec.ProgressDeadlineSeconds))
	}
	w.takeAutoscaler() // The strategy's percentages are of the count that it sets.
	w.takeStrategy(&spec.Strategy)
	spec.Selector = nil // sorsa selects by labels of its own
	dropPointerIf(&spec.RevisionHistoryLimit, 10)
	dropIf(&w.pod.Spec.RestartPolicy, corev1.RestartPolicyAlways)
}

func (w *workload) takeStrategy(strategy *appsv1.DeploymentStrategy) {
	rollout, replicas := &w.Service.Rollout, w.Service.Resources.Autoscaling.MinInstances
	if take(&strategy.Type) == appsv1.RecreateDeploymentStrategyType {
		rollout.MaxUnavailable, rollout.MaxExtra = replicas, 0
		w.source.lose("spec.strategy.type: Recreate; the rollout starts no extra pod, but a new pod can start while an old one is stopping")
		return
	}
	rolling := take(&strategy.RollingUpdate)
	if rolling == nil {
		return
	}
	// Kubernetes' own rules: a missing side is a quarter, a surge rounds up, and both cannot be 0.
	count := func(value *intstr.IntOrString, roundUp bool) int {
		if value != nil && value.Type == intstr.String {
			w.note("the rollout's percentages became counts, for minInstances")
		}
		n, err := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(value, intstr.FromString("25%")), replicas, roundUp)
		if err != nil {
			w.source.lose("spec.strategy.rollingUpdate: %v", err)
		}
		return n
	}
	rollout.MaxUnavailable, rollout.MaxExtra = count(rolling.MaxUnavailable, false), count(rolling.MaxSurge, true)
	if rollout.MaxUnavailable == 0 && rollout.MaxExtra == 0 {
		rollout.MaxUnavailable = 1
	}
}

func (w *workload) takeCronJob(spec *batchv1.CronJobSpec) {
	if spec.TimeZone == nil {
		w.note("had no time zone, and now runs by UTC, as most clusters do")
	}
	run := &spec.JobTemplate.Spec
	w.Service.Schedule = &resource.Cron{
		Cron:     take(&spec.Schedule),
		Timezone: ptr.Deref(take(&spec.TimeZone), "UTC"),
		Retries:  int(ptr.Deref(take(&run.BackoffLimit), defaultBackoffLimit)),
	}
	if deadline := run.ActiveDeadlineSeconds; deadline != nil && seconds(*deadline).Validate() == nil {
		w.Service.Schedule.Timeout = seconds(*take(&run.ActiveDeadlineSeconds))
	}
	dropPointerIf(&run.Parallelism, 1)
	dropPointerIf(&run.Completions, 1)
	w.Paused = ptr.Deref(take(&spec.Suspend), false)
	if spec.ConcurrencyPolicy == "" {
		w.note("a run is skipped while the one before is still going")
	}
	dropIf(&spec.ConcurrencyPolicy, batchv1.ForbidConcurrent)
	dropPointerIf(&spec.SuccessfulJobsHistoryLimit, 3)
	dropPointerIf(&spec.FailedJobsHistoryLimit, 1)
	dropIf(&w.pod.Spec.RestartPolicy, corev1.RestartPolicyNever)
}

// takeBudget accepts a PodDisruptionBudget that says what sorsa's own will: one instance may go at a time.
func (w *workload) takeBudget() {
	instances := w.Service.Resources.Autoscaling.MinInstances
	for _, budget := range allOf[policyv1.PodDisruptionBudget](w) {
		spec := &budget.value.Spec
		if spec.Selector == nil || !w.isSelectedBy(spec.Selector) {
			continue
		}
		oneAtATime := ptr.Equal(spec.MaxUnavailable, new(intstr.FromInt(1))) ||
			w.Service.Scaling == nil && ptr.Equal(spec.MinAvailable, new(intstr.FromInt(instances-1)))
		if oneAtATime {
			budget.used, spec.Selector, spec.MaxUnavailable, spec.MinAvailable = true, nil, nil, nil
		}
	}
}

func (w *workload) isSelectedBy(selector *metav1.LabelSelector) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(w.podLabels))
}

func seconds[N int32 | int64](n N) resource.Duration {
	return resource.DurationOf(time.Duration(n) * time.Second)
}
