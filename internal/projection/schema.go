package projection

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Schema is what an installed CRD says about spec. The zero value takes any spec.
type Schema struct {
	spec *node
}

// node is the little of a schema that matters here. The API's own type is slow to walk.
type node struct {
	fields map[string]*node
	// open says that fields other than those are kept.
	open     bool
	defaults map[string][]byte
	items    *node
	choices  []string
}

func compile(schema *apiextensions.JSONSchemaProps) *node {
	n := &node{
		fields: map[string]*node{}, defaults: map[string][]byte{},
		open: schema.AdditionalProperties != nil || ptr.Deref(schema.XPreserveUnknownFields, false),
	}
	for name, property := range schema.Properties {
		n.fields[name] = compile(&property)
		if property.Default != nil {
			n.defaults[name] = property.Default.Raw
		}
	}
	if schema.Items != nil && schema.Items.Schema != nil {
		n.items = compile(schema.Items.Schema)
	}
	for _, choice := range schema.Enum {
		n.choices = append(n.choices, strings.Trim(string(choice.Raw), `"`))
	}
	return n
}

// SchemaOf reads the schema of the version that sorsa writes.
func SchemaOf(crd *apiextensions.CustomResourceDefinition) Schema {
	for _, version := range crd.Spec.Versions {
		if version.Name != resource.Version || version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
			continue
		}
		if spec, ok := version.Schema.OpenAPIV3Schema.Properties["spec"]; ok {
			return Schema{spec: compile(&spec)}
		}
	}
	return Schema{}
}

func (s Schema) has(field string) bool {
	if s.spec == nil {
		return true
	}
	_, ok := s.spec.fields[field]
	return ok
}

// fit makes a spec what the API server would store, and lists what the CRD lacks for it.
func (s Schema) fit(spec *resource.Spec) (lacking []string) {
	// These two only repeat what other fields imply, so a CRD without them loses nothing.
	if !s.has("database") {
		spec.Database = ""
	}
	if !s.has("provisionBroker") {
		spec.ProvisionBroker = nil
	}
	if s.spec == nil {
		return nil
	}
	// A schema is data, so the spec is walked as data too.
	tree, err := runtime.DefaultUnstructuredConverter.ToUnstructured(spec)
	if err != nil {
		return []string{err.Error()}
	}
	var w schemaWalk
	w.value(append(make([]string, 0, 4), "spec"), tree, s.spec)
	if w.defaulted {
		var filled resource.Spec
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(tree, &filled); err != nil {
			return []string{err.Error()}
		}
		*spec = filled
	}
	slices.Sort(w.lacking)
	return slices.Compact(w.lacking)
}

type schemaWalk struct {
	lacking   []string
	defaulted bool
}

func (w *schemaWalk) value(path []string, value any, schema *node) {
	switch value := value.(type) {
	case map[string]any:
		w.object(path, value, schema)
	case []any:
		if schema.items != nil {
			for _, item := range value {
				w.value(path, item, schema.items)
			}
		}
	case string:
		if schema.choices != nil && !slices.Contains(schema.choices, value) {
			w.lacking = append(w.lacking, fmt.Sprintf("%s: %s", strings.Join(path, "."), value))
		}
	}
}

func (w *schemaWalk) object(path []string, fields map[string]any, schema *node) {
	for name, field := range fields {
		if property, ok := schema.fields[name]; ok {
			w.value(append(path, name), field, property)
		} else if !schema.open {
			w.lacking = append(w.lacking, strings.Join(append(path, name), "."))
		}
	}
	for name, raw := range schema.defaults {
		var fallback any
		if _, set := fields[name]; !set && json.Unmarshal(raw, &fallback) == nil {
			fields[name], w.defaulted = fallback, true
		}
	}
}
