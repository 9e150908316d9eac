// Package intern lets decoded values share their long strings. One layer can give the
// same file to every service, and decoding would otherwise make a copy for each.
package intern

import (
	"reflect"
	"unique"
)

// Long is the length from which a string is worth sharing.
const Long = 1 << 10

// Strings replaces each long string in a value's exported fields with an equal one that
// others may hold too. It is best effort: a garbage collection may start a new copy.
func Strings[T any](value *T) { walk(reflect.ValueOf(value)) }

func walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		if v.Len() >= Long && v.CanSet() {
			v.SetString(unique.Make(v.String()).Value())
		}
	case reflect.Pointer:
		walk(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanSet() {
				walk(field)
			}
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() != reflect.Uint8 {
			for i := range v.Len() {
				walk(v.Index(i))
			}
		}
	case reflect.Map:
		if texts, ok := reflect.TypeAssert[map[string]string](v); ok {
			for key, text := range texts {
				if len(text) >= Long {
					texts[key] = unique.Make(text).Value()
				}
			}
		}
	default:
	}
}
