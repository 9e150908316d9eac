package render

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

var noon = time.Date(2026, 1, 9, 12, 0, 0, 0, time.UTC)

// cart returns a service whose spec has some fields, in YAML, beyond the required ones.
func cart(t *testing.T, fields string) Service {
	t.Helper()
	object := &resource.AnkkaService{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ankka-shop", Name: "cart", UID: "uid", CreationTimestamp: metav1.NewTime(noon)},
		Spec:       resource.Spec{ProjectID: "shop", ServiceName: "cart", Generation: 1, Image: "cart:1"},
	}
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &object.Spec); err != nil {
		t.Fatal(err)
	}
	return Service{object, &Platform{BaseDomain: "example.com", Platform: podtemplate.Platform{SidecarImage: "sidecar:1", RunnerImage: "sorsa:1"}}}
}

func podOf(s Service) corev1.PodSpec { return s.Deployment(Live{Now: noon}).Spec.Template.Spec }

func expect[V any](t *testing.T, what string, want, got V) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// envOf gives a container's variables as NAME=value, with the source for a value from elsewhere.
func envOf(c corev1.Container) (env []string) {
	for _, v := range c.Env {
		switch from := v.ValueFrom; {
		case from == nil:
			env = append(env, v.Name+"="+v.Value)
		case from.SecretKeyRef != nil:
			env = append(env, v.Name+"<"+from.SecretKeyRef.Name+"/"+from.SecretKeyRef.Key)
		default:
			env = append(env, v.Name+"<"+from.FieldRef.FieldPath)
		}
	}
	for _, from := range c.EnvFrom {
		env = append(env, "*<"+from.SecretRef.Name)
	}
	return env
}

func sizeOf(c corev1.Container) string {
	r := c.Resources
	return fmt.Sprint(r.Requests.Cpu(), r.Requests.Memory(), r.Limits.Cpu(), r.Limits.Memory())
}

func clusterEnv(contactPoints string) []string {
	return []string{
		"ANKKA_CLUSTER_MODE=kubernetes", "POD_IP<status.podIP", "ANKKA_CLUSTER_SERVICE=cart",
		"ANKKA_CLUSTER_POD_SELECTOR=ankka.thinkmorestupidless.com/formation=bootstrap,ankka.thinkmorestupidless.com/project=shop," +
			"ankka.thinkmorestupidless.com/service=cart,app.kubernetes.io/managed-by=ankka,app.kubernetes.io/name=cart",
		"ANKKA_CLUSTER_CONTACT_POINTS=" + contactPoints,
	}
}

const rotatedPassword = "ANKKA_DB_PASSWORD<cart-db/password"

func TestAnEmbeddedServiceGetsWhatAnkkasRuntimeReads(t *testing.T) {
	pod := podOf(cart(t, `port: 9000, grpcPort: 9090, cpuMillis: 1000, memoryMiB: 1024, autoscaling: {minInstances: 3},
		imagePullSecret: registry, env: [{name: A, value: ""}, {name: B, secretName: s, secretKey: k}]`))
	c := pod.Containers[0]
	expect(t, "variables", slices.Concat(
		[]string{rotatedPassword, "A=", "B<s/k", "ANKKA_HTTP_PORT=9000", "ANKKA_GRPC_PORT=9090"}, clusterEnv("2"), []string{"*<cart-db"}), envOf(c))
	expect(t, "size", "1 1Gi 1 1Gi", sizeOf(c))
	expect(t, "the rest", "cart cart registry IfNotPresent 5",
		fmt.Sprintf("%s %s %s %s %d", c.Name, pod.ServiceAccountName, pod.ImagePullSecrets[0].Name, c.ImagePullPolicy, c.Lifecycle.PreStop.Sleep.Seconds))
}

func TestAProcessDoesNotSeeTheSidecarsCredentials(t *testing.T) {
	pod := podOf(cart(t, `hosting: process, env: [{name: ANTHROPIC_API_KEY, value: a}, {name: MODE, value: b}, {name: ANKKA_MODEL_ID, value: c}]`))
	sidecar, process := pod.Containers[0], pod.Containers[1]
	expect(t, "the sidecar's variables", slices.Concat([]string{rotatedPassword, "ANTHROPIC_API_KEY=a", "ANKKA_MODEL_ID=c"}, clusterEnv("1"),
		[]string{"ANKKA_PROCESS_ADDRESS=127.0.0.1:9010", "ANKKA_SIDECAR_PORT=9011", "*<cart-db"}), envOf(sidecar))
	expect(t, "the process's variables", []string{"MODE=b", "ANKKA_PROCESS_PORT=9010", "ANKKA_SIDECAR_ADDRESS=127.0.0.1:9011"}, envOf(process))
	expect(t, "sizes", []string{"500m 512Mi 500m 512Mi", "100m 128Mi 100m 128Mi"}, []string{sizeOf(sidecar), sizeOf(process)})
	expect(t, "a chosen size", "2 1Gi 2 1Gi", sizeOf(podOf(cart(t, `hosting: process, processCpuMillis: 2000, processMemoryMiB: 1024`)).Containers[1]))
}

func TestAWebProgramGetsItsPortAndNoDatabase(t *testing.T) {
	expect(t, "variables", []string{"PORT=3000"}, envOf(podOf(cart(t, `hosting: web, port: 9000, processPort: 3000`)).Containers[0]))
}

func TestTheProbe(t *testing.T) {
	for fields, want := range map[string]string{
		``:                                     "GET /ready 7626",
		`port: 80, readiness: {}`:              "TCP 80",
		`grpcPort: 81, readiness: {}`:          "TCP 81",
		`port: 80, readiness: {path: /up}`:     "GET /up 80",
		`readiness: {path: /ready, port: 767}`: "GET /ready 767",
		`hosting: web, port: 80`:               "TCP 8080",
		`hosting: web, readiness: {path: /up}`: "GET /up 8080",
	} {
		var got string
		if probe := podOf(cart(t, fields)).Containers[0].ReadinessProbe; probe.HTTPGet != nil {
			got = "GET " + probe.HTTPGet.Path + " " + probe.HTTPGet.Port.String()
		} else {
			got = "TCP " + probe.TCPSocket.Port.String()
		}
		expect(t, fields, want, got)
	}
}

func TestWhatReplacesPods(t *testing.T) {
	const base = `init: [{name: a, command: [a]}], `
	live := cart(t, base).Deployment(Live{})
	live.Status.ReadyReplicas = 1
	for fields, replaces := range map[string]bool{
		`generation: 2`: false, `autoscaling: {minInstances: 5}`: false, `scaling: {cpuPercent: 50}`: false, `paused: true`: false,
		`exposed: true`: false, `rollout: {maxExtra: 2}`: false, `progressDeadlineSeconds: 5`: false, `instanceType: large`: false,
		`restarts: 1`: true, `image: "cart:2"`: true, `labels: {a: b}`: true, `annotations: {a: b}`: true, `memoryMiB: 64`: true,
	} {
		next := cart(t, base+fields).Deployment(Live{Deployment: live})
		expect(t, "a new template for "+fields, replaces, !cmp.Equal(live.Spec.Template, next.Spec.Template))
		expect(t, "a new identity for "+fields, replaces, podtemplate.ID(&live.Spec.Template) != podtemplate.ID(&next.Spec.Template))
	}
}

func TestALoneInstanceNeverWaitsForASecondToFormItsCluster(t *testing.T) {
	live := cart(t, `autoscaling: {minInstances: 3}`).Deployment(Live{})
	for ready, want := range map[int32]string{1: "2", 0: "1"} {
		live.Status.ReadyReplicas = ready
		next := cart(t, ``).Deployment(Live{Deployment: live})
		expect(t, fmt.Sprint("contact points with ", ready, " ready"), want, contactPointsVar(&next.Spec.Template).Value)
	}
}

func TestStepsRunUnderTheRunnerInTheServicesImage(t *testing.T) {
	pod := podOf(cart(t, `env: [{name: KEY, secretName: s, secretKey: k}],
		init: [{name: migrate, command: [db, --run], timeout: 30s, retries: 3}, {name: seed, command: [seed]}]`))
	var got []string
	for _, c := range pod.InitContainers {
		got = append(got, c.Name+" "+c.Image+": "+strings.Join(slices.Concat(c.Command, c.Args), " "))
	}
	const secrets = " --redact=KEY --redact=ANKKA_DB_PASSWORD -- "
	expect(t, "init containers", []string{
		"sorsa-runner sorsa:1: /usr/local/bin/sorsa-operator init-step install /.sorsa/runner",
		"migrate cart:1: /.sorsa/runner init-step run --record=/.sorsa/migrate.failed --retries=3 --timeout=30s" + secrets + "db --run",
		"seed cart:1: /.sorsa/runner init-step run --record=/.sorsa/seed.failed --retries=0" + secrets + "seed",
	}, got)
}

func TestContainerNamesAreValidAndDistinct(t *testing.T) {
	long := strings.Repeat("x", 51) + "-" + strings.Repeat("y", 10)
	for _, name := range []string{"cart", "sorsa-runner", "ankka-schema", long + "1", long + "2"} {
		s := cart(t, `hosting: process`)
		s.Name, s.Platform.Schema = name, map[string]string{"a.sql": ""}
		for _, step := range slices.Compact(slices.Sorted(slices.Values([]string{name, s.Pod().ProcessName(), "sorsa-runner", "ankka-schema"}))) {
			s.Spec.Init = append(s.Spec.Init, resource.InitStep{Name: step, Command: []string{"a"}})
		}
		pod, seen := podOf(s), map[string]bool{}
		for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
			if problems := validation.IsDNS1123Label(c.Name); len(problems) > 0 || seen[c.Name] {
				t.Errorf("service %s: container %s is repeated or invalid: %q", name, c.Name, problems)
			}
			seen[c.Name] = true
		}
	}
	expect(t, "that long names stay apart", false, podtemplate.Suffixed(long+"1", "-grpc-peers") == podtemplate.Suffixed(long+"2", "-grpc-peers"))
}

func TestTheCount(t *testing.T) {
	const (
		bounds = `autoscaling: {minInstances: 3, maxInstances: 10}, `
		cpu    = bounds + `scaling: {cpuPercent: 60}`
		lunch  = `schedules: [{from: "11:00", to: "13:00", minimum: 6}]`
	)
	for _, tc := range []struct {
		fields     string
		live, want int32
	}{
		{``, 7, 1},
		{`autoscaling: {minInstances: 12}`, 7, 12},
		{`autoscaling: {minInstances: 4294967297}`, 7, 1<<31 - 1},
		{bounds + `scaling: {}`, 7, 3},
		{cpu, 7, 7},
		{cpu, 0, 3},
		{cpu, 20, 10},
		{cpu + `, paused: true`, 7, 0},
		{bounds + `scaling: {` + lunch + `}`, 7, 6},
		{bounds + `scaling: {cpuPercent: 60, ` + lunch + `}`, 4, 6},
		{bounds + `scaling: {cpuPercent: 60, ` + lunch + `}`, 8, 8},
		{`autoscaling: {maxInstances: 4}, scaling: {` + lunch + `}`, 1, 4},
	} {
		live := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: &tc.live}}
		expect(t, fmt.Sprint(tc.fields, " from ", tc.live), tc.want, cart(t, tc.fields).Replicas(Live{Now: noon, Deployment: live}))
	}
}

func TestCheckSaysWhatIsWrong(t *testing.T) {
	for fields, want := range map[string]string{
		`hosting: wasm, callers: ["*"]`:          "does not support wasm hosting, callers:",
		`buckets: [{name: a}]`:                   "object storage (buckets)",
		`databaseCluster: restored`:              "databaseCluster",
		`serviceName: other`:                     `serviceName "other" must equal`,
		`image: "cart:1 "`:                       "nor start or end with a space",
		`env: [{name: A, secretName: s}]`:        "env[0] (A) needs either value",
		`readiness: {path: /up}`:                 "readiness.port is needed",
		`rollout: {maxExtra: 0}`:                 "are both 0",
		`init: [{name: A}]`:                      `init[0].name "A" must be a DNS label`,
		`init: [{name: a}, {name: a}]`:           `init[1].name "a" is used twice`,
		`init: [{name: a, timeout: "9999999h"}]`: "init[0].timeout",
		`scaling: {stabilization: {down: 2h}}`:   "at most 1h",
		`scaling: {schedules: [{from: soon}]}`:   "scaling.schedules[0].from",

		`scaling: {}, autoscaling: {minInstances: 3, maxInstances: 2}`: "maxInstances (2) must be at least minInstances (3)",
	} {
		if err := cart(t, fields).Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q in it", fields, err, want)
		}
	}
}

func TestCredentialsFromElsewhereAreInheritedIfOlder(t *testing.T) {
	for age, want := range map[time.Duration]bool{time.Second: true, 0: false, -time.Second: false} {
		expect(t, fmt.Sprint("older by ", age), want, cart(t, ``).Inherited(&metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(noon.Add(-age))}))
	}
}

func TestTheRevisionIsLeftToTheDeploymentController(t *testing.T) {
	want := cart(t, `annotations: {deployment.kubernetes.io/revision: "7", team: shop}`).Deployment(Live{Now: noon})
	live := want.DeepCopy()
	live.Annotations[annotationRevision] = "1"
	expect(t, "annotations", live.Annotations, Merge(live, want).GetAnnotations())
	expect(t, "another annotation", "shop", want.Annotations["team"])
}

func TestAPodBeyondBaselineNeedsTheFlag(t *testing.T) {
	for _, fields := range []string{
		`pod: {spec: {volumes: [{name: root, hostPath: {path: /}}]}}`,
		`security: {capabilities: [SYS_ADMIN]}`,
		`init: [{name: a, command: [a], once: true}], pod: {spec: {initContainers: [{name: a, securityContext: {privileged: true}}]}}`,
	} {
		s := cart(t, fields)
		if err := s.Check(); err == nil || !strings.Contains(err.Error(), "--allow-privileged-pods") {
			t.Errorf("%s: got %v, want it refused", fields, err)
		}
		s.Platform.AllowPrivileged = true
		expect(t, fields+" with the flag", nil, s.Check())
	}
}
