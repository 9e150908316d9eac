package splice

import (
	"encoding/json"
	"slices"
	"strings"
)

type kind uint8

const (
	null kind = iota
	// A literal is a number or a boolean.
	literal
	text
	object
	list
	alias
)

// A node is a value and the range of the text that writes it, without any anchor or tag.
type node struct {
	kind       kind
	start, end int
	text       string
	// flow says that a collection is written in brackets.
	flow    bool
	members []member
	// target is what an alias stands for, and shared the anchor of a node that has an alias.
	target *node
	shared string
}

// A member is an entry of an object or an item of a list.
type member struct {
	// start is that of the key, the dash or the item. lead follows the colon or the dash.
	start, lead int
	key         string
	value       *node
}

const mergeKey = "<<"

func (n *node) isCollection() bool { return n.kind == object || n.kind == list }

func (n *node) resolved() *node {
	if n.kind == alias {
		return n.target
	}
	return n
}

// get returns the value of a key, whether it is written here or merged in.
func (n *node) get(key string) *node {
	n = n.resolved()
	if i := n.index(Key(key)); i >= 0 {
		return n.members[i].value.resolved()
	}
	i := n.index(Key(mergeKey))
	if i < 0 {
		return nil
	}
	merged := n.members[i].value.resolved()
	if merged.kind != list {
		return merged.get(key)
	}
	for _, m := range merged.members {
		if value := m.value.get(key); value != nil {
			return value
		}
	}
	return nil
}

func (n *node) holds(key, text string) bool {
	value := n.get(key)
	return value != nil && value.text == text
}

func (n *node) index(step Step) int {
	return slices.IndexFunc(n.members, func(m member) bool {
		switch {
		case step.kind != n.kind:
			return false
		case n.kind == object:
			return m.key == step.name
		case step.item != nil:
			return *step.item < len(n.members) && m.start == n.members[*step.item].start
		case step.byName:
			return m.value.holds("name", step.name)
		default:
			return m.value.resolved().text == step.name
		}
	})
}

// sharing returns the first node at or under n that an alias stands for.
func (n *node) sharing() *node {
	if n.shared != "" {
		return n
	}
	for _, m := range n.members {
		if found := m.value.sharing(); found != nil {
			return found
		}
	}
	return nil
}

func parseJSON(source string) (*node, error) {
	if err := json.Unmarshal([]byte(source), new(json.RawMessage)); err != nil {
		return nil, err
	}
	reader := jsonReader{source, json.NewDecoder(strings.NewReader(source))}
	reader.UseNumber()
	return reader.value(), nil
}

// A jsonReader walks text that is known to be valid.
type jsonReader struct {
	source string
	*json.Decoder
}

func (r jsonReader) value() *node {
	n := &node{start: len(r.source) - len(strings.TrimLeft(r.source[r.InputOffset():], " \t\r\n,:"))}
	token, _ := r.Token()
	switch token := token.(type) {
	case nil:
	case string:
		n.kind, n.text = text, token
	case json.Delim:
		n.kind, n.flow = list, true
		if token == '{' {
			n.kind = object
		}
		for r.More() {
			first := r.value()
			m := member{start: first.start, lead: first.start, value: first}
			if n.kind == object {
				m.key, m.lead, m.value = first.text, first.end+strings.IndexByte(r.source[first.end:], ':')+1, r.value()
			}
			n.members = append(n.members, m)
		}
		_, _ = r.Token()
	default:
		n.kind, n.text = literal, r.source[n.start:r.InputOffset()]
	}
	n.end = int(r.InputOffset())
	return n
}
