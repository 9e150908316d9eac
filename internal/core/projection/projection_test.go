package projection

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

var target = Target{Owner: "us", Prefix: DefaultPrefix}

// Between them, these set every field of a service.
var services = []string{
	`{image: a}`,
	`{image: a, runtime: 0.1.0, http: false, grpc: true, grpcPort: 1, database: none, imagePullSecret: s, labels: {a: b}, annotations: {c: d},
	  env: [{name: ANKKA_KAFKA_X}, {name: B, secretKeyRef: {name: s, key: k}}], readiness: {path: /, port: 1},
	  resources: {instanceType: large, autoscaling: {minInstances: 2, maxInstances: 3, targetCpuPercent: 4}},
	  init: [{name: m, command: [m], timeout: 90s, retries: 1}], rollout: {maxUnavailable: 1, maxExtra: 0, failureThreshold: 1, deadline: 1m},
	  scaling: {cpuPercent: 1, memoryPercent: 2, metrics: [{name: m, target: 0.5}], queues: [{name: q, perInstance: 1}],
	    schedules: [{days: mon, from: "01:00", to: "02:00", timezone: UTC, minimum: 2}], stabilization: {up: 0s, down: 1m}}}`,
	`{image: a, hosting: web, port: 1, processPort: 2, mounts: [{path: /a, service: b}], callers: ["*"]}`,
	`{image: a, hosting: process, protocol: "1.0", resources: {instanceType: small, process: {cpu: 250m, memory: 64Mi}},
	  provisionObjectStorage: true, exposeObjectStorage: true, objectStorageOrigins: ["*"], objectStorageCredential: false, objectStorageVersionAgeDays: 1,
	  buckets: [{name: a, exposure: signed, origins: ["*"]}, {name: b, exposure: private, supplied: {endpoint: e, region: r, bucket: b, credential: c}}]}`,
	`{image: a, hosting: container, database: platform, command: [a], args: [b], ports: [{name: a, port: 1, protocol: grpc}], stopTimeout: 1m,
	  resources: {requests: {cpu: 100m}, limits: {memory: 1Gi}}, liveness: {port: 1}, startup: {command: [a]}, security: {user: 0},
	  files: {/a: {content: ""}}, env: [{name: A, sealed: YQ==}], envFrom: [{secret: a}], serviceAccount: {annotations: {a: b}}, pod: {spec: {nodeSelector: null}}}`,
	`{image: a, hosting: container, http: false, resources: {instanceType: small}, schedule: {cron: "@daily", timezone: UTC}}`,
	`{image: a, resources: {limits: {cpu: "1"}}}`,
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func deployed(t *testing.T, text string) *state.Service {
	key, service := manifest.Key{Project: "p", Name: "a"}, parse[manifest.Service](t, text)
	return &state.Service{
		Key: key, Desired: state.Desired{Presence: state.Present, Generation: 1}, Revision: 1,
		Asked: &state.Content{Digest: manifest.Digest(key, service), Service: service},
	}
}

func TestEveryFieldThatASpecCarriesIsRecovered(t *testing.T) {
	used := map[string]bool{}
	for _, text := range services {
		want := parse[manifest.Service](t, text)
		value, usual := reflect.ValueOf(want), reflect.ValueOf(manifest.DefaultService())
		for _, field := range reflect.VisibleFields(value.Type()) {
			used[field.Name] = used[field.Name] || !reflect.DeepEqual(value.FieldByIndex(field.Index).Interface(), usual.FieldByIndex(field.Index).Interface())
		}
		want.Runtime, want.Protocol = "", ""
		if diff := cmp.Diff(want, Recover(new(SpecOf(manifest.Key{}, &want)))); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
	for name, ok := range used {
		if !ok {
			t.Errorf("no case sets %s, so nothing shows that it reaches the spec", name)
		}
	}
}

func TestTheLiveOrderOfAnEquivalentEnvIsKept(t *testing.T) {
	service := deployed(t, `{image: a, env: [{name: A, value: a}, {name: B, value: $(A)}, {name: C}]}`)
	for env, kept := range map[string]bool{
		`[{name: C}, {name: A, value: a}, {name: B, value: $(A)}]`: true,
		`[{name: B, value: $(A)}, {name: A, value: a}, {name: C}]`: false,
		`[{name: C}, {name: A, value: x}, {name: B, value: $(A)}]`: false,
	} {
		live, _ := target.Intent(service, nil)
		live.Spec.Env = parse[[]resource.EnvVar](t, env)
		if intent, _ := target.Intent(service, live); Matches(intent, live) != kept {
			t.Errorf("with %s, want kept=%t", env, kept)
		}
	}
}

func TestAnEscapedCitationAsksForNoOrder(t *testing.T) {
	service := deployed(t, `{image: a, env: [{name: A, value: a}, {name: B, value: $$(A)}]}`)
	live, _ := target.Intent(service, nil)
	live.Spec.Env = parse[[]resource.EnvVar](t, `[{name: B, value: $$(A)}, {name: A, value: a}]`)
	if intent, _ := target.Intent(service, live); !Matches(intent, live) {
		t.Error("the variables would be reordered, which rolls the pods")
	}
}

// The API server reads the body of an apply as YAML.
func TestAnApplyBodyMeansTheSameAsYAML(t *testing.T) {
	const value = "a\x7f\u0080\u0085\u009f\u2028\ufeff\ufffe\uffff🦆 b"
	body, err := ApplyBody(&resource.AnkkaService{Spec: resource.Spec{Image: value}})
	if err != nil {
		t.Fatal(err)
	}
	if got := parse[resource.AnkkaService](t, string(body)).Spec.Image; got != value {
		t.Errorf("got %q", got)
	}
}

func TestACRDsOwnDefaultsAreNoDrift(t *testing.T) {
	schema := parse[apiextensions.JSONSchemaProps](t, `{x-kubernetes-preserve-unknown-fields: true, properties: {
	  databaseCluster: {default: main}, instanceType: {default: large},
	  init: {items: {x-kubernetes-preserve-unknown-fields: true, properties: {timeout: {default: 1m}}}}}}`)
	intent, lacking := Target{Schema: compile(&schema)}.Intent(deployed(t, `{image: a, init: [{name: m, command: [m]}]}`), nil)
	if spec := intent.Spec; spec.DatabaseCluster != "main" || spec.InstanceType != "small" || spec.Init[0].Timeout != "1m" || lacking != nil {
		t.Errorf("got %+v, lacking %v", spec, lacking)
	}
}

func TestWhatACRDLacksIsNamedAtAnyDepth(t *testing.T) {
	schema := parse[apiextensions.JSONSchemaProps](t, `{x-kubernetes-preserve-unknown-fields: true, properties: {
	  hosting: {enum: [embedded]}, callers: {items: {enum: [a]}}, readiness: {properties: {port: {}}},
	  env: {items: {properties: {name: {}, value: {}}}}}}`)
	for text, want := range map[string][]string{
		`{image: a, env: [{name: A}], callers: [a], readiness: {port: 1}}`: nil,
		`{image: a, hosting: web, callers: [a, b]}`:                        {"spec.callers: b", "spec.hosting: web"},
		`{image: a, readiness: {path: /}, env: [{name: A}, {name: B, secretKeyRef: {name: s, key: k}}, {name: C, secretKeyRef: {name: s, key: k}}]}`: {
			"spec.env.secretKey", "spec.env.secretName", "spec.readiness.path",
		},
	} {
		_, lacking := Target{Schema: compile(&schema)}.Intent(deployed(t, text), nil)
		if diff := cmp.Diff(want, lacking); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}

func TestAReportCountsOnlyOnceTheOperatorHasCaughtUp(t *testing.T) {
	service := deployed(t, `{image: a}`)
	for name, c := range map[string]struct {
		edit func(*resource.AnkkaService)
		want state.Lifecycle
	}{
		"caught up":          {func(*resource.AnkkaService) {}, state.Ready},
		"an unknown word":    {func(live *resource.AnkkaService) { live.Status.Lifecycle = "Hibernating" }, state.Unavailable},
		"an unobserved edit": {edit: func(live *resource.AnkkaService) { live.Generation++ }},
		"another generation": {edit: func(live *resource.AnkkaService) { live.Status.Generation++ }},
		"another spec":       {edit: func(live *resource.AnkkaService) { live.Spec.Image = "b" }},
		"another's resource": {edit: func(live *resource.AnkkaService) { live.Labels[LabelOwner] = "them" }},
	} {
		live, _ := target.Intent(service, nil)
		live.Generation, live.Status = 7, resource.Status{Generation: 1, ObservedGeneration: 7, Lifecycle: resource.LifecycleReady}
		c.edit(live)
		var got state.Lifecycle
		if report := target.Report(service, live, ""); report != nil {
			got = report.Lifecycle
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTheOwnerMarkNeverChanges(t *testing.T) {
	const want = "4b00c73103d79aafe5d3b4d87d403ba3"
	if got := Owner(state.Source{Repository: "git.example.com/acme/deploy", Branch: "main", Path: ".", Environment: "prod"}); got != want {
		t.Errorf("got %s: every running control plane would disown its resources", got)
	}
}
