package document

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPositionsCountCharacters(t *testing.T) {
	for _, isJSON := range []bool{false, true} {
		documents, err := Parse([]byte("\ufeff{\"ää\": 1,\r\n \"🦆\": [\"x\", 2]}"), isJSON)
		if err != nil {
			t.Fatal(err)
		}
		entries := documents[0].Entries
		got := []Position{entries[0].Position, entries[0].Value.Position, entries[1].Position, entries[1].Value.Items[1].Position}
		if diff := cmp.Diff([]Position{{1, 2}, {1, 8}, {2, 2}, {2, 13}}, got); diff != "" {
			t.Errorf("JSON %t: %s", isJSON, diff)
		}
	}
}

func TestASumFollowsContentAlone(t *testing.T) {
	sum := func(text string) Sum {
		documents, err := Parse([]byte(text), false)
		if err != nil {
			t.Fatal(err)
		}
		return documents[0].Sum()
	}
	base := sum("{a: 1, b: [x, y]}")
	if sum("# moved\nb:\n- x\n- y\na: 1") != base {
		t.Error("layout changed the sum")
	}
	for _, other := range []string{"{a: '1', b: [x, y]}", "{a: 1, b: [y, x]}", "{a: 1, b: [xy]}", "{a: 1, b: [[x], y]}", "{a: 1, c: [x, y]}"} {
		if sum(other) == base {
			t.Errorf("%s has the same sum", other)
		}
	}
}

// plain gives a node of a JSON file as encoding/json would.
func plain(n *Node) any {
	switch n.Kind {
	case Map:
		members := map[string]any{}
		for _, entry := range n.Entries {
			members[entry.Key] = plain(entry.Value)
		}
		return members
	case List:
		items := []any{}
		for _, item := range n.Items {
			items = append(items, plain(item))
		}
		return items
	case Quoted:
		return n.Text
	case Null:
		return nil
	}
	if n.Text == "true" || n.Text == "false" {
		return n.Text == "true"
	}
	return json.Number(n.Text)
}

// FuzzParse checks that every refusal has a place, and that JSON means what encoding/json says.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1, -2.5e3, true, null, "\u00e4\ud83e\udd86\"\\"], "b": {"": {}}, "a": []}`,
		"%YAML 1.2\n---\na: &x {b: !!str 1, ? c : ~}\nd:\n  <<: [*x]\n  e: |+\n    text\n...\n---\n- *x\n- 'it''s'\n",
		"\xff\xfe{\x00}\x00", `{"a": 1,}`, "a:\n\tb: [",
	} {
		f.Add([]byte(seed), true)
		f.Add([]byte(seed), false)
	}
	f.Fuzz(func(t *testing.T, data []byte, isJSON bool) {
		documents, bad := Parse(data, isJSON)
		if bad != nil && (bad.Line < 1 || bad.Column < 1 || bad.Message == "") {
			t.Fatalf("%q has no place", bad)
		}
		if !isJSON || len(documents) == 0 {
			return
		}
		text, _ := Text(data)
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		var want any
		if err := decoder.Decode(&want); err != nil {
			t.Fatalf("accepted what encoding/json refuses: %v", err)
		}
		if diff := cmp.Diff(want, plain(documents[0])); diff != "" {
			t.Fatal(diff)
		}
	})
}
