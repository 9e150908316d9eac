package podtemplate

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// cart returns a plain container whose spec has some fields, in YAML, beyond the required ones.
func cart(t *testing.T, fields string) Service {
	t.Helper()
	spec := &resource.Spec{ProjectID: "shop", ServiceName: "cart", Image: "cart:1", Hosting: resource.HostingContainer}
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), spec); err != nil {
		t.Fatal(err)
	}
	return Service{Name: "cart", Spec: spec, Platform: Platform{SidecarImage: "sidecar:1", RunnerImage: "sorsa:1"}}
}

func podsOf(t *testing.T, s Service) Pods {
	t.Helper()
	pods, err := s.Pods()
	if err != nil {
		t.Fatal(err)
	}
	return pods
}

func names(containers []corev1.Container) string {
	var all []string
	for _, c := range containers {
		all = append(all, c.Name)
	}
	return strings.Join(all, " ")
}

func TestWhatASettingWrites(t *testing.T) {
	for _, tc := range []struct{ fields, has, lacks string }{
		{``, `"resources":{}`, `ANKKA_ envFrom ports Probe lifecycle formation`},
		{``, `"topologyKey":"kubernetes.io/hostname","whenUnsatisfiable":"ScheduleAnyway"`, ``},
		{`database: platform`, `"secretRef":{"name":"cart-db"}`, `ANKKA_CLUSTER`},
		{`cpuMillis: 250, memoryMiB: 64`, `"limits":{"cpu":"250m","memory":"64Mi"}`, ``},
		{`resources: {requests: {cpu: 100m}}`, `"resources":{"requests":{"cpu":"100m"}}`, ``},
		{`command: [a], args: [b]`, `"command":["a"],"args":["b"]`, ``},
		{`ports: [{name: dns, port: 53, protocol: udp}]`, `"containerPort":53,"protocol":"UDP"`, `Probe`},
		{`ports: [{name: a, port: 80, targetPort: 81}, {name: b, port: 443, targetPort: 81}]`, `"tcpSocket":{"port":81}`, `"name":"b"`},
		{`port: 80, readiness: {grpc: true, initialDelay: 1500ms}`, `"grpc":{"port":80,"service":""},"initialDelaySeconds":2,"timeoutSeconds":1,"periodSeconds":10`, `tcpSocket`},
		{`liveness: {path: /up, port: 81, https: true, headers: {A: b}}`, `"livenessProbe":{"httpGet":{"path":"/up","port":81,"scheme":"HTTPS","httpHeaders":[{"name":"A","value":"b"}]}`, ``},
		{`startup: {command: [check]}`, `"startupProbe":{"exec":{"command":["check"]}`, ``},
		{`security: {user: 7}`, `"runAsUser":7,"runAsGroup":7,"fsGroup":7`, `runAsNonRoot`},
		{`security: {readOnly: true, capabilities: [CHOWN]}`, `"capabilities":{"add":["CHOWN"]},"readOnlyRootFilesystem":true`, ``},
		{`envFrom: [{configMap: c, prefix: A_}]`, `"envFrom":[{"prefix":"A_","configMapRef":{"name":"c"}}]`, ``},
		{`files: {/etc/App.yaml: {content: ""}}`, `"readOnly":true,"mountPath":"/etc/App.yaml","subPath":"app-yaml-`, ``},
		{`files: {/tmp: {scratch: true}}`, `"emptyDir":{}`, `readOnly ` + AnnotationStored},
		{`port: 80, stopTimeout: 60s`, `"terminationGracePeriodSeconds":60`, ``},
		{`port: 80, stopTimeout: 5s`, `"sleep":{"seconds":1}`, ``},
		{`port: 80, stopTimeout: 0s`, `"terminationGracePeriodSeconds":0`, `sleep`},
		{`schedule: {cron: "@daily"}`, `"restartPolicy":"Never"`, `topology`},
		{`files: {/k: {sealed: x}}, envFrom: [{secret: s}], init: [{name: a, command: [a]}]`, `"--redact-file=/k","--redact-file=/.sorsa-secrets/sorsa-env-0"`, ``},
		{`port: 80, pod: {spec: {terminationGracePeriodSeconds: 3}}`, `"sleep":{"seconds":1}`, ``},
		{`port: 80, pod: {spec: {containers: [{name: cart, lifecycle: {preStop: {exec: {command: [bye]}}}}]}}`, `"preStop":{"exec":{"command":["bye"]}}`, `sleep`},
		{`port: 80, pod: {spec: {containers: [{name: cart, readinessProbe: {httpGet: {port: 80}}}]}}`, `"readinessProbe":{"httpGet"`, `tcpSocket`},
		{`pod: {metadata: {annotations: null}, spec: {topologySpreadConstraints: null}}`, annotationRestarts, `topology`},
	} {
		text, err := json.Marshal(podsOf(t, cart(t, tc.fields)).Main)
		has := func(part string) bool { return strings.Contains(string(text), part) }
		if err != nil || !has(tc.has) || slices.ContainsFunc(strings.Fields(tc.lacks), has) {
			t.Errorf("%s: want %s and none of [%s] in\n%s", tc.fields, tc.has, tc.lacks, text)
		}
	}
}

func TestRestrictedHoldsInEveryContainer(t *testing.T) {
	s := cart(t, `hosting: process, security: {restricted: true}, init: [{name: a, command: [a]}, {name: b, command: [b], once: true}],
		pod: {spec: {containers: [{name: proxy, image: "proxy:1"}]}}`)
	s.Platform.Schema, s.Platform.SchemaImage = map[string]string{"a.sql": ""}, "postgres:17"
	pods := podsOf(t, s)
	for _, pod := range []*corev1.PodTemplateSpec{&pods.Main, pods.Once} {
		if err := checkLevel("restricted", pod); err != nil {
			t.Error(err)
		}
	}
}

func TestWhatIsRefused(t *testing.T) {
	for fields, want := range map[string]string{
		`pod: {spec: {nodeName: [a]}}`:                              "cannot unmarshal array",
		`pod: {spec: {containers: [{name: cart, Image: a}]}}`:       `unknown field "spec.containers[0].Image"`,
		`pod: {spec: {containers: [{image: a}]}}`:                   "merge key",
		`pod: {spec: {containers: [{name: {}}, {name: {}}]}}`:       "pod: ",
		`pod: {spec: {containers: [null]}}`:                         "pod: ",
		`pod: {spec: {containers: [{name: app, workingDir: /}]}}`:   "name the service's own container, cart",
		`pod: {spec: {containers: [{name: cart, image: other}]}}`:   "change its image",
		`pod: {spec: {containers: [{name: cart, $patch: delete}]}}`: "cannot remove the container cart",
		`pod: {metadata: {labels: {app.kubernetes.io/name: b}}}`:    "cannot change the label app.kubernetes.io/name",
		`pod: {metadata: {labels: null}}`:                           "cannot change the label",
		`pod: {metadata: {finalizers: [a]}}`:                        "only labels and annotations",
		`pod: {spec: {serviceAccount: admin}}`:                      "cannot change the account",
		`pod: {spec: {serviceAccountName: null}}`:                   "cannot change the account",
		`security: {restricted: true, user: 0}`:                     "security.restricted forbids runAsUser=0",
		`security: {restricted: true, capabilities: [CHOWN]}`:       "security.restricted forbids unrestricted capabilities",
		`resources: {limits: {cpu: lots}}`:                          "resources: cpu: write an amount",
	} {
		if _, err := cart(t, fields).Pods(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q in it", fields, err, want)
		}
	}
}

func TestOnceStepsGetAJobOfTheirOwn(t *testing.T) {
	pods := podsOf(t, cart(t, `init: [{name: a, command: [a], once: true}, {name: each, command: [e]}, {name: b, command: [b], once: true}],
		pod: {spec: {containers: [{name: logs, image: "logs:1"}],
			initContainers: [{name: tunnel, image: "tunnel:1", restartPolicy: Always}, {name: b, workingDir: /db}, {name: a, workingDir: /db}]}}`))
	got := []string{names(pods.Once.Spec.InitContainers), names(pods.Once.Spec.Containers), pods.Once.Spec.Containers[0].WorkingDir, names(pods.Main.Spec.InitContainers)}
	if want := []string{"tunnel sorsa-runner a", "b", "/db", "tunnel sorsa-runner each"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatIsANewVersion(t *testing.T) {
	const step = `init: [{name: a, command: [a], once: true}], `
	base := podsOf(t, cart(t, step)).Main
	upgraded := cart(t, step)
	upgraded.Platform.RunnerImage = "sorsa:2"
	for name, tc := range map[string]struct {
		service     Service
		rolls, runs bool
	}{
		"an upgraded operator": {upgraded, false, false},
		"a count":              {cart(t, step+`autoscaling: {minInstances: 3}`), false, false},
		"a restart":            {cart(t, step+`restarts: 1`), true, false},
		"a step":               {cart(t, `init: [{name: a, command: [b], once: true}]`), true, true},
		"a file":               {cart(t, step+`files: {/a: {content: a}}`), true, true},
		"an identity":          {cart(t, step+`serviceAccount: {annotations: {a: b}}`), true, true},
	} {
		next := podsOf(t, tc.service).Main
		rolls, runs := ID(&next) != ID(&base), next.Annotations[AnnotationOnce] != base.Annotations[AnnotationOnce]
		if rolls != tc.rolls || runs != tc.runs {
			t.Errorf("%s: replaces pods: %t, runs the step: %t", name, rolls, runs)
		}
	}
}

func TestRenderingLeavesTheSpecAlone(t *testing.T) {
	s := cart(t, `port: 80, command: [a], labels: {a: b}, security: {restricted: true}, init: [{name: a, command: [a], once: true}], pod: {spec: {priority: 1}}`)
	before := Fingerprint(s.Spec)
	if first, second := podsOf(t, s), podsOf(t, s); Fingerprint(first) != Fingerprint(second) || Fingerprint(s.Spec) != before {
		t.Error("a second rendering differs, or the spec has changed")
	}
}
