package convert

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A fields is a JSON object. Its values are other fields, lists, and leaves of Kubernetes' own types.
type fields = map[string]any

// meansSomethingEmpty lists the types whose presence is a setting, as in `emptyDir: {}`.
var meansSomethingEmpty = []reflect.Type{
	reflect.TypeFor[*corev1.EmptyDirVolumeSource](), reflect.TypeFor[*metav1.LabelSelector](),
}

// remainder returns the JSON form of what is still set in a value, or nil if nothing is.
// Marshalling the value would not do: Kubernetes' types write their empty structs and required fields.
func remainder(value reflect.Value) any {
	if value.IsZero() {
		return nil
	}
	if _, ok := value.Interface().(json.Marshaler); ok {
		return value.Interface()
	}
	switch value.Kind() {
	case reflect.Pointer:
		if value.Elem().Kind() != reflect.Struct {
			return value.Interface()
		}
		rest := remainder(value.Elem())
		if rest == nil && slices.Contains(meansSomethingEmpty, value.Type()) {
			return fields{}
		}
		return rest
	case reflect.Struct:
		return structRemainder(value)
	case reflect.Slice:
		if value.Type().Elem().Kind() == reflect.Struct {
			return listRemainder(value)
		}
		fallthrough
	case reflect.Map:
		if value.Len() == 0 {
			return nil
		}
	}
	return value.Interface()
}

func structRemainder(value reflect.Value) any {
	set := fields{}
	for field, content := range value.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch rest := remainder(content); {
		case rest == nil:
		case name == "": // an inline struct
			maps.Copy(set, rest.(fields))
		default:
			set[name] = rest
		}
	}
	if len(set) == 0 {
		return nil
	}
	return set
}

func listRemainder(value reflect.Value) any {
	var items []any
	for _, item := range value.Seq2() {
		if rest := remainder(item); rest != nil {
			items = append(items, rest)
		}
	}
	if items == nil {
		return nil
	}
	return items
}

func isEmpty[T any](value *T) bool { return remainder(reflect.ValueOf(value)) == nil }

// settings flattens a remainder to lines of "path: value".
func settings(path string, rest any) (lines []string) {
	set, ok := rest.(fields)
	if !ok || len(set) == 0 {
		value, _ := json.Marshal(rest) // it was read from JSON
		return []string{fmt.Sprintf("%s: %s", path, value)}
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		lines = append(lines, settings(strings.TrimPrefix(path+"."+name, "."), set[name])...)
	}
	return lines
}
