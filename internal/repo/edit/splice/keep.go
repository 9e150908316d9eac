package splice

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// This file keeps what the user wrote inside a value that is being replaced.

// update turns a collection into another of its kind one member at a time, so that the members which
// stay keep their comments and layout. If that cannot be done, it reports false and changes nothing.
func (f *File) update(document int, path []Step, old, value *node) bool {
	if old.kind != value.kind || len(old.members) == 0 || len(value.members) == 0 {
		return false
	}
	before, ok := *f, true
	set := func(step Step, n *node) { ok = ok && f.set(document, append(slices.Clip(path), step), n) == nil }
	remove := func(step Step) { ok = ok && f.Remove(document, append(slices.Clip(path), step)) == nil }
	if old.kind == object {
		for _, m := range value.members {
			set(Key(m.key), m.value)
		}
		for _, m := range old.members {
			if value.index(Key(m.key)) < 0 {
				remove(Key(m.key))
			}
		}
	} else {
		kept := slices.Clone(old.members)
		for i := len(kept) - 1; i >= 0 && len(kept) > len(value.members); i-- {
			if !slices.ContainsFunc(value.members, kept[i].isSameItem) {
				remove(position(i))
				kept = slices.Delete(kept, i, i+1)
			}
		}
		// Items are matched by position. If they have moved, their comments would end up on the wrong ones.
		for i, m := range kept {
			stays := i < len(value.members) && m.isSameItem(value.members[i])
			moves := !stays && slices.ContainsFunc(value.members, m.isSameItem)
			ok = ok && !moves && i < len(value.members)
		}
		for i, m := range value.members {
			set(position(i), m.value)
		}
	}
	if !ok {
		*f = before
	}
	return ok
}

// isSameItem reports whether two items of lists have the same name or, having none, the same text.
func (m member) isSameItem(other member) bool {
	if name := other.value.get("name"); name != nil {
		return m.value.holds("name", name.text)
	}
	return m.value.resolved().text == other.value.text
}

// plainOption matches a program's option that needs no quotes. It is written so only in place of another.
var plainOption = regexp.MustCompile(`^--?[A-Za-z][\w./@:+=-]*\w$`)

// replaceScalar writes text in place of a scalar, in the same style if it can.
func (f *File) replaceScalar(old *node, value string) cut {
	written := f.text[old.start:old.end]
	if plainOption.MatchString(written) && plainOption.MatchString(value) {
		return cut{old.start, old.end, value}
	}
	if written[0] != '|' && written[0] != '>' {
		return cut{old.start, old.end, f.quote(value, written[0])}
	}
	// A block scalar's comment is on its first line, after the indicators.
	headerEnd := f.lineEnd(old.start)
	comment := strings.TrimLeft(f.text[old.start:headerEnd], "|>+-123456789")
	firstWord := len(f.text) - len(strings.TrimLeft(f.text[headerEnd:], " \r\n"))
	if firstWord >= old.end || old.end == len(f.text) || !fitsBlock(value) {
		return cut{old.start, old.end, f.quote(value, 0) + comment}
	}
	block := "|-" + comment
	if strings.HasSuffix(value, "\n") {
		block = "|" + comment
	}
	for line := range strings.SplitSeq(strings.TrimSuffix(value, "\n"), "\n") {
		if block += "\n"; line != "" {
			block += f.indent(firstWord) + line
		}
	}
	return cut{old.start, old.end, block}
}

// fitsBlock reports whether text has several lines, and a literal block with no indentation indicator holds it exactly.
func fitsBlock(value string) bool {
	needsEscape := func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' && r != '\t' }
	startsBlank := strings.TrimLeft(value, " \t\n") != value
	return strings.Contains(value, "\n") && !startsBlank && !strings.HasSuffix(value, "\n\n") && !strings.ContainsFunc(value, needsEscape)
}

// keepComments adds to the cuts that replace a member's value one that moves the comments in them above the member.
func (f *File) keepComments(m member, cuts []cut) []cut {
	line := f.lineStart(m.start)
	margin := f.text[line : len(f.text)-len(strings.TrimLeft(f.text[line:], " \t"))]
	above := cut{from: line, to: line}
	for _, at := range f.comments(m) {
		if slices.ContainsFunc(cuts, func(c cut) bool { return c.from <= at && at < c.to }) {
			above.text += margin + f.text[at:f.lineEnd(at)] + "\n"
		}
	}
	return append([]cut{above}, cuts...)
}

// comments returns the offsets of the comments between a member's key and the end of its value.
func (f *File) comments(m member) []int {
	var found []int
	// Outside keys and scalars, every # starts a comment.
	search := func(from, to int) {
		for at := from; at < to; at++ {
			if f.text[at] == '#' {
				found, at = append(found, at), f.lineEnd(at)
			}
		}
	}
	n := m.value
	search(m.lead, n.start)
	if n.isCollection() {
		at := n.start
		for _, inner := range n.members {
			search(at, inner.start)
			found, at = append(found, f.comments(inner)...), inner.value.end
		}
		search(at, n.end)
	} else if n.start < n.end && strings.IndexByte("|>", f.text[n.start]) >= 0 {
		search(n.start, f.lineEnd(n.start))
	}
	return found
}
