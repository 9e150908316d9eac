package podtemplate

import (
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func (s Service) security() resource.Security { return ptr.Deref(s.Spec.Security, resource.Security{}) }

func (s Service) setSecurity(pod *corev1.PodTemplateSpec) {
	security, shared := s.security(), &corev1.PodSecurityContext{}
	pod.Spec.SecurityContext = shared
	if security.Restricted {
		shared.RunAsNonRoot = new(true)
		shared.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}
	if security.User != nil {
		id := int64(*security.User)
		shared.RunAsUser, shared.RunAsGroup, shared.FSGroup = new(id), new(id), new(id)
	}
	if security.ReadOnly {
		securityOf(workload(pod)).ReadOnlyRootFilesystem = new(true)
	}
	for _, capability := range security.Capabilities {
		granted := capabilitiesOf(workload(pod))
		granted.Add = append(granted.Add, corev1.Capability(capability))
	}
}

// restrict gives every container what the restricted level asks of each, also one that the
// patch added. It overrules nothing: a spec that says otherwise gets an error.
func (s Service) restrict(pod *corev1.PodTemplateSpec) error {
	if !s.security().Restricted {
		return nil
	}
	for _, c := range allContainers(&pod.Spec) {
		fill(&securityOf(c).AllowPrivilegeEscalation, new(false))
		if capabilities := capabilitiesOf(c); len(capabilities.Drop) == 0 {
			capabilities.Drop = []corev1.Capability{"ALL"}
		}
	}
	if err := CheckRestricted(pod); err != nil {
		return fmt.Errorf("security.restricted forbids %w", err)
	}
	return nil
}

// CheckBaseline returns what a pod has that Pod Security's baseline level forbids. Such a pod
// can take over its node.
func CheckBaseline(pod *corev1.PodTemplateSpec) error { return checkLevel(api.LevelBaseline, pod) }

// CheckRestricted returns what a pod has or lacks that Pod Security's restricted level forbids.
func CheckRestricted(pod *corev1.PodTemplateSpec) error { return checkLevel(api.LevelRestricted, pod) }

var evaluator = sync.OnceValues(func() (policy.Evaluator, error) { return policy.NewEvaluator(policy.DefaultChecks(), nil) })

func checkLevel(level api.Level, pod *corev1.PodTemplateSpec) error {
	checks, err := evaluator()
	if err != nil {
		return err
	}
	results := checks.EvaluatePod(api.LevelVersion{Level: level, Version: api.LatestVersion()}, &pod.ObjectMeta, &pod.Spec)
	if result := policy.AggregateCheckResults(results); !result.Allowed {
		return errors.New(result.ForbiddenDetail())
	}
	return nil
}

func securityOf(c *corev1.Container) *corev1.SecurityContext {
	fill(&c.SecurityContext, &corev1.SecurityContext{})
	return c.SecurityContext
}

func capabilitiesOf(c *corev1.Container) *corev1.Capabilities {
	fill(&securityOf(c).Capabilities, &corev1.Capabilities{})
	return c.SecurityContext.Capabilities
}
