package splice

import (
	"slices"
	"strings"
)

// Set gives a path in a document a value, which is written as JSON, and makes
// whatever the path lacks. In a file with no document it starts the first.
func (f *File) Set(document int, path []Step, value string) error {
	n, err := parseJSON(value)
	if err != nil {
		return err
	}
	return f.set(document, path, n)
}

func (f *File) set(document int, path []Step, n *node) error {
	if len(f.documents) == 0 {
		lines := f.block(nest(path, n), "") + "\n"
		if f.lineStart(len(f.text)) == len(f.text) {
			lines = lines[1:]
		}
		return f.apply(cut{len(f.text), len(f.text), lines})
	}
	hops, reached, err := f.walk(document, path)
	if err != nil {
		return err
	}
	rest := path[len(hops):]
	atRoot := len(hops) == 0
	// The path may go on below the node that was reached, which must then be the right kind of collection, or null.
	rightKind := len(rest) > 0 && reached.kind == rest[0].kind
	wrongKind := len(rest) > 0 && !rightKind && reached.kind != null
	current := reached.resolved()
	isSameScalar := !n.isCollection() && current.kind == n.kind && current.text == n.text
	switch {
	case len(rest) == 0 && (isSameScalar || f.update(document, path, reached, n)):
		return nil
	case rightKind && (len(reached.members) > 0 || atRoot):
		// A key written here hides the whole of a merged one, which is right only for the last step.
		if err := f.refuseMerged(reached, rest[0]); err != nil && len(rest) > 1 {
			return err
		}
		return f.apply(f.insert(reached, nest(rest, n))...)
	case atRoot, wrongKind:
		return f.errorAt(reached.start, errLayout)
	case reached.sharing() != nil:
		return f.errShared(reached.sharing())
	default:
		return f.apply(f.replace(hops[len(hops)-1], nest(rest, n))...)
	}
}

// Has reports whether a path is written in a document.
func (f *File) Has(document int, path []Step) bool {
	if len(f.documents) == 0 {
		return false
	}
	n := f.documents[document]
	for _, step := range path {
		if i := n.index(step); i >= 0 {
			n = n.members[i].value.resolved()
		} else if n = n.get(step.name); n == nil {
			return false
		}
	}
	return true
}

// replace gives a member another value, and loses no comment.
func (f *File) replace(at hop, value *node) []cut {
	m := at.member()
	if wasScalar := !m.value.isCollection() && m.value.start < m.value.end; wasScalar && value.kind == text {
		return []cut{f.replaceScalar(m.value, value.text)}
	}
	return f.keepComments(m, f.rewrite(at, value))
}

func (f *File) rewrite(at hop, value *node) []cut {
	m := at.member()
	old, inBlock := m.value, !at.parent.flow
	wasInBrackets := old.flow && len(old.members) > 0
	wasOverLines := f.startsLine(m.start) && (len(old.members) == 0 || f.startsLine(old.members[0].start))
	switch {
	case inBlock && at.parent.kind == list && !old.flow:
		written := f.block(&node{kind: list, members: []member{{value: value}}}, f.indent(m.start))
		return []cut{{m.start, old.end, strings.TrimLeft(written, "\n ")}}
	case inBlock && len(value.members) > 0 && !wasInBrackets:
		// A comment after the old value stays on the key's line.
		end := f.lineEnd(old.end)
		return []cut{{m.lead, old.end, ""}, {end, end, f.block(value, f.indent(m.start)+f.step)}}
	case old.start == old.end, old.isCollection() && !old.flow:
		return []cut{{m.lead, old.end, " " + f.inline(value)}}
	case wasOverLines:
		return []cut{{old.start, old.end, f.spread(value, f.indent(m.start))}}
	default:
		return []cut{{old.start, old.end, f.inline(value)}}
	}
}

// insert adds the one member of addition to the end of a collection.
func (f *File) insert(into, addition *node) []cut {
	added := addition.members[0]
	if len(into.members) == 0 {
		return []cut{{into.start + 1, into.start + 1, f.label(into, added) + f.inline(added.value)}}
	}
	last := into.members[len(into.members)-1]
	end, indent := last.value.end, f.indent(last.start)
	if !into.flow {
		if last.value.flow && len(last.value.members) > 0 && into.kind == list {
			return []cut{{f.lineEnd(end), f.lineEnd(end), "\n" + indent + "- " + f.inline(added.value)}}
		}
		return []cut{{f.lineEnd(end), f.lineEnd(end), f.block(addition, indent)}}
	}
	if !f.startsLine(last.start) {
		return []cut{{end, end, ", " + f.label(into, added) + f.inline(added.value)}}
	}
	line := "\n" + indent + f.label(into, added) + f.spread(added.value, indent)
	switch next, comma := f.after(end, ","); {
	case !f.endsLine(next):
		return []cut{{end, end, "," + line}}
	case comma:
		return []cut{{f.lineEnd(next), f.lineEnd(next), line + ","}}
	default:
		return []cut{{end, end, ","}, {f.lineEnd(end), f.lineEnd(end), line}}
	}
}

// ReplaceValues passes the text of every entry with this key, at any depth, through change.
func (f *File) ReplaceValues(key string, change func(text string) (string, error)) error {
	var values []*node
	var visit func(*node)
	visit = func(n *node) {
		for _, m := range n.members {
			// An alias's value is written at its anchor, and is changed there for all.
			if value := m.value.resolved(); m.key == key && value.kind == text && !slices.Contains(values, value) {
				values = append(values, value)
			}
			visit(m.value)
		}
	}
	for _, root := range f.documents {
		visit(root)
	}
	slices.SortFunc(values, func(a, b *node) int { return a.start - b.start })
	var cuts []cut
	for _, value := range values {
		if changed, err := change(value.text); err != nil {
			return f.errorAt(value.start, err)
		} else if changed != value.text {
			cuts = append(cuts, f.replaceScalar(value, changed))
		}
	}
	if len(cuts) == 0 {
		return nil
	}
	return f.apply(cuts...)
}
