package document

import (
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"
)

// parseJSON leaves the grammar to encoding/json, and walks text that has passed it for the positions.
func parseJSON(text string) ([]*Node, *Error) {
	if !json.Valid([]byte(text)) {
		return nil, explainJSON(text)
	}
	walker := jsonWalker{rest: text, at: Start}
	node, err := walker.value(0)
	if err != nil {
		return nil, err
	}
	return []*Node{node}, nil
}

type jsonWalker struct {
	rest string
	at   Position
}

func (w *jsonWalker) take(n int) string {
	taken := w.rest[:n]
	w.rest, w.at = w.rest[n:], w.at.advance(taken)
	return taken
}

// peek returns the first byte of the next value or closing bracket.
func (w *jsonWalker) peek() byte {
	w.take(len(w.rest) - len(strings.TrimLeft(w.rest, " \t\n,:")))
	return w.rest[0]
}

func (w *jsonWalker) value(depth int) (*Node, *Error) {
	first := w.peek()
	node := &Node{Position: w.at}
	switch first {
	case '{', '[':
		return node, w.collection(node, depth+1)
	case '"':
		return node, w.quoted(node)
	}
	end := strings.IndexAny(w.rest, " \t\n,]}")
	if end < 0 {
		end = len(w.rest)
	}
	if word := w.take(end); word != "null" {
		node.Kind, node.Text = Bare, strings.Clone(word)
	}
	return node, nil
}

func (w *jsonWalker) collection(node *Node, depth int) *Error {
	if depth > maxDepth {
		return tooDeep(w.at)
	}
	node.Kind = List
	if w.take(1) == "{" {
		node.Kind = Map
	}
	for next := w.peek(); next != '}' && next != ']'; next = w.peek() {
		key := Node{Position: w.at}
		if node.Kind == Map {
			if err := w.quoted(&key); err != nil {
				return err
			}
		}
		value, err := w.value(depth)
		switch {
		case err != nil:
			return err
		case node.Kind == Map:
			node.Entries = append(node.Entries, Entry{key.Position, key.Text, value})
		default:
			node.Items = append(node.Items, value)
		}
	}
	w.take(1)
	return nil
}

func (w *jsonWalker) quoted(node *Node) *Error {
	end := 1
	for ; w.rest[end] != '"'; end++ {
		if w.rest[end] == '\\' {
			end++
		}
	}
	literal := w.take(end + 1)
	node.Kind = Quoted
	if !strings.Contains(literal, `\`) {
		// A copy, so that one kept value does not keep the whole file.
		node.Text = strings.Clone(literal[1:end])
		return nil
	}
	// encoding/json turns half a surrogate pair into U+FFFD silently.
	written := strings.Count(literal, "\ufffd") + strings.Count(strings.ToLower(literal), `\ufffd`)
	if err := json.Unmarshal([]byte(literal), &node.Text); err != nil || strings.Count(node.Text, "\ufffd") > written {
		return &Error{node.Position, `a \u escape is half of a surrogate pair: add the other half, or write the character itself`}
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
