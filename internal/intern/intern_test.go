package intern

import (
	"reflect"
	"runtime/debug"
	"strings"
	"testing"
	"unsafe"
)

func TestLongStringsAreSharedWhereverTheyAre(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	type inner struct{ Text *string }
	type outer struct {
		Text  string
		List  []inner
		Named map[string]string
		None  *inner
	}
	long := func() string { return strings.Repeat("x", Long) }
	fresh := func() *outer {
		return &outer{Text: long(), List: []inner{{new(long())}}, Named: map[string]string{"a": long(), "b": "short"}}
	}
	value := fresh()
	Strings(value)
	if !reflect.DeepEqual(value, fresh()) {
		t.Fatal("the value changed")
	}
	for _, text := range []string{*value.List[0].Text, value.Named["a"]} {
		if unsafe.StringData(text) != unsafe.StringData(value.Text) {
			t.Error("a long string has a copy of its own")
		}
	}
}
