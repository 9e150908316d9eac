package resolve

import (
	"encoding/json"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
)

// Schema is a JSON Schema, in draft 7, which editors support best.
type Schema struct {
	Draft       string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type"`
	Enum        []*string          `json:"enum,omitempty"`
	Minimum     *int               `json:"minimum,omitempty"`
	Maximum     *int               `json:"maximum,omitempty"`
	Default     json.RawMessage    `json:"default,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*Schema `json:"properties,omitempty"`
	// Additional is false for an object, and the schema of the values for a map.
	Additional any     `json:"additionalProperties,omitempty"`
	Items      *Schema `json:"items,omitempty"`
	MinItems   int     `json:"minItems,omitempty"`
}

// Formats names the kinds of file that have a schema.
var Formats = []string{"descriptor", "sorsa", "project", "environment", "layer"}

var formatShapes = []*shape.Shape{descriptorShape, rootShape, projectShape, environmentShape, layerShape}

// SchemaFor returns the schema of one of Formats, or nil for any other name. It gives
// keys, types, ranges and defaults, and accepts every file that the resolver does.
func SchemaFor(format string) *Schema {
	for i, name := range Formats {
		if name == format {
			schema := schemaOf(formatShapes[i], nil, format != "descriptor", false)
			schema.Draft, schema.Title = "http://json-schema.org/draft-07/schema#", "sorsa: "+format+" file"
			schema.Properties["$schema"] = &Schema{Type: []string{"string", "null"}, Description: "The schema that editors check this file against."}
			return schema
		}
	}
	return nil
}

// A number or a boolean without quotes is text where text is wanted.
func textTypes() []string { return []string{"string", "number", "boolean"} }

// schemaOf describes s, which is the field f or one of its elements. With strict, as in a release block or a match, no key may be null.
func schemaOf(s *shape.Shape, f *shape.Field, nullable, strict bool) *Schema {
	schema := &Schema{Type: textTypes()}
	switch s.Kind {
	case shape.Int:
		schema.Type, schema.Minimum, schema.Maximum = []string{"integer"}, &f.Min, &f.Max
	case shape.Float:
		schema.Type, schema.Minimum = []string{"number"}, &f.Min
	case shape.Bool:
		schema.Type = []string{"boolean"}
	case shape.Object:
		schema = objectSchema(s, strict)
	case shape.Raw:
		schema.Type = []string{"object"}
	case shape.Map:
		schema.Type, schema.Additional = []string{"object"}, schemaOf(s.Elem, f, !strict, strict)
	case shape.List:
		schema.Type, schema.Items = []string{"array"}, schemaOf(s.Elem, f, false, strict)
		if s.Type == anyOfType {
			schema.Type = append(schema.Type, textTypes()...)
			if strict {
				schema.MinItems = 1 // an empty condition would match all
			}
		}
	}
	if nullable {
		schema.Type = append(schema.Type, "null")
	}
	return schema
}

func objectSchema(object *shape.Shape, strict bool) *Schema {
	schema := &Schema{Type: []string{"object"}, Properties: map[string]*Schema{}, Additional: false}
	for _, f := range object.Fields {
		isMatch := f == layerShape.Field("match")
		needsValue := f.Required || strict || isMatch || f == urgentField
		strictInside := strict || isMatch || f.Name == "release"
		property := schemaOf(f.Shape, f, !needsValue, strictInside)
		schema.Properties[f.Name], property.Description = property, f.Doc
		if f.Required {
			schema.Required = append(schema.Required, f.Name)
		}
		for i := range f.Enum {
			property.Enum = append(property.Enum, &f.Enum[i])
		}
		if f.Enum != nil {
			property.Enum = append(property.Enum, nil)
		}
		if f.Kind != shape.Object && !f.Default.IsZero() {
			property.Default = f.AppendJSON(nil, f.Default)
		}
	}
	return schema
}
