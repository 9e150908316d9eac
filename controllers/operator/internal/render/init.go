package render

import (
	"maps"
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	// programPath is where the runner's image keeps this program.
	programPath = "/usr/local/bin/sorsa-operator"

	runnerVolume = "sorsa-runner"
	runnerDir    = "/.sorsa"
	runnerPath   = runnerDir + "/runner"

	schemaName = "ankka-schema"
	schemaDir  = "/schema"
	// schemaLock makes instances that start together apply the schema one at a time.
	schemaLock = "SELECT pg_advisory_xact_lock(hashtext('" + schemaName + "'))"
)

// StepContainer returns the name of the container that runs the i-th init step. It is the
// step's own, unless another container of the pod may have that.
func (s Service) StepContainer(i int) string {
	name := s.Spec.Init[i].Name
	if name == s.Name || name == s.processName() || name == s.ownContainer(runnerVolume) || name == s.ownContainer(schemaName) {
		return suffixed(name, "-step-"+strconv.Itoa(i+1))
	}
	return name
}

// ownContainer names a container that the operator adds.
func (s Service) ownContainer(name string) string {
	if name == s.Name {
		return name + "-0"
	}
	return name
}

// initContainers returns the schema step, then a step that copies the runner into the pod,
// then the service's own steps, each under that runner.
func (s Service) initContainers(workload corev1.Container) []corev1.Container {
	var containers []corev1.Container
	if s.AppliesSchema() {
		containers = append(containers, s.schemaContainer())
	}
	if len(s.Spec.Init) == 0 {
		return containers
	}
	mounts := []corev1.VolumeMount{{Name: runnerVolume, MountPath: runnerDir}}
	install := container(s.ownContainer(runnerVolume), s.Platform.RunnerImage, s.size())
	install.Command = []string{programPath, "init-step", "install", runnerPath}
	install.VolumeMounts, install.SecurityContext = mounts, unprivileged()
	containers = append(containers, install)

	// A step joins no cluster, and the value would tie the step to the count of instances.
	env := slices.DeleteFunc(slices.Clone(workload.Env), func(v corev1.EnvVar) bool { return v.Name == envContactPoints })
	for i, step := range s.Spec.Init {
		c := container(s.StepContainer(i), workload.Image, s.size())
		c.Env, c.EnvFrom, c.VolumeMounts = env, workload.EnvFrom, mounts
		c.Command, c.Args = runnerCommand(step, &c), step.Command
		containers = append(containers, c)
	}
	return containers
}

func runnerCommand(step resource.InitStep, c *corev1.Container) []string {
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
		command = append(command, "--redact="+keyPassword)
	}
	return append(command, "--")
}

func (s Service) schemaContainer() corev1.Container {
	c := container(s.ownContainer(schemaName), s.Platform.SchemaImage, s.size())
	c.Command = []string{"psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--single-transaction", "--command=" + schemaLock}
	for _, file := range slices.Sorted(maps.Keys(s.Platform.Schema)) {
		c.Command = append(c.Command, "--file="+path.Join(schemaDir, file))
	}
	secret := s.CredentialsName()
	c.Env = []corev1.EnvVar{
		secretVar("PGHOST", secret, keyHost),
		secretVar("PGPORT", secret, keyPort),
		secretVar("PGDATABASE", secret, keyName),
		secretVar("PGUSER", secret, keyUser),
		secretVar("PGPASSWORD", secret, keyPassword),
	}
	c.VolumeMounts = []corev1.VolumeMount{{Name: schemaName, MountPath: schemaDir, ReadOnly: true}}
	c.SecurityContext = unprivileged()
	c.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	return c
}

func (s Service) initVolumes() []corev1.Volume {
	var volumes []corev1.Volume
	if s.AppliesSchema() {
		volumes = append(volumes, corev1.Volume{Name: schemaName, VolumeSource: corev1.VolumeSource{
			ConfigMap: &corev1.ConfigMapVolumeSource{
				LocalObjectReference: corev1.LocalObjectReference{Name: schemaName},
				DefaultMode:          new(corev1.ConfigMapVolumeSourceDefaultMode),
			},
		}})
	}
	if len(s.Spec.Init) > 0 {
		volumes = append(volumes, corev1.Volume{Name: runnerVolume, VolumeSource: corev1.VolumeSource{
			EmptyDir: &corev1.EmptyDirVolumeSource{},
		}})
	}
	return volumes
}

func unprivileged() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsNonRoot:             new(true),
		RunAsUser:                new(int64(65532)),
		ReadOnlyRootFilesystem:   new(true),
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}
