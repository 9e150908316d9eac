package manifest

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
)

// Field is one value that a layer can set on its own: a scalar, one variable, one
// label or annotation, or a whole list.
type Field struct {
	// Path is dotted: image, resources.instanceType, env.LOG_LEVEL, labels.team.
	Path string
	// Value is for people to read, and is never empty.
	Value string
}

// Fields lists what the service has a value for, in the descriptor's order.
func (s *Service) Fields() []Field {
	filled := *s
	filled.Rollout.AutoRollback = new(s.AutoRollback())
	return appendFields(nil, "", ServiceShape, reflect.ValueOf(filled))
}

// Fields lists the state under paths that no field of a service has.
func (s State) Fields() []Field { return appendFields(nil, "state.", StateShape, reflect.ValueOf(s)) }

// StateShape describes State.
var StateShape = shape.For[State]()

func appendFields(fields []Field, prefix string, object *shape.Shape, parent reflect.Value) []Field {
	for _, f := range object.Fields {
		path, v := prefix+f.Name, f.Get(parent)
		switch value := v.Interface().(type) {
		case []EnvVar:
			for _, variable := range value {
				fields = append(fields, Field{path + "." + variable.Name, variable.Show()})
			}
		case map[string]string:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				fields = append(fields, Field{path + "." + key, ShowText(value[key])})
			}
		default:
			switch {
			case f.IsDefault(parent) && isOptional(f, parent):
			case f.Kind == shape.Object:
				fields = appendFields(fields, path+".", f.Shape, v)
			default:
				fields = append(fields, Field{path, Show(f.Shape, v)})
			}
		}
	}
	return fields
}

// isOptional reports whether the field's default is to have no value at all.
func isOptional(f *shape.Field, parent reflect.Value) bool {
	switch f.Kind {
	case shape.Object:
		member := parent.FieldByIndex(f.Index)
		return member.Kind() == reflect.Pointer && member.IsNil()
	case shape.Int:
		return f.Default.Int() < int64(f.Min)
	default:
		return f.Kind != shape.Bool && f.Default.IsZero()
	}
}

// Show writes a value that s describes as Field.Value does.
func Show(s *shape.Shape, v reflect.Value) string {
	switch s.Kind {
	case shape.String:
		return ShowText(v.String())
	case shape.Int, shape.Bool, shape.Text:
		return fmt.Sprint(v.Interface())
	default:
		return string(s.AppendJSON(nil, v))
	}
}

// Show writes the variable's value as Field.Value does.
func (v EnvVar) Show() string {
	if ref := v.SecretKeyRef; ref != nil {
		return "<secret " + ref.Name + "/" + ref.Key + ">"
	}
	return ShowText(v.Value)
}

// ShowText quotes only text that could be taken for something else, so that no
// two values are shown alike.
func ShowText(text string) string {
	if text == "" || text != strings.TrimSpace(text) || text[0] == '"' || text[0] == '<' ||
		strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// FieldChange is one difference between two versions. Old is empty for a field
// that was added, and New for one that was removed.
type FieldChange struct {
	Path string `json:"path"`
	Old  string `json:"old,omitempty"`
	New  string `json:"new,omitempty"`
}

// Diff lists the fields that differ, in path order. Nil stands for DefaultService,
// so that a new or a deleted service shows only what its files say.
func Diff(before, after *Service) []FieldChange {
	fields := func(s *Service) []Field {
		if s == nil {
			s = &defaultService
		}
		return s.Fields()
	}
	return diffFields(fields(before), fields(after))
}

// DiffState is Diff for the state.
func DiffState(before, after State) []FieldChange { return diffFields(before.Fields(), after.Fields()) }

func diffFields(before, after []Field) []FieldChange {
	old := make(map[string]string, len(before))
	for _, f := range before {
		old[f.Path] = f.Value
	}
	var changes []FieldChange
	for _, f := range after {
		if old[f.Path] != f.Value {
			changes = append(changes, FieldChange{Path: f.Path, Old: old[f.Path], New: f.Value})
		}
		delete(old, f.Path)
	}
	for path, value := range old {
		changes = append(changes, FieldChange{Path: path, Old: value})
	}
	slices.SortFunc(changes, func(a, b FieldChange) int { return strings.Compare(a.Path, b.Path) })
	return changes
}
