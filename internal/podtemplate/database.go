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
	SchemaName = "ankka-schema"
	schemaDir  = "/schema"
	// schemaLock makes instances that start together apply the schema one at a time.
	schemaLock = "SELECT pg_advisory_xact_lock(hashtext('" + SchemaName + "'))"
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

func (s Service) setSchemaStep(pod *corev1.PodTemplateSpec) {
	if !s.AppliesSchema() {
		return
	}
	c := s.ownContainer(SchemaName, s.Platform.SchemaImage)
	c.Command = []string{"psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--single-transaction", "--command=" + schemaLock}
	for _, file := range slices.Sorted(maps.Keys(s.Platform.Schema)) {
		c.Command = append(c.Command, "--file="+path.Join(schemaDir, file))
	}
	secret := s.CredentialsName()
	c.Env = []corev1.EnvVar{
		secretVar("PGHOST", secret, KeyHost),
		secretVar("PGPORT", secret, KeyPort),
		secretVar("PGDATABASE", secret, KeyName),
		secretVar("PGUSER", secret, KeyUser),
		secretVar("PGPASSWORD", secret, KeyPassword),
	}
	c.VolumeMounts = []corev1.VolumeMount{{Name: SchemaName, MountPath: schemaDir, ReadOnly: true}}
	c.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
	addVolume(pod, SchemaName, corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: named(SchemaName)}})
}
