package operator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// with makes the service a plain container, and sets some fields of its spec from YAML.
func with(fields string) edit {
	return func(spec *resource.Spec) {
		spec.Hosting = resource.HostingContainer
		if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), spec); err != nil {
			panic(err)
		}
	}
}

func TestAContainerWithEverySettingIsAdmittedAsRestrictedAndStoredAsRendered(t *testing.T) {
	s := cart(t)
	s.enforce("restricted")
	s.create(instances(2), with(`port: null, command: [/app], args: [--serve], stopTimeout: 60s,
		ports: [{name: grpc, port: 5000, targetPort: 8080, protocol: grpc}, {name: a-rather-long-name, port: 53, protocol: udp}],
		resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 128Mi}},
		readiness: {grpc: true, initialDelay: 15s}, liveness: {path: /healthz, port: 8081, headers: {Cookie: a}}, startup: {command: [check]},
		security: {restricted: true, user: 1000, readOnly: true, capabilities: [NET_BIND_SERVICE]},
		files: {/etc/app.yaml: {content: "a: 1"}, /bin/tool: {binary: /w==, executable: true}, /etc/keys: {secret: jwt}, /etc/ca: {secret: ca, key: crt}, /tmp: {scratch: true}},
		envFrom: [{secret: shop}, {configMap: shop, prefix: A_}], init: [{name: wait, image: "example.com/tools:1", command: [wait]}],
		serviceAccount: {annotations: {iam.example.com/role: cart}},
		pod: {spec: {nodeSelector: {pool: shop}, containers: [{name: proxy, image: example.com/proxy, ports: [{containerPort: 81}], readinessProbe: {httpGet: {port: 81}}}]}}`))
	s.awaitReady(2)

	spec := get[resource.AnkkaService](s, "cart").Spec
	rendered, err := podtemplate.For("cart", &spec, podtemplate.Platform{RunnerImage: "example.com/sorsa:1"})
	testbed.Must(t, err)
	expect(t, "the stored template", podtemplate.Fingerprint(rendered), podtemplate.Fingerprint(s.deployment().Spec.Template))
	expect(t, "the Service", "grpc 5000>8080/TCP, a-rather-long-name 53>53/UDP", s.ports())
	expect(t, "the account's role", "cart", get[corev1.ServiceAccount](s, "cart").Annotations["iam.example.com/role"])
	expect(t, "the budget", "1", get[policyv1.PodDisruptionBudget](s, "cart").Spec.MaxUnavailable.String())
	testbed.Must(t, absent[rbacv1.Role](s, "cart-peers"))
	s.expectNoWriteAtRest()

	s.apply(instances(1), func(spec *resource.Spec) { spec.ServiceAccount = nil }).awaitReady(1)
	awaitGone[policyv1.PodDisruptionBudget](s, "cart")
	expect(t, "the account's annotations", 0, len(get[corev1.ServiceAccount](s, "cart").Annotations))
}

func (s *service) ports() string {
	s.t.Helper()
	var ports []string
	for _, p := range get[corev1.Service](s, s.name).Spec.Ports {
		ports = append(ports, fmt.Sprintf("%s %d>%s/%s", p.Name, p.Port, p.TargetPort.String(), p.Protocol))
	}
	return strings.Join(ports, ", ")
}

// expectNoWriteAtRest prompts a pass that has nothing to do.
func (s *service) expectNoWriteAtRest() {
	s.t.Helper()
	s.awaitRest()
	before := len(s.bed.writes(s.t, s.namespace))
	change(s, s.name, func(object *resource.AnkkaService) {
		object.Annotations = map[string]string{"poke": object.ResourceVersion}
	})
	s.awaitRest()
	expect(s.t, "writes at rest", before, len(s.bed.writes(s.t, s.namespace)))
}

// awaitFiles waits until the service's ConfigMaps hold just these contents.
func (s *service) awaitFiles(want ...string) {
	s.t.Helper()
	testbed.Eventually(s.t, "the stored files", func() error {
		var all corev1.ConfigMapList
		testbed.Must(s.t, s.bed.Client.List(s.t.Context(), &all, client.InNamespace(s.namespace)))
		var got []string
		for _, configMap := range all.Items {
			got = slices.AppendSeq(got, maps.Values(configMap.Data))
		}
		slices.Sort(got)
		return differs(want, got)
	})
}

func TestFilesStayWhileAPodMayNeedThemAndAreThenCollected(t *testing.T) {
	file := func(content string) edit { return with(`files: {/etc/app.conf: {content: ` + content + `}}`) }
	s := cart(t).create(file("one"))
	s.awaitReady(1)
	first := s.podNames()

	s.apply(file("two"), image("slow")).awaitPods("slow", 1)
	s.apply(file("three")).awaitFiles("one", "three")
	s.awaitRest()
	s.awaitFiles("one", "three")

	s.apply(image("1")).awaitReady(1)
	s.awaitFiles("three")
	expect(t, "that the pod was replaced", false, slices.Equal(first, s.podNames()))

	s.apply(file("one")).awaitReady(1)
	s.awaitFiles("one")
	stored := get[corev1.ConfigMap](s, s.deployment().Spec.Template.Spec.Volumes[0].ConfigMap.Name)
	expect(t, "that it is immutable", new(true), stored.Immutable)
	testbed.Must(t, shared.Client.Delete(t.Context(), stored))
	awaitObject(s, stored.Name, "a replacement", func(c *corev1.ConfigMap) bool { return c.UID != stored.UID })

	s.delete()
	s.awaitFiles()
}

func TestAPatchThatIsRefusedLeavesTheRunningVersionServing(t *testing.T) {
	s := cart(t).create(with(``))
	s.awaitReady(1)
	serving := s.podNames()
	for patch, detail := range map[string]string{
		`{spec: {dnsPolicy: Sometimes}}`:         "spec.template.spec.dnsPolicy",
		`{spec: {nodeSelektor: {a: b}}}`:         `unknown field "spec.nodeSelektor"`,
		`{spec: {hostPID: true}}`:                "--allow-privileged-pods: host namespaces (hostPID=true)",
		`{spec: {serviceAccountName: deployer}}`: "cannot change the account",
	} {
		s.apply(with(`pod: `+patch)).await(resource.LifecycleFailed, detail)
		s.awaitEndpoints(serving...)
	}
}

func TestOlderPodsKeepTheirPortsAndRightsUntilTheyAreReplaced(t *testing.T) {
	s := cart(t).create(func(spec *resource.Spec) { spec.GRPCPort = new(9090) })
	s.awaitReady(1)
	serving := s.podNames()

	s.apply(image("slow"), with(`port: null, grpcPort: null, ports: [{name: web, port: 9000, targetPort: 8080}]`)).awaitPods("slow", 1)
	s.awaitRest()
	expect(t, "ports while the older pod serves", "web 9000>http/TCP, grpc 9090>grpc/TCP", s.ports())
	s.awaitEndpoints(serving[0], serving[0]) // It is an endpoint of both Services.
	get[rbacv1.Role](s, "cart-peers")

	s.apply(image("2")).awaitReady(1)
	testbed.Eventually(t, "the new ports", func() error { return differs("web 9000>8080/TCP", s.ports()) })
	awaitGone[rbacv1.Role](s, "cart-peers")
	awaitGone[corev1.Service](s, "cart-grpc-peers")

	s.apply(image("slow"), with(`ports: [{name: web, port: 9000, targetPort: 8081}]`)).awaitPods("slow", 1)
	s.awaitRest()
	expect(t, "a port that both versions name", "web 9000>web/TCP", s.ports())
}

func TestAUsersOwnBudgetIsNotDoubled(t *testing.T) {
	s := cart(t)
	testbed.Must(t, shared.Client.Create(t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "theirs"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{resource.LabelName: "cart"}}},
	}))
	s.create(instances(2)).awaitReady(2)
	testbed.Must(t, absent[policyv1.PodDisruptionBudget](s, "cart"))
}
