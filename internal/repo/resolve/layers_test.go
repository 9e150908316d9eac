package resolve

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	projectFile = "projects/shop/project.yaml"
	stateFile   = "projects/shop/environments/default.yaml"
)

func TestLayersMergeByPrecedence(t *testing.T) {
	r := New(DefaultEnvironment)
	m := only(t, apply(t, r, tree{
		"layers/low.yaml":  "precedence: 10\nservice: {port: 10, labels: {low: a, gone: a}, env: [{name: A, value: low}, {name: BACK, value: low}], callers: [low]}",
		"layers/cut.yaml":  "precedence: 20\nremove: {env: [BACK, NEVER_SET]}",
		projectFile:        "service: {port: 50, hosting: web, resources: {instanceType: medium}}",
		cartFile:           "name: cart\nservice:\n  image: cart:1\n  port: 100\n  callers: [a, b]\n  env: [{name: BACK, value: mine}, {name: DEBUG, value: 1}]",
		stateFile:          "services:\n  cart:\n    paused: true\n    service: {port: 150, resources: {autoscaling: {minInstances: 2}}}",
		"layers/high.yaml": "precedence: 200\nservice: {labels: {high: b}, env: [{name: A, secretKeyRef: {name: s, key: k}}]}\nremove: {env: [DEBUG], labels: [gone]}",
	}))
	want := []manifest.FieldChange{
		{Path: "callers", New: `["a","b"]`},
		{Path: "env.A", New: "<secret s/k>"},
		{Path: "env.BACK", New: "mine"},
		{Path: "hosting", Old: "embedded", New: "web"},
		{Path: "image", New: "cart:1"},
		{Path: "labels.high", New: "b"},
		{Path: "labels.low", New: "a"},
		{Path: "port", Old: "9000", New: "150"},
		{Path: "resources.autoscaling.minInstances", Old: "1", New: "2"},
		{Path: "resources.instanceType", Old: "small", New: "medium"},
	}
	if diff := cmp.Diff(want, manifest.Diff(nil, &m.Service)); diff != "" {
		t.Error(diff)
	}

	explanation, _ := r.Explain(cart)
	traces := map[string]string{}
	for _, path := range []string{"port", "env.DEBUG", "env.BACK", "env.NEVER_SET", "state.paused", "http"} {
		if origin, ok := explanation.Provenance[path]; ok {
			for _, s := range append([]manifest.Source{origin.Source}, origin.Displaced...) {
				traces[path] += fmt.Sprintf("%s:%d=%s ", s.Layer, s.Line, s.Value)
			}
		}
	}
	wantTraces := map[string]string{
		"port":         "environment:4=150 descriptor:4=100 project:1=50 layers/low:2=10 ",
		"env.DEBUG":    "layers/high:3= descriptor:6=1 ",
		"env.BACK":     "descriptor:6=mine layers/cut:2= layers/low:2=low ",
		"state.paused": "environment:3=true ",
	}
	if diff := cmp.Diff(wantTraces, traces); diff != "" {
		t.Error(diff)
	}
}

func TestEveryConditionOfAMatchMustHold(t *testing.T) {
	for match, want := range map[string]bool{
		"{}":                                        true,
		"{environment: default}":                    true,
		"{environment: [prod, staging]}":            false,
		"{project: [other, shop]}":                  true,
		"{project: shop, service: till}":            false,
		"{projectLabels: {tier: [1, 2]}}":           true,
		"{projectLabels: {tier: 1, team: a}}":       false,
		"{projectLabels: {team: ''}}":               false,
		"{projectLabels: {tier: 2}, service: cart}": false,
	} {
		files := tree{cartFile: cartYAML, projectFile: "labels: {tier: 1}", "layers/a.yaml": "precedence: 1\nservice: {port: 1}\nmatch: " + match}
		if got := only(t, resolveTree(t, files)).Service.Port == 1; got != want {
			t.Errorf("%s matches: %t", match, got)
		}
	}
}

func TestAConflictShowsInEveryOrder(t *testing.T) {
	const variable = "service: {env: [{name: A, value: x}]}"
	for name, c := range map[string]struct{ base, a, b, want string }{
		"one layer repeats the base": {"port: 1", "service: {port: 1}", "service: {port: 2}", "layers/2.yaml:2:…port differs here and at layers/1.yaml:2, both at precedence 200"},
		"one repeats the default":    {"", "service: {port: 9000}", "service: {port: 2}", "layers/2.yaml:2:…port differs here and at layers/1.yaml:2"},
		"under a higher layer":       {"", "service: {grpcPort: 1}", "service: {grpcPort: 2}", "layers/2.yaml:2:…grpcPort differs here and at layers/1.yaml:2"},
		"a value against a secret":   {"", variable, "service: {env: [{name: A, secretKeyRef: {name: s, key: k}}]}", "layers/2.yaml:2:…env.A differs"},
		"a value against a removal":  {"", variable, "remove: {env: [A]}", "layers/2.yaml:2:…env.A differs"},
		"two lists":                  {"hosting: web", "service: {callers: [a]}", "service: {callers: [a, b]}", "layers/2.yaml:2:…callers differs"},
		"a scalar against a map":     {"", "service: {resources: large}", "service: {resources: {instanceType: large}}", "resources must be a map"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, order := range [][2]string{{c.a, c.b}, {c.b, c.a}} {
				resolution := resolveTree(t, withService(c.base).with(tree{
					"layers/1.yaml": "precedence: 200\n" + order[0],
					"layers/2.yaml": "precedence: 200\n" + order[1],
					"layers/3.yaml": "precedence: 300\nservice: {grpcPort: 3}",
				}))
				if got := summary(resolution); got != "shop/cart:fault" {
					t.Errorf("got %s", got)
				}
				wantProblems(t, problemsIn(resolution), c.want)
			}
		})
	}
}

func TestOneValueSpeltTwoWaysIsNoConflict(t *testing.T) {
	m := only(t, resolveTree(t, withService("rollout: {deadline: 120s}").with(tree{"layers/a.yaml": "precedence: 100\nservice: {rollout: {deadline: 2m}}"})))
	if got := m.Service.Rollout.Deadline.Seconds(); got != 120 {
		t.Errorf("the deadline is %d s", got)
	}
}

func TestARuleAcrossLayersNamesBothPlaces(t *testing.T) {
	files := withService("resources: {autoscaling: {maxInstances: 2}}").with(tree{"layers/a.yaml": "precedence: 1\nservice: {resources: {autoscaling: {minInstances: 3}}}"})
	wantProblems(t, problemsIn(resolveTree(t, files)), "layers/a.yaml:2:37: for shop/cart, minInstances is 3…maxInstances is set at "+cartFile+":4")
}

func TestDefaultsThatDependOnOtherFields(t *testing.T) {
	for body, want := range map[string]resource.Probe{
		"readiness: {}":                        {Port: 9000},
		"readiness: {path: /up}\nport: 81":     {Path: "/up", Port: 81},
		"readiness: {path: /up}\nhosting: web": {Path: "/up", Port: 8080},
		"readiness: {port: 82}\nhttp: false":   {Port: 82},
	} {
		if got := only(t, resolveTree(t, withService(body))).Service.Readiness; got == nil || !reflect.DeepEqual(*got, want) {
			t.Errorf("%q: readiness is %+v", body, got)
		}
	}
	const step = "init: [{name: migrate, command: [migrate]}]"
	for body, want := range map[string]bool{"": true, step: false, step + "\nrollout: {autoRollback: true}": true, "rollout: {autoRollback: false}": false} {
		if got := only(t, resolveTree(t, withService(body))).Service.AutoRollback(); got != want {
			t.Errorf("%q: automatic rollback is %t", body, got)
		}
	}
}

func TestStateLiesOutsideTheDigest(t *testing.T) {
	plain := only(t, resolveTree(t, tree{cartFile: cartYAML}))
	m := only(t, resolveTree(t, tree{
		RootFile:    "organizations: {acme: {disabled: true}}",
		projectFile: "organization: acme",
		cartFile:    cartYAML,
		stateFile:   "services: {cart: {paused: true, exposed: true, restartedAt: 2026-01-05T10:00:00Z}}",
	}))
	if want := (manifest.State{Paused: true, Exposed: true, Suspended: true, RestartedAt: "2026-01-05T10:00:00Z"}); !m.State.Equal(want) || m.Digest != plain.Digest {
		t.Errorf("state %+v, digest %s against %s", m.State, m.Digest, plain.Digest)
	}
}

func TestProvenanceDigestFollowsFilesAndNotLines(t *testing.T) {
	digest := func(files tree) string {
		r := New(DefaultEnvironment)
		only(t, apply(t, r, files))
		explanation, _ := r.Explain(cart)
		return explanation.Provenance.Digest()
	}
	base := digest(withService("port: 81"))
	if digest(withService("\n\nport: 82")) != base {
		t.Error("a new line or value changed it")
	}
	if digest(tree{cartFile: cartYAML, projectFile: "service: {port: 81}"}) == base {
		t.Error("moving a value to another layer left it alone")
	}
}

func TestExposure(t *testing.T) {
	exposed := func(project, name, body string) tree {
		return tree{
			"projects/" + project + "/a.yaml":                    "name: " + name + "\nservice: {image: a:1, " + body + "}",
			"projects/" + project + "/environments/default.yaml": "services:\n  " + name + ":\n    exposed: true",
		}
	}
	wantProblems(t, problemsIn(resolveTree(t, exposed("shop", "a", "http: false"))), "default.yaml:3:5: shop/a serves no HTTP")
	wantProblems(t, problemsIn(resolveTree(t, exposed("shop", strings.Repeat("a", 58), ""))))
	wantProblems(t, problemsIn(resolveTree(t, exposed("shop", strings.Repeat("a", 59), ""))), "default.yaml:3:5: …64 characters, and DNS allows 63")

	r := New(DefaultEnvironment)
	only(t, apply(t, r, exposed("c", "a-b", "")))
	wantProblems(t, problemsIn(apply(t, r, exposed("b-c", "a", ""))), "b-c/a and c/a-b would both answer at the hostname a-b-c", "c/a-b and b-c/a")
	if got := summary(apply(t, r, tree{"projects/b-c/environments/default.yaml": gone})); got != "b-c/a c/a-b" {
		t.Errorf("with one of them unexposed: %s", got)
	}
}

func TestWarnings(t *testing.T) {
	r := New(DefaultEnvironment)
	apply(t, r, tree{
		cartFile: `name: cart
service:
  image: cart:latest
  env:
    - {name: DB_PASSWORD, value: hunter2}
    - {name: TOKEN_URL, value: "https://example.com"}
    - {name: API_TOKEN, value: $(DB_PASSWORD)}
    - {name: SECRET, secretKeyRef: {name: s, key: k}}`,
		"projects/shop/others.yaml": "name: a\nservice: {image: 'registry:5000/a'}\n---\nname: b\nservice: {image: 'b:latest@sha256:00'}",
		"layers/b.yaml":             "",
		"projects/lost.yaml":        cartYAML,
		stateFile:                   "services: {old: {enabled: false}}",
		"layers/a.yaml":             "precedence: 1\nmatch: {environment: prd}\n---\nprecedence: 1\nmatch: {project: shpo}",
	})
	var got []string
	for _, warning := range r.Warnings() {
		got = append(got, warning.String())
	}
	wantProblems(t, got,
		`a.yaml:2:1: there is no environment "prd"`, "a.yaml:5:1: this layer matches no service", "b.yaml:1:1: this file holds no layer",
		"lost.yaml:1:1: this file is not read",
		"cart.yaml:3:3: …latest", "cart.yaml:5:7: DB_PASSWORD looks like a secret", "default.yaml:1:12: no descriptor…has the name old", "others.yaml:2:11: …latest")
}
