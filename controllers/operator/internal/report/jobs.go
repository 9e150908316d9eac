package report

import (
	"cmp"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	// rememberedVersions bounds status.ranOnce.
	rememberedVersions = 100
	// runStartLimit is how long a scheduled run may be kept from starting before it needs attention.
	runStartLimit = 30 * time.Second
)

// jobOf returns the name of a pod's Job, or "" if the pod is an instance.
func jobOf(pod *corev1.Pod) string { return pod.Labels[batchv1.JobNameLabel] }

// podsOf returns a Job's pods that have not ended. A Job of the same name may have come before it.
func (f *Findings) podsOf(job *batchv1.Job) []*corev1.Pod {
	return slices.DeleteFunc(alive(f.Pods), func(pod *corev1.Pod) bool { return !belongsTo(pod, job) })
}

func belongsTo(pod *corev1.Pod, job *batchv1.Job) bool {
	uid, labelled := pod.Labels[batchv1.ControllerUidLabel]
	return jobOf(pod) == job.Name && (!labelled || uid == string(job.UID))
}

// lastPodOf returns a Job's newest pod, ended or not. It is empty if the Job has none.
func (f *Findings) lastPodOf(job *batchv1.Job) *corev1.Pod {
	last := &corev1.Pod{}
	for i := range f.Pods {
		if pod := &f.Pods[i]; belongsTo(pod, job) && byAge(pod, last) > 0 {
			last = pod
		}
	}
	return last
}

func jobCondition(job *batchv1.Job, kind batchv1.JobConditionType) *batchv1.JobCondition {
	for i, c := range job.Status.Conditions {
		if c.Type == kind && c.Status == corev1.ConditionTrue {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}

// Succeeded tells whether a Job has finished well.
func Succeeded(job *batchv1.Job) bool { return jobCondition(job, batchv1.JobComplete) != nil }

// Finished tells whether a Job has succeeded or failed.
func Finished(job *batchv1.Job) bool {
	return Succeeded(job) || jobCondition(job, batchv1.JobFailed) != nil
}

// jobFailure says why a Job failed, or returns "" if it has not.
func (f *Findings) jobFailure(job *batchv1.Job) string {
	failure := jobCondition(job, batchv1.JobFailed)
	if failure == nil {
		return ""
	}
	if failure.Reason != batchv1.JobReasonDeadlineExceeded {
		pod := f.lastPodOf(job)
		for _, c := range containersOf(pod) {
			if end := c.State.Terminated; end != nil && end.ExitCode != 0 {
				return describeEnd(pod, c.Name, end)
			}
		}
	}
	return cmp.Or(joined(failure.Reason, failure.Message), "the Job failed")
}

// Blocked returns what keeps an unfinished Job from running, or "" if it runs or may be about to.
func (f *Findings) Blocked(job *batchv1.Job) string {
	pods := f.podsOf(job)
	if len(pods) == 0 {
		return string(f.jobRefusal(job))
	}
	summary := podSummary{found: f}
	summary.examine(pods[0])
	if started(pods[0]) && !waitsFor(pods[0], slices.Concat(stuckReasons, fatalReasons, []string{pullFailed, pullBackOff})...) {
		return ""
	}
	return summary.trouble
}

// Busy tells whether an unfinished Job may be doing work that deleting it would break off.
func (f *Findings) Busy(job *batchv1.Job) bool {
	return (job.Status.Active > 0 || len(f.podsOf(job)) > 0) && f.Blocked(job) == ""
}

// OnceJob returns the Job of the wanted version's steps that run once, or nil.
func (f *Findings) OnceJob() *batchv1.Job {
	for i := range f.Jobs {
		if f.OnceVersion != "" && render.OnceVersion(&f.Jobs[i]) == f.OnceVersion {
			return &f.Jobs[i]
		}
	}
	return nil
}

// OncePending tells whether the wanted version has steps that run once, and have yet to succeed.
func (f *Findings) OncePending(service render.Service) bool {
	return f.OnceVersion != "" && !slices.Contains(f.ranOnce(service), f.OnceVersion)
}

// ranOnce returns the versions whose steps have succeeded. A workload gets a version only after
// that, so its template is proof too, which outlasts the loss of the status.
func (f *Findings) ranOnce(service render.Service) []string {
	versions := slices.Clone(service.Status.RanOnce)
	add := func(version string) {
		if version != "" && !slices.Contains(versions, version) {
			versions = append(versions, version)
		}
	}
	for i := range f.Jobs {
		if Succeeded(&f.Jobs[i]) {
			add(render.OnceVersion(&f.Jobs[i]))
		}
	}
	for _, template := range f.liveTemplates() {
		add(template.Annotations[podtemplate.AnnotationOnce])
	}
	return versions[max(0, len(versions)-rememberedVersions):]
}

// judgeOnce judges a version that waits for its steps that run once.
func judgeOnce(service render.Service, found Findings, rollout *resource.RolloutStatus, pods podSummary) assessment {
	if step := findStep(pods.steps, resource.StepFailed); step != nil {
		return failed(reasonOnceFailed, describeStep(step))
	}
	started, refused := rollout.StartedAt.Time, refusal("")
	if job := found.OnceJob(); job != nil {
		started, refused = latest(started, job.CreationTimestamp.Time), found.jobRefusal(job)
	}
	detail := joined(found.Obstacle.Message, cmp.Or(pods.trouble, string(refused), describeStep(findStep(pods.steps, resource.StepRunning))))
	deadline := started.Add(service.Deadline() + time.Second)
	switch {
	case pods.failing() || refused.byPolicy():
		return failed(reasonOnceFailed, detail)
	case !found.Now.Before(deadline):
		return failed(reasonOnceFailed, joined(noProgress(service), detail))
	default:
		return inProgress(ReasonWaitingForOnce, detail, Earliest(deadline, pods.nextFailure))
	}
}

// Runs returns the Jobs that the schedule has started, newest first.
func (f *Findings) Runs() []*batchv1.Job {
	var runs []*batchv1.Job
	for i := range f.Jobs {
		if render.OnceVersion(&f.Jobs[i]) == "" {
			runs = append(runs, &f.Jobs[i])
		}
	}
	slices.SortFunc(runs, func(a, b *batchv1.Job) int { return byAge(b, a) })
	return runs
}

func scheduleOf(service render.Service, found Findings) *resource.ScheduleStatus {
	if !service.Scheduled() {
		return nil
	}
	status := &resource.ScheduleStatus{}
	if found.CronJob != nil {
		status.LastSuccessAt = found.CronJob.Status.LastSuccessfulTime
	}
	if runs := found.Runs(); len(runs) > 0 {
		status.LastRun = found.runStatus(runs[0])
	}
	return status
}

func (f *Findings) runStatus(job *batchv1.Job) *resource.RunStatus {
	run := &resource.RunStatus{Job: job.Name, State: resource.RunRunning, StartedAt: job.CreationTimestamp}
	switch failure := jobCondition(job, batchv1.JobFailed); {
	case Succeeded(job):
		run.State, run.FinishedAt = resource.RunSucceeded, job.Status.CompletionTime
	case failure != nil:
		run.State, run.Detail = resource.RunFailed, oneLine(f.jobFailure(job))
		if !failure.LastTransitionTime.IsZero() {
			run.FinishedAt = &failure.LastTransitionTime
		}
	default:
		run.Detail = oneLine(f.Blocked(job))
	}
	return run
}

// judgeSchedule never says Failed, which would roll the service back for what may be one bad
// night. A run that began before the spec last changed is shown, but is not held against it.
func judgeSchedule(service render.Service, found Findings) assessment {
	result := assessment{lifecycle: resource.LifecycleReady, reason: reasonReady, detail: "scheduled, not run"}
	for i, job := range found.Runs() {
		run := found.runStatus(job)
		blocked, limit := run.State == resource.RunRunning && run.Detail != "", job.CreationTimestamp.Add(runStartLimit)
		if i == 0 {
			result.detail = describeRun(run, blocked)
		}
		switch {
		case !service.OfThisSpec(job):
			if i == 0 {
				result.detail = "scheduled, not run since its last change; " + result.detail
			}
			return result
		case run.State == resource.RunSucceeded:
			return result
		case blocked && found.Now.Before(limit):
			result.recheck = limit
		case blocked, run.State == resource.RunFailed:
			return assessment{lifecycle: resource.LifecycleUnavailable, reason: reasonRunFailed, detail: describeRun(run, blocked)}
		}
	}
	return result
}

func describeRun(run *resource.RunStatus, blocked bool) string {
	at := run.StartedAt.UTC().Format(time.RFC3339)
	switch {
	case blocked:
		return joined("the run of "+at+" cannot start", run.Detail)
	case run.State == resource.RunRunning:
		return "the run of " + at + " is running"
	default:
		return joined("the last run, of "+at+", "+string(run.State), run.Detail)
	}
}
