package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

var start = time.Date(2026, 1, 9, 12, 0, 0, 0, time.UTC)

// scene is a service that wants two instances of the template "new", and its surroundings.
type scene struct {
	t       *testing.T
	service render.Service
	Findings
}

func newScene(t *testing.T, pods ...corev1.Pod) *scene {
	return &scene{
		t:        t,
		service:  render.Service{AnkkaService: &resource.AnkkaService{Spec: resource.Spec{Generation: 1}}},
		Findings: Findings{Now: start, Template: "new", Containers: []string{"cart", "migrate"}, Replicas: 2, Deployment: &appsv1.Deployment{}, Pods: pods},
	}
}

func (s *scene) at(elapsed time.Duration) *scene {
	s.Now = start.Add(elapsed)
	return s
}

func (s *scene) rolledOut() *scene {
	s.Deployment.Status = appsv1.DeploymentStatus{Replicas: 2, UpdatedReplicas: 2, AvailableReplicas: 2}
	return s
}

// reads reports and stores the status. It also checks that a second report would change nothing.
func (s *scene) reads(lifecycle resource.Lifecycle, detail string) Report {
	s.t.Helper()
	report := Of(s.service, s.Findings)
	if got := report.Status; got.Lifecycle != lifecycle || !strings.Contains(got.Detail, detail) {
		s.t.Errorf("after %s got %s (%s), want %s (%s)", s.Now.Sub(start), got.Lifecycle, got.Detail, lifecycle, detail)
	}
	s.service.Status = report.Status
	later := s.Findings
	later.Now = s.Now.Add(time.Millisecond)
	if diff := cmp.Diff(report.Status, Of(s.service, later).Status); diff != "" {
		s.t.Errorf("a repeated report differs:\n%s", diff)
	}
	return report
}

func pod(template string, containers ...corev1.ContainerStatus) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(start), Annotations: map[string]string{podtemplate.AnnotationID: template}},
		Status:     corev1.PodStatus{ContainerStatuses: containers},
	}
}

func ready(template string) corev1.Pod {
	p := pod(template)
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return p
}

func waiting(reason string) corev1.ContainerStatus {
	return corev1.ContainerStatus{Name: "cart", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}
}

func crashed(times, code int32, message string) corev1.ContainerStatus {
	c := waiting(crashLoop)
	c.RestartCount = times - 1
	c.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: code, Message: message, FinishedAt: metav1.NewTime(start)}
	return c
}

func restarted(c corev1.ContainerStatus) corev1.ContainerStatus {
	c.RestartCount++
	c.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	return c
}

const (
	up       = resource.LifecycleReady
	updating = resource.LifecycleUpdateInProgress
	down     = resource.LifecycleFailed
)

func TestReadyNeedsEverySourceToAgree(t *testing.T) {
	newScene(t, ready("new"), ready("new")).rolledOut().reads(up, "")
	for name, spoil := range map[string]func(*scene){
		"a Deployment not yet observed": func(s *scene) { s.Deployment.Generation = 2 },
		"an old pod left":               func(s *scene) { s.Deployment.Status.Replicas = 3 },
		"too few updated":               func(s *scene) { s.Deployment.Status.UpdatedReplicas = 1 },
		"too few available":             func(s *scene) { s.Deployment.Status.AvailableReplicas = 1 },
		"a pod of another template":     func(s *scene) { s.Pods[1] = ready("old") },
		"a pod being deleted":           func(s *scene) { s.Pods[1].DeletionTimestamp = new(metav1.NewTime(start)) },
		"an evicted pod":                func(s *scene) { s.Pods[1].Status.Phase = corev1.PodFailed },
		"a write that failed":           func(s *scene) { s.Obstacle = &Obstacle{Reason: ReasonRetrying} },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, ready("new"), ready("new")).rolledOut()
			spoil(s)
			s.reads(updating, "")
		})
	}
}

func TestWhatCountsAsFailure(t *testing.T) {
	unschedulable := pod("new")
	unschedulable.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable"}}
	pulling := pod("new", waiting("ErrImagePull"))
	for name, tc := range map[string]struct {
		pods   []corev1.Pod
		want   resource.Lifecycle
		detail string
	}{
		"booting":                  {[]corev1.Pod{pod("new", waiting("ContainerCreating"))}, updating, "0 of 2"},
		"no room yet":              {[]corev1.Pod{unschedulable}, updating, "Unschedulable"},
		"two crashes":              {[]corev1.Pod{pod("new", crashed(2, 1, ""))}, updating, "CrashLoopBackOff"},
		"two crashes and a try":    {[]corev1.Pod{pod("new", restarted(crashed(2, 1, "")))}, updating, "CrashLoopBackOff"},
		"three crashes":            {[]corev1.Pod{pod("new", crashed(3, 7, "no config"))}, down, "container cart exited with code 7: no config"},
		"three crashes and a try":  {[]corev1.Pod{pod("new", restarted(crashed(3, 1, "")))}, down, "CrashLoopBackOff"},
		"three between two pods":   {[]corev1.Pod{pod("new", crashed(2, 1, "")), pod("new", crashed(1, 1, ""))}, down, "CrashLoopBackOff"},
		"an older version's":       {[]corev1.Pod{pod("old", crashed(9, 1, ""))}, updating, "0 of 2"},
		"one pull, for three pods": {[]corev1.Pod{pulling, pulling, pulling}, updating, "ErrImagePull"},
		"a name that cannot work":  {[]corev1.Pod{pod("new", waiting("InvalidImageName"))}, down, "InvalidImageName"},
	} {
		t.Run(name, func(t *testing.T) { newScene(t, tc.pods...).reads(tc.want, tc.detail) })
	}
}

func TestAStuckContainerFailsWithTime(t *testing.T) {
	s := newScene(t, pod("new", waiting("CreateContainerConfigError")))
	for _, want := range []time.Duration{10 * time.Second, 20 * time.Second} {
		s.Now = s.reads(updating, "CreateContainerConfigError").Recheck
		if got := s.Now.Sub(start); got != want {
			t.Errorf("got a recheck after %s, want %s", got, want)
		}
	}
	s.reads(down, "CreateContainerConfigError")
}

func TestBeingStuckCountsFromTheFirstErrorOfThisGeneration(t *testing.T) {
	s := newScene(t, pod("new", waiting("ContainerCreating")))
	s.reads(updating, "0 of 2")
	s.Pods[0] = pod("new", waiting("ErrImagePull"))
	s.at(2*time.Minute).reads(updating, "ErrImagePull") // A slow pull has broken off once.

	s.Pods[0] = pod("new", waiting("ContainerCreating"))
	s.reads(updating, "0 of 2")
	s.Pods[0] = pod("new", waiting("CreateContainerConfigError"))
	s.at(3*time.Minute).reads(updating, "CreateContainerConfigError")
	s.at(3*time.Minute+2*stuckPeriod).reads(down, "CreateContainerConfigError")

	s.service.Spec.Generation++ // The Secret is there now, and the kubelet has yet to try again.
	s.at(4*time.Minute).reads(updating, "CreateContainerConfigError")
	s.at(4*time.Minute+2*stuckPeriod).reads(down, "CreateContainerConfigError")
}

func TestACountThatAdmissionOverrules(t *testing.T) {
	s := newScene(t, ready("new"), ready("new")).rolledOut()
	s.Deployment.Spec.Replicas = new(int32(2))
	s.Replicas = 3
	s.reads(updating, "2 of 3")
	s.Replicas = 1
	if got := s.reads(up, "").Status.DesiredInstances; got != 2 {
		t.Errorf("got %d desired instances, want the 2 that the policy asks for", got)
	}
	s.Replicas, s.service.Spec.Paused = 0, true
	s.reads(updating, "admission policies")
}

func TestGoingBackIsNotChargedWithAPodsOldRestarts(t *testing.T) {
	newScene(t, ready("new"), pod("new", restarted(crashed(9, 1, "")))).at(time.Hour).reads(updating, "1 of 2")
}

func TestTheDeadlineCountsFromTheLastProgressOfThisGeneration(t *testing.T) {
	s := newScene(t, pod("new"), pod("new"))
	s.Deployment.Status.Conditions = []appsv1.DeploymentCondition{
		{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse, Reason: "ProgressDeadlineExceeded"},
	}
	s.reads(updating, "")
	s.Pods[0] = ready("new")
	s.Pods[0].Status.Conditions[0].LastTransitionTime = metav1.NewTime(start.Add(5 * time.Minute))
	s.Now = s.at(15*time.Minute).reads(updating, "").Recheck
	s.reads(down, "no progress for 10m0s: 1 of 2")

	s.service.Spec.Generation++
	s.reads(updating, "")
}

func TestWaitingForADatabaseDoesNotUseUpTheRolloutsTime(t *testing.T) {
	s := newScene(t)
	s.Obstacle = &Obstacle{Reason: ReasonWaitingForDatabase, Message: "waiting"}
	s.Now = s.reads(updating, "waiting").Recheck
	s.reads(down, "no progress for 10m0s: waiting")
	s.Obstacle = nil
	s.at(time.Hour).reads(updating, "0 of 2")
}

func TestAVersionThatHasWorkedNeverFails(t *testing.T) {
	s := newScene(t, ready("new"), ready("new")).rolledOut()
	s.reads(up, "")
	s.Pods[0] = pod("new", crashed(9, 1, ""))
	s.at(time.Hour).reads(resource.LifecyclePartiallyReady, "CrashLoopBackOff")
	s.Pods = s.Pods[:1]
	s.service.Spec.Generation++
	s.at(2*time.Hour).reads(resource.LifecycleUnavailable, "CrashLoopBackOff")
}

func TestPausedWaitsForTheCountToBeZero(t *testing.T) {
	s := newScene(t, ready("new"))
	s.service.Spec.Paused, s.Obstacle = true, &Obstacle{Reason: ReasonRetrying, Message: "forbidden"}
	s.Deployment.Spec.Replicas = new(int32(2))
	s.reads(updating, "forbidden")
	s.Deployment.Spec.Replicas = new(int32(0))
	s.reads(resource.LifecyclePaused, "")
}

func TestAStepShowsItsWorstStateAndAKillIsNotItsFailure(t *testing.T) {
	for code, want := range map[int32]resource.StepState{1: resource.StepFailed, 137: resource.StepRunning} {
		step := crashed(1, code, "")
		step.Name = "migrate"
		s := newScene(t, ready("new"), pod("new"), pod("new"))
		s.Pods[1].Status.InitContainerStatuses = []corev1.ContainerStatus{step}
		s.service.Spec.Init = []resource.InitStep{{Name: "migrate"}}
		if got := Of(s.service, s.Findings).Status; got.Init[0].State != want || (got.Lifecycle == down) != (code == 1) {
			t.Errorf("exit code %d: got %s and %s, want the step %s", code, got.Lifecycle, got.Init[0].State, want)
		}
	}
}

func TestAPodsWordsBecomeOneShortPlainLine(t *testing.T) {
	s := newScene(t, pod("new", crashed(3, 1, "a\r\n\x1b[2Jb\u202e "+strings.Repeat("ä", 4000))))
	if detail := s.reads(down, "code 1: a [2Jb ää").Status.Detail; len(detail) > 1000 || !strings.HasSuffix(detail, "ä…") {
		t.Errorf("got %d bytes: %q", len(detail), detail)
	}
}

func TestTheGatewaysVerdict(t *testing.T) {
	const ok = "Accepted=True ResolvedRefs=True"
	for _, tc := range []struct {
		gateway    gatewayv1.ObjectName
		generation int64
		conditions string
		want       string
	}{
		{"ankka", 2, ok, "accepted"},
		{"ankka", 2, ok + " PartiallyInvalid=False", "accepted"},
		{"ankka", 1, ok, "pending"},
		{"other", 2, ok, "pending"},
		{"ankka", 2, "Accepted=True", "pending"},
		{"ankka", 2, "Accepted=Unknown ResolvedRefs=True", "pending"},
		{"ankka", 1, "Accepted=False", "pending"},
		{"ankka", 2, "Accepted=True ResolvedRefs=False", "rejected: ResolvedRefsReason"},
		{"ankka", 2, ok + " PartiallyInvalid=True", "rejected: PartiallyInvalidReason"},
	} {
		route := &gatewayv1.HTTPRoute{ObjectMeta: metav1.ObjectMeta{Generation: 2}}
		namespace := new(gatewayv1.Namespace("ankka-gateway"))
		route.Spec.ParentRefs = []gatewayv1.ParentReference{{Namespace: namespace, Name: "ankka"}}
		parent := gatewayv1.RouteParentStatus{ParentRef: gatewayv1.ParentReference{Namespace: namespace, Name: tc.gateway}}
		for text := range strings.FieldsSeq(tc.conditions) {
			kind, status, _ := strings.Cut(text, "=")
			parent.Conditions = append(parent.Conditions,
				metav1.Condition{Type: kind, Status: metav1.ConditionStatus(status), Reason: kind + "Reason", ObservedGeneration: tc.generation})
		}
		route.Status.Parents = []gatewayv1.RouteParentStatus{parent}
		if got := parentState(route, route.Spec.ParentRefs[0]); got != tc.want {
			t.Errorf("%s: got %s", fmt.Sprint(tc), got)
		}
	}
}

func TestTheWaitAfterARefusalGrowsWithinBounds(t *testing.T) {
	s := newScene(t)
	s.Obstacle = &Obstacle{Reason: ReasonCannotRun, Message: "invalid", Permanent: true}
	for _, seconds := range []time.Duration{5, 5, 10, 20, 40, 60, 60} {
		status := s.reads(down, "invalid").Status
		next := NextAttempt(&status, s.Now)
		if got := next.Sub(s.Now); got != seconds*time.Second {
			t.Errorf("after %s got a wait of %s, want %s", s.Now.Sub(start), got, seconds*time.Second)
		}
		s.Now = next
	}
}

func TestOnlyTheWantedVersionsOwnRefusalFailsIt(t *testing.T) {
	const security, quota = `forbidden: violates PodSecurity "restricted:latest"`, "forbidden: exceeded quota: pods"
	for _, tc := range []struct {
		template, message string
		want              resource.Lifecycle
		detail            string
	}{{"new", security, down, security}, {"old", security, updating, "0 of 2"}, {"new", quota, updating, quota}} {
		s := newScene(t)
		set := appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(1)), Template: corev1.PodTemplateSpec{ObjectMeta: pod(tc.template).ObjectMeta}}}
		set.Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Message: tc.message}}
		s.ReplicaSets = []appsv1.ReplicaSet{set}
		s.reads(tc.want, tc.detail)
	}
}

func TestWithoutEventsOnlyARefusedPullFailsWithTime(t *testing.T) {
	for _, tc := range []struct {
		reason, message string
		want            resource.Lifecycle
	}{{pullBackOff, "not found", down}, {pullBackOff, "i/o timeout", updating}, {pullFailed, "not found", updating}} {
		container := waiting(tc.reason)
		container.State.Waiting.Message = tc.message
		s := newScene(t, pod("new", container))
		s.Events = map[types.UID][]corev1.Event{s.Pods[0].UID: nil}
		s.reads(updating, tc.reason)
		s.at(time.Minute).reads(tc.want, tc.reason)
	}
}

func TestAContainersMessageIsLeftOutWhereItCouldHoldASealedValue(t *testing.T) {
	s := newScene(t, pod("new", crashed(3, 1, "bad key hunter2")))
	s.service.Spec.Env = []resource.EnvVar{{Name: "KEY", Sealed: "x"}}
	s.Pods[0].Annotations[podtemplate.AnnotationStored], _ = s.service.Pod().Sealed()
	if detail := s.reads(down, "exited with code 1").Status.Detail; strings.Contains(detail, "hunter2") {
		t.Errorf("got %q", detail)
	}
}

func TestARunThatCannotStartNeedsAttentionAfterAWhile(t *testing.T) {
	s := newScene(t, pod("new", waiting("CreateContainerConfigError")))
	s.service.Spec.Schedule, s.Deployment = &resource.Cron{}, nil
	run := batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "run", CreationTimestamp: metav1.NewTime(start)}}
	run.Annotations = s.service.CronJob().Spec.JobTemplate.Annotations
	s.Jobs, s.Pods[0].Labels = []batchv1.Job{run}, map[string]string{batchv1.JobNameLabel: "run"}
	s.Now = s.reads(up, "cannot start: CreateContainerConfigError").Recheck
	s.reads(resource.LifecycleUnavailable, "cannot start")
	s.service.Generation++
	s.reads(up, "scheduled, not run")
}

func TestAOnceStepFailsAtTheDeadlineAndTheRolloutThenGetsItsOwnTime(t *testing.T) {
	s := newScene(t)
	s.OnceVersion, s.Obstacle = "v2", &Obstacle{Reason: ReasonWaitingForOnce, Message: "waiting"}
	s.Now = s.reads(updating, "waiting").Recheck
	s.reads(down, "no progress for 10m0s: waiting")
	s.Obstacle = nil
	s.at(time.Hour).reads(updating, "0 of 2")
}
