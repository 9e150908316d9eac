// Command reference writes what follows from the tags on a descriptor's fields: the manual's
// table of them, and their descriptions and ranges in the CRD that controller-gen has written.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: reference REPOSITORY")
	}
	root := os.Args[1]
	page := pageHeading + rows("", manifest.ServiceShape) +
		releaseHeading + rows("release", resolve.ReleaseShape) + gatesHeading + rows("release", resolve.GatesShape)
	if err := errors.Join(
		os.WriteFile(filepath.Join(root, "docs", "reference", "fields.md"), []byte(page), 0o644),
		completeCRD(filepath.Join(root, "manifests", "crd", resource.Group+"_"+resource.Plural+".yaml")),
	); err != nil {
		log.Fatal(err)
	}
}

const pageHeading = `# Fields

<!-- Generated from the Go types by make generate. -->

Every field under ` + "`service`" + `, in a [descriptor or a layer](../repository.md). ` + "`[]` marks the items of a list, and `*`" + ` the values of a map.
A duration is whole seconds with a unit, up to 24h.
` + tableHeading

const releaseHeading = `
## A service's release

These stand beside ` + "`service`" + `, and are layered alike. [Releasing](../releasing.md) has the rules.
` + tableHeading

const gatesHeading = `
## An environment's release

These stand in ` + "`sorsa.yaml`" + `, at the top level or under an environment.
` + tableHeading

const tableHeading = `
| Field | Value | Default | Meaning |
|---|---|---|---|
`

var probeType = shape.For[resource.Probe]().Type

var markdown = strings.NewReplacer("*", `\*`, "_", `\_`, "|", `\|`, "$", `\$`, "<", `\<`)

// rows returns a row for each field at or below s.
func rows(path string, s *shape.Shape) string {
	switch s.Kind {
	case shape.List:
		return rows(path+"[]", s.Elem)
	case shape.Map:
		return rows(path+".*", s.Elem)
	}
	var table strings.Builder
	for _, f := range s.Fields {
		name := strings.TrimPrefix(path+"."+f.Name, ".")
		meaning, members := markdown.Replace(f.Doc), rows(name, f.Shape)
		if f.Type == probeType && f.Name != "readiness" {
			meaning, members = meaning+" Its fields are those of `readiness`.", ""
		}
		fmt.Fprintf(&table, "| `%s` | %s | %s | %s |\n%s", name, valueOf(f), defaultOf(f), meaning, members)
	}
	return table.String()
}

var kindNames = map[shape.Kind]string{shape.Int: "whole number", shape.Float: "number", shape.Bool: "boolean", shape.Raw: "object", shape.Object: "object", shape.Map: "map", shape.List: "list"}

func valueOf(f *shape.Field) string {
	switch {
	case f.Enum != nil:
		return "`" + strings.Join(f.Enum, "`, `") + "`"
	case f.Kind == shape.Int && f.Max < 1<<16:
		return fmt.Sprintf("%d to %d", f.Min, f.Max)
	case f.Kind == shape.Int:
		return strconv.Itoa(f.Min) + " or more"
	case f.Kind == shape.Text:
		return strings.ToLower(f.Type.Name())
	}
	return cmp.Or(kindNames[f.Kind], "text")
}

func defaultOf(f *shape.Field) string {
	switch {
	case f.Required:
		return "required"
	case f.Kind == shape.Object || f.Default.IsZero():
		return ""
	}
	return "`" + manifest.Show(f.Shape, f.Default) + "`"
}

func completeCRD(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// The whole CustomResourceDefinition type would add an empty status.
	var crd struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta                          `json:"metadata"`
		Spec     apiextensions.CustomResourceDefinitionSpec `json:"spec"`
	}
	if err := yaml.UnmarshalStrict(data, &crd); err != nil {
		return err
	}
	spec := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
	describe(&spec, shape.For[resource.Additions]())
	describe(new(spec.Properties["resources"]), shape.For[resource.Compute]())
	describe(spec.Properties["init"].Items.Schema, shape.For[resource.InitStep]())
	nestSpec(&spec)
	if data, err = yaml.Marshal(crd); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

// nestSpec gives spec.canary.spec the schema of spec, which controller-gen cannot do for a type that holds itself.
func nestSpec(spec *apiextensions.JSONSchemaProps) {
	nested, canary := spec.DeepCopy(), spec.Properties["canary"]
	delete(nested.Properties, "canary")
	strip(nested)
	nested.Description = canary.Properties["spec"].Description
	canary.Properties["spec"] = *nested
}

// strip removes the descriptions and defaults at and below a schema.
func strip(schema *apiextensions.JSONSchemaProps) {
	schema.Description, schema.Default = "", nil
	if schema.Items != nil {
		strip(schema.Items.Schema)
	}
	if schema.AdditionalProperties != nil {
		strip(schema.AdditionalProperties.Schema)
	}
	for name, property := range schema.Properties {
		strip(&property)
		schema.Properties[name] = property
	}
}

// describe copies the tags at and below s into its schema. A default is only described,
// since the API server would otherwise store a spec other than the one that was written.
func describe(schema *apiextensions.JSONSchemaProps, s *shape.Shape) {
	switch s.Kind {
	case shape.List:
		describe(schema.Items.Schema, s.Elem)
	case shape.Map:
		describe(schema.AdditionalProperties.Schema, s.Elem)
	}
	for _, f := range s.Fields {
		property, declared := schema.Properties[f.Name]
		if !declared {
			continue // only descriptors have it
		}
		property.Description, property.Enum = f.Doc, nil
		if f.Kind != shape.Object && !f.Default.IsZero() {
			property.Description += " Absent means " + manifest.Show(f.Shape, f.Default) + "."
		}
		for _, word := range f.Enum {
			property.Enum = append(property.Enum, apiextensions.JSON{Raw: []byte(strconv.Quote(word))})
		}
		if f.Kind == shape.Int || f.Kind == shape.Float {
			property.Minimum, property.ExclusiveMinimum = new(float64(f.Min)), f.Kind == shape.Float
		}
		if f.Kind == shape.Raw {
			// Atomic, so that server-side apply keeps the patch's nulls and replaces it whole.
			property.Type, property.XPreserveUnknownFields, property.XMapType = "object", new(true), new("atomic")
		}
		if f.Bounded {
			property.Maximum = new(float64(f.Max))
		}
		if f.Required && f.Kind == shape.List {
			property.MinItems = new(int64(1))
		}
		describe(&property, f.Shape)
		schema.Properties[f.Name] = property
	}
}
