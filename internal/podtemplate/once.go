package podtemplate

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// AnnotationOnce is on the templates of a service with steps that run once. It identifies the
// version that they run for.
const AnnotationOnce = "sorsa/once"

// onceContainers names the containers of the steps that run once, in order.
func (s Service) onceContainers() (names []string) {
	for i, step := range s.Spec.Init {
		if step.Once {
			names = append(names, s.StepContainer(i))
		}
	}
	return names
}

// markOnce identifies a version by all that shapes its pods, except restarts and what the
// platform adds. So a restart, a new count or an upgrade of the operator runs no step again.
func (s Service) markOnce(pod *corev1.PodTemplateSpec) error {
	spec := *s.Spec
	spec.Restarts = 0
	// The images only have to be the same each time.
	neutral, err := Service{Name: s.Name, Spec: &spec, Platform: Platform{SidecarImage: "-", RunnerImage: "-"}}.whole()
	pod.Annotations[AnnotationOnce] = Fingerprint(neutral)
	return err
}

// splitOnce takes the steps that run once out of a template, and returns the template of the
// Job that runs them. That has the same volumes, account and placement, but of the other
// containers only those that a step may need and that let a Job finish.
func (s Service) splitOnce(pod *corev1.PodTemplateSpec) (*corev1.PodTemplateSpec, error) {
	names := s.onceContainers()
	isOnce := func(c corev1.Container) bool { return slices.Contains(names, c.Name) }
	job := pod.DeepCopy()
	var before, steps []corev1.Container
	for _, c := range job.Spec.InitContainers {
		isSidecar := ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		if isOnce(c) {
			steps = append(steps, c)
		} else if isSidecar || c.Name == s.ownName(SchemaName) || c.Name == s.ownName(runnerName) {
			before = append(before, c)
		}
	}
	if len(steps) != len(names) {
		return nil, errors.New("pod: an init step must stay among the initContainers")
	}
	last := len(steps) - 1
	job.Spec.InitContainers, job.Spec.Containers = slices.Concat(before, steps[:last]), steps[last:]
	job.Spec.RestartPolicy, job.Spec.TopologySpreadConstraints = corev1.RestartPolicyNever, nil

	// The Job's pod is no instance. With another name, the service's selector does not match it.
	// With a gate that nothing opens it is never ready, so no other Service sends it requests.
	job.Labels[resource.LabelName] = Suffixed(s.Name, "-once")
	delete(job.Labels, labelFormation)
	job.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "sorsa/instance"}}

	pod.Spec.InitContainers = slices.DeleteFunc(pod.Spec.InitContainers, isOnce)
	if len(names) == len(s.Spec.Init) {
		// No step is left for the runner, and without it an upgrade of the operator replaces no pod.
		pod.Spec.InitContainers = slices.DeleteFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == s.ownName(runnerName) })
	}
	return job, nil
}
