package convert

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
)

// deployment returns a Deployment named web, with more members in its spec, its pod and its container.
func deployment(spec, pod, container string) string {
	return `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: "web:1", ` + container + `}], ` + pod + `}}, ` + spec + "}\n"
}

func service(name, spec string) string {
	return "---\n{apiVersion: v1, kind: Service, metadata: {name: " + name + "}, spec: {selector: {app: web}, " + spec + "}}\n"
}

func cronJob(job string) string {
	return `{apiVersion: batch/v1, kind: CronJob, metadata: {name: web}, spec: {schedule: "@daily",
  jobTemplate: {spec: {template: {spec: {containers: [{name: app, image: "web:1"}]}}, ` + job + "}}}}\n"
}

func autoscaler(spec string) string {
	return "---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h}, spec: {scaleTargetRef: {kind: Deployment, name: web}, " + spec + "}}\n"
}

// podOf returns the pod that the operator makes for the first of the manifests' workloads.
func podOf(t *testing.T, text string) corev1.PodSpec {
	t.Helper()
	w := convertText(t, text).Workloads[0]
	pod, err := podtemplate.For(w.Name, new(projection.SpecOf(manifest.Key{Project: "shop", Name: w.Name}, &w.Service)), podtemplate.Platform{})
	if err != nil {
		t.Fatal(err)
	}
	return pod.Spec
}

func convertText(t *testing.T, text string) *Result {
	t.Helper()
	result, err := Manifests([]Input{{Name: "in.yaml", Data: []byte(text)}})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestEverySettingIsCarriedOrNamed(t *testing.T) {
	plain := deployment("", "", "")
	for name, c := range map[string]struct {
		manifests string
		// carried is part of the service's JSON, and left the start of each line that is left behind, after its place.
		carried string
		left    []string
	}{
		"a field of the Deployment that sorsa lacks": {manifests: deployment("minReadySeconds: 5", "", ""), left: []string{"Deployment web: spec.minReadySeconds: 5"}},
		"a misspelt field": {
			manifests: deployment("", "", "imagePullPolicey: Never"),
			left:      []string{`Deployment web: unknown field "spec.template.spec.containers[0].imagePullPolicey"`},
		},
		"Recreate": {
			manifests: deployment("replicas: 2, strategy: {type: Recreate}", "", ""),
			carried:   `"maxUnavailable":2,"maxExtra":0`, left: []string{"Deployment web: spec.strategy.type: Recreate"},
		},
		"more replicas than the default most": {manifests: deployment("replicas: 30", "", ""), carried: `"minInstances":30,"maxInstances":30`},
		"a false that is no default":          {manifests: deployment("", "automountServiceAccountToken: false", ""), carried: `"automountServiceAccountToken":false`},
		"root, by a zero":                     {manifests: deployment("", "securityContext: {runAsUser: 0}", ""), carried: `"runAsUser":0`},
		"no time to stop":                     {manifests: deployment("", "terminationGracePeriodSeconds: 0", ""), carried: `"stopTimeout":"0s"`},
		"a spread over nodes": {
			manifests: deployment("", "topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname, maxSkew: 2, labelSelector: {}}]", ""),
			carried:   `"labelSelector":{},"maxSkew":2,"topologyKey":"kubernetes.io/hostname"},{"$patch":"replace"}`,
		},
		"an account from elsewhere": {manifests: deployment("", "serviceAccountName: shared", ""), left: []string{"Deployment web: serviceAccountName: shared"}},
		"one plain HTTP port":       {manifests: plain + service("web", "ports: [{port: 80}]"), carried: `"port":80`},
		"a NodePort": {
			manifests: plain + service("web", "type: NodePort, ports: [{port: 5432, nodePort: 30432}]"),
			carried:   `{"name":"tcp","port":5432,"protocol":"tcp"}`,
			left:      []string{"Service web: spec.type: NodePort", `Service web: spec.ports: [{"nodePort":30432}]`},
		},
		"a headless twin": {
			manifests: plain + service("peers", "clusterIP: None, ports: [{port: 1}]") + service("shop", "ports: [{port: 80}]"),
			carried:   `"port":80`, left: []string{"Service peers: Deployment web has another Service"},
		},
		"a Service over two Deployments": {
			manifests: plain + strings.Replace(plain, "name: web", "name: web-v2", 1) + service("shop", "ports: [{port: 80}]"),
			carried:   `"http":false`, left: []string{"Service shop: it selects the pods of several Deployments"},
		},
		"one name twice": {manifests: plain + plain, left: []string{"Deployment web: the name web is taken by in.yaml:2"}},
		"a ConfigMap's unread key": {
			manifests: deployment("", "", "env: [{name: A, valueFrom: {configMapKeyRef: {name: c, key: a}}}]") +
				"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: pa$$word, b: x}}",
			carried: `"value":"pa$$$$word"`, left: []string{"ConfigMap c: the key b"},
		},
		"a ConfigMap that a sidecar mounts": {
			manifests: deployment("", "volumes: [{name: v, configMap: {name: c}}], initContainers: [{name: i, image: i, volumeMounts: [{name: v, mountPath: /c}]}]", "") +
				"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: x}}",
			carried: `"configMap":{"name":"c"}`, left: []string{"ConfigMap c: web mounts it in a way that files cannot say"},
		},
		"an old autoscaler": {
			manifests: plain + "---\n{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: h}, spec: {scaleTargetRef: {kind: Deployment, name: web}, maxReplicas: 4}}",
			carried:   `"cpuPercent":80`,
		},
		"a stricter budget": {
			manifests: plain + "---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b}, spec: {selector: {}, maxUnavailable: 0}}",
			left:      []string{"PodDisruptionBudget b: sorsa gives each service"},
		},
		"a schedule with Kubernetes' defaults": {manifests: cronJob(""), carried: `"schedule":{"cron":"@daily","retries":6}`},
		"a schedule's retries and deadline": {
			manifests: cronJob("backoffLimit: 2, activeDeadlineSeconds: 120"), carried: `"retries":2,"timeout":"2m"`,
		},
		"a deadline that means never": {
			manifests: deployment("progressDeadlineSeconds: 2147483647", "", ""), left: []string{"Deployment web: spec.progressDeadlineSeconds"},
		},
		"percentages of an autoscaler's count": {
			manifests: deployment("strategy: {rollingUpdate: {maxSurge: 25%}}", "", "") + autoscaler("minReplicas: 20, maxReplicas: 30"),
			carried:   `"maxUnavailable":5,"maxExtra":5`,
		},
		"a target above the request": {
			manifests: plain + autoscaler("maxReplicas: 3, metrics: [{resource: {name: cpu, target: {averageUtilization: 150}}}]"),
			carried:   `"cpuPercent":100`, left: []string{"Deployment web: its autoscaler's target of 150%"},
		},
		"a citation of itself, or of a later variable": {
			manifests: deployment("", "", `env: [{name: PATH, value: "$(PATH):$(Z)"}, {name: Z, value: z}]`), carried: `"value":"$$(PATH):$$(Z)"`,
		},
		"a variable that adds to its earlier value": {
			manifests: deployment("", "", `env: [{name: A, value: a}, {name: B, value: "$(A)"}, {name: A, value: "$(A)z"}]`),
			carried:   `[{"name":"B","value":"a"},{"name":"A","value":"az"}]`,
		},
		"a ConfigMap that hides a folder": {
			manifests: deployment("", "volumes: [{name: v, configMap: {name: c}}]", "volumeMounts: [{name: v, mountPath: /conf.d}]") +
				"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: x}}",
			carried: `"/conf.d":{"scratch":true},"/conf.d/a":{"content":"x"}`,
		},
		"a mount inside a Secret's": {
			manifests: deployment("", "volumes: [{name: t, emptyDir: {}}, {name: s, secret: {secretName: s}}]", "volumeMounts: [{name: s, mountPath: /s}, {name: t, mountPath: /s/t}]"),
			carried:   `"files":{"/s/t":{"scratch":true}}`,
		},
		"a Service for metrics": {
			manifests: plain + service("a-metrics", "ports: [{port: 1}]") + service("shop", "ports: [{port: 80}]"),
			carried:   `"port":80`, left: []string{"Service a-metrics"},
		},
		"an account's own label": {
			manifests: deployment("", "serviceAccountName: a", "") + "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, labels: {app: web, identity: x}}}",
			left:      []string{`ServiceAccount a: metadata.labels: {"identity":"x"}`},
		},
		"a key twice":               {manifests: deployment("", "", "args: [a], args: [b], tty: true, tty: true"), carried: `"args":["b"]`, left: []string{"Deployment web: the key args"}},
		"a chart from OCI registry": {manifests: "Pulled: example.com/web:1\nDigest: sha256:0\n" + plain, carried: `"image":"web:1"`},
		"what kubectl get prints": {
			manifests: `{apiVersion: v1, kind: List, items: [{apiVersion: apps/v1, kind: Deployment, status: {replicas: 1},
  metadata: {name: web, uid: u, resourceVersion: "7", creationTimestamp: "2026-01-05T10:00:00Z", annotations: {deployment.kubernetes.io/revision: "3"}},
  spec: {revisionHistoryLimit: 10, progressDeadlineSeconds: 600, template: {spec: {dnsPolicy: ClusterFirst, securityContext: {}, restartPolicy: Always,
    containers: [{name: app, image: "web:1", imagePullPolicy: IfNotPresent, resources: {}, terminationMessagePath: /dev/termination-log}]}}}}]}`,
			carried: `{"image":"web:1","hosting":"container","http":false}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := convertText(t, c.manifests)
			if got := result.Workloads[0].Service.AppendJSON(nil); !bytes.Contains(got, []byte(c.carried)) {
				t.Errorf("want %s in\n%s", c.carried, got)
			}
			if !slices.EqualFunc(result.LeftBehind, c.left, func(got, want string) bool { return strings.Contains(got, ": "+want) }) {
				t.Errorf("left behind %q, want %q", result.LeftBehind, c.left)
			}
		})
	}
}

func TestAFileGivesTheSameHoweverItWasSaved(t *testing.T) {
	text := "# A comment.\n" + deployment("minReadySeconds: 1", "", "") + "--- # the next\n\n# Another.\n" + service("web", "sessionAffinity: ClientIP, ports: [{port: 80}]")
	want := convertText(t, text)
	if len(want.LeftBehind) != 2 || !strings.HasPrefix(want.LeftBehind[0], "in.yaml:3: ") || !strings.HasPrefix(want.LeftBehind[1], "in.yaml:11: ") {
		t.Fatalf("want lines 3 and 11, got %q", want.LeftBehind)
	}
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{windows, "\ufeff" + text, utf16, strings.TrimSpace(text)} {
		if diff := cmp.Diff(want, convertText(t, saved)); diff != "" {
			t.Errorf("%q (-want +got):\n%s", saved[:8], diff)
		}
	}
}

func TestBadInputIsPlacedAndQuotesNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		deployment("", "", "") + "---\nkind: Secret\ndata: {a: hidden\nb: c\n": "in.yaml: line 8",
		"kind: Secret\napiVersion: v1\nstringData:\n  a: {{ hidden }}\n":       "helm template",
		"replicaCount: 2\n":                 "in.yaml:1: this is not a Kubernetes object",
		deployment(`replicas: "2"`, "", ""): "in.yaml:2: Deployment web: Kubernetes would refuse it too",
	} {
		_, err := Manifests([]Input{{Name: "in.yaml", Data: []byte(text)}})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnlyAPortThatAContainerListsGetsAProbe(t *testing.T) {
	address := service("web", "ports: [{port: 5555}]")
	if probe := podOf(t, deployment("", "", "")+address).Containers[0].ReadinessProbe; probe != nil {
		t.Errorf("a worker that may listen on nothing got %v", probe)
	}
	if podOf(t, deployment("", "", "ports: [{containerPort: 5555}]")+address).Containers[0].ReadinessProbe == nil {
		t.Error("a server got no probe")
	}
}

func TestOneNumberForTCPAndUDPStaysTwoPorts(t *testing.T) {
	ports := "ports: [{name: http, containerPort: 80}, {name: peers-tcp, containerPort: 9094, protocol: TCP}, {name: peers-udp, containerPort: 9094, protocol: UDP}]"
	want := []corev1.ContainerPort{
		{Name: "http", ContainerPort: 80, Protocol: corev1.ProtocolTCP},
		{Name: "peers-tcp", ContainerPort: 9094, Protocol: corev1.ProtocolTCP},
		{Name: "peers-udp", ContainerPort: 9094, Protocol: corev1.ProtocolUDP},
	}
	if diff := cmp.Diff(want, podOf(t, deployment("", "", ports)+service("web", "ports: [{port: 80}]")).Containers[0].Ports); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheMainContainerStaysFirst(t *testing.T) {
	if first := podOf(t, deployment("", "", `}, {name: logs, image: "logs:1"`)).Containers[0].Name; first != "web" {
		t.Errorf("kubectl logs would show %s", first)
	}
}

func TestWhatAPodReadsFromItsOldNamespaceIsNamed(t *testing.T) {
	text := deployment("", "imagePullSecrets: [{name: registry}], volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]",
		"envFrom: [{secretRef: {name: given}}, {configMapRef: {name: flags}}]") + "---\n{apiVersion: v1, kind: Secret, metadata: {name: given}}"
	want := []string{"ConfigMap flags", "PersistentVolumeClaim data", "Secret registry"}
	if got := convertText(t, text).Different; !slices.EqualFunc(got, want, strings.Contains) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAContainerWithNoNameGetsTheServices(t *testing.T) {
	if name := podOf(t, strings.Replace(deployment("", "", ""), "name: app, ", "", 1)).Containers[0].Name; name != "web" {
		t.Errorf("the container is named %q", name)
	}
}
