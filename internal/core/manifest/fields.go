package manifest

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest/podpatch"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Field is one value that a layer can set on its own: a scalar, one variable, one
// entry of a map, one value of the pod patch, or a whole list.
type Field struct {
	// Path is dotted: image, resources.instanceType, env.LOG_LEVEL, labels.team, files./etc/app.yaml.
	Path string
	// Value is for people to read, and is never empty.
	Value string
}

// Fields lists what the service has a value for, in the descriptor's order.
func (s *Service) Fields() []Field {
	filled := *s
	filled.Rollout.AutoRollback = new(s.AutoRollback())
	// A default is not listed where another field takes its place, or the hosting has none.
	unused := map[Field]bool{
		{"port", strconv.Itoa(defaultService.Port)}:                       s.HTTP && !s.UsesPort(),
		{"resources.instanceType", defaultService.Resources.InstanceType}: !s.UsesInstanceType(),
	}
	return slices.DeleteFunc(appendFields(nil, "", s.shape(), reflect.ValueOf(filled)), func(f Field) bool { return unused[f] })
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
		case resource.PodPatch:
			for _, leaf := range podpatch.Leaves(podpatch.Decode(value)) {
				fields = append(fields, Field{path + "." + leaf.Path, ShowLeaf(leaf)})
			}
		default:
			switch {
			case f.IsDefault(parent) && isOptional(f, parent):
			case f.Kind == shape.Map:
				for _, key := range shape.SortedKeys(v) {
					fields = append(fields, Field{path + "." + key.String(), Show(f.Elem, v.MapIndex(key))})
				}
			case f.Kind == shape.Object && parent.FieldByIndex(f.Index).Kind() == reflect.Pointer:
				// A block that is itself optional lists only the switches and counts that it uses.
				fields = appendFields(fields, path+".", withoutZeros(f.Shape, v), v)
			case f.Kind == shape.Object:
				fields = appendFields(fields, path+".", f.Shape, v)
			default:
				fields = append(fields, Field{path, Show(f.Shape, v)})
			}
		}
	}
	return fields
}

// withoutZeros returns an object's shape without the fields that are zero in v, as they are by default.
func withoutZeros(object *shape.Shape, v reflect.Value) *shape.Shape {
	isZero := func(f *shape.Field) bool { return f.Default.IsZero() && f.IsDefault(v) }
	return &shape.Shape{Kind: object.Kind, Type: object.Type, Fields: slices.DeleteFunc(slices.Clone(object.Fields), isZero)}
}

// isOptional reports whether the field's default is to have no value at all.
func isOptional(f *shape.Field, parent reflect.Value) bool {
	if member := parent.FieldByIndex(f.Index); member.Kind() == reflect.Pointer {
		return member.IsNil()
	}
	switch f.Kind {
	case shape.Object:
		return false
	case shape.Int:
		return f.Default.Int() < int64(f.Min)
	default:
		return f.Kind != shape.Bool && f.Default.IsZero()
	}
}

// Show writes a value that s describes as Field.Value does.
func Show(s *shape.Shape, v reflect.Value) string {
	if file, ok := v.Interface().(resource.File); ok {
		return ShowFile(file)
	}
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
	if v.Sealed != "" {
		return "<sealed " + shortSum([]byte(v.Sealed)) + ">"
	}
	return ShowText(v.Value)
}

// ShowFile writes a file as Field.Value does. Content is named by its size and its hash.
func ShowFile(f resource.File) string {
	data, hasContent := f.Bytes()
	switch {
	case hasContent:
		kind := "text"
		if f.Content == nil {
			kind = "binary"
		}
		if f.Executable {
			kind = "executable " + kind
		}
		return fmt.Sprintf("<%s, %d bytes, %s>", kind, len(data), shortSum(data))
	case f.Sealed != "":
		return "<sealed " + shortSum([]byte(f.Sealed)) + ">"
	case f.Secret != "":
		return "<secret " + strings.TrimSuffix(f.Secret+"/"+f.Key, "/") + ">"
	case f.Scratch:
		return "<scratch>"
	}
	return unreadFilePrefix + f.From + ">"
}

const unreadFilePrefix = "<from "

// IsUnreadFile reports whether a Field's value names a file under files/ in place of its content.
func IsUnreadFile(value string) bool { return strings.HasPrefix(value, unreadFilePrefix) }

func shortSum(data []byte) string { return strings.TrimPrefix(Sum(data), "sha256:")[:12] }

// ShowLeaf writes a value of a pod patch as Field.Value does.
func ShowLeaf(leaf podpatch.Leaf) string {
	if text, ok := leaf.Value.(string); ok && text != "null" {
		return ShowText(text)
	}
	data, _ := marshalUnescaped(leaf.Value) // a patch holds only what JSON can
	return strings.TrimSpace(string(data))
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
	// A default that the other side has no use for was never there to be removed or added.
	return slices.DeleteFunc(diffFields(fields(before), fields(after)), func(c FieldChange) bool {
		return before == nil && c.New == "" || after == nil && c.Old == ""
	})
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
