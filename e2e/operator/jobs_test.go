package operator

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/testenv/manual"
)

// The local cluster has no Job or CronJob controller, so these tests do what those would.

const migration = `init: [{name: migrate, image: "example.com/migrate:manual", command: [up], once: true}]`

// awaitJob waits until the service has just one unfinished Job, which is none of some earlier ones.
func (s *service) awaitJob(earlier ...*batchv1.Job) (job *batchv1.Job) {
	s.t.Helper()
	testbed.Eventually(s.t, "a new Job", func() error {
		var jobs batchv1.JobList
		testbed.Must(s.t, s.bed.Client.List(s.t.Context(), &jobs, client.InNamespace(s.namespace)))
		unfinished := 0
		for i := range jobs.Items {
			if len(jobs.Items[i].Status.Conditions) == 0 {
				job, unfinished = &jobs.Items[i], unfinished+1
			}
		}
		for _, old := range earlier {
			if job != nil && job.UID == old.UID {
				return fmt.Errorf("%s is still there", job.Name)
			}
		}
		return differs(1, unfinished)
	})
	return job
}

func (s *service) jobsCreated() (count int) {
	s.t.Helper()
	for _, write := range s.bed.writes(s.t, s.namespace) {
		if write.Resource == "jobs" && write.Verb == "create" && write.Code == 201 {
			count++
		}
	}
	return count
}

// startPod makes a Job's pod, and gives its last container a state.
func (s *service) startPod(job *batchv1.Job, state corev1.ContainerState) *corev1.Pod {
	s.t.Helper()
	pod := &corev1.Pod{ObjectMeta: *job.Spec.Template.ObjectMeta.DeepCopy(), Spec: job.Spec.Template.Spec}
	pod.Namespace, pod.GenerateName = s.namespace, job.Name+"-"
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	testbed.Must(s.t, s.bed.Client.Create(s.t.Context(), pod))
	s.playKubelet(pod.Name, func(status *corev1.PodStatus) {
		status.ContainerStatuses = []corev1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, State: state}}
	})
	return pod
}

func (s *service) finish(job *batchv1.Job, outcome batchv1.JobConditionType) {
	s.t.Helper()
	changeStatus(s, job.Name, func(job *batchv1.Job) {
		now, first := metav1.Now(), batchv1.JobFailureTarget
		if job.Status.StartTime = &now; outcome == batchv1.JobComplete {
			job.Status.CompletionTime, first = &now, batchv1.JobSuccessCriteriaMet
		}
		for _, kind := range []batchv1.JobConditionType{first, outcome} {
			job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
		}
	})
}

func exited(code int32, message string) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: message}}
}

func TestAOnceStepRunsBeforeAnyPodAndOnlyForANewVersion(t *testing.T) {
	s := cart(t).create(instances(3), with(migration))
	first := s.awaitJob()
	s.await(resource.LifecycleUpdateInProgress, "waiting for Job "+first.Name)
	testbed.Must(t, absent[appsv1.Deployment](s, "cart"))
	s.finish(first, batchv1.JobComplete)
	status := s.awaitReady(3)
	expect(t, "steps", []resource.InitStepStatus{{Name: "migrate", State: resource.StepComplete}}, status.Init)
	expect(t, "the instances' init containers", 0, len(s.pods()[0].Spec.InitContainers))
	selector := labels.SelectorFromSet(get[corev1.Service](s, "cart").Spec.Selector)
	expect(t, "that the Service selects the Job's pod", false, selector.Matches(labels.Set(first.Spec.Template.Labels)))

	s.apply(func(spec *resource.Spec) { spec.Restarts++ }).awaitReady(3)
	s.apply(instances(1)).awaitReady(1)
	second := s.apply(image("2")).awaitJob()
	s.awaitPods("2", 0)
	s.finish(second, batchv1.JobComplete)
	s.awaitReady(1)
	awaitGone[batchv1.Job](s, first.Name)

	s.apply(image("1")).awaitReady(1)
	expect(t, "Jobs, after a restart, a new count and a rollback", 2, s.jobsCreated())
	s.expectNoWriteAtRest()
}

func TestAFailedOnceStepRollsNothingUntilARestartSucceeds(t *testing.T) {
	s := cart(t).create(with(``))
	s.awaitReady(1)
	serving := s.podNames()

	s.set(paused(true)).apply(image("2"), with(migration)).await(resource.LifecyclePaused)
	s.awaitPods("1", 0)
	expect(t, "Jobs while paused", 0, s.jobsCreated())
	job := s.set(paused(false)).awaitJob()
	expect(t, "instances of the older version", len(serving), len(s.awaitPods("1", 1)))

	s.startPod(job, exited(1, "attempt 1 of 1: exit status 4"))
	s.finish(job, batchv1.JobFailed)
	s.await(resource.LifecycleFailed, "init step migrate failed: attempt 1 of 1")
	s.expectNoWriteAtRest()
	expect(t, "the image", "example.com/cart:1", s.deployment().Spec.Template.Spec.Containers[0].Image)

	lifecycles := s.recordLifecycles()
	s.finish(s.apply(func(spec *resource.Spec) { spec.Restarts++ }).awaitJob(job), batchv1.JobComplete)
	s.awaitReady(1)
	expect(t, "the second attempt", straightToReady, lifecycles(3))
}

func TestOnceStepsOfTwoVersionsNeverOverlap(t *testing.T) {
	s := cart(t).create(with(migration))
	refused := s.awaitJob()
	s.recordEvent(refused, "FailedCreate", `Error creating: pods "cart-x1" is forbidden: violates PodSecurity "restricted:latest"`, 1)
	s.await(resource.LifecycleFailed, "the pod is forbidden: violates PodSecurity")

	running := s.apply(image("2")).awaitJob(refused)
	s.startPod(running, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
	s.await(resource.LifecycleUpdateInProgress, "init step migrate is running")
	s.apply(image("3")).await(resource.LifecycleUpdateInProgress, "an earlier version's Job "+running.Name)
	expect(t, "Jobs so far", 2, s.jobsCreated())

	s.finish(running, batchv1.JobComplete)
	s.finish(s.awaitJob(running), batchv1.JobComplete)
	s.awaitReady(1)
}

const nightly = `port: null, schedule: {cron: "0 3 * * *", timezone: Europe/Helsinki}`

// startRun makes a Job from the CronJob. Runs of one second are ordered by name.
func (s *service) startRun(name string) *batchv1.Job {
	s.t.Helper()
	cronJob := get[batchv1.CronJob](s, s.name)
	job := &batchv1.Job{ObjectMeta: cronJob.Spec.JobTemplate.ObjectMeta, Spec: cronJob.Spec.JobTemplate.Spec}
	job.Namespace, job.Name = s.namespace, name
	job.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(cronJob, batchv1.SchemeGroupVersion.WithKind("CronJob"))}
	testbed.Must(s.t, s.bed.Client.Create(s.t.Context(), job))
	return job
}

func TestAScheduleTellsOfItsLastRun(t *testing.T) {
	s := cart(t).create(image("manual"), with(nightly))
	s.await(resource.LifecycleReady, "scheduled, not run")
	spec := get[batchv1.CronJob](s, "cart").Spec
	expect(t, "the CronJob", "0 3 * * * Europe/Helsinki Forbid", fmt.Sprint(spec.Schedule, " ", *spec.TimeZone, " ", spec.ConcurrencyPolicy))
	s.expectNoWriteAtRest()

	first := s.startRun("run-1")
	s.await(resource.LifecycleReady, "is running")
	s.startPod(first, exited(3, "no data"))
	s.finish(first, batchv1.JobFailed)
	run := s.await(resource.LifecycleUnavailable, "failed: container cart exited with code 3: no data").Schedule.LastRun
	expect(t, "the last run", "run-1 failed", fmt.Sprint(run.Job, " ", run.State))

	second := s.startRun("run-2")
	s.awaitStatus("the failure to stay on show", func(got resource.Status) bool {
		return got.Schedule.LastRun.Job == "run-2" && got.Lifecycle == resource.LifecycleUnavailable
	})
	s.finish(second, batchv1.JobComplete)
	s.await(resource.LifecycleReady, "succeeded")

	s.startPod(s.startRun("run-3"), corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}})
	s.await(resource.LifecycleReady, "cannot start: ErrImagePull")
	s.apply(image("2")).await(resource.LifecycleReady, "scheduled, not run")
	awaitGone[batchv1.Job](s, "run-3")

	s.set(paused(true), unrunnable).await(resource.LifecyclePaused)
	expect(t, "suspended", new(true), get[batchv1.CronJob](s, "cart").Spec.Suspend)
}

func TestARunThatIsStartedByHandIsReported(t *testing.T) {
	s := cart(t).create(image("manual"), with(nightly))
	s.await(resource.LifecycleReady, "scheduled, not run")
	command := manual.Read(t, "reference/workloads.md").Inline(t, "kubectl create job")
	s.bed.shell(t, strings.NewReplacer("rollup", "cart", "NAME", "now").Replace(command)+" --namespace "+s.namespace)
	expect(t, "the last run", "now", s.await(resource.LifecycleReady, "is running").Schedule.LastRun.Job)
}

func TestChangingKindDeletesNothingBeforeItsReplacementWorks(t *testing.T) {
	s := cart(t).create(with(``))
	s.awaitReady(1)
	serving := s.podNames()
	s.apply(with(`port: null, schedule: {cron: never}`)).await(resource.LifecycleFailed, "spec.schedule")
	s.awaitEndpoints(serving...)

	s.apply(with(nightly)).await(resource.LifecycleReady, "scheduled, not run")
	awaitGone[appsv1.Deployment](s, "cart")
	awaitGone[corev1.Service](s, "cart")

	run := s.startRun("run-1")
	s.apply(image("slow"), with(`schedule: null`)).await(resource.LifecycleUpdateInProgress, "0 of 1")
	expect(t, "suspended while no instance is ready", new(false), get[batchv1.CronJob](s, "cart").Spec.Suspend)
	s.apply(image("2")).awaitReady(1)
	awaitObject(s, "cart", "the end of new runs", func(c *batchv1.CronJob) bool { return *c.Spec.Suspend })
	s.finish(run, batchv1.JobComplete)
	awaitGone[batchv1.CronJob](s, "cart")
}
