package render

import (
	"cmp"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
)

const (
	// labelOnce is on the Job of the steps that run once, and holds the version that they run for.
	labelOnce = "sorsa/once"
	// longestCronJobName leaves Kubernetes room to name each run.
	longestCronJobName = 52
)

// Scheduled tells whether the service runs on a schedule, and so has no instances.
func (s Service) Scheduled() bool { return s.Spec.Schedule != nil }

// CronJobName is the name of the CronJob that the service has, or had.
func (s Service) CronJobName() string { return podtemplate.Shortened(s.Name, longestCronJobName) }

// CronJob returns the CronJob of a scheduled service. The service must have passed Check.
func (s Service) CronJob() *batchv1.CronJob {
	schedule := s.Spec.Schedule
	run := batchv1.JobSpec{Template: s.pods().Main, BackoffLimit: new(narrow(schedule.Retries))}
	if seconds := podtemplate.Seconds(schedule.Timeout); seconds > 0 {
		run.ActiveDeadlineSeconds = new(int64(seconds))
	}
	stamped := s.stampedMeta("")
	return &batchv1.CronJob{
		ObjectMeta: s.workloadMeta(s.CronJobName()),
		Spec: batchv1.CronJobSpec{
			Schedule:                   schedule.Cron,
			TimeZone:                   new(cmp.Or(schedule.Timezone, "UTC")),
			ConcurrencyPolicy:          batchv1.ForbidConcurrent,
			Suspend:                    new(s.Spec.Paused),
			SuccessfulJobsHistoryLimit: new(int32(3)),
			FailedJobsHistoryLimit:     new(int32(1)),
			JobTemplate: batchv1.JobTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: stamped.Labels, Annotations: stamped.Annotations},
				Spec:       run,
			},
		},
	}
}

// OnceJob returns the Job of the init steps that run once, or nil if there are none. The
// service must have passed Check.
func (s Service) OnceJob() *batchv1.Job {
	template := s.pods().Once
	if template == nil {
		return nil
	}
	version := template.Annotations[podtemplate.AnnotationOnce]
	job := &batchv1.Job{
		ObjectMeta: s.stampedMeta(podtemplate.Suffixed(s.Name, "-once-"+version[:10])),
		Spec: batchv1.JobSpec{
			Template: *template,
			// The runner does the retries. Only a pod that was evicted or lost with its node is replaced.
			BackoffLimit: new(int32(0)),
			PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
				Action:          batchv1.PodFailurePolicyActionIgnore,
				OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}},
			}}},
		},
	}
	job.Labels[labelOnce] = version
	return job
}

// OnceVersion returns the version whose steps a Job runs, or "" if the Job is a scheduled run.
func OnceVersion(job *batchv1.Job) string { return job.Labels[labelOnce] }

// OfThisGeneration tells whether a Job was made for the present spec.generation.
func (s Service) OfThisGeneration(job *batchv1.Job) bool {
	return job.Annotations[annotationGeneration] == strconv.FormatInt(s.Spec.Generation, 10)
}

// OfThisSpec tells whether a Job was made since the spec last changed in any way.
func (s Service) OfThisSpec(job *batchv1.Job) bool {
	return job.Annotations[annotationSource] == strconv.FormatInt(s.Generation, 10)
}
