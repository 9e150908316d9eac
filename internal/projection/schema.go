package projection

import (
	"encoding/json"
	"fmt"
	"slices"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Schema is what an installed CRD says about spec. The zero value takes any spec.
type Schema struct {
	spec *apiextensions.JSONSchemaProps
}

// SchemaOf reads the schema of the version that sorsa writes.
func SchemaOf(crd *apiextensions.CustomResourceDefinition) Schema {
	for _, version := range crd.Spec.Versions {
		if version.Name != resource.Version || version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
			continue
		}
		if spec, ok := version.Schema.OpenAPIV3Schema.Properties["spec"]; ok {
			return Schema{spec: &spec}
		}
	}
	return Schema{}
}

func (s Schema) has(field string) bool {
	if s.spec == nil {
		return true
	}
	_, ok := s.spec.Properties[field]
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
	w.value("spec", tree, s.spec)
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

func (w *schemaWalk) value(path string, value any, schema *apiextensions.JSONSchemaProps) {
	switch value := value.(type) {
	case map[string]any:
		w.object(path, value, schema)
	case []any:
		if schema.Items != nil && schema.Items.Schema != nil {
			for _, item := range value {
				w.value(path, item, schema.Items.Schema)
			}
		}
	case string:
		allows := func(choice apiextensions.JSON) bool { return string(choice.Raw) == `"`+value+`"` }
		if len(schema.Enum) > 0 && !slices.ContainsFunc(schema.Enum, allows) {
			w.lacking = append(w.lacking, fmt.Sprintf("%s: %s", path, value))
		}
	}
}

func (w *schemaWalk) object(path string, fields map[string]any, schema *apiextensions.JSONSchemaProps) {
	open := schema.AdditionalProperties != nil || ptr.Deref(schema.XPreserveUnknownFields, false)
	for name, field := range fields {
		if property, ok := schema.Properties[name]; ok {
			w.value(path+"."+name, field, &property)
		} else if !open {
			w.lacking = append(w.lacking, path+"."+name)
		}
	}
	for name := range schema.Properties {
		if _, set := fields[name]; set || schema.Properties[name].Default == nil {
			continue
		}
		var fallback any
		if json.Unmarshal(schema.Properties[name].Default.Raw, &fallback) == nil {
			fields[name], w.defaulted = fallback, true
		}
	}
}
