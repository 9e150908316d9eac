// Package document reads JSON and YAML, however an editor saved them, into one
// kind of tree that keeps every value as it was typed, and where.
//
// No error quotes the file, which may hold a secret.
package document

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// The limits on one file.
const (
	// MaxSize is in bytes.
	MaxSize = 1 << 20
	// maxDepth counts maps and lists; the deepest real value, in a pod patch, is at about 16.
	maxDepth = 32
	// maxExpansion bounds a YAML file with its aliases written out, at one byte
	// for each byte of text and nodeWeight for each value.
	maxExpansion = 8 << 20
	nodeWeight   = 16
)

// Kind is the form of a Node.
type Kind uint8

// The kinds. A Bare scalar has no quotes, so its field decides what it is: 1.10
// is a version in one and would be a number in another.
const (
	Null Kind = iota
	Bare
	Quoted
	Map
	List
)

// Position is a place in a file. Both numbers start at 1; columns count characters.
type Position struct{ Line, Column int32 }

// Start is where a problem with a whole file is reported.
var Start = Position{1, 1}

// Node is a value. Aliases share nodes, so a node must not be modified.
type Node struct {
	Position
	Kind Kind
	Text string
	// Entries keeps a repeated key, for the reader to report.
	Entries []Entry
	Items   []*Node
}

// Entry is one member of a Map. Its position is its key's.
type Entry struct {
	Position
	Key   string
	Value *Node
}

// Error says why a file cannot be read at all.
type Error struct {
	Position
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%d:%d: %s", e.Line, e.Column, e.Message) }

func tooDeep(at Position) *Error {
	return &Error{at, fmt.Sprintf("values are nested more than %d deep, far deeper than any field: check the brackets and the indentation", maxDepth)}
}

// Parse returns a file's documents in order. An empty one is a Null node.
func Parse(data []byte, isJSON bool) ([]*Node, *Error) {
	text, err := Text(data)
	switch {
	case err != nil:
		return nil, err
	case strings.TrimSpace(text) == "":
		return nil, nil
	case isJSON:
		return parseJSON(text)
	default:
		return parseYAML(text)
	}
}

// IsScalar reports whether the node has Text.
func (n *Node) IsScalar() bool { return n.Kind == Bare || n.Kind == Quoted }

// Get returns a map's first entry with this key and a value that is not null.
func (n *Node) Get(key string) (Entry, bool) {
	for _, entry := range n.Entries {
		if entry.Key == key && entry.Value.Kind != Null {
			return entry, true
		}
	}
	return Entry{}, false
}

// Sum is a hash of content.
type Sum = [sha256.Size]byte

// Sum hashes what the node says, and not where or in which order of keys.
func (n *Node) Sum() Sum { return sha256.Sum256(n.appendContent(make([]byte, 0, 512))) }

func (n *Node) appendContent(out []byte) []byte {
	out = appendText(append(out, byte(n.Kind)), n.Text)
	out = binary.AppendUvarint(out, uint64(len(n.Entries)+len(n.Items)))
	byKey := func(a, b Entry) int { return strings.Compare(a.Key, b.Key) }
	entries := n.Entries
	if !slices.IsSortedFunc(entries, byKey) {
		entries = slices.Clone(entries)
		slices.SortStableFunc(entries, byKey)
	}
	for _, entry := range entries {
		out = entry.Value.appendContent(appendText(out, entry.Key))
	}
	for _, item := range n.Items {
		out = item.appendContent(out)
	}
	return out
}

func appendText(out []byte, text string) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}
