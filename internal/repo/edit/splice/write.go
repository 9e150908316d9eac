package splice

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// Text returns a string as the JSON that Set takes.
func Text(value string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // any string can be encoded
	return strings.TrimSpace(out.String())
}

// YAML writes a JSON object as a new block-style YAML document, keeping the order of its keys.
func YAML(object string) ([]byte, error) {
	root, err := parseJSON(object)
	if err != nil {
		return nil, err
	}
	f := File{step: "  "}
	return []byte(f.block(root, "")[1:] + "\n"), nil
}

// Text needs no quotes if it is text to every YAML reader, in a block and in brackets.
var (
	plainText     = regexp.MustCompile(`^[A-Za-z/]([\w./@:+-]*[\w/])?$`)
	reservedWords = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

// quote writes text, in the quotes that it had before if it can.
func (f *File) quote(value string, before byte) string {
	quoted := strconv.Quote(value)
	switch {
	case f.isJSON:
		return Text(value)
	case before == '\'' && quoted[1:len(quoted)-1] == value:
		return "'" + strings.ReplaceAll(value, "'", "''") + "'"
	case before != '"' && plainText.MatchString(value) && !reservedWords.MatchString(value):
		return value
	default:
		return quoted
	}
}

// inline writes a value on one line.
func (f *File) inline(n *node) string {
	switch n.kind {
	case null:
		return "null"
	case literal:
		return n.text
	case text:
		return f.quote(n.text, 0)
	}
	parts := make([]string, len(n.members))
	for i, m := range n.members {
		parts[i] = f.label(n, m) + f.inline(m.value)
	}
	if n.kind == list {
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// label is what comes before a member's value in brackets.
func (f *File) label(parent *node, m member) string {
	if parent.kind == list {
		return ""
	}
	return f.quote(m.key, 0) + ": "
}

// spread writes a value in brackets: over several lines in JSON, as its formatters do.
func (f *File) spread(n *node, indent string) string {
	if !f.isJSON {
		return f.inline(n)
	}
	var out bytes.Buffer
	_ = json.Indent(&out, []byte(f.inline(n)), indent, f.step) // inline wrote valid JSON
	return out.String()
}

// block writes the members of a collection, each after a line break.
func (f *File) block(n *node, indent string) string {
	var out strings.Builder
	for _, m := range n.members {
		out.WriteString("\n" + indent)
		switch {
		case n.kind == list && len(m.value.members) > 0:
			out.WriteString("- " + strings.TrimLeft(f.block(m.value, indent+"  "), "\n "))
		case n.kind == list:
			out.WriteString("- " + f.inline(m.value))
		case len(m.value.members) > 0:
			out.WriteString(f.quote(m.key, 0) + ":" + f.block(m.value, indent+f.step))
		default:
			out.WriteString(f.label(n, m) + f.inline(m.value))
		}
	}
	return out.String()
}
