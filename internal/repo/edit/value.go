package edit

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/podpatch"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit/splice"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Field returns the way to a manifest.Field in a descriptor, and as JSON the value that a service has there.
// If the service lacks the field, the value is "" and the way ends at the first thing that it lacks.
// For a field inside one of the pod's lists, both are those of the whole list.
func Field(field string, service *manifest.Service) (path []splice.Step, value string) {
	filled := *service
	filled.Rollout.AutoRollback = new(service.AutoRollback())
	path = splice.Keys("service")
	for object, parent := manifest.ServiceShape, reflect.ValueOf(filled); ; {
		// The key of a map, or the name of a variable, is all the rest, whatever dots it holds.
		name, rest, _ := strings.Cut(field, ".")
		member := object.Field(name)
		v := member.Get(parent)
		path = append(path, splice.Key(name))
		switch raw := parent.FieldByIndex(member.Index); {
		case raw.Kind() == reflect.Pointer && raw.IsNil():
			return path, ""
		case rest == "":
			return path, jsonOf(member.Shape, v)
		case member.Kind == shape.Map:
			return append(path, splice.Key(rest)), jsonOf(member.Elem, v.MapIndex(reflect.ValueOf(rest)))
		case member.Kind == shape.List:
			if i := slices.IndexFunc(service.Env, func(variable manifest.EnvVar) bool { return variable.Name == rest }); i >= 0 {
				value = jsonOf(member.Elem, v.Index(i))
			}
			return append(path, splice.Named(rest)), value
		case member.Kind == shape.Raw:
			return podField(path, rest, service.Pod)
		}
		object, parent, field = member.Shape, v, rest
	}
}

func jsonOf(s *shape.Shape, v reflect.Value) string {
	if !v.IsValid() {
		return ""
	}
	return string(s.AppendJSON(nil, v))
}

// podField goes on with Field inside the pod patch.
func podField(path []splice.Step, field string, patch resource.PodPatch) ([]splice.Step, string) {
	field, _, _ = strings.Cut(field, "[")
	value := json.RawMessage(patch)
	for at := podpatch.Template; field != "" && len(value) > 0; {
		key, rest, _ := strings.Cut(field, ".")
		if at.Members() == nil {
			key, rest = field, ""
		}
		var object map[string]json.RawMessage
		_ = json.Unmarshal(value, &object) // anything but an object has no members
		path, value, at, field = append(path, splice.Key(key)), object[key], at.Members()[key], rest
	}
	return path, string(value)
}

// Descriptor writes a service as a YAML descriptor that leaves out every default.
func Descriptor(name string, service manifest.Service) ([]byte, error) {
	content := service.AppendJSON(nil)
	return splice.YAML(`{"name":` + splice.Text(name) + `,"service":` + string(content) + `}`)
}
