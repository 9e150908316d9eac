package shape

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// AppendJSON appends v as compact JSON that leaves out every field that equals
// its default. Members keep the type's order; the keys of a map are sorted.
func (s *Shape) AppendJSON(out []byte, v reflect.Value) []byte {
	switch s.Kind {
	case Int:
		return strconv.AppendInt(out, v.Int(), 10)
	case Float:
		return strconv.AppendFloat(out, v.Float(), 'f', -1, 64)
	case Bool:
		return strconv.AppendBool(out, v.Bool())
	case Object:
		out = append(out, '{')
		for _, f := range s.Fields {
			if !f.IsDefault(v) {
				out = f.AppendJSON(appendKey(out, f.Name), f.Get(v))
			}
		}
		return append(out, '}')
	case Map:
		out = append(out, '{')
		for _, key := range SortedKeys(v) {
			out = s.Elem.AppendJSON(appendKey(out, key.String()), v.MapIndex(key))
		}
		return append(out, '}')
	case List:
		out = append(out, '[')
		for i := range v.Len() {
			if i > 0 {
				out = append(out, ',')
			}
			out = s.Elem.AppendJSON(out, v.Index(i))
		}
		return append(out, ']')
	case Raw:
		return append(out, v.String()...)
	case Text:
		return appendString(out, fmt.Sprint(v.Interface()))
	default:
		return appendString(out, v.String())
	}
}

// SortedKeys returns the keys of a map in order.
func SortedKeys(v reflect.Value) []reflect.Value {
	return slices.SortedFunc(v.Seq(), func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
}

func appendKey(out []byte, key string) []byte {
	if out[len(out)-1] != '{' {
		out = append(out, ',')
	}
	return append(appendString(out, key), ':')
}

// appendString escapes only what JSON must, so that the text stays readable.
func appendString(out []byte, text string) []byte {
	out = append(out, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r < ' ':
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}
