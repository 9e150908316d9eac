package render

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan/plantest"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/sealed"
)

// The tests here follow a descriptor through the control plane to the objects that this package renders.

var hostings = map[string]string{
	"embedded":  "hosting: embedded",
	"process":   "hosting: process, protocol: 1.0",
	"wasm":      "hosting: wasm, protocol: 1.0",
	"web":       "hosting: web",
	"container": "hosting: container",
	"portless":  "hosting: container, http: false",
	"scheduled": "hosting: container, schedule: {cron: '@daily'}",
}

// edits holds, for each field, two versions of a service that differ only in it, as
// <first|second>. A field that is not here fails the test.
func edits(t *testing.T) map[string]string {
	key, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	seal := func(value string) string {
		text, err := sealed.Seal([]string{key.Recipient().String()}, "shop", []byte(value))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	twoSealed := "<" + seal("a") + "|" + seal("b") + ">"
	const (
		bucket   = "provisionObjectStorage: true, "
		supplied = "buckets: [{name: a, supplied: {endpoint: 'https://e', region: r, bucket: b, credential: c}}]"
		window   = "scaling: {schedules: [{days: daily, from: '08:00', to: '18:00', timezone: UTC, minimum: 2}]}"
	)
	vary := func(text, first, second string) string {
		return strings.Replace(text, first, "<"+first+"|"+second+">", 1)
	}
	all := map[string]string{
		"image": "image: 'cart:<1|2>'", "hosting": "hosting: <embedded|container>", "runtime": "<|runtime: 0.14.0>", "protocol": "protocol: 1.<0|1>",
		"labels": "<|labels: {a: b}>", "annotations": "<|annotations: {a: b}>", "imagePullSecret": "<|imagePullSecret: a>",
		"http": "http: <true|false>", "port": "<|port: 81>", "grpc": "<|grpc: true>", "grpcPort": "<|grpcPort: 82>", "processPort": "<|processPort: 83>",
		"database": "database: <none|platform>", "command": "<|command: [a]>", "args": "<|args: [a]>", "stopTimeout": "<|stopTimeout: 1m>",
		"pod": "<|pod: {spec: {nodeSelector: {a: b}}}>", "serviceAccount.annotations": "<|serviceAccount: {annotations: {a: b}}>",

		"env.name": "env: [{name: <A|B>, value: a}]", "env.value": "env: [{name: A, value: <a|b>}]", "env.sealed": "env: [{name: A, sealed: " + twoSealed + "}]",
		"env.secretKeyRef.name": "env: [{name: A, secretKeyRef: {name: <a|b>, key: k}}]", "env.secretKeyRef.key": "env: [{name: A, secretKeyRef: {name: s, key: <a|b>}}]",
		"envFrom.secret": "envFrom: [{secret: <a|b>}]", "envFrom.configMap": "envFrom: [{configMap: <a|b>}]", "envFrom.prefix": "envFrom: [{secret: a<|, prefix: A>}]",

		"resources.instanceType": "<|resources: {instanceType: large}>",
		"resources.requests":     "<|resources: {requests: {cpu: 1}}>", "resources.limits": "<|resources: {limits: {cpu: 1}}>",
		"resources.process.cpu": "resources: {process: {cpu: <1|2>, memory: 1Gi}}", "resources.process.memory": "resources: {process: {cpu: 1, memory: <1|4>Gi}}",
		"resources.autoscaling.minInstances":     "<|resources: {autoscaling: {minInstances: 2}}>",
		"resources.autoscaling.maxInstances":     "<|resources: {autoscaling: {maxInstances: 5}}>",
		"resources.autoscaling.targetCpuPercent": "<|resources: {autoscaling: {targetCpuPercent: 5}}>",

		"mounts.path": "mounts: [{path: /<a|b>, service: a}]", "mounts.service": "mounts: [{path: /a, service: <a|b>}]", "callers": "<|callers: [a]>",
		"provisionObjectStorage": "<|provisionObjectStorage: true>", "exposeObjectStorage": bucket + "<|exposeObjectStorage: true>",
		"objectStorageOrigins": bucket + "<|objectStorageOrigins: ['*']>", "objectStorageCredential": bucket + "<|objectStorageCredential: false>",
		"objectStorageVersionAgeDays": bucket + "<|objectStorageVersionAgeDays: 1>",
		"buckets.name":                "buckets: [{name: <a|b>}]", "buckets.exposure": "buckets: [{name: a<|, exposure: public>}]",
		"buckets.origins":           "buckets: [{name: a, exposure: signed<|, origins: ['*']>}]",
		"buckets.supplied.endpoint": vary(supplied, "//e", "//f"), "buckets.supplied.region": vary(supplied, ": r", ": s"),
		"buckets.supplied.bucket": vary(supplied, ": b", ": d"), "buckets.supplied.credential": vary(supplied, ": c", ": d"),

		"ports.name": "ports: [{name: <a|b>, port: 1}]", "ports.port": "ports: [{name: a, port: <1|2>, targetPort: 3}]",
		"ports.targetPort": "ports: [{name: a, port: 1<|, targetPort: 2>}]", "ports.protocol": "ports: [{name: a, port: 1<|, protocol: grpc>}]",

		"files.from": "files: {/a: {from: files/<a|b>}}", "files.content": "files: {/a: {content: <a|b>}}", "files.binary": "files: {/a: {binary: <AA|/w>==}}",
		"files.sealed": "files: {/a: {sealed: " + twoSealed + "}}", "files.secret": "files: {/a: {secret: <a|b>}}", "files.key": "files: {/a: {secret: a<|, key: k>}}",
		"files.scratch": "<|files: {/a: {scratch: true}}>", "files.executable": "files: {/a: {content: a<|, executable: true>}}",

		"security.restricted": "<|security: {restricted: true}>", "security.user": "<|security: {user: 0}>",
		"security.readOnly": "<|security: {readOnly: true}>", "security.capabilities": "<|security: {capabilities: [CHOWN]}>",

		"schedule.cron": "schedule: {cron: <1|2> * * * *}", "schedule.timezone": "schedule: {cron: '@daily'<|, timezone: Asia/Tokyo>}",
		"schedule.retries": "schedule: {cron: '@daily'<|, retries: 1>}", "schedule.timeout": "schedule: {cron: '@daily'<|, timeout: 1m>}",

		"init.name": "init: [{name: <a|b>, command: [a]}]", "init.command": "init: [{name: a, command: [<a|b>]}]",
		"init.timeout": "init: [{name: a, command: [a]<|, timeout: 1m>}]", "init.retries": "init: [{name: a, command: [a]<|, retries: 1>}]",
		"init.image": "init: [{name: a, command: [a]<|, image: 'a:1'>}]", "init.once": "init: [{name: a, command: [a]<|, once: true>}]",

		"rollout.maxUnavailable": "<|rollout: {maxUnavailable: 1}>", "rollout.maxExtra": "<|rollout: {maxExtra: 2}>", "rollout.deadline": "<|rollout: {deadline: 1m}>",
		"rollout.failureThreshold": "<|rollout: {failureThreshold: 1}>", "rollout.autoRollback": "<|rollout: {autoRollback: false}>",

		"scaling.cpuPercent": "resources: {instanceType: small}, scaling: {cpuPercent: <1|2>}", "scaling.memoryPercent": "resources: {instanceType: small}, scaling: {memoryPercent: <1|2>}",
		"scaling.metrics.name": "scaling: {metrics: [{name: <a|b>, target: 1}]}", "scaling.metrics.target": "scaling: {metrics: [{name: a, target: <1|2>}]}",
		"scaling.metrics.selector": "scaling: {metrics: [{name: a, target: 1<|, selector: {a: b}>}]}",
		"scaling.queues.name":      "scaling: {queues: [{name: <a|b>, perInstance: 1}]}", "scaling.queues.perInstance": "scaling: {queues: [{name: a, perInstance: <1|2>}]}",
		"scaling.queues.selector": "scaling: {queues: [{name: a, perInstance: 1<|, selector: {a: b}>}]}",
		// Each of these changes the count at noon on a Monday.
		"scaling.schedules.days": vary(window, "daily", "weekends"), "scaling.schedules.from": vary(window, "08", "13"), "scaling.schedules.to": vary(window, "18", "11"),
		"scaling.schedules.timezone": vary(window, "UTC", "Asia/Tokyo"), "scaling.schedules.minimum": vary(window, ": 2", ": 3"),
		"scaling.stabilization.up":   "scaling: {queues: [{name: a, perInstance: 1}]<|, stabilization: {up: 2m}>}",
		"scaling.stabilization.down": "scaling: {queues: [{name: a, perInstance: 1}]<|, stabilization: {down: 2m}>}",
	}
	for _, probe := range []string{"readiness", "liveness", "startup"} {
		for field, text := range map[string]string{
			"path": "port: 1<|, path: /a>", "port": "port: <1|2>", "https": "port: 1, path: /a<|, https: true>", "headers": "port: 1, path: /a<|, headers: {a: b}>",
			"grpc": "port: 1<|, grpc: true>", "grpcService": "port: 1, grpc: true<|, grpcService: a>", "command": "command: [<a|b>]",
			"initialDelay": "port: 1<|, initialDelay: 7s>", "period": "port: 1<|, period: 7s>", "timeout": "port: 1<|, timeout: 7s>",
			"failureThreshold": "port: 1<|, failureThreshold: 7>", "successThreshold": "port: 1<|, successThreshold: 7>",
		} {
			all[probe+"."+field] = probe + ": {" + text + "}"
		}
	}
	return all
}

var (
	// controlPlanesOwn are the fields that the control plane acts on, and that never reach the operator.
	controlPlanesOwn = []string{"runtime", "protocol", "rollout.autoRollback"}
	// onlyTheDefault are the fields for which Kubernetes takes no other value.
	onlyTheDefault = []string{"liveness.successThreshold", "startup.successThreshold"}
)

func fieldsOf(s *shape.Shape, path string) (paths []string) {
	if s.Elem != nil {
		return fieldsOf(s.Elem, path)
	}
	if s.Kind != shape.Object {
		return []string{strings.TrimPrefix(path, ".")}
	}
	for _, f := range s.Fields {
		paths = append(paths, fieldsOf(f.Shape, path+"."+f.Name)...)
	}
	return paths
}

// A deployment is a repository with one service, and what becomes of it.
type deployment struct {
	files    plantest.Tree
	valid    bool
	warnings string
	// refusal is the operator's.
	refusal error
	objects []client.Object
	// limits are what the operator judges a rollout by.
	limits string
}

func deploy(t *testing.T, hosting, fields string) deployment {
	t.Helper()
	d := deployment{files: plantest.Tree{
		"projects/shop/cart.yaml": "name: cart\nservice: {image: 'cart:1', " + hosting + "}",
		"layers/edit.yaml":        "precedence: 200\nservice: {" + fields + "}",
		"files/a":                 "a", "files/b": "b",
	}}
	resolver := resolve.New(resolve.DefaultEnvironment)
	resolution, err := resolver.Apply(d.files.Since(nil))
	if err != nil || len(resolution.Services) != 1 {
		t.Fatalf("%s: %v, %v", fields, resolution.Problems(), err)
	}
	m := resolution.Services[0].Manifest
	if d.valid, d.warnings = m != nil, fmt.Sprint(resolver.Warnings()); !d.valid {
		return d
	}
	service := Service{
		AnkkaService: &resource.AnkkaService{ObjectMeta: metav1.ObjectMeta{Name: m.Name, Namespace: "ankka-shop"}, Spec: projection.SpecOf(m.Key(), &m.Service)},
		Platform:     &Platform{Platform: podtemplate.Platform{SidecarImage: "sidecar:1", RunnerImage: "runner:1"}},
	}
	d.objects, d.refusal = service.Objects(Live{Now: time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)})
	if d.limits = service.Deadline().String(); !m.Service.Scheduled() {
		d.limits += fmt.Sprint(" ", service.FailureThreshold())
	}
	return d
}

// template returns that of the Deployment, if there is one. The count of contact points
// is left out, since the operator keeps the live one while nothing else replaces the pods.
func (d deployment) template() *corev1.PodTemplateSpec {
	for _, object := range d.objects {
		if workload, ok := object.(*appsv1.Deployment); ok {
			template := workload.Spec.Template.DeepCopy()
			setContactPoints(template, "")
			return template
		}
	}
	return nil
}

func TestEveryFieldTakesEffectOrGetsAWarning(t *testing.T) {
	edits := edits(t)
	for _, field := range fieldsOf(manifest.ServiceShape, "") {
		t.Run(field, func(t *testing.T) {
			start, rest, _ := strings.Cut(edits[field], "<")
			choices, end, _ := strings.Cut(rest, ">")
			first, second, listed := strings.Cut(choices, "|")
			if !listed {
				t.Fatal("add this field to edits")
			}
			accepted := false
			for name, hosting := range hostings {
				before, after := deploy(t, hosting, start+first+end), deploy(t, hosting, start+second+end)
				if before.valid && after.valid {
					accepted = true
					t.Run(name, func(t *testing.T) { expectEffectOrWarning(t, field, before, after) })
				}
			}
			if accepted == slices.Contains(onlyTheDefault, field) {
				t.Errorf("accepted under some hosting: %t", accepted)
			}
		})
	}
}

func expectEffectOrWarning(t *testing.T, field string, before, after deployment) {
	if after.refusal != nil {
		if !strings.Contains(after.warnings, "does not support") {
			t.Errorf("validate is silent, and the operator says: %v", after.refusal)
		}
		return
	}
	if before.refusal != nil {
		return
	}
	hasEffect := !reflect.DeepEqual(before.objects, after.objects) || before.limits != after.limits
	warns := strings.Contains(before.warnings+after.warnings, "has no effect")
	if !slices.Contains(controlPlanesOwn, field) && !hasEffect && !warns {
		t.Error("the operator renders the same objects, and validate is silent")
	}
	if hasEffect && strings.Contains(after.warnings, field+" has no effect") {
		t.Errorf("the objects change, and validate says %s", after.warnings)
	}
	plans, err := plan.Compute(before.files, after.files.Since(before.files), plan.Options{})
	if err != nil {
		t.Fatal(err)
	}
	planned := slices.ContainsFunc(plans[0].Services, func(s plan.Service) bool {
		return slices.ContainsFunc(s.Effects, func(e plan.Effect) bool { return e.Kind == plan.Rolls })
	})
	old, next := before.template(), after.template()
	if rolls := old != nil && next != nil && !reflect.DeepEqual(old, next); rolls != planned {
		t.Errorf("the pod template changes: %t; the plan says that pods roll: %t", rolls, planned)
	}
}

func TestNoLabelOrAnnotationIsOverwrittenInSilence(t *testing.T) {
	const busy = "labels: {own: a}, annotations: {own: a}, serviceAccount: {annotations: {own: a}}, files: {/a: {content: a}}, init: [{name: a, command: [a], once: true}]"
	for name, hosting := range hostings {
		d := deploy(t, hosting, busy)
		keys := map[string]bool{}
		note := func(meta metav1.Object) {
			for kind, entries := range map[string]map[string]string{"labels": meta.GetLabels(), "annotations": meta.GetAnnotations()} {
				// An object with none of the service's own entries has none to overwrite.
				for key := range entries {
					if key != "own" && entries["own"] != "" {
						keys[kind+": {"+key+": other}"] = true
					}
				}
			}
		}
		for _, object := range d.objects {
			note(object)
		}
		if template := d.template(); template != nil {
			note(template)
		}
		if len(keys) == 0 && d.refusal == nil {
			t.Errorf("%s: found no key", name)
		}
		for fields := range keys {
			if deploy(t, hosting, fields).valid {
				t.Errorf("%s: %s is accepted, though the operator writes that key", name, fields)
			}
		}
	}
}
