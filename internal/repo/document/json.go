package document

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

// parseJSON leaves the grammar to encoding/json, and then reads the tokens of text that has passed it.
func parseJSON(text string) ([]*Node, *Error) {
	if !json.Valid([]byte(text)) {
		return nil, explainJSON(text)
	}
	reader := jsonReader{Decoder: json.NewDecoder(strings.NewReader(text)), text: text, at: Start}
	reader.UseNumber()
	node, err := reader.value(1)
	if err != nil {
		return nil, err
	}
	return []*Node{node}, nil
}

type jsonReader struct {
	*json.Decoder
	text string
	// at is the position of the last value, which starts at offset.
	at     Position
	offset int
}

// value reads the next value, which is at a depth if it is a map or a list.
func (r *jsonReader) value(depth int) (*Node, *Error) {
	start := len(r.text) - len(strings.TrimLeft(r.text[r.InputOffset():], " \t\n,:"))
	r.at, r.offset = r.at.advance(r.text[r.offset:start]), start
	node := &Node{Position: r.at}
	token, _ := r.Token() // the text is valid
	switch written := r.text[start:r.InputOffset()]; token := token.(type) {
	case nil:
	case json.Delim:
		return node, r.collection(node, token, depth)
	case string:
		// encoding/json turns half a surrogate pair into U+FFFD silently.
		if n := strings.Count(token, replacement); n > 0 && n > strings.Count(written, replacement)+strings.Count(strings.ToLower(written), `\ufffd`) {
			return nil, node.Errorf(`a \u escape is half of a surrogate pair: add the other half, or write the character itself`)
		}
		node.Kind, node.Text = Quoted, token
	default:
		node.Kind, node.Text = Bare, strings.Clone(written) // so that one kept value does not keep the whole file
	}
	return node, nil
}

func (r *jsonReader) collection(node *Node, bracket json.Delim, depth int) *Error {
	if depth > maxDepth {
		return tooDeep(node.Position)
	}
	var values []*Node
	for r.More() {
		value, err := r.value(depth + 1)
		if err != nil {
			return err
		}
		values = append(values, value)
	}
	_, _ = r.Token() // the closing bracket
	if bracket == '[' {
		node.Kind, node.Items = List, values
		return nil
	}
	node.Kind = Map
	for pair := range slices.Chunk(values, 2) {
		node.Entries = append(node.Entries, Entry{pair[0].Position, pair[0].Text, pair[1]})
	}
	return nil
}

// explainJSON names the likely cause of the first syntax error.
func explainJSON(text string) *Error {
	// The added byte is wrong anywhere, so that an error at it means that the text stops short.
	syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text+"\x00"), new(json.RawMessage)))
	offset := int(syntax.Offset) - 1
	if offset >= len(text) {
		return &Error{positionOf(text, len(strings.TrimRight(text, " \t\n"))), "the JSON ends early: close every string, { and ["}
	}
	at := positionOf(text, offset)
	before := strings.TrimRight(text[:offset], " \t\n")
	found, _ := utf8.DecodeRuneInString(text[offset:])
	during := func(words string) bool { return strings.Contains(syntax.Error(), words) }
	switch {
	case during("max depth"):
		return tooDeep(at)
	case during("in string literal"):
		return &Error{at, `a JSON string cannot hold a line break or a tab: close the quote, or write \n or \t`}
	case during("escape"):
		return &Error{at, `this is not an escape that JSON has: write a backslash as \\`}
	case found == '/' || found == '#':
		return &Error{at, "JSON has no comments: remove this one, or write the file as YAML"}
	case (found == '}' || found == ']') && strings.HasSuffix(before, ","):
		return &Error{positionOf(text, len(before)-1), "JSON allows no trailing comma: remove it"}
	case strings.ContainsRune("'‘’“”", found):
		return &Error{at, `JSON needs straight double quotes: write "`}
	case found == '\u00a0':
		return &Error{at, "this is a no-break space: replace it with an ordinary one"}
	case during("after top-level value"):
		return &Error{at, "a JSON file holds one value, and more follows it: check the brackets, or give each service its own file"}
	case found >= '0' && found <= '9' && strings.HasSuffix(text[:offset], "0"):
		return &Error{at, "a JSON number has no leading zero: remove it, or put the text in double quotes"}
	case during("after object key:value pair"), during("after array element"):
		return &Error{at, "a comma or a closing bracket is missing before this: add it, and put text in double quotes"}
	case during("after object key"):
		return &Error{at, "a colon is missing after the key: add it"}
	case during("object key string"):
		return &Error{at, "a key must come here: write it in double quotes"}
	default:
		return &Error{at, "this is not a JSON value: put text in double quotes, write true, false and null in lower case, and name a YAML file .yaml"}
	}
}
