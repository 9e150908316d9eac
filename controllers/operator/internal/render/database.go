package render

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// DatabaseCluster is the name of the one PostgreSQL cluster of each project.
const DatabaseCluster = "ankka-db"

// annotationCreatedFor holds the UID of the resource that credentials were made for.
const annotationCreatedFor = "sorsa/created-for"

// CloudNativePG is the API that databases are asked of. Its objects are untyped here
// because its Go module would bring all of its dependencies for a dozen fields.
var CloudNativePG = schema.GroupVersion{Group: "postgresql.cnpg.io", Version: "v1"}

// The kinds of CloudNativePG that the operator uses.
const (
	KindCluster         = "Cluster"
	KindDatabaseRole    = "DatabaseRole"
	KindDatabase        = "Database"
	KindScheduledBackup = "ScheduledBackup"
)

// reservedNames cannot name a service's database or role: PostgreSQL has them, or
// CloudNativePG makes them in a new cluster.
var reservedNames = []string{"postgres", "template0", "template1", "public", "none", "app"}

// ProvisionsDatabase tells whether the service wants a database from the platform.
func (s Service) ProvisionsDatabase() bool { return s.Pod().ProvisionsDatabase() }

// SuppliesDatabase tells whether the service brings a database of its own.
func (s Service) SuppliesDatabase() bool {
	return !s.ProvisionsDatabase() && (s.Spec.Database == resource.DatabaseSupplied ||
		slices.ContainsFunc(s.Spec.Env, func(v resource.EnvVar) bool { return strings.HasPrefix(v.Name, podtemplate.EnvDatabase) }))
}

// AppliesSchema tells whether the service's pods start with ankka's schema step.
func (s Service) AppliesSchema() bool { return s.Pod().AppliesSchema() }

// DatabaseName is the name of the service's database and role in PostgreSQL.
func (s Service) DatabaseName() string {
	if slices.Contains(reservedNames, s.Name) {
		return s.Name + "_db" // No service's name has an underscore.
	}
	return s.Name
}

// CredentialsName is the name of the Secret that Credentials returns.
func (s Service) CredentialsName() string { return s.Pod().CredentialsName() }

// Credentials returns the Secret that both CloudNativePG and the service's pods read.
// Like every database object it has no owner, so that it outlives the service.
func (s Service) Credentials(password string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name:        s.CredentialsName(),
			Namespace:   s.Namespace,
			Labels:      overlay(s.Selector(), map[string]string{"cnpg.io/reload": "true"}),
			Annotations: map[string]string{annotationCreatedFor: string(s.UID)},
		},
		Type: corev1.SecretTypeBasicAuth,
		StringData: map[string]string{
			corev1.BasicAuthUsernameKey: s.DatabaseName(),
			corev1.BasicAuthPasswordKey: password,
			podtemplate.KeyHost:         DatabaseCluster + "-rw",
			podtemplate.KeyPort:         "5432",
			podtemplate.KeyName:         s.DatabaseName(),
			podtemplate.KeyUser:         s.DatabaseName(),
			// For ankka's operator, and pods that it or an earlier release made. See podtemplate.KeepFirstPassword.
			podtemplate.KeyPassword: password,
		},
	}
}

// Inherited tells whether credentials were left by an earlier service of this name.
func (s Service) Inherited(credentials metav1.Object) bool {
	// Timestamps have whole seconds, so they decide only for a Secret made elsewhere.
	if uid, ok := credentials.GetAnnotations()[annotationCreatedFor]; ok {
		return uid != string(s.UID)
	}
	return credentials.GetCreationTimestamp().Time.Before(s.CreationTimestamp.Time)
}

// UsesDatabase tells whether the live pods are given the provisioned database already. Either object may be nil.
func (s Service) UsesDatabase(deployment *appsv1.Deployment, cronJob *batchv1.CronJob) bool {
	uses := func(pod corev1.PodTemplateSpec) bool {
		return slices.ContainsFunc(pod.Spec.Containers, s.Pod().HasCredentials)
	}
	return deployment != nil && uses(deployment.Spec.Template) || cronJob != nil && uses(cronJob.Spec.JobTemplate.Spec.Template)
}

// fields is the content of an untyped object.
type fields = map[string]any

// DatabaseObjects returns the service's role and database.
func (s Service) DatabaseObjects() (role, database *unstructured.Unstructured) {
	role = &unstructured.Unstructured{Object: fields{"spec": fields{
		"cluster":                   fields{"name": DatabaseCluster},
		"name":                      s.DatabaseName(),
		"login":                     true,
		"passwordSecret":            fields{"name": s.CredentialsName()},
		"databaseRoleReclaimPolicy": "retain",
	}}}
	database = &unstructured.Unstructured{Object: fields{"spec": fields{
		"cluster":               fields{"name": DatabaseCluster},
		"name":                  s.DatabaseName(),
		"owner":                 s.DatabaseName(),
		"databaseReclaimPolicy": "retain",
	}}}
	return s.place(role, KindDatabaseRole, s.Name, s.Selector()), s.place(database, KindDatabase, s.Name, s.Selector())
}

// DatabaseObject returns an empty object of CloudNativePG in the service's namespace, to look a live one up by.
func (s Service) DatabaseObject(kind, name string) *unstructured.Unstructured {
	return s.place(&unstructured.Unstructured{}, kind, name, nil)
}

// Schema returns the project's copy of ankka's SQL, which the schema step mounts.
func (s Service) Schema() *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name:      podtemplate.SchemaName,
			Namespace: s.Namespace,
			Labels:    map[string]string{resource.LabelManagedBy: resource.ManagedBy},
		},
		Data: overlay(s.Platform.Schema),
	}
}

// place gives an object of CloudNativePG its identity, and returns it.
func (s Service) place(object *unstructured.Unstructured, kind, name string, labels map[string]string) *unstructured.Unstructured {
	object.SetGroupVersionKind(CloudNativePG.WithKind(kind))
	object.SetNamespace(s.Namespace)
	object.SetName(name)
	object.SetLabels(labels)
	return object
}
