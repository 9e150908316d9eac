package podtemplate

import (
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// SetDefaults fills in what the API server would, so that a stored template equals its
// rendering and the operator can see that it has nothing to write. Kubernetes keeps its own
// defaulting in k8s.io/kubernetes, which is not meant to be imported. A default that is missing
// here costs one needless write each time that the operator starts.
func SetDefaults(pod *corev1.PodSpec) {
	fill(&pod.DeprecatedServiceAccount, pod.ServiceAccountName)
	fill(&pod.RestartPolicy, corev1.RestartPolicyAlways)
	fill(&pod.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	fill(&pod.DNSPolicy, corev1.DNSClusterFirst)
	fill(&pod.SchedulerName, corev1.DefaultSchedulerName)
	fill(&pod.SecurityContext, &corev1.PodSecurityContext{})
	for _, c := range allContainers(pod) {
		setContainerDefaults(c)
	}
	for i := range pod.Volumes {
		setVolumeDefaults(&pod.Volumes[i].VolumeSource)
	}
}

func setContainerDefaults(c *corev1.Container) {
	if tag, digest := ImageVersion(c.Image); tag == "latest" || tag+digest == "" {
		fill(&c.ImagePullPolicy, corev1.PullAlways)
	}
	fill(&c.ImagePullPolicy, corev1.PullIfNotPresent)
	fill(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	fill(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i := range c.Ports {
		fill(&c.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, v := range c.Env {
		if v.ValueFrom != nil && v.ValueFrom.FieldRef != nil {
			fill(&v.ValueFrom.FieldRef.APIVersion, "v1")
		}
	}
	for _, probe := range []*corev1.Probe{c.ReadinessProbe, c.LivenessProbe, c.StartupProbe} {
		if probe != nil {
			setProbeDefaults(probe)
		}
	}
}

// ImageVersion returns an image's tag and digest, each empty if it has none. A colon before the last slash belongs to a port.
func ImageVersion(image string) (tag, digest string) {
	name, digest, _ := strings.Cut(image, "@")
	_, tag, _ = strings.Cut(path.Base(name), ":")
	return tag, digest
}

func setProbeDefaults(probe *corev1.Probe) {
	fill(&probe.PeriodSeconds, 10)
	fill(&probe.TimeoutSeconds, 1)
	fill(&probe.SuccessThreshold, 1)
	fill(&probe.FailureThreshold, 3)
	if get := probe.HTTPGet; get != nil {
		fill(&get.Path, "/")
		fill(&get.Scheme, corev1.URISchemeHTTP)
	}
	if probe.GRPC != nil {
		fill(&probe.GRPC.Service, new(""))
	}
}

func setVolumeDefaults(volume *corev1.VolumeSource) {
	switch {
	case volume.ConfigMap != nil:
		fill(&volume.ConfigMap.DefaultMode, new(corev1.ConfigMapVolumeSourceDefaultMode))
	case volume.Secret != nil:
		fill(&volume.Secret.DefaultMode, new(corev1.SecretVolumeSourceDefaultMode))
	case volume.Projected != nil:
		fill(&volume.Projected.DefaultMode, new(corev1.ProjectedVolumeSourceDefaultMode))
	}
}

func fill[T comparable](field *T, value T) {
	var zero T
	if *field == zero {
		*field = value
	}
}

func allContainers(pod *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}
