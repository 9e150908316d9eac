package podtemplate

import (
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// The keys of a service's credentials, which its pods get as variables.
const (
	EnvDatabase = "ANKKA_DB_"
	KeyHost     = EnvDatabase + "HOST"
	KeyPort     = EnvDatabase + "PORT"
	KeyName     = EnvDatabase + "NAME"
	KeyUser     = EnvDatabase + "USER"
	KeyPassword = EnvDatabase + "PASSWORD"
)

const (
	// SchemaName names the ConfigMap with ankka's SQL, its volume, and the step that applies it.
	SchemaName        = "ankka-schema"
	schemaDir         = "/schema"
	envSchemaPassword = "PGPASSWORD"
	// schemaLock makes instances that start together apply the schema one at a time.
	schemaLock = "--command=SELECT pg_advisory_xact_lock(hashtext('" + SchemaName + "'))"
)

// ProvisionsDatabase tells whether the service wants a database from the platform.
func (s Service) ProvisionsDatabase() bool {
	byDefault := !s.plain() || s.Spec.Database == resource.DatabasePlatform
	return ptr.Deref(s.Spec.ProvisionDatabase, byDefault) && s.Spec.Hosting != resource.HostingWeb &&
		(s.Spec.Database == "" || s.Spec.Database == resource.DatabasePlatform)
}

// AppliesSchema tells whether the service's pods start with ankka's schema step.
func (s Service) AppliesSchema() bool {
	return s.ProvisionsDatabase() && len(s.Platform.Schema) > 0
}

// CredentialsName is the name of the Secret with the service's database credentials.
func (s Service) CredentialsName() string { return s.Name + "-db" }

func (s Service) setDatabase(pod *corev1.PodTemplateSpec) {
	if s.ProvisionsDatabase() {
		c := serving(pod)
		c.EnvFrom = append(c.EnvFrom, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: named(s.CredentialsName())}})
	}
}

// setCurrentPassword makes the pods read the key of the credentials that CloudNativePG reads,
// which is the one that is rotated. The key KeyPassword keeps the first password for ever.
//
// It comes after the template's ID is made, so that it is no reason to replace older pods.
func (s Service) setCurrentPassword(pod *corev1.PodTemplateSpec) {
	s.forCredentials(pod, corev1.BasicAuthPasswordKey, func(c *corev1.Container) {
		// First, so that other variables can cite it.
		c.Env = slices.Insert(slices.Clone(c.Env), 0, secretVar(KeyPassword, s.CredentialsName(), corev1.BasicAuthPasswordKey))
	})
}

// KeepFirstPassword takes setCurrentPassword back if the live template differs only by lacking it,
// as one from release 7db6b42 does. Such pods get it when something else replaces them.
func (s Service) KeepFirstPassword(pod, live *corev1.PodTemplateSpec) {
	isCurrent := slices.ContainsFunc(live.Spec.Containers, func(c corev1.Container) bool {
		return len(c.Env) > 0 && c.Env[0].Name == KeyPassword
	})
	if ID(pod) == ID(live) && !isCurrent {
		s.forCredentials(pod, KeyPassword, func(c *corev1.Container) { c.Env = c.Env[1:] })
	}
}

// forCredentials points the schema step at a key, and edits each container that gets all the credentials.
func (s Service) forCredentials(pod *corev1.PodTemplateSpec, key string, edit func(*corev1.Container)) {
	if !s.ProvisionsDatabase() {
		return
	}
	for _, c := range allContainers(&pod.Spec) {
		if s.HasCredentials(*c) {
			edit(c)
		}
		for i, v := range c.Env {
			if v.Name == envSchemaPassword && slices.Contains(c.Command, schemaLock) {
				c.Env[i] = secretVar(v.Name, s.CredentialsName(), key)
			}
		}
	}
}

// HasCredentials tells whether a container gets the service's credentials as variables.
func (s Service) HasCredentials(c corev1.Container) bool {
	return slices.ContainsFunc(c.EnvFrom, func(from corev1.EnvFromSource) bool {
		return from.SecretRef != nil && from.SecretRef.Name == s.CredentialsName() && from.Prefix == ""
	})
}

func (s Service) setSchemaStep(pod *corev1.PodTemplateSpec) {
	if !s.AppliesSchema() {
		return
	}
	c := s.ownContainer(SchemaName, s.Platform.SchemaImage)
	c.Command = []string{"psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--single-transaction", schemaLock}
	for _, file := range slices.Sorted(maps.Keys(s.Platform.Schema)) {
		c.Command = append(c.Command, "--file="+path.Join(schemaDir, file))
	}
	secret := s.CredentialsName()
	c.Env = []corev1.EnvVar{
		secretVar("PGHOST", secret, KeyHost),
		secretVar("PGPORT", secret, KeyPort),
		secretVar("PGDATABASE", secret, KeyName),
		secretVar("PGUSER", secret, KeyUser),
		secretVar(envSchemaPassword, secret, KeyPassword),
	}
	c.VolumeMounts = []corev1.VolumeMount{{Name: SchemaName, MountPath: schemaDir, ReadOnly: true}}
	c.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
	addVolume(pod, SchemaName, corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: named(SchemaName)}})
}
