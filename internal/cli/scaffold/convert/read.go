package convert

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/sorsa-gitops/sorsa/internal/repo/document"
)

// An object is one manifest.
type object struct {
	file                  string
	line                  int
	kind, namespace, name string
	// content is nil for a kind that nothing is taken from.
	content metav1.Object
	// used says that a service took something from it. What is left in content is then listed field by field.
	used bool
	// reason says why the object is left behind whole, where its kind does not.
	reason string
	// losses are settings that are left behind, though no field of content shows them.
	losses []string
	// carried lists the keys of a ConfigMap whose values a service holds.
	carried []string
}

func (o *object) String() string { return fmt.Sprintf("%s:%d: %s %s", o.file, o.line, o.kind, o.name) }

func (o *object) lose(format string, args ...any) {
	if loss := fmt.Sprintf(format, args...); !slices.Contains(o.losses, loss) {
		o.losses = append(o.losses, loss)
	}
}

// near reports whether two objects can be in one namespace. Charts often leave the namespace out of some.
func (o *object) near(other *object) bool {
	return o.namespace == other.namespace || o.namespace == "" || other.namespace == ""
}

// typed is an object with its content's type.
type typed[T any] struct {
	*object
	value *T
}

// allOf returns the objects of one type that can share a namespace with a workload.
func allOf[T any](w *workload) []*typed[T] {
	var found []*typed[T]
	for _, o := range w.objects {
		if value, ok := any(o.content).(*T); ok && o.near(w.source) {
			found = append(found, &typed[T]{o, value})
		}
	}
	return found
}

// named returns the one of allOf that has a name, or nil.
func named[T any](w *workload, name string) *typed[T] {
	for _, o := range allOf[T](w) {
		if o.name == name {
			return o
		}
	}
	return nil
}

// contentFor returns an empty value of a kind that services take settings from, or nil.
// A Secret is not among them, so that no code here ever holds its values.
func contentFor(kind metav1.TypeMeta) metav1.Object {
	switch kind.APIVersion + " " + kind.Kind {
	case "apps/v1 Deployment":
		return &appsv1.Deployment{}
	case "batch/v1 CronJob", "batch/v1beta1 CronJob":
		return &batchv1.CronJob{}
	case "v1 Service":
		return &corev1.Service{}
	case "v1 ConfigMap":
		return &corev1.ConfigMap{}
	case "v1 ServiceAccount":
		return &corev1.ServiceAccount{}
	case "autoscaling/v1 HorizontalPodAutoscaler":
		return &autoscalingv1.HorizontalPodAutoscaler{}
	case "autoscaling/v2 HorizontalPodAutoscaler", "autoscaling/v2beta2 HorizontalPodAutoscaler":
		return &autoscalingv2.HorizontalPodAutoscaler{}
	case "policy/v1 PodDisruptionBudget", "policy/v1beta1 PodDisruptionBudget":
		return &policyv1.PodDisruptionBudget{}
	}
	return nil
}

// read adds a file's objects. It parses them as kubectl does, since that is what they were written for.
func (c *conversion) read(input Input) error {
	text, problem := document.Text(input.Data)
	if problem != nil {
		return fmt.Errorf("%s:%d: %s", input.Name, problem.Line, problem.Message)
	}
	reader, line := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))), 1
	for {
		part, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s:%d: %w", input.Name, line, err)
		}
		body := strings.TrimSuffix(string(part), "\n")
		skipped, rest, _ := strings.Cut(text, body)
		line += strings.Count(skipped, "\n")
		if err := c.readDocument(input.Name, line, body+"\n"); err != nil {
			return err
		}
		text, line = rest, line+strings.Count(body, "\n")
	}
}

func (c *conversion) readDocument(file string, line int, text string) error {
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		// Parsed again at its place in the file, so that the error gives the right line.
		_, err = yaml.YAMLToJSON([]byte(strings.Repeat("\n", line-1) + text))
		if strings.Contains(text, "{{") {
			return fmt.Errorf("%s: %s; if this is a chart's template, import what `helm template` prints", file, syntaxError(err))
		}
		return fmt.Errorf("%s: %s", file, syntaxError(err))
	}
	o := &object{file: file, line: line}
	for _, key := range repeatedKeys(text) {
		o.lose("the key %s is written twice in one place, and as with kubectl only the last counts", key)
	}
	for content := range strings.Lines(text) {
		if content = strings.TrimSpace(content); content != "" && content != "---" && content[0] != '#' {
			break
		}
		o.line++
	}
	return c.add(o, data)
}

// repeatedKeys returns the keys that a mapping has twice, with different values.
func repeatedKeys(text string) (keys []string) {
	var visit func(node *yamlv3.Node)
	visit = func(node *yamlv3.Node) {
		values := map[string]*yamlv3.Node{}
		for i, child := range node.Content {
			if node.Kind == yamlv3.MappingNode && i%2 == 1 {
				key := node.Content[i-1].Value
				if first := values[key]; first != nil && (first.Kind != yamlv3.ScalarNode || first.Value != child.Value) {
					keys = append(keys, key)
				}
				values[key] = child
			}
			visit(child)
		}
	}
	var root yamlv3.Node
	_ = yamlv3.Unmarshal([]byte(text), &root) // kubectl's parser has accepted it
	visit(&root)
	return keys
}

// syntaxError keeps a parser's message up to where it starts to quote the document, which may be a Secret.
func syntaxError(err error) string {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasPrefix(message, "line ") {
		return message
	}
	kind, _, _ := strings.Cut(message, ":")
	return kind
}

func (c *conversion) add(o *object, data []byte) error {
	if string(data) == "null" {
		return nil
	}
	var head struct {
		metav1.TypeMeta
		Metadata struct{ Name, Namespace string } `json:"metadata"`
		Items    []json.RawMessage                `json:"items"`
		// Pulled starts the lines that Helm prints above a chart from an OCI registry.
		Pulled string
	}
	err := json.Unmarshal(data, &head)
	if err == nil && head.Pulled != "" && head.Kind == "" {
		return nil
	} else if err != nil || head.Kind == "" || head.APIVersion == "" {
		return fmt.Errorf("%s:%d: this is not a Kubernetes object, which has apiVersion, kind and metadata.name: "+
			"import what `helm template` or `kustomize build` prints", o.file, o.line)
	}
	if strings.HasSuffix(head.Kind, "List") && head.Metadata.Name == "" {
		for _, item := range head.Items {
			if err := c.add(&object{file: o.file, line: o.line}, item); err != nil {
				return err
			}
		}
		return nil
	}
	o.kind, o.namespace, o.name = head.Kind, head.Metadata.Namespace, head.Metadata.Name
	c.objects = append(c.objects, o)
	if o.content = contentFor(head.TypeMeta); o.content == nil {
		return nil
	}
	unknown, err := strictjson.UnmarshalStrict(data, o.content, strictjson.DisallowUnknownFields)
	if err != nil {
		return fmt.Errorf("%s: Kubernetes would refuse it too: %s", o, strings.TrimPrefix(err.Error(), "json: "))
	}
	for _, field := range unknown {
		o.lose("%v, which Kubernetes does not know either", field)
	}
	return nil
}
