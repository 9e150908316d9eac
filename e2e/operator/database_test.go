package operator

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func (s *service) cnpg(kind, name string) *unstructured.Unstructured {
	s.t.Helper()
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(schema.GroupVersionKind{Group: "postgresql.cnpg.io", Version: "v1", Kind: kind})
	testbed.Eventually(s.t, kind+" "+name, func() error { return s.bed.Client.Get(s.t.Context(), s.key(name), object) })
	return object
}

// playCloudNativePG answers for the service's role and database.
func (s *service) playCloudNativePG(applied bool, message string) {
	s.t.Helper()
	status := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status": {"applied": %t, "message": %q}}`, applied, message))
	for _, kind := range []string{"DatabaseRole", "Database"} {
		testbed.Must(s.t, s.bed.Client.Status().Patch(s.t.Context(), s.cnpg(kind, s.name), status))
	}
}

func (s *service) awaitDatabase(lifecycle resource.Lifecycle, phase resource.Phase) resource.Status {
	s.t.Helper()
	return s.awaitStatus(fmt.Sprintf("%s with a database %s", lifecycle, phase), func(status resource.Status) bool {
		return status.Lifecycle == lifecycle && status.Database != nil && status.Database.Phase == phase
	})
}

func TestDatabases(t *testing.T) {
	t.Parallel()
	shared.installCloudNativePG(t)
	t.Run("is made once and outlives its service", testDatabaseOutlivesItsService)
	t.Run("holds back only a first use", testDatabaseHoldsBackOnlyAFirstUse)
	t.Run("fails at the deadline", testDatabaseFailsAtTheDeadline)
	t.Run("takes any service's name", testDatabaseTakesAnyName)
	t.Run("is not replaced by an empty one", testALostClusterIsNotReplaced)
	t.Run("lets a node drain and keeps siblings out", testTheClustersDefaults)
	t.Run("is not ready while its cluster is not", testDatabaseFollowsItsCluster)
	t.Run("takes nothing that is another's", testDatabaseRefusesOthersObjects)
	t.Run("has one password", testPodsGetThePasswordThatIsRotated)
}

func testDatabaseOutlivesItsService(t *testing.T) {
	s := cart(t).create(withDatabase)
	s.playCloudNativePG(true, "")
	status := s.awaitDatabase(resource.LifecycleReady, resource.PhaseProvisioned)
	expect(t, "database", &resource.DatabaseStatus{Phase: resource.PhaseProvisioned, Name: "cart", Cluster: "ankka-db"}, status.Database)
	expect(t, "DatabaseReady", "True/Provisioned", condition(status, resource.ConditionDatabaseReady))
	pod := s.pods()[0].Spec
	expect(t, "the pod's Secret", "cart-db", pod.Containers[0].EnvFrom[0].SecretRef.Name)
	expect(t, "init containers, with no schema given", 0, len(pod.InitContainers))

	secret := get[corev1.Secret](s, "cart-db")
	password, got := string(secret.Data["password"]), map[string]string{}
	for key, value := range secret.Data {
		got[key] = string(value)
	}
	expect(t, "credentials", map[string]string{
		"username": "cart", "password": password, "ANKKA_DB_HOST": "ankka-db-rw", "ANKKA_DB_PORT": "5432",
		"ANKKA_DB_NAME": "cart", "ANKKA_DB_USER": "cart", "ANKKA_DB_PASSWORD": password,
	}, got)
	expect(t, "that the password is long", true, len(password) >= 26)
	kept := func() (versions []string) {
		for _, object := range []client.Object{
			get[corev1.Secret](s, "cart-db"), s.cnpg("Cluster", "ankka-db"), s.cnpg("DatabaseRole", "cart"), s.cnpg("Database", "cart"),
		} {
			expect(t, "owners of "+object.GetName(), nil, object.GetOwnerReferences())
			versions = append(versions, object.GetResourceVersion())
		}
		return versions
	}
	before := kept()

	s.delete()
	awaitGone[appsv1.Deployment](s, "cart")
	status = s.create(withDatabase).awaitDatabase(resource.LifecycleReady, resource.PhaseRecovered)
	expect(t, "recovered", true, status.Database.Recovered)
	s.apply(func(spec *resource.Spec) {
		spec.ProvisionDatabase, spec.Env = new(false), []resource.EnvVar{{Name: "ANKKA_DB_HOST", Value: new("db.example.com")}}
	}).awaitDatabase(resource.LifecycleReady, resource.PhaseSupplied)
	expect(t, "the database's objects", before, kept())
}

func testDatabaseHoldsBackOnlyAFirstUse(t *testing.T) {
	s := cart(t).create(withDatabase)
	s.playCloudNativePG(false, "the cluster is starting")
	status := s.await(resource.LifecycleUpdateInProgress, "waiting for the database", "the cluster is starting")
	expect(t, "DatabaseReady", "False/Waiting", condition(status, resource.ConditionDatabaseReady))
	testbed.Must(t, absent[appsv1.Deployment](s, "cart"))
	s.playCloudNativePG(true, "")
	s.awaitReady(1)

	s.playCloudNativePG(false, "failing over")
	s.apply(image("2")).awaitDatabase(resource.LifecycleReady, resource.PhaseWaiting)

	s.apply(unrunnable).awaitDatabase(resource.LifecycleFailed, resource.PhaseWaiting)
	s.playCloudNativePG(true, "")
	s.awaitDatabase(resource.LifecycleFailed, resource.PhaseProvisioned)
}

func testDatabaseFailsAtTheDeadline(t *testing.T) {
	s := cart(t).create(withDatabase, deadline(2))
	s.playCloudNativePG(false, "permission denied")
	status := s.awaitDatabase(resource.LifecycleFailed, resource.PhaseFailed)
	expect(t, "that the detail has the cause", true, strings.Contains(status.Detail, "permission denied"))
}

func testDatabaseTakesAnyName(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("n", 63)
	for name, want := range map[string]string{"postgres": "postgres_db", long: long} {
		s := shared.service(t, name).create(withDatabase)
		s.playCloudNativePG(true, "")
		expect(t, "the database's name", want, s.awaitReady(1).Database.Name)
	}
}

// awaitDatabaseDetail waits until the database is not ready, for a reason that has some texts.
func (s *service) awaitDatabaseDetail(phase resource.Phase, texts ...string) {
	s.t.Helper()
	s.awaitStatus(fmt.Sprint("a database ", phase, texts), func(status resource.Status) bool {
		return condition(status, resource.ConditionDatabaseReady) == "False/"+string(phase) && containsAll(status.Database.Detail, texts)
	})
}

// put applies an object of CloudNativePG that has none of the operator's labels.
func (s *service) put(kind, name, spec string) {
	s.t.Helper()
	s.bed.Apply(s.t, fmt.Sprintf("{apiVersion: postgresql.cnpg.io/v1, kind: %s, metadata: {namespace: %s, name: %s}, spec: %s}",
		kind, s.namespace, name, spec))
}

func (s *service) count(kind string) int {
	s.t.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(schema.GroupVersionKind{Group: "postgresql.cnpg.io", Version: "v1", Kind: kind + "List"})
	testbed.Must(s.t, s.bed.Client.List(s.t.Context(), list, client.InNamespace(s.namespace)))
	return len(list.Items)
}

func field(object *unstructured.Unstructured, path string) string {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(path, ".")...)
	return fmt.Sprint(value)
}

func testALostClusterIsNotReplaced(t *testing.T) {
	s := cart(t).create(withDatabase)
	s.playCloudNativePG(true, "")
	s.awaitDatabase(resource.LifecycleReady, resource.PhaseProvisioned)
	testbed.Must(t, s.bed.Client.Delete(t.Context(), s.cnpg("Cluster", "ankka-db")))
	s.awaitDatabaseDetail(resource.PhaseFailed, "Cluster ankka-db is gone", "restore")

	sibling := (&service{t: t, bed: s.bed, namespace: s.namespace, name: "pay"}).create(withDatabase)
	sibling.await(resource.LifecycleUpdateInProgress, "Cluster ankka-db is gone", "Database cart")
	expect(t, "clusters", 0, s.count("Cluster"))

	s.put("Cluster", "ankka-db", "{instances: 1, storage: {size: 1Gi}}")
	status := s.awaitDatabase(resource.LifecycleReady, resource.PhaseProvisioned)
	expect(t, "advice on a Cluster made by hand", true, containsAll(status.Database.Detail, []string{"enablePDB", "pg_hba"}))
	sibling.playCloudNativePG(true, "")
	sibling.awaitReady(1)
}

func testTheClustersDefaults(t *testing.T) {
	cluster := cart(t).create(withDatabase).cnpg("Cluster", "ankka-db")
	expect(t, "the budget", "false", field(cluster, "spec.enablePDB"))
	expect(t, "who may connect", "[host samerole all all scram-sha-256 host all all all reject]", field(cluster, "spec.postgresql.pg_hba"))
}

func testDatabaseFollowsItsCluster(t *testing.T) {
	s := cart(t).create(withDatabase)
	s.playCloudNativePG(true, "")
	play := func(phase string, conditions ...string) {
		for i, c := range conditions {
			kind, status, _ := strings.Cut(c, "=")
			conditions[i] = fmt.Sprintf(`{"type": %q, "status": %q, "reason": "Any", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}`, kind, status)
		}
		patch := fmt.Appendf(nil, `{"status": {"phase": %q, "conditions": [%s]}}`, phase, strings.Join(conditions, ","))
		testbed.Must(t, s.bed.Client.Status().Patch(t.Context(), s.cnpg("Cluster", "ankka-db"), client.RawPatch(types.MergePatchType, patch)))
	}
	s.awaitDatabase(resource.LifecycleReady, resource.PhaseProvisioned)
	play("Not enough disk space", "Ready=False")
	s.awaitDatabaseDetail(resource.PhaseWaiting, "Cluster ankka-db", "Not enough disk space")
	play("Cluster in healthy state", "Ready=True", "cnpg.io/hibernation=True")
	s.awaitDatabaseDetail(resource.PhaseWaiting, "hibernat")
	play("Cluster in healthy state", "Ready=True")
	s.awaitDatabase(resource.LifecycleReady, resource.PhaseProvisioned)
}

func testDatabaseRefusesOthersObjects(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ kind, spec, want string }{
		"an unrelated Secret":        {"Secret", "", "Secret pay-db"},
		"another cluster's":          {"Database", "{cluster: {name: billing}, name: pay, owner: pay}", "billing"},
		"another owner's":            {"Database", "{cluster: {name: ankka-db}, name: pay, owner: audit}", "audit"},
		"a role with another Secret": {"DatabaseRole", "{cluster: {name: ankka-db}, name: pay, passwordSecret: {name: vault}}", "vault"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := shared.service(t, "pay")
			if tc.kind == "Secret" {
				s.bed.Apply(t, "{apiVersion: v1, kind: Secret, metadata: {name: pay-db, namespace: "+s.namespace+"}, stringData: {password: x}}")
			} else {
				s.put(tc.kind, "pay", tc.spec)
			}
			s.create(withDatabase).await(resource.LifecycleFailed, tc.kind+" pay", "is not this service's", tc.want)
			testbed.Must(t, absent[appsv1.Deployment](s, "pay"))
			expect(t, "clusters", 0, s.count("Cluster"))
		})
	}
}

func testPodsGetThePasswordThatIsRotated(t *testing.T) {
	s := cart(t).create(withDatabase)
	s.playCloudNativePG(true, "")
	expect(t, "the first variable", corev1.EnvVar{Name: "ANKKA_DB_PASSWORD", ValueFrom: &corev1.EnvVarSource{
		SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "cart-db"}, Key: "password"},
	}}, s.deployment().Spec.Template.Spec.Containers[0].Env[0])
}

func TestMissingAPIsAreNamedAndNoticedWhenInstalled(t *testing.T) {
	t.Parallel()
	b := newBed(t, testbed.ClusterOptions{})
	b.Apply(t, `
apiVersion: v1
kind: ConfigMap
metadata: {name: ankka-schema, namespace: sorsa-system}
data: {20-views.sql: "select 2;", 10-journal.sql: "select 1;", README: "not SQL"}
`)
	b.start(t, "--base-domain=apps.example.com", "--schema-configmap=sorsa-system/ankka-schema")
	stateful := b.service(t, "cart").create(withDatabase)
	public := b.service(t, "site").create(exposed(true))
	stateful.await(resource.LifecycleFailed, "CloudNativePG", `"database": "none"`)
	public.awaitStatus("advice on the route", func(status resource.Status) bool {
		return status.Lifecycle == resource.LifecycleReady && containsAll(status.Route, []string{"rejected: ", "Gateway API", "install"})
	})

	b.installGatewayAPI(t)
	public.awaitRoute(resource.RoutePending)
	b.installCloudNativePG(t)
	stateful.playCloudNativePG(true, "")
	stateful.awaitReady(1)

	expect(t, "the project's SQL", map[string]string{"10-journal.sql": "select 1;", "20-views.sql": "select 2;"},
		get[corev1.ConfigMap](stateful, "ankka-schema").Data)
	command := stateful.pods()[0].Spec.InitContainers[0].Command
	expect(t, "the schema step", []string{"--file=/schema/10-journal.sql", "--file=/schema/20-views.sql"}, command[len(command)-2:])

	definition := &unstructured.Unstructured{}
	definition.SetGroupVersionKind(schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"})
	definition.SetName("httproutes.gateway.networking.k8s.io")
	testbed.Must(t, b.Client.Delete(t.Context(), definition))
	public.awaitStatus("the loss of the API", func(status resource.Status) bool { return strings.Contains(status.Route, "Gateway API") })
	b.installGatewayAPI(t)
	public.awaitRoute(resource.RoutePending)
}

func TestANewClusterFollowsTheTemplate(t *testing.T) {
	t.Parallel()
	b := newBed(t, testbed.ClusterOptions{NoControllers: true})
	b.installCloudNativePG(t)
	template := testbed.Path("examples/database-template.yaml")
	example, err := os.ReadFile(template)
	testbed.Must(t, err)
	misspelt := filepath.Join(t.TempDir(), "template.yaml")
	testbed.Must(t, os.WriteFile(misspelt, bytes.Replace(example, []byte("backup:"), []byte("backups:"), 1), 0o600))

	operator := b.start(t, "--database-template="+misspelt)
	s := b.service(t, "cart").create(withDatabase)
	s.await(resource.LifecycleUpdateInProgress, `unknown field "spec.backups"`)
	operator.Stop(t)

	b.start(t, "--database-template="+template)
	cluster, backup := s.cnpg("Cluster", "ankka-db"), s.cnpg("ScheduledBackup", "ankka-db")
	expect(t, "instances, storage, budget and backup",
		[]string{"3", "20Gi", "true", "map[example.com/project:" + s.namespace + "]", "ankka-db"},
		[]string{
			field(cluster, "spec.instances"), field(cluster, "spec.storage.size"), field(cluster, "spec.enablePDB"),
			field(cluster, "spec.backup.volumeSnapshot.labels"), field(backup, "spec.cluster.name"),
		})
}
