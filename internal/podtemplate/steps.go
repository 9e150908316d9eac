package podtemplate

import (
	"cmp"
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	// programPath is where the runner's image keeps sorsa-operator.
	programPath = "/usr/local/bin/sorsa-operator"

	runnerName = "sorsa-runner"
	runnerDir  = "/.sorsa"
	runnerPath = runnerDir + "/runner"
	// secretsDir is where a step's runner finds the values of envFrom, to keep them out of its messages.
	secretsDir = "/.sorsa-secrets"
)

// StepContainer returns the name of the container that runs the i-th init step. It is the
// step's own name, unless another container of the pod could have that.
func (s Service) StepContainer(i int) string {
	name := s.Spec.Init[i].Name
	if slices.Contains([]string{s.Name, s.ProcessName(), s.ownName(runnerName), s.ownName(SchemaName)}, name) {
		return Suffixed(name, "-step-"+strconv.Itoa(i+1))
	}
	return name
}

// ownName names a container that sorsa adds.
func (s Service) ownName(name string) string {
	if name == s.Name {
		return name + "-0"
	}
	return name
}

// ownContainer returns a container that sorsa adds. It meets Pod Security's restricted level.
func (s Service) ownContainer(name, image string) corev1.Container {
	c := container(s.ownName(name), image)
	c.Resources = s.size()
	c.SecurityContext = &corev1.SecurityContext{
		RunAsNonRoot:             new(true),
		RunAsUser:                new(int64(65532)),
		ReadOnlyRootFilesystem:   new(true),
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	return c
}

// setSteps adds a container that copies the runner into the pod, and then the service's
// init steps, each under that runner.
func (s Service) setSteps(pod *corev1.PodTemplateSpec) {
	if len(s.Spec.Init) == 0 {
		return
	}
	addVolume(pod, runnerName, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	install := s.ownContainer(runnerName, s.Platform.RunnerImage)
	install.Command = []string{programPath, "init-step", "install", runnerPath}
	install.VolumeMounts = []corev1.VolumeMount{{Name: runnerName, MountPath: runnerDir}}
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, install)

	secretMounts, secretPaths := s.secretFiles(pod)
	for i, step := range s.Spec.Init {
		like := workload(pod).DeepCopy()
		c := container(s.StepContainer(i), cmp.Or(step.Image, like.Image))
		// A step joins no cluster, and the value would tie the step to the count of instances.
		c.Env = slices.DeleteFunc(like.Env, func(v corev1.EnvVar) bool { return v.Name == EnvContactPoints })
		c.EnvFrom, c.Resources, c.SecurityContext = like.EnvFrom, s.size(), like.SecurityContext
		c.VolumeMounts = slices.Concat(install.VolumeMounts, like.VolumeMounts, secretMounts)
		c.Command, c.Args = runnerCommand(step, &c, secretPaths), step.Command
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
	}
}

// secretFiles returns the paths at which a step has secrets, and the mounts that some of
// those need. The operator cannot read the keys of a Secret in envFrom, so it cannot name
// the variables to the runner, and mounts the Secret instead.
func (s Service) secretFiles(pod *corev1.PodTemplateSpec) (mounts []corev1.VolumeMount, paths []string) {
	for _, at := range s.paths() {
		if file := s.Spec.Files[at]; file.Sealed != "" || file.Secret != "" {
			paths = append(paths, at)
		}
	}
	for i, source := range s.Spec.EnvFrom {
		if source.Secret != "" {
			name := "sorsa-env-" + strconv.Itoa(i)
			at := path.Join(secretsDir, name)
			addVolume(pod, name, secretVolume(source.Secret))
			mounts, paths = append(mounts, corev1.VolumeMount{Name: name, MountPath: at, ReadOnly: true}), append(paths, at)
		}
	}
	return mounts, paths
}

func runnerCommand(step resource.InitStep, c *corev1.Container, secretPaths []string) []string {
	command := []string{
		runnerPath, "init-step", "run",
		"--record=" + path.Join(runnerDir, c.Name+".failed"),
		"--retries=" + strconv.Itoa(step.Retries),
	}
	if step.Timeout != "" {
		command = append(command, "--timeout="+string(step.Timeout))
	}
	for _, v := range c.Env {
		if v.ValueFrom != nil && v.ValueFrom.SecretKeyRef != nil {
			command = append(command, "--redact="+v.Name)
		}
	}
	if len(c.EnvFrom) > 0 {
		command = append(command, "--redact="+KeyPassword)
	}
	for _, at := range secretPaths {
		command = append(command, "--redact-file="+at)
	}
	return append(command, "--")
}

func addVolume(pod *corev1.PodTemplateSpec, name string, source corev1.VolumeSource) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
}

func named(name string) corev1.LocalObjectReference { return corev1.LocalObjectReference{Name: name} }
