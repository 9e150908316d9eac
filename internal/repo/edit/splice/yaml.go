package splice

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/sorsa-gitops/sorsa/internal/repo/document"
)

// The YAML parser says where each node starts. A yamlReader works out where it ends.
type yamlReader struct {
	*File
	lines   []int
	anchors map[*yaml.Node]*node
}

func (f *File) parseYAML() ([]*node, error) {
	roots, err := document.LoadYAML(f.text)
	if err != nil {
		return nil, err
	}
	r := yamlReader{File: f, anchors: map[*yaml.Node]*node{}}
	for at := 0; at < len(f.text); at = f.nextLine(at) {
		r.lines = append(r.lines, at)
	}
	var documents []*node
	for _, source := range roots {
		if root := r.read(source, 0, -1); root.kind != null {
			documents = append(documents, root)
		}
	}
	return documents, nil
}

func (r *yamlReader) offset(source *yaml.Node) int {
	if source.Line > len(r.lines) {
		return len(r.text)
	}
	at := r.lines[source.Line-1]
	for range source.Column - 1 {
		_, size := utf8.DecodeRuneInString(r.text[at:])
		at += size
	}
	return at
}

// read converts a node that comes after lead, inside a collection at a column.
func (r *yamlReader) read(source *yaml.Node, lead, column int) *node {
	n := &node{start: r.offset(source), text: source.Value, flow: source.Style&yaml.FlowStyle != 0}
	if source.Anchor != "" {
		r.anchors[source] = n
	}
	if source.Tag == "!!null" && source.Value == "" {
		n.start, n.end = lead, lead
		return n
	}
	if source.Anchor != "" || source.Style&yaml.TaggedStyle != 0 {
		for n.start < len(r.text) && strings.IndexByte("&!", r.text[n.start]) >= 0 {
			n.start = r.skip(n.start + strings.IndexAny(r.text[n.start:]+" ", " \t\r\n"))
		}
	}
	switch source.Kind {
	case yaml.AliasNode:
		n.kind, n.end, n.target = alias, n.start+len("*"+source.Value), r.anchors[source.Alias]
		n.target.shared = source.Value
	case yaml.ScalarNode:
		n.end = r.scalarEnd(source, n.start, column)
		switch source.Tag {
		case "!!null":
		case "!!int", "!!float", "!!bool":
			n.kind = literal
		default:
			n.kind = text
		}
	default:
		r.readMembers(n, source)
	}
	return n
}

func (r *yamlReader) readMembers(n *node, source *yaml.Node) {
	n.kind, n.end = list, n.start
	if source.Kind == yaml.MappingNode {
		n.kind = object
	}
	if n.flow {
		n.end++
	}
	column := len(r.indent(n.start))
	for rest := source.Content; len(rest) > 0; rest = rest[1:] {
		m := member{start: r.offset(rest[0])}
		switch m.lead = m.start; {
		case n.kind == object:
			m.key = rest[0].Value
			m.lead, _ = r.after(r.read(rest[0], m.start, column).end, ":")
			rest = rest[1:]
		case !n.flow:
			m.start = r.skip(n.end)
			m.lead, _ = r.after(n.end, "-")
		}
		m.value = r.read(rest[0], m.lead, column)
		n.members, n.end = append(n.members, m), m.value.end
	}
	if n.flow {
		n.end, _ = r.after(n.end, ",")
		n.end = min(r.skip(n.end)+1, len(r.text))
	}
}

func (r *yamlReader) scalarEnd(source *yaml.Node, at, column int) int {
	switch {
	case source.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0:
		return r.quotedEnd(at)
	case source.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		return r.blockEnd(source.Value, at, column)
	}
	// Folding changes only the white space between a plain scalar's words.
	for word := range strings.FieldsSeq(source.Value) {
		if i := strings.Index(r.text[at:], word); i >= 0 {
			at += i + len(word)
		}
	}
	return at
}

func (r *yamlReader) quotedEnd(start int) int {
	quote := r.text[start]
	for at := start + 1; at < len(r.text); at++ {
		switch {
		case quote == '"' && r.text[at] == '\\', quote == '\'' && strings.HasPrefix(r.text[at:], "''"):
			at++
		case r.text[at] == quote:
			return at + 1
		}
	}
	return len(r.text)
}

// blockEnd returns the end of the last line that belongs to a block scalar.
func (r *yamlReader) blockEnd(value string, start, column int) int {
	end, keepsBlankLines := r.lineEnd(start), strings.HasSuffix(value, "\n\n")
	for at := r.nextLine(start); at < len(r.text); at = r.nextLine(at) {
		line := r.text[at:r.lineEnd(at)]
		content := strings.TrimLeft(line, " ")
		switch {
		case content == "" && !keepsBlankLines:
		case content == "" || len(line)-len(content) > column:
			end = at + len(line)
		default:
			return end
		}
	}
	return end
}
