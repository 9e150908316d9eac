package splice

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

// steps reads a.b.[name] and a.=text.
func steps(dotted string) (path []Step) {
	for part := range strings.SplitSeq(dotted, ".") {
		switch part[0] {
		case '[':
			path = append(path, Named(strings.Trim(part, "[]")))
		case '=':
			path = append(path, Item(part[1:]))
		default:
			path = append(path, Key(part))
		}
	}
	return path
}

// A splicing sets a path, or with no value removes it. Its name says if the file is JSON.
type splicing struct{ name, before, path, value, after string }

func (s splicing) run(data []byte) ([]byte, error) {
	name := "f.yaml"
	if strings.HasPrefix(s.name, "JSON") {
		name = "f.json"
	}
	f, err := Open(name, data)
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(s.path, "document "):
		document, _ := f.Find("name", strings.TrimPrefix(s.path, "document "))
		err = f.RemoveDocument(document)
	case s.value == "":
		err = f.Remove(0, steps(s.path))
	default:
		err = f.Set(0, steps(s.path), s.value)
	}
	return f.Bytes(), err
}

var splicings = []splicing{
	{"a plain value", "a:\n  b:   old   # why\n  c: 1\n", "a.b", `"r/x:1.2"`, "a:\n  b:   r/x:1.2   # why\n  c: 1\n"},
	{"quotes stay", "a: 'it''s' # c\nb: \"x\\\"y\"\n", "a", `"new"`, "a: 'new' # c\nb: \"x\\\"y\"\n"},
	{"double quotes stay", "b: \"x\\\"y\" # c\n", "b", `"new"`, "b: \"new\" # c\n"},
	{"text that looks like a number", "a: x\n", "a", `"1.10"`, "a: \"1.10\"\n"},
	{"text that looks like a boolean", "a: x\n", "a", `"No"`, "a: \"No\"\n"},
	{"wide characters before", "é😀: {ö: x, b: y}\n", "é😀.b", `"z"`, "é😀: {ö: x, b: z}\n"},
	{"a folded value", "a: >-\n  one\n  two\n\nb: 1\n", "a", `"x"`, "a: x\n\nb: 1\n"},
	{"a comment on a folded value", "a: >- # ask first\n  one\nb: 1\n", "a", `"x"`, "a: x # ask first\nb: 1\n"},
	{"lines of text stay lines", "a: | # c\n    one\n    # text\nb: 1\n", "a", `"x\n\n y\n"`, "a: | # c\n    x\n\n     y\nb: 1\n"},
	{"comments in a named item", "l:\n  - name: A # why\n    # ask\n    value: x # c\n", "l.[A]", `{"name":"A","value":"z"}`, "l:\n  - name: A # why\n    # ask\n    value: z # c\n"},
	{"comments in a list", "l: # all\n  - {p: 1} # one\n  - 30s # two\n", "l", `[{"p":2},"30s"]`, "l: # all\n  - {p: 2} # one\n  - 30s # two\n"},
	{"comments in a list that shrinks", "z:\n  l: # all\n    - a # one\n    - '#b' # two\n", "z.l", `["#b"]`, "z:\n  l: # all\n    - '#b' # two\n"},
	{"comments in a list that grows", "l:\n  - a # one\n", "l", `["a","b"]`, "l:\n  - a # one\n  - b\n"},
	{"comments on items that move", "z:\n  l: # all\n    - a # one\n    - '#b'\n", "z.l", `["c","a"]`, "z:\n  # all\n  # one\n  l:\n    - c\n    - a\n"},
	{"a value on the next line", "a:\n  one\n  two # c\nb: 1\n", "a", `"x"`, "a:\n  x # c\nb: 1\n"},
	{"a tag and an unused anchor", "a: &x !!str old\n", "a", `"y2"`, "a: &x !!str y2\n"},
	{"an alias in place of a value", "a: &x old\nb: *x\n", "b", `"new"`, "a: &x old\nb: new\n"},
	{"new keys, indented like the rest", "a:\n    b: 1 # c\n\n# end\n", "a.d.e", `true`, "a:\n    b: 1 # c\n    d:\n        e: true\n\n# end\n"},
	{"after a block of text", "a:\n  t: |\n    x\n    # text\n# end\n", "a.b", `1`, "a:\n  t: |\n    x\n    # text\n  b: 1\n# end\n"},
	{"after kept blank lines", "t: |+\n  x\n\n", "b", `1`, "t: |+\n  x\n\nb: 1\n"},
	{"after a list", "a:\n  l:\n  - x\n  -   k: v\nz: 1\n", "a.b", `1`, "a:\n  l:\n  - x\n  -   k: v\n  b: 1\nz: 1\n"},
	{"under nothing", "a:   # c\nz: 1\n", "a.b", `1`, "a:   # c\n  b: 1\nz: 1\n"},
	{"under null", "a: ~ # c\n", "a.b", `1`, "a: # c\n  b: 1\n"},
	{"under empty brackets", "a: {} # c\n", "a.b.c", `1`, "a: # c\n  b:\n    c: 1\n"},
	{"an empty value", "a:\nz: 1\n", "a", `true`, "a: true\nz: 1\n"},
	{"only comments", "# c\n", "a.b", `1`, "# c\na:\n  b: 1\n"},
	{"only a marker", "# c\n---\n", "a", `1`, "# c\n---\na: 1\n"},
	{"markers and a version", "%YAML 1.2\n---\na: 1\n...\n---\n", "b", `2`, "%YAML 1.2\n---\na: 1\nb: 2\n...\n---\n"},
	{"brackets on one line", "a: { b: 1 } # c\n", "a.c.d", `"x"`, "a: { b: 1, c: {d: x} } # c\n"},
	{"brackets over lines", "a: {\n  b: 1 # c\n}\n", "a.c", `2`, "a: {\n  b: 1, # c\n  c: 2\n}\n"},
	{"a trailing comma", "a: {\n  b: 1, # c\n}\n", "a.c", `2`, "a: {\n  b: 1, # c\n  c: 2,\n}\n"},
	{"beside a merge", "x: &x {p: false}\na:\n  <<: *x\n", "a.p", `true`, "x: &x {p: false}\na:\n  <<: *x\n  p: true\n"},
	{"a new item", "l:\n- a # c\n", "l.=b/c", `"b/c"`, "l:\n- a # c\n- b/c\n"},
	{"a new item in brackets", "l: [a]\n", "l.=b", `"b"`, "l: [a, b]\n"},
	{"a named item", "l:\n  - name: A\n    value: x\n  - name: B\n", "l.[A]", `{"name":"A","ref":{"k":"v"}}`, "l:\n  - name: A\n    ref:\n      k: v\n  - name: B\n"},
	{"a named item like its neighbour", "l:\n  - {name: A}\n", "l.[B]", `{"name":"B"}`, "l:\n  - {name: A}\n  - {name: B}\n"},
	{"a whole list", "l:\n  - a\n  - b\nz: 1\n", "l", `["c"]`, "l:\n  - c\nz: 1\n"},

	{"removing lines", "a:\n  # about b\n  b:\n    c: 1 # c\n  d: 2\n", "a.b", "", "a:\n  # about b\n  d: 2\n"},
	{"removing what that empties", "a:\n  b:\n    c: 1\n  d: 2\n", "a.b.c", "", "a:\n  d: 2\n"},
	{"removing the last", "a:\n  b:\n    c: 1\nz: 1\n", "a.b.c", "", "a: {}\nz: 1\n"},
	{"removing an item", "l:\n  - name: A\n    v: 1\n  - name: B\n", "l.[A]", "", "l:\n  - name: B\n"},
	{"removing the first in brackets", "a: {b: 1, c: 2}\n", "a.b", "", "a: {c: 2}\n"},
	{"removing the last in brackets", "a: {b: 1, c: 2}\n", "a.c", "", "a: {b: 1}\n"},
	{"removing what is absent", "a: 1\n", "b.c", "", "a: 1\n"},
	{"the first document", "# all\nname: a\n---\n# b\nname: b\n", "document a", "", "# all\n# b\nname: b\n"},
	{"a middle document", "name: a\n---\n# b\nname: b\nt: |\n  ---\n---\nname: c\n", "document b", "", "name: a\n---\nname: c\n"},
	{"the last document", "---\nname: a\n--- # b\nname: b\n", "document b", "", "---\nname: a\n"},

	{"JSON on one line", `{"a":{"b":"\ud83d\ude00\/","c":"x"}}` + "\n", "a.c", `"<y>"`, `{"a":{"b":"\ud83d\ude00\/","c":"<y>"}}` + "\n"},
	{"JSON with tabs", "\t{\n\t\t\"a\" : {\n\t\t\t\"b\": 1\n\t\t}\n\t}\n", "a.c.d", `2`, "\t{\n\t\t\"a\" : {\n\t\t\t\"b\": 1,\n\t\t\t\"c\": {\n\t\t\t\t\"d\": 2\n\t\t\t}\n\t\t}\n\t}\n"},
	{"JSON null", `{"a": null}` + "\n", "a.b", `"x"`, `{"a": {"b": "x"}}` + "\n"},
	{"JSON without its last", "{\n  \"a\": 1,\n  \"b\": [\n    2\n  ]\n}\n", "b", "", "{\n  \"a\": 1\n}\n"},
}

func TestOnlyTheValueChangesHoweverTheFileWasSaved(t *testing.T) {
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
			return encoded
		}
	}
	savings := map[string]func(string) string{
		"plainly":          strings.Clone,
		"with CRLF":        strings.NewReplacer("\n", "\r\n").Replace,
		"with CR":          strings.NewReplacer("\n", "\r").Replace,
		"with a mark":      func(text string) string { return byteOrderMark + text },
		"as UTF-16LE":      utf16(unicode.LittleEndian, unicode.UseBOM),
		"as UTF-16BE":      utf16(unicode.BigEndian, unicode.UseBOM),
		"with no last end": func(text string) string { return strings.TrimSuffix(text, "\n") },
	}
	for _, s := range splicings {
		for how, save := range savings {
			got, err := s.run([]byte(save(s.before)))
			want := save(s.after)
			if how == "with no last end" {
				if s.name == "after kept blank lines" {
					continue // that is another value
				}
				got = bytes.TrimSuffix(got, []byte("\n"))
			}
			if err != nil || string(got) != want {
				t.Errorf("%s, saved %s: got %q and %v, want %q", s.name, how, got, err, want)
			}
		}
	}
}

func TestSharedTextIsRefused(t *testing.T) {
	for _, s := range []splicing{
		{"an anchored value", "a: &x old\nb: *x\n", "a", `"new"`, "f.yaml:1: this has the anchor &x"},
		{"inside an anchor", "z: 1\na: &x\n  p: 1\nb: {<<: *x}\n", "a.q", `1`, "f.yaml:3: this has the anchor &x"},
		{"through an alias", "a: &x {p: 1}\nb: *x\n", "b.p", `2`, "f.yaml:2: this is the alias *x"},
		{"hiding a merged block", "a: &x {s: {p: 1}}\nb: {<<: *x}\n", "b.s.q", `2`, "f.yaml:2: s comes from a merge key"},
		{"removing a merged key", "a: &x {p: 1}\nb: {<<: [*x]}\n", "b.p", "", "f.yaml:2: p comes from a merge key"},
		{"removing an anchor", "a: {p: &x 1}\nb: *x\n", "a", "", "f.yaml:1: this has the anchor &x"},
		{"removing its document", "name: a\ns: &x 1\n---\nname: b\ns: *x\n", "document a", "", "f.yaml:2: this has the anchor &x"},
		{"a value where a map must be", "a: 1\n", "a.b", `2`, "f.yaml:1: this is laid out"},
	} {
		if got, err := s.run([]byte(s.before)); err == nil || !strings.HasPrefix(err.Error(), s.after) || string(got) != s.before {
			t.Errorf("%s: got %q and %v, want the file as it was and %q", s.name, got, err, s.after)
		}
	}
}

// The model is a decoded document, so it has to be untyped.
type model = map[string]any

func randomValue(r *rand.Rand, depth int) any {
	switch n := r.IntN(8); {
	case n < 3 && depth > 0:
		m := model{}
		for range r.IntN(4) {
			m[string(rune('a'+r.IntN(4)))] = randomValue(r, depth-1)
		}
		return m
	case n == 3 && depth > 0:
		return []any{randomValue(r, depth-1), randomValue(r, 0)}
	case n == 4:
		return r.IntN(2) == 0
	default:
		texts := []string{"x", "", "a: b", "# c", "two\nlines\n", "é 😀", "1.10", "null", `"'\`, "- x", "r/x:1", "a, b]", "*x", " pad "}
		return texts[r.IntN(len(texts))]
	}
}

func TestRandomEditsMeanWhatAParserSays(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		want := model{"a": randomValue(r, 3), "b": randomValue(r, 3), "z": "last"}
		name := "f.yaml"
		var data []byte
		switch seed % 3 {
		case 0:
			data, _ = yaml.Marshal(want)
		case 1:
			data, _ = json.MarshalIndent(want, "", "  ")
		default:
			name = "f.json"
			data, _ = json.Marshal(want)
		}
		f, err := Open(name, data)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for range 8 {
			before, parent, keys := f.text, want, []string{string(rune('a' + r.IntN(4)))}
			for inner, ok := parent[keys[0]].(model); ok && r.IntN(4) > 0; inner, ok = parent[keys[len(keys)-1]].(model) {
				parent, keys = inner, append(keys, string(rune('a'+r.IntN(4))))
			}
			if last := keys[len(keys)-1]; r.IntN(3) == 0 && len(parent) > 1 {
				delete(parent, last)
				err = f.Remove(0, Keys(keys...))
			} else {
				parent[last] = randomValue(r, 2)
				value, _ := json.Marshal(parent[last])
				err = f.Set(0, Keys(keys...), string(value))
			}
			var got model
			if err == nil {
				err = yaml.Unmarshal(f.Bytes(), &got)
			}
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Fatal(fmt.Sprintf("seed %d, at %v: %v\n", seed, keys, err), diff, "\nbefore:\n", before, "\nafter:\n", f.text)
			}
		}
	}
}
