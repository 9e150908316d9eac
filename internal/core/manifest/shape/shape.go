// Package shape describes Go types as the documents that people write, so that
// one set of types gives the reader, the defaults, the digest and the JSON Schema.
//
// A struct field is described by its tags:
//
//	json:"name"      its name in a document
//	name:"from"      the same, for a field that only documents have, tagged json:"-"
//	doc:"…"          what it is for
//	default:"9000"   its value when absent; without the tag, the zero value
//	required:"true"  it has no default
//	unless:"A,B"     it has no default while the fields A and B are both zero
//	enum:"a,b"       the words it may be
//	min:"1" max:"9"  the range of a number
//	limit:"9"        a maximum that holds in documents, and is left out of the CRD
//	check:"rule"     the resolver's rule for a text, or for each text in a list or a map
//	keys:"rule"      the same for the keys of a map
//
// The fields of an embedded struct count as the outer struct's own.
package shape

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Kind is the form that a value takes in a document.
type Kind uint8

// The kinds. Text is a string that its type parses, such as a duration. Raw is
// a string type that holds a JSON object, whose form is not described here.
const (
	String Kind = iota
	Int
	Float
	Bool
	Text
	Raw
	Object
	Map
	List
)

// Shape describes a type. A pointer has the shape of what it points to.
type Shape struct {
	Kind   Kind
	Type   reflect.Type
	Fields []*Field // of an Object
	Elem   *Shape   // of a Map or a List
}

// Field is one member of an Object.
type Field struct {
	*Shape
	Name     string
	Index    []int
	Doc      string
	Required bool
	Enum     []string
	Min, Max int
	// Bounded says that Max holds in the resource too.
	Bounded bool
	// Check and Keys name rules.
	Check, Keys string
	// Default is never a pointer, and must not be modified.
	Default reflect.Value
	// unless holds the index of each field that the tag names.
	unless [][]int
}

// For describes T. It panics on a type or a tag that it cannot describe.
func For[T any]() *Shape { return of(reflect.TypeFor[T]()) }

func of(t reflect.Type) *Shape {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	s := &Shape{Type: t}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		s.Kind = Text
		return s
	}
	switch t.Kind() {
	case reflect.String:
		if s.Kind = String; t.Implements(reflect.TypeFor[json.Marshaler]()) {
			s.Kind = Raw
		}
	case reflect.Int:
		s.Kind = Int
	case reflect.Float64:
		s.Kind = Float
	case reflect.Bool:
		s.Kind = Bool
	case reflect.Map:
		s.Kind, s.Elem = Map, of(t.Elem())
	case reflect.Slice:
		s.Kind, s.Elem = List, of(t.Elem())
	case reflect.Struct:
		s.Kind = Object
		for _, field := range reflect.VisibleFields(t) {
			if !field.Anonymous {
				s.Fields = append(s.Fields, fieldOf(t, field))
			}
		}
	default:
		panic(fmt.Sprintf("shape: a document cannot hold a %s", t))
	}
	return s
}

func fieldOf(parent reflect.Type, sf reflect.StructField) *Field {
	f := &Field{Shape: of(sf.Type), Index: sf.Index, Doc: sf.Tag.Get("doc"), Required: sf.Tag.Get("required") != ""}
	f.Check, f.Keys, f.Bounded = sf.Tag.Get("check"), sf.Tag.Get("keys"), sf.Tag.Get("max") != ""
	f.Name, _, _ = strings.Cut(cmp.Or(sf.Tag.Get("name"), sf.Tag.Get("json")), ",")
	if words := sf.Tag.Get("enum"); words != "" {
		f.Enum = strings.Split(words, ",")
	}
	for name := range strings.FieldsFuncSeq(sf.Tag.Get("unless"), func(r rune) bool { return r == ',' }) {
		other, ok := parent.FieldByName(name)
		if !ok {
			panic("shape: bad tag: there is no field " + name)
		}
		f.unless = append(f.unless, other.Index)
	}
	// Kubernetes holds every one of our numbers in 32 bits.
	f.Min, f.Max = 0, math.MaxInt32
	if text, ok := sf.Tag.Lookup("min"); ok {
		f.Min = must(strconv.Atoi(text))
	}
	if text := cmp.Or(sf.Tag.Get("max"), sf.Tag.Get("limit")); text != "" {
		f.Max = must(strconv.Atoi(text))
	}
	f.Default = f.New()
	if text, ok := sf.Tag.Lookup("default"); ok {
		f.Default = must(f.Parse(text))
	}
	return f
}

func must[T any](value T, err error) T {
	if err != nil {
		panic("shape: bad tag: " + err.Error())
	}
	return value
}

// New returns a settable value with every default filled in. Pointers stay nil.
func (s *Shape) New() reflect.Value {
	v := reflect.New(s.Type).Elem()
	for _, f := range s.Fields {
		if member := v.FieldByIndex(f.Index); member.Kind() != reflect.Pointer {
			member.Set(f.Default)
		}
	}
	return v
}

// Parse reads a value of any kind but Object, Map and List. A Text with a Validate method must pass it.
func (s *Shape) Parse(text string) (reflect.Value, error) {
	v := reflect.New(s.Type).Elem()
	switch s.Kind {
	case Int:
		n, err := strconv.ParseInt(text, 10, 0)
		v.SetInt(n)
		return v, err
	case Float:
		n, err := strconv.ParseFloat(text, 64)
		v.SetFloat(n)
		return v, err
	case Bool:
		b, err := strconv.ParseBool(text)
		v.SetBool(b)
		return v, err
	case Text:
		err := v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
		if strict, ok := v.Interface().(interface{ Validate() error }); ok && err == nil {
			err = strict.Validate()
		}
		return v, err
	default:
		v.SetString(text)
		return v, nil
	}
}

// FillText gives each empty text in v its default, at any depth. v must be settable.
func (s *Shape) FillText(v reflect.Value) {
	if v = reflect.Indirect(v); !v.IsValid() {
		return
	}
	for i := 0; s.Kind == List && i < v.Len(); i++ {
		s.Elem.FillText(v.Index(i))
	}
	for _, f := range s.Fields {
		if member := v.FieldByIndex(f.Index); member.Kind() == reflect.String && member.IsZero() {
			member.Set(f.Default)
		} else {
			f.FillText(member)
		}
	}
}

// Field returns the member with this name, or nil.
func (s *Shape) Field(name string) *Field {
	for _, f := range s.Fields {
		if f.Name == name {
			return f
		}
	}
	return nil
}

// Get returns the field's value in parent. A nil pointer reads as the default.
func (f *Field) Get(parent reflect.Value) reflect.Value {
	v := parent.FieldByIndex(f.Index)
	if v.Kind() == reflect.Pointer && v.IsNil() {
		return f.Default
	}
	return reflect.Indirect(v)
}

// Reach returns the field of parent to be set, making what a nil pointer lacks.
func (f *Field) Reach(parent reflect.Value) reflect.Value {
	v := parent.FieldByIndex(f.Index)
	if v.Kind() == reflect.Pointer && v.IsNil() {
		v.Set(f.New().Addr())
	}
	return reflect.Indirect(v)
}

// IsDefault reports whether the field could be left out of parent with no change
// of meaning. A pointer to a scalar exists to tell absent from zero, so only nil can.
func (f *Field) IsDefault(parent reflect.Value) bool {
	isSet := func(index []int) bool { return !parent.FieldByIndex(index).IsZero() }
	if f.unless != nil && !slices.ContainsFunc(f.unless, isSet) {
		return false
	}
	v := parent.FieldByIndex(f.Index)
	if v.Kind() == reflect.Pointer && (v.IsNil() || f.Kind != Object) {
		return v.IsNil()
	}
	switch f.Kind {
	case Map, List:
		return v.Len() == 0
	case Object:
		return !slices.ContainsFunc(f.Fields, func(member *Field) bool { return !member.IsDefault(reflect.Indirect(v)) })
	default:
		return v.Equal(f.Default)
	}
}
