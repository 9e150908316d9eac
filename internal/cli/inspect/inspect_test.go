package inspect_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"

	"github.com/sorsa-gitops/sorsa/internal/cli/inspect"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
	"github.com/sorsa-gitops/sorsa/internal/testenv/manual"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"sorsa": func() {
		os.Exit(term.Execute(context.Background(), term.Group("sorsa", "", inspect.Commands()...), os.Args[1:]))
	}})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLES", filepath.Join(testenv.Root(), "examples"))
			return nil
		},
	})
}

// sorsa runs a command that must succeed.
func sorsa(t *testing.T, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	root := term.Group("sorsa", "", inspect.Commands()...)
	root.SetOut(&out)
	root.SetErr(&out)
	if code := term.Execute(t.Context(), root, args); code != 0 {
		t.Fatalf("sorsa %s exits with %d:\n%s", strings.Join(args, " "), code, &out)
	}
	return out.String()
}

func TestSchemasAcceptGoodFilesAndCatchSlips(t *testing.T) {
	accepts := func(format, document string) bool {
		var schema spec.Schema
		var value any
		if err := json.Unmarshal([]byte(sorsa(t, "schema", format)), &schema); err != nil {
			t.Fatal(err)
		}
		if err := yaml.Unmarshal([]byte(document), &value); err != nil {
			t.Fatal(err)
		}
		return validate.AgainstSchema(&schema, value, strfmt.Default) == nil
	}
	formats := map[string]string{"sorsa.yaml": "sorsa", "layers": "layer", "project.yaml": "project", "environments": "environment", "shop": "descriptor"}
	for _, page := range []string{"repository.md", "containers.md", "reference/files.md"} {
		for _, block := range manual.Read(t, page).Blocks {
			format := cmp.Or(formats[path.Base(block.File)], formats[path.Base(path.Dir(block.File))])
			if format != "" && (!accepts(format, block.Text) || accepts(format, block.Text+"unknown: 1")) {
				t.Errorf("the %s schema misjudges %s in %s", format, block.File, page)
			}
		}
	}
	for service, want := range map[string]bool{
		"{files: {/a: {form: files/a}}}":         false,
		"{pod: [a]}":                             false,
		"{image: a, port: null, protocol: 1.22}": true,
		"{port: 0}":                              false,
		"{port: '80'}":                           false,
		"{hosting: procss}":                      false,
		"{env: {A: b}}":                          false,
		"{env: [{value: b}]}":                    false,
		"{resources: {size: large}}":             false,
	} {
		if got := accepts("descriptor", "{$schema: s, name: a, service: "+service+"}"); got != want {
			t.Errorf("%s: accepted is %t", service, got)
		}
	}
	for file, want := range map[[2]string]bool{
		{"sorsa", "release: {bake: 5m}"}:                                    true,
		{"sorsa", "environments: {prod: {release: {after: null}}}"}:         false,
		{"environment", "services: {a: {release: null}}"}:                   true,
		{"environment", "services: {a: {release: {needs: null}}}"}:          false,
		{"environment", "services: {a: {urgent: null}}"}:                    false,
		{"layer", "{precedence: 10, match: {service: cart}}"}:               true,
		{"layer", "{precedence: 10, match: {service: null}}"}:               false,
		{"layer", "{precedence: 10, match: {service: []}}"}:                 false,
		{"layer", "{precedence: 10, match: {projectLabels: {tier: null}}}"}: false,
		{"layer", "{precedence: 10, match: null}"}:                          false,
	} {
		if got := accepts(file[0], file[1]); got != want {
			t.Errorf("%s: accepted is %t", file[1], got)
		}
	}
}
