package edit

import (
	"reflect"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit/splice"
)

// Field returns the way to a field in a descriptor, and as JSON the value that a service has for it.
func Field(field string, service *manifest.Service) (path []splice.Step, value string) {
	return stepsTo(field), valueOf(field, service)
}

// stepsTo turns a manifest.Field's path into the way to it in a file. The name of a
// variable, label or annotation is one step, whatever dots it holds.
func stepsTo(field string) []splice.Step {
	switch head, key, _ := strings.Cut(field, "."); head {
	case "env":
		return append(splice.Keys("service", head), splice.Named(key))
	case "labels", "annotations":
		return splice.Keys("service", head, key)
	default:
		return splice.Keys(strings.Split("service."+field, ".")...)
	}
}

func valueOf(field string, service *manifest.Service) string {
	switch head, key, _ := strings.Cut(field, "."); head {
	case "env":
		variable := service.Env[slices.IndexFunc(service.Env, func(v manifest.EnvVar) bool { return v.Name == key })]
		return string(manifest.ServiceShape.Field(head).Elem.AppendJSON(nil, reflect.ValueOf(variable)))
	case "labels":
		return splice.Text(service.Labels[key])
	case "annotations":
		return splice.Text(service.Annotations[key])
	}
	shape, value := manifest.ServiceShape, reflect.ValueOf(*service)
	for name := range strings.SplitSeq(field, ".") {
		shape, value = shape.Field(name).Shape, shape.Field(name).Get(value)
	}
	return string(shape.AppendJSON(nil, value))
}

// Descriptor writes a service as a YAML descriptor that leaves out every default.
func Descriptor(name string, service manifest.Service) ([]byte, error) {
	content := service.AppendJSON(nil)
	return splice.YAML(`{"name":` + splice.Text(name) + `,"service":` + string(content) + `}`)
}
