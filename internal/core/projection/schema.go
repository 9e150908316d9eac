package projection

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Schema is what an installed CRD says about spec. The zero value takes any spec.
type Schema struct {
	rules []rule
	// These two only repeat what other fields imply, so a CRD without them loses nothing.
	noDatabase, noBroker bool
}

// rule is what a CRD says about one field, where that is more than that it takes any value.
type rule struct {
	path  string
	index []int
	// optional says that the field is left out when it is empty.
	optional bool

	undeclared bool
	choices    []string
	fallback   []byte
	// inner holds the rules for the field's members, or for those of each of its items.
	inner []rule
}

// SchemaOf reads the schema of the version that sorsa writes.
func SchemaOf(crd *apiextensions.CustomResourceDefinition) Schema {
	for _, version := range crd.Spec.Versions {
		if version.Name != resource.Version || version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
			continue
		}
		if spec, ok := version.Schema.OpenAPIV3Schema.Properties["spec"]; ok {
			return compile(&spec)
		}
	}
	return Schema{}
}

func compile(spec *apiextensions.JSONSchemaProps) Schema {
	_, database := spec.Properties["database"]
	_, broker := spec.Properties["provisionBroker"]
	return Schema{rules: rulesFor("spec", reflect.TypeFor[resource.Spec](), spec), noDatabase: !database, noBroker: !broker}
}

// rulesFor compares a struct with its schema once, so that each spec is checked only where they differ.
func rulesFor(path string, object reflect.Type, schema *apiextensions.JSONSchemaProps) (rules []rule) {
	open := schema.AdditionalProperties != nil || ptr.Deref(schema.XPreserveUnknownFields, false)
	for _, field := range reflect.VisibleFields(object) {
		if field.Anonymous {
			continue
		}
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		r := rule{path: path + "." + name, index: field.Index, optional: options != ""}
		if property, declared := schema.Properties[name]; declared {
			r.read(field.Type, &property)
		} else {
			r.undeclared = !open
		}
		if r.undeclared || r.choices != nil || r.fallback != nil || r.inner != nil {
			rules = append(rules, r)
		}
	}
	return rules
}

func (r *rule) read(t reflect.Type, schema *apiextensions.JSONSchemaProps) {
	if schema.Default != nil {
		r.fallback = schema.Default.Raw
	}
	for ; t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice; t = t.Elem() {
		if t.Kind() == reflect.Slice {
			if schema.Items == nil || schema.Items.Schema == nil {
				return
			}
			schema = schema.Items.Schema
		}
	}
	for _, choice := range schema.Enum {
		r.choices = append(r.choices, strings.Trim(string(choice.Raw), `"`))
	}
	if t.Kind() == reflect.Struct && schema.Type != "string" { // a time is a struct that is written as text
		r.inner = rulesFor(r.path, t, schema)
	}
}

// fit makes a spec what the API server would store, and lists what the CRD lacks for it.
// It sets defaults in place, so the spec's structs must be its own.
func (s Schema) fit(spec *resource.Spec) (lacking []string) {
	if s.noDatabase {
		spec.Database = ""
	}
	if s.noBroker {
		spec.ProvisionBroker = nil
	}
	lacking = fitFields(nil, reflect.ValueOf(spec).Elem(), s.rules)
	slices.Sort(lacking)
	return slices.Compact(lacking)
}

func fitFields(lacking []string, object reflect.Value, rules []rule) []string {
	for i := range rules {
		r := &rules[i]
		switch field := object.FieldByIndex(r.index); {
		case r.optional && isEmpty(field):
			if r.fallback != nil {
				field.SetZero()
				_ = json.Unmarshal(r.fallback, field.Addr().Interface()) // a default of another type is none of ours
			}
		case r.undeclared:
			lacking = append(lacking, r.path)
		default:
			lacking = r.fitValue(lacking, field)
		}
	}
	return lacking
}

func (r *rule) fitValue(lacking []string, value reflect.Value) []string {
	switch value = reflect.Indirect(value); value.Kind() {
	case reflect.Struct:
		lacking = fitFields(lacking, value, r.inner)
	case reflect.Slice:
		for i := range value.Len() {
			lacking = r.fitValue(lacking, value.Index(i))
		}
	case reflect.String:
		if r.choices != nil && !slices.Contains(r.choices, value.String()) {
			lacking = append(lacking, r.path+": "+value.String())
		}
	}
	return lacking
}

func isEmpty(value reflect.Value) bool {
	if kind := value.Kind(); kind == reflect.Slice || kind == reflect.Map {
		return value.Len() == 0
	}
	return value.IsZero()
}
