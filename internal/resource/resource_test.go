package resource

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

type props = apiextensionsv1.JSONSchemaProps

func readCRD(t *testing.T, path string) (apiextensionsv1.CustomResourceDefinitionSpec, props) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.UnmarshalStrict(data, &crd); err != nil {
		t.Fatal(err)
	}
	return crd.Spec, *crd.Spec.Versions[0].Schema.OpenAPIV3Schema
}

func ourCRD(t *testing.T) (apiextensionsv1.CustomResourceDefinitionSpec, props) {
	t.Helper()
	return readCRD(t, filepath.Join(testenv.Root(), "manifests", "crd", Group+"_"+Plural+".yaml"))
}

func TestOurDefinitionAcceptsAllThatAnkkasDo(t *testing.T) {
	ours, ourSchema := ourCRD(t)
	for _, file := range []string{"crd-baseline.yaml", "crd-newest.yaml"} {
		t.Run(file, func(t *testing.T) {
			theirs, theirSchema := readCRD(t, testenv.Data(t, "ankka/"+file))
			identity := func(crd apiextensionsv1.CustomResourceDefinitionSpec) []any {
				return []any{crd.Group, crd.Scope, crd.Names, crd.Versions[0].Name, crd.Versions[0].Subresources}
			}
			if diff := cmp.Diff(identity(theirs), identity(ours)); diff != "" {
				t.Errorf("(-ankka +ours)\n%s", diff)
			}
			expectAccepts(t, "", ourSchema, theirSchema)
		})
	}
}

// expectAccepts checks that ours knows every field of theirs, and is nowhere stricter.
func expectAccepts(t *testing.T, path string, ours, theirs props) {
	t.Helper()
	stricterIf := func(stricter bool, what string) {
		t.Helper()
		if stricter {
			t.Errorf("%s: %s", path, what)
		}
	}
	stricterIf(ours.Type != theirs.Type, "it is missing, or of another type")
	stricterIf(ours.Format != "" && ours.Format != theirs.Format, "its format differs")
	stricterIf(ours.Minimum != nil && (theirs.Minimum == nil || *ours.Minimum > *theirs.Minimum), "its minimum is higher")
	stricterIf(ours.Maximum != nil && (theirs.Maximum == nil || *ours.Maximum < *theirs.Maximum), "its maximum is lower")
	stricterIf(ours.Pattern != "" || ours.MinItems != nil || ours.MaxItems != nil || ours.MinLength != nil ||
		ours.MaxLength != nil || ours.XListType != nil || len(ours.XValidations) > 0, "it has a rule of its own")
	stricterIf(len(ours.Enum) > 0 && len(theirs.Enum) == 0, "it lists its values")
	for _, value := range theirs.Enum {
		stricterIf(!slices.ContainsFunc(ours.Enum, func(v apiextensionsv1.JSON) bool { return cmp.Equal(v, value) }), "it lacks "+string(value.Raw))
	}
	for _, name := range ours.Required {
		stricterIf(!slices.Contains(theirs.Required, name), "it requires "+name)
	}
	for name, field := range theirs.Properties {
		expectAccepts(t, path+"."+name, ours.Properties[name], field)
	}
	if theirs.Items != nil && ours.Type == theirs.Type {
		expectAccepts(t, path+"[]", *ours.Items.Schema, *theirs.Items.Schema)
	}
	if theirs.AdditionalProperties != nil && ours.Type == theirs.Type {
		expectAccepts(t, path+".*", *ours.AdditionalProperties.Schema, *theirs.AdditionalProperties.Schema)
	}
}

// A default would make a stored spec differ from the one that was written.
func TestOnlyHostingHasADefault(t *testing.T) {
	var defaulted []string
	var walk func(path string, field props)
	walk = func(path string, field props) {
		if field.Default != nil {
			defaulted = append(defaulted, path)
		}
		if field.Items != nil {
			walk(path+"[]", *field.Items.Schema)
		}
		for name, child := range field.Properties {
			walk(path+"."+name, child)
		}
	}
	_, schema := ourCRD(t)
	walk("spec", schema.Properties["spec"])
	if want := []string{"spec.hosting"}; !slices.Equal(defaulted, want) {
		t.Errorf("got defaults for %q, want %q", defaulted, want)
	}
}

func TestASpecMarshalsToTheFieldsInUse(t *testing.T) {
	const required = `{"projectId":"","serviceName":"","generation":0,"image":""`
	for want, spec := range map[string]Spec{
		required + `}`:                                 {},
		required + `,"provisionDatabase":false}`:       {ProvisionDatabase: new(false)},
		required + `,"env":[{"name":"A","value":""}]}`: {Env: []EnvVar{{Name: "A", Value: new("")}}},
		required + `,"rollout":{"maxExtra":0}}`:        {Rollout: &Rollout{MaxExtra: new(0)}},
	} {
		if got, err := json.Marshal(spec); err != nil || string(got) != want {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
}
