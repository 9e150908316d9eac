package document

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

func parseYAML(text string) ([]*Node, *Error) {
	if at := strings.IndexFunc(text, isMisreadByYAML); at >= 0 {
		return nil, &Error{positionOf(text, at), `YAML cannot hold this invisible character as it is: remove it, or write it as a \u escape in double quotes`}
	}
	roots, err := LoadYAML(text)
	if err != nil {
		return nil, explainYAML(text, err)
	}
	c := converter{anchors: map[*yaml.Node]*anchor{}}
	documents := make([]*Node, len(roots))
	for i, root := range roots {
		documents[i] = c.convert(root, 0)
	}
	if c.err != nil {
		return nil, c.err
	}
	return documents, nil
}

// isMisreadByYAML reports the characters that the parser refuses without saying
// where, and those that it takes for line breaks though editors do not.
func isMisreadByYAML(r rune) bool {
	return r >= 0x7f && r <= 0x9f || r == '\u2028' || r == '\u2029' || r == 0xfffe || r == 0xffff
}

// LoadYAML returns the root of each document, as the parser gives it.
func LoadYAML(text string) ([]*yaml.Node, error) {
	// The parser refuses a leading %YAML 1.2, so it becomes a comment. The versions
	// differ in the types of bare scalars, and here fields decide those.
	if strings.HasPrefix(text, "%YAML 1.2") {
		text = "#" + text[1:]
	}
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var root yaml.Node
		switch err := decoder.Decode(&root); {
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return nil, err
		}
		roots = append(roots, root.Content[0])
	}
}

// A converter resolves aliases and merge keys. It counts what an alias stands for
// without writing it out, and after its first error returns only null nodes.
type converter struct {
	anchors map[*yaml.Node]*anchor
	weight  int
	deepest int
	err     *Error
}

// An anchor's node is nil while its own content is being converted.
type anchor struct {
	node           *Node
	weight, height int
}

func (c *converter) fail(at Position, message string) {
	if c.err == nil {
		c.err = &Error{at, message}
	}
}

func (c *converter) spend(at Position, weight, depth int) {
	c.weight, c.deepest = c.weight+weight, max(c.deepest, depth)
	if c.weight > maxExpansion {
		c.fail(at, fmt.Sprintf("with its aliases written out, the file is over the limit of %d MiB: share values through a layer instead", maxExpansion>>20))
	}
	if depth > maxDepth {
		c.fail(at, tooDeep(at).Message)
	}
}

func (c *converter) convert(source *yaml.Node, depth int) *Node {
	at := Position{int32(source.Line), int32(source.Column)}
	switch {
	case c.err != nil:
		return &Node{}
	case source.Kind == yaml.AliasNode:
		target := c.anchors[source.Alias]
		if target == nil || target.node == nil {
			c.fail(at, "this alias is inside the value that it stands for: move it out")
			return &Node{}
		}
		c.spend(at, target.weight, depth+target.height)
		return target.node
	case source.Anchor != "":
		named, weight, deepest := &anchor{}, c.weight, c.deepest
		c.anchors[source], c.deepest = named, depth
		named.node = c.content(source, at, depth)
		named.weight, named.height = c.weight-weight, c.deepest-depth
		c.deepest = max(c.deepest, deepest)
		return named.node
	}
	return c.content(source, at, depth)
}

func (c *converter) content(source *yaml.Node, at Position, depth int) *Node {
	node := &Node{Position: at}
	if source.Kind != yaml.ScalarNode {
		depth++
	}
	c.spend(at, nodeWeight+len(source.Value), depth)
	tagged := source.Style&yaml.TaggedStyle != 0
	switch {
	case tagged && !coreTags[source.Tag]:
		c.fail(at, "YAML tags are not supported: remove this one, or quote a value that starts with !")
	case source.Kind == yaml.MappingNode:
		node.Kind, node.Entries = Map, c.entries(source, depth)
	case source.Kind == yaml.SequenceNode:
		node.Kind = List
		for _, item := range source.Content {
			node.Items = append(node.Items, c.convert(item, depth))
		}
	case source.Tag == "!!null":
	case source.Style == 0 || tagged && source.Tag != "!!str":
		node.Kind, node.Text = Bare, source.Value
	default:
		node.Kind, node.Text = Quoted, source.Value
	}
	return node
}

var coreTags = map[string]bool{
	"!!str": true, "!!int": true, "!!float": true, "!!bool": true, "!!null": true, "!!map": true, "!!seq": true, "!!merge": true,
}

func (c *converter) entries(source *yaml.Node, depth int) []Entry {
	entries := make([]Entry, 0, len(source.Content)/2)
	var merged *Node
	for i := 0; i+1 < len(source.Content); i += 2 {
		written := source.Content[i]
		key, value := c.convert(written, depth), c.convert(source.Content[i+1], depth)
		switch {
		case written.Tag == "!!merge" && merged != nil:
			c.fail(key.Position, "a map takes one merge key: write <<: [*first, *second]")
		case written.Tag == "!!merge":
			merged = value
		case key.IsScalar():
			entries = append(entries, Entry{key.Position, key.Text, value})
		case key.Kind == Null && written.Kind == yaml.ScalarNode:
			entries = append(entries, Entry{key.Position, written.Value, value})
		default:
			c.fail(key.Position, "a key must be text: quote a value that starts with { or [, and fill in any {{ template }}")
		}
	}
	if merged == nil || c.err != nil {
		return entries
	}
	return c.merge(entries, merged)
}

// merge adds the keys that entries lacks from a map, or from a list of maps of which the first wins.
func (c *converter) merge(entries []Entry, merged *Node) []Entry {
	sources := []*Node{merged}
	if merged.Kind == List {
		sources = merged.Items
	}
	taken := map[string]bool{}
	marked := 0
	for _, source := range sources {
		if source.Kind != Map {
			c.fail(source.Position, "a merge key takes a map or a list of maps: write <<: *anchor")
		}
		for ; marked < len(entries); marked++ {
			taken[entries[marked].Key] = true
		}
		for _, entry := range source.Entries {
			if !taken[entry.Key] {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}
