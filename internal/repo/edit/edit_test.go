package edit

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan/plantest"
)

type tree = plantest.Tree

const (
	cartFile    = "projects/shop/cart.yaml"
	defaultFile = "projects/shop/environments/default.yaml"
	prodFile    = "projects/shop/environments/prod.yaml"
	stagingFile = "projects/shop/environments/staging.yaml"
)

var (
	cart = manifest.Key{Project: "shop", Name: "cart"}
	one  = tree{cartFile: "name: cart\nservice:\n  image: cart:1 # why\n", "projects/shop/web.yaml": "{name: web, service: {image: web:1}}"}
	two  = one.With(tree{"sorsa.yaml": "environments: {staging: {}, prod: {}}\n", prodFile: "", stagingFile: ""})
)

// to rolls back to the version that some files give.
func to(files tree, environment string) Operation {
	return Rollback(func(Target, *manifest.Manifest) (*Version, error) {
		then, err := ManifestAt(files, Target{Key: cart, Environment: environment})
		if err != nil {
			return nil, err
		}
		return &Version{Service: then.Service, Name: "then"}, nil
	})
}

func TestEachOperationEditsTheRightFile(t *testing.T) {
	now := time.Date(2026, 1, 5, 10, 0, 0, 5000, time.UTC)
	rich := "name: cart\nservice:\n  image: cart:2 # why\n  env:\n    - {name: NEW, value: x}\n    - {name: A, value: '2'}\n  resources: {instanceType: large}\n  init: [{name: m, command: [m]}]\n"
	for name, c := range map[string]struct {
		files       tree
		environment string
		operation   Operation
		want        tree
		says        string
	}{
		"pause":         {files: one, operation: Pause(), want: tree{defaultFile: "services:\n  cart:\n    paused: true\n"}},
		"pause again":   {files: one.With(tree{defaultFile: "services: {cart: {paused: true}}"}), operation: Pause(), says: "already paused"},
		"resume":        {files: one.With(tree{defaultFile: "services: {cart: {paused: TRUE}}"}), operation: Resume(), want: tree{defaultFile: "services: {cart: {paused: false}}"}},
		"a .yml file":   {files: one.With(tree{"projects/shop/environments/default.yml": ""}), operation: Expose(), want: tree{"projects/shop/environments/default.yml": "services:\n  cart:\n    exposed: true\n"}},
		"restart twice": {files: one.With(tree{defaultFile: "services: {cart: {restartedAt: 2026-01-05T10:00:00Z}}"}), operation: Restart(now), want: tree{defaultFile: `services: {cart: {restartedAt: "2026-01-05T10:00:00.000005Z"}}`}},

		"an image in the descriptor": {files: one, operation: SetImage("cart:2"), want: tree{cartFile: "name: cart\nservice:\n  image: cart:2 # why\n"}},
		"an image in a later document": {files: one.With(tree{cartFile: "---\n---\n{name: a, service: {image: cart:1}}\n---\n{name: cart, service: {image: cart:1}}"}), operation: SetImage("cart:2"),
			want: tree{cartFile: "---\n---\n{name: a, service: {image: cart:1}}\n---\n{name: cart, service: {image: cart:2}}"}},
		"an image for one environment": {files: two, environment: "prod", operation: SetImage("cart:2"), want: tree{prodFile: "services:\n  cart:\n    service:\n      image: cart:2\n"}},
		"promote": {files: two.With(tree{stagingFile: "services: {cart: {service: {image: cart:3}}}", prodFile: "services: {cart: {service: {image: cart:2}}}"}),
			environment: "prod", operation: Promote("staging", nil), want: tree{prodFile: "services: {cart: {service: {image: cart:3}}}"}},

		"delete": {files: one.With(tree{defaultFile: "services:\n  cart: {exposed: true}\n  web: {}\n"}), operation: Delete(true),
			want: tree{cartFile: plantest.Gone, defaultFile: "services:\n  web: {}\n"}},
		"delete from one environment": {files: two, environment: "prod", operation: Delete(false), want: tree{prodFile: "services:\n  cart:\n    enabled: false\n"}},
		"delete from the last": {files: two.With(tree{prodFile: "services: {cart: {enabled: false}}"}), environment: "staging", operation: Delete(false),
			want: tree{cartFile: plantest.Gone, prodFile: "services: {}"}},
		"delete one document": {files: one.With(tree{cartFile: one[cartFile] + "---\n{name: a, service: {image: a}}"}), operation: Delete(false), want: tree{cartFile: "{name: a, service: {image: a}}"}},
		"a held deletion":     {files: tree{cartFile: one[cartFile]}, operation: Delete(false), want: tree{cartFile: plantest.Gone}, says: "will be held"},
		"beside a sorsa.json": {files: tree{cartFile: one[cartFile], "sorsa.json": "{}"}, operation: Delete(true), want: tree{cartFile: plantest.Gone, "sorsa.yaml": "allowDelete:\n  - shop/cart\n"}},
		"an allowed deletion": {files: tree{cartFile: one[cartFile]}, operation: Delete(true), want: tree{cartFile: plantest.Gone, "sorsa.yaml": "allowDelete:\n  - shop/cart\n"}},
		"a release":           {files: tree{"sorsa.yml": "allowDelete: [a/b]"}, operation: Delete(true), want: tree{"sorsa.yml": "allowDelete: [a/b, shop/cart]"}, says: "already gone"},

		"a rollback of many fields": {files: one.With(tree{cartFile: rich}),
			operation: to(tree{cartFile: "{name: cart, service: {image: cart:1, labels: {a.b/c: d}, env: [{name: A, value: ''}], rollout: {deadline: 5m}}}"}, "default"),
			want:      tree{cartFile: "name: cart\nservice:\n  image: cart:1 # why\n  env:\n    - {name: A, value: ''}\n  labels:\n    a.b/c: d\n  rollout:\n    deadline: \"5m\"\n"}},
		"a rollback of an override": {files: two.With(tree{prodFile: "services: {cart: {exposed: true, service: {image: cart:2}}}"}), environment: "prod",
			operation: to(two, "prod"), want: tree{prodFile: "services: {cart: {exposed: true}}"}},
		"a rollback under a layer": {files: one.With(tree{"layers/l.yaml": "{precedence: 200, service: {port: 80}}", cartFile: "{name: cart, service: {image: cart:2}}"}),
			operation: to(one, "default"), want: tree{cartFile: "{name: cart, service: {image: cart:1}}"}, says: "port stays 80 (it was 9000), because of layers/l.yaml:1"},
		"a rollback of a shared descriptor": {files: two.With(tree{cartFile: "{name: cart, service: {image: cart:2, env: [{name: MY_TOKEN, value: x}]}}"}), environment: "prod",
			operation: to(two, "prod"), want: tree{prodFile: "services:\n  cart:\n    service:\n      image: cart:1\n"}, says: "env.MY_TOKEN stays <masked> (it was absent)"},
	} {
		t.Run(name, func(t *testing.T) {
			made, err := Make(c.files, c.environment, []manifest.Key{cart}, c.operation)
			if err != nil {
				t.Fatal(err)
			}
			got := tree{}
			for _, file := range made.Files {
				if got[file.Path] = plantest.Gone; !file.Removed {
					data, _ := file.Read()
					got[file.Path] = string(data)
				}
			}
			if diff := cmp.Diff(c.want, got); diff != "" && len(c.want)+len(got) > 0 {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if notes := strings.Join(made.Notes, " "); !strings.Contains(notes, c.says) || c.says == "" && notes != "" {
				t.Errorf("it says %q, want %q", notes, c.says)
			}
		})
	}
}

func TestAnEditThatCannotWorkSaysWhy(t *testing.T) {
	pinned := one.With(tree{"layers/pin.yaml": "precedence: 200\nservice: {image: pinned}"})
	for want, c := range map[string]struct {
		files     tree
		operation Operation
	}{
		"add --environment with one of prod, staging":  {two, Pause()},
		"no committed descriptor declares shop/cart":   {tree{}, Pause()},
		"did you mean shop/carts?":                     {tree{cartFile: "{name: carts, service: {image: a}}"}, Pause()},
		"shop/cart is invalid":                         {tree{cartFile: "{name: cart, service: {}}"}, Pause()},
		"mend this first":                              {tree{cartFile: "{"}, Delete(true)},
		"it is not enabled":                            {one.With(tree{defaultFile: "services: {cart: {enabled: false}}"}), Expose()},
		"is paused, so it has no instance to restart":  {one.With(tree{defaultFile: "services: {cart: {paused: true}}"}), Restart(time.Now())},
		"edit layers/pin.yaml:2":                       {pinned, SetImage("cart:2")},
		"only through files that it shares: image":     {pinned, to(one, "default")},
		"the edit would be rejected":                   {tree{cartFile: "{name: cart, service: {image: a, http: false}}"}, Expose()},
		"an edit would change its aliases too":         {one.With(tree{defaultFile: "services: {cart: &all {exposed: true}, web: *all}"}), Pause()},
		"an entry counts only in the commit that adds": {tree{cartFile: one[cartFile], "sorsa.yaml": "allowDelete: [shop/cart]"}, Delete(true)},
		"would also change shop/web": {one, func(e *editor) error {
			e.Key.Name = "web"
			defer func() { e.Key = cart }()
			return e.setState("paused", "true")
		}},
		"would not give shop/cart what was asked": {one, func(e *editor) error {
			_ = e.begin("")
			return e.setState("paused", "true")
		}},
	} {
		if made, err := Make(c.files, "", []manifest.Key{cart}, c.operation); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v and %v, want an error with %q", made, err, want)
		}
	}
}

func TestARedoneEditKeepsItsFirstChoice(t *testing.T) {
	promote := Promote("staging", nil)
	for _, image := range []string{"cart:2", "cart:3"} {
		made, err := Make(two.With(tree{stagingFile: "services: {cart: {service: {image: " + image + "}}}"}), "prod", []manifest.Key{cart}, promote)
		if err != nil {
			t.Fatal(err)
		}
		if got := made.Plans[0].Services[0].Fields[0].New; got != "cart:2" {
			t.Errorf("with %s in staging, %s was promoted", image, got)
		}
	}
}
