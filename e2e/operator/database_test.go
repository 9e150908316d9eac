package operator

import (
	"fmt"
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
