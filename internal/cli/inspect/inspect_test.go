package inspect_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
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

func page(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// manualFiles returns the manual's YAML examples, each of which names its file in its first line.
func manualFiles(t *testing.T, name string) map[string]string {
	text, files := page(t, name), map[string]string{}
	for _, block := range regexp.MustCompile("(?s)```yaml\n# (\\S+)\n(.*?)```").FindAllStringSubmatch(text, -1) {
		files[block[1]] = block[2]
	}
	if want := strings.Count(text, "```yaml"); len(files) != want || want == 0 {
		t.Fatalf("%d of %d examples name their file", len(files), want)
	}
	return files
}

func writeFiles(t *testing.T, files map[string]string) (dir string) {
	dir = t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestTheManualsContainersAreValid(t *testing.T) {
	if got := sorsa(t, "validate", "--strict", writeFiles(t, manualFiles(t, "containers.md"))); !strings.HasPrefix(got, "Valid: ") {
		t.Error(got)
	}
}

func TestTheManualsFilesMakeOneValidRepository(t *testing.T) {
	dir := writeFiles(t, manualFiles(t, "repository.md"))
	// With a file for staging too, the service that prod disables is resolved.
	if err := os.WriteFile(filepath.Join(dir, "projects/shop/environments/staging.yaml"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if got := sorsa(t, "validate", "--strict", dir); got != "Valid: 2 services, 2 environments\n" {
		t.Error(got)
	}
}

func TestTheManualShowsRealOutput(t *testing.T) {
	t.Chdir(testenv.Root())
	shown := regexp.MustCompile("(?m)^\\$ sorsa ([^|\n]*)\n([^$`]*)").FindAllStringSubmatch(page(t, "repository.md")+page(t, "reference/digests.md"), -1)
	if len(shown) < 2 {
		t.Fatalf("found %d commands", len(shown))
	}
	for _, command := range shown {
		out := sorsa(t, strings.Fields(command[1])...)
		for part := range strings.SplitSeq(command[2], "…") {
			if !strings.Contains(out, strings.TrimSpace(part)) {
				t.Errorf("sorsa %s prints\n%s\nwhich lacks\n%s", command[1], out, part)
			}
		}
	}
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
	files := manualFiles(t, "repository.md")
	for name, format := range map[string]string{
		"sorsa.yaml": "sorsa", "layers/prod-size.yaml": "layer", "projects/shop/project.yaml": "project",
		"projects/shop/environments/prod.yaml": "environment", "projects/shop/orders.yaml": "descriptor",
	} {
		if !accepts(format, files[name]) || accepts(format, files[name]+"unknown: 1") {
			t.Errorf("the %s schema misjudges %s", format, name)
		}
	}
	for name, content := range manualFiles(t, "containers.md") {
		if strings.HasPrefix(content, "name:") && !accepts("descriptor", content) {
			t.Errorf("the descriptor schema refuses %s", name)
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
}
