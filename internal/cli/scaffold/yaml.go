package scaffold

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// A mapping is part of a descriptor as a document, which may lack what another file gives.
// Its values are mappings, lists and scalars.
type mapping = map[string]any

// serviceBlock returns what a descriptor must say for a service: all but the defaults.
func serviceBlock(service manifest.Service) (block mapping, err error) {
	err = utiljson.Unmarshal(service.AppendJSON(nil), &block)
	return block, err
}

// keyOrder is the order in which people write keys. Those that it lacks follow by the alphabet, and pod comes last.
var keyOrder = strings.Fields(`name image hosting schedule command args http path grpc https port targetPort ports
	resources requests limits minInstances scaling startup readiness liveness initialDelay restricted user security
	env envFrom from secret files init labels`)

func rank(key string) int {
	if i := slices.Index(keyOrder, key); i >= 0 {
		return i
	} else if key == "pod" {
		return len(keyOrder) + 1
	}
	return len(keyOrder)
}

// oneLineWidth is the most text that a mapping or list of scalars has when it is written on one line.
const oneLineWidth = 80

// writeYAML writes a document as a person would: short things on one line, and scripts as blocks.
func writeYAML(document mapping) ([]byte, error) {
	root, err := nodeOf(document)
	if err != nil {
		return nil, err
	}
	root.Style, root.Content[len(root.Content)-1].Style = 0, 0 // never the document, or its service
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = encoder.Encode(root)
	return out.Bytes(), err
}

func nodeOf(value any) (*yaml.Node, error) {
	node, members := &yaml.Node{}, []any{}
	switch value := value.(type) {
	case mapping:
		node.Kind = yaml.MappingNode
		for _, key := range slices.SortedFunc(maps.Keys(value), func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) }) {
			members = append(members, key, value[key])
		}
	case []any:
		node.Kind, members = yaml.SequenceNode, value
	case string:
		if strings.TrimLeft(value, " \t\r\n") != value { // the encoder's blocks lose leading space
			return &yaml.Node{Kind: yaml.ScalarNode, Value: value, Style: yaml.DoubleQuotedStyle}, nil
		}
		return node, node.Encode(value)
	default:
		return node, node.Encode(value)
	}
	width := 0
	for _, member := range members {
		child, err := nodeOf(member)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
		if width += len(child.Value) + len(", "); child.Kind != yaml.ScalarNode || strings.Contains(child.Value, "\n") {
			width += oneLineWidth
		}
	}
	if width <= oneLineWidth {
		node.Style = yaml.FlowStyle
	}
	return node, nil
}
