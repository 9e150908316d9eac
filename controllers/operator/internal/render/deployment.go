package render

import (
	"cmp"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	defaultDeadlineSeconds  = 600
	defaultFailureThreshold = 3
	// keptReplicaSets is low because going back is done in Git, not by kubectl.
	keptReplicaSets = 2

	// annotationRevision belongs to the Deployment controller. Users copy it into a spec along
	// with other annotations, and that controller and the operator would then overwrite each other for ever.
	annotationRevision = "deployment.kubernetes.io/revision"
)

// Live is what a rendering may depend on besides the spec.
type Live struct {
	Now time.Time
	// Deployment is nil if the service has none yet.
	Deployment *appsv1.Deployment
}

// Deployment returns the service's Deployment. The service must have passed Check.
func (s Service) Deployment(live Live) *appsv1.Deployment {
	template := s.pods().Main
	if s.Spec.Hosting != resource.HostingContainer {
		setContactPoints(&template, s.contactPoints(podtemplate.ID(&template), live.Deployment))
	}
	if live.Deployment != nil {
		s.Pod().KeepFirstPassword(&template, &live.Deployment.Spec.Template)
	}
	unavailable, extra := s.pace()
	return &appsv1.Deployment{
		ObjectMeta: s.workloadMeta(s.Name),
		Spec: appsv1.DeploymentSpec{
			Replicas: new(s.Replicas(live)),
			Selector: &metav1.LabelSelector{MatchLabels: s.Selector()},
			Template: template,
			Strategy: appsv1.DeploymentStrategy{
				Type: appsv1.RollingUpdateDeploymentStrategyType,
				RollingUpdate: &appsv1.RollingUpdateDeployment{
					MaxUnavailable: new(intstr.FromInt32(narrow(unavailable))),
					MaxSurge:       new(intstr.FromInt32(narrow(extra))),
				},
			},
			RevisionHistoryLimit:    new(int32(keptReplicaSets)),
			ProgressDeadlineSeconds: new(s.deadlineSeconds()),
		},
	}
}

// workloadMeta is the metadata of a Deployment or a CronJob.
func (s Service) workloadMeta(name string) metav1.ObjectMeta {
	meta := s.stampedMeta(name)
	annotations := overlay(s.Spec.Annotations)
	delete(annotations, annotationRevision)
	annotate(&meta, annotations)
	return meta
}

// Budget returns the PodDisruptionBudget for a number of instances, and whether they should have one.
func (s Service) Budget(replicas int32) (budget *policyv1.PodDisruptionBudget, wanted bool) {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: s.ownedMeta(s.Name),
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:       &metav1.LabelSelector{MatchLabels: s.Selector()},
			MaxUnavailable: new(intstr.FromInt32(1)),
			// Otherwise a service that crashes would block the draining of its nodes.
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}, replicas >= 2 && !s.Scheduled()
}

// Deadline is how long a rollout may go without progress.
func (s Service) Deadline() time.Duration {
	return time.Duration(s.deadlineSeconds()) * time.Second
}

// FailureThreshold is how many failures of new instances fail a rollout.
func (s Service) FailureThreshold() int {
	return cmp.Or(s.rollout().FailureThreshold, defaultFailureThreshold)
}

func (s Service) deadlineSeconds() int32 {
	return narrow(cmp.Or(s.Spec.ProgressDeadlineSeconds, defaultDeadlineSeconds))
}

func (s Service) pace() (unavailable, extra int) {
	return ptr.Deref(s.rollout().MaxUnavailable, 0), ptr.Deref(s.rollout().MaxExtra, 1)
}

func (s Service) rollout() resource.Rollout {
	return ptr.Deref(s.Spec.Rollout, resource.Rollout{})
}

// contactPoints is how many instances must find each other before they form a cluster.
//
// It follows the instance count, yet sits in the pod template, and scaling must replace no
// pod. Only an instance with no cluster to join acts on it. So the live value stays for as
// long as some instance is ready and nothing else replaces the pods.
func (s Service) contactPoints(templateID string, live *appsv1.Deployment) string {
	if live != nil && live.Status.ReadyReplicas > 0 && podtemplate.ID(&live.Spec.Template) == templateID {
		if v := contactPointsVar(&live.Spec.Template); v != nil && (v.Value == "1" || v.Value == "2") {
			return v.Value
		}
	}
	return strconv.Itoa(min(s.minInstances(), 2))
}

func setContactPoints(template *corev1.PodTemplateSpec, value string) {
	if v := contactPointsVar(template); v != nil {
		v.Value = value
	}
}

// contactPointsVar finds the variable's last definition, which is the one that counts.
func contactPointsVar(template *corev1.PodTemplateSpec) (last *corev1.EnvVar) {
	for _, container := range template.Spec.Containers {
		for i := range container.Env {
			if container.Env[i].Name == podtemplate.EnvContactPoints {
				last = &container.Env[i]
			}
		}
	}
	return last
}
