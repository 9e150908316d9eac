package report

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// worstFirst decides which state a step shows when the pods differ.
var worstFirst = []resource.StepState{resource.StepFailed, resource.StepRunning, resource.StepPending, resource.StepComplete}

// stepsOf shows the init steps in the order in which they run: first those that run once, and
// then the others as they are in the instance that is furthest behind.
func stepsOf(service render.Service, found *Findings, instances []*corev1.Pod) []resource.InitStepStatus {
	steps := onceStepsOf(service, found)
	for i, step := range service.Spec.Init {
		if step.Once || service.Scheduled() {
			continue
		}
		worst := resource.InitStepStatus{State: resource.StepPending}
		for n, pod := range instances {
			seen := stepIn(pod, service.Pod().StepContainer(i))
			if n == 0 || slices.Index(worstFirst, seen.State) < slices.Index(worstFirst, worst.State) {
				worst = seen
			}
		}
		worst.Name = step.Name
		steps = append(steps, worst)
	}
	return steps
}

func onceStepsOf(service render.Service, found *Findings) (steps []resource.InitStepStatus) {
	job, pending := found.OnceJob(), found.OncePending(service)
	for i, step := range service.Spec.Init {
		if !step.Once {
			continue
		}
		status := resource.InitStepStatus{State: resource.StepPending}
		if !pending {
			status.State = resource.StepComplete
		} else if job != nil {
			status = stepIn(found.lastPodOf(job), service.Pod().StepContainer(i))
		}
		status.Name = step.Name
		steps = append(steps, status)
	}
	if !pending || job == nil || findStep(steps, resource.StepFailed) != nil {
		return steps
	}
	// A Job can also fail with no message from its runner, as when that is killed.
	if failure := found.jobFailure(job); failure != "" && len(steps) > 0 {
		step := cmp.Or(findStep(steps, resource.StepRunning), findStep(steps, resource.StepPending), &steps[len(steps)-1])
		step.State, step.Detail = resource.StepFailed, oneLine(failure)
	}
	return steps
}

func stepIn(pod *corev1.Pod, container string) resource.InitStepStatus {
	if isReady(pod) && jobOf(pod) == "" {
		return resource.InitStepStatus{State: resource.StepComplete}
	}
	var status corev1.ContainerStatus
	for _, candidate := range containersOf(pod) {
		if candidate.Name == container {
			status = candidate
		}
	}
	switch end := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); {
	case status.State.Terminated != nil && end.ExitCode == 0:
		return resource.InitStepStatus{State: resource.StepComplete}
	case end != nil && gaveUp(end):
		detail := cmp.Or(end.Message, fmt.Sprintf("exit status %d", end.ExitCode))
		return resource.InitStepStatus{State: resource.StepFailed, Detail: oneLine(detail)}
	case end != nil || status.State.Running != nil:
		return resource.InitStepStatus{State: resource.StepRunning}
	default:
		return resource.InitStepStatus{State: resource.StepPending}
	}
}

// gaveUp tells a runner that ran out of attempts from one that was killed or never
// started. Those get codes from 128 up, and count as any other failure of a container.
func gaveUp(end *corev1.ContainerStateTerminated) bool {
	return end.ExitCode > 0 && end.ExitCode < 128
}

func findStep(steps []resource.InitStepStatus, state resource.StepState) *resource.InitStepStatus {
	for i := range steps {
		if steps[i].State == state {
			return &steps[i]
		}
	}
	return nil
}

func describeStep(step *resource.InitStepStatus) string {
	switch {
	case step == nil:
		return ""
	case step.State == resource.StepFailed:
		return joined("init step "+step.Name+" failed", step.Detail)
	default:
		return fmt.Sprintf("init step %s is %s", step.Name, step.State)
	}
}
