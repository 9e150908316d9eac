package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/sorsa-gitops/sorsa/controllers/operator"
	"github.com/sorsa-gitops/sorsa/internal/cli/run"
)

//go:embed schema.yaml
var base []byte

// The chart sets these flags itself, or from a value of their own.
var (
	ownFlags    = []string{"help", "kubeconfig", "listen", "namespace-prefix", "leader-elect-namespace"}
	ownRunFlags = []string{"repo", "branch", "path", "environment", "data-dir"}
)

// flagSchema lists the flags that values may set.
type flagSchema struct {
	Type       string                  `json:"type"`
	Others     bool                    `json:"additionalProperties"`
	Properties map[string]flagProperty `json:"properties"`
}

type flagProperty struct {
	Kind string `json:"$ref"`
}

// add takes a flag whose kind is one of schema.yaml's definitions.
func (s *flagSchema) add(name, kind string) {
	if slices.Contains([]string{"forge", "log-format", "log-level"}, name) {
		kind = name
	}
	if !slices.Contains(ownFlags, name) {
		s.Properties[name] = flagProperty{"#/definitions/" + kind}
	}
}

func newFlagSchema() *flagSchema {
	return &flagSchema{Type: "object", Properties: map[string]flagProperty{}}
}

func valuesSchema() ([]byte, error) {
	var schema map[string]any // JSON Schema, which only passes through
	if err := yaml.Unmarshal(base, &schema); err != nil {
		return nil, err
	}
	ofRun, err := runFlags()
	if err != nil {
		return nil, err
	}
	definitions := schema["definitions"].(map[string]any)
	definitions["runFlags"], definitions["operatorFlags"] = ofRun, operatorFlags()
	text, err := json.MarshalIndent(schema, "", "  ")
	return append(text, '\n'), err
}

// kinds maps pflag's types to schema.yaml's definitions.
var kinds = map[string]string{
	"string": "text", "bool": "bool", "int": "integer", "int64": "integer", "duration": "duration", "stringSlice": "list",
}

func runFlags() (schema *flagSchema, err error) {
	schema = newFlagSchema()
	run.Command().Flags().VisitAll(func(flag *pflag.Flag) {
		isFile := strings.HasSuffix(flag.Name, "-file") || strings.HasPrefix(flag.Usage, "file ")
		isNamed := strings.Contains(flag.Usage, "NAME=")
		switch kind := kinds[flag.Value.Type()]; {
		case slices.Contains(ownRunFlags, flag.Name):
		case isNamed && isFile:
			schema.add(flag.Name, "files")
		case isNamed:
			schema.add(flag.Name, "pairs")
		case isFile:
			schema.add(flag.Name, "file")
		case kind != "":
			schema.add(flag.Name, kind)
		default:
			err = fmt.Errorf("--%s is a %s, for which the chart has no kind of value", flag.Name, flag.Value.Type())
		}
	})
	return schema, err
}

// helpLine matches a flag and the word that stands for its value, if it takes one.
var helpLine = regexp.MustCompile(`(?m)^ +(?:-\w, )?--([\w-]+)(?: (\S+))?  `)

// operatorFlags reads the operator's help, since its package exports no command.
func operatorFlags() *flagSchema {
	var help strings.Builder
	operator.Main(context.Background(), []string{"--help"}, &help, os.Stderr)
	schema := newFlagSchema()
	for _, line := range helpLine.FindAllStringSubmatch(help.String(), -1) {
		switch name, value := line[1], line[2]; {
		case name == "leader-elect", name == "version":
		case value == "":
			schema.add(name, "bool")
		case value == "FILE":
			schema.add(name, "file")
		default:
			schema.add(name, "text")
		}
	}
	return schema
}
