package resolve

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
)

// A decoder turns nodes into typed values, and goes on after a problem so that
// all are reported at once. No message quotes a value that may be a variable's.
type decoder struct {
	file     string
	problems []manifest.Problem
	// failures goes on counting when problems is full.
	failures int
	// inVariable is set inside an item of env, where a stray key may be a piece of the value.
	inVariable bool
	// inRelease is set inside a release block, where a key with no value would silently leave a gate out.
	inRelease bool
}

func (d *decoder) fail(at document.Position, format string, args ...any) {
	if d.failures++; len(d.problems) <= maxProblems {
		d.problems = append(d.problems, problemAt(d.file, at, format, args...))
	}
}

// clean runs read, and reports whether it found nothing wrong.
func (d *decoder) clean(read func()) bool {
	before := d.failures
	read()
	return d.failures == before
}

// entries visits each entry of a map, but for those that repeat a key.
func (d *decoder) entries(node *document.Node, name string, visit func(document.Entry)) {
	if node.Kind != document.Map {
		d.fail(node.Position, "%s must be a map of keys and values, and is %s", name, kindNames[node.Kind])
		return
	}
	lines := make(map[string]int32, len(node.Entries))
	for _, entry := range node.Entries {
		if first, again := lines[entry.Key]; again {
			d.fail(entry.Position, "%s is on line %d and again on line %d: keep one%s", d.key(entry.Key), first, entry.Line, repeatHint(name))
			continue
		}
		lines[entry.Key] = entry.Line
		visit(entry)
	}
}

func repeatHint(name string) string {
	if name == "a descriptor" {
		return ", or put --- between two services"
	}
	return ""
}

// key names a key in a message.
func (d *decoder) key(key string) string {
	if d.inVariable && nearest(key, variableKeys) == "" {
		return "this key"
	}
	return "the key " + quote(key)
}

var variableKeys = []string{"name", "value", "secretKeyRef", "key", "sealed", "valueFrom"}

var kindNames = map[document.Kind]string{
	document.Null: "empty", document.Bare: "a single value", document.Quoted: "text", document.Map: "a map", document.List: "a list",
}

// members visits each known member of an object that is not null. It returns the fields that it refused
// for being null, or that unknown keys seem to be misspellings of, so that they are not also reported as missing.
func (d *decoder) members(node *document.Node, object *shape.Shape, name string, visit func(*shape.Field, document.Entry)) (meant []string) {
	d.entries(node, name, func(entry document.Entry) {
		switch field := object.Field(entry.Key); {
		case field == nil && entry.Key == "$schema" && slices.Contains(formatShapes, object):
		case field == nil && len(d.problems) > maxProblems:
			// Advice is costly, and no one would see it.
			d.failures++
		case field == nil:
			advice, near := adviseOnKey(entry.Key, object)
			d.fail(entry.Position, "%s is unknown in %s: %s", d.key(entry.Key), name, advice)
			if near != "" {
				meant = append(meant, near)
			}
		case entry.Value.Kind != document.Null:
			visit(field, entry)
		case d.inRelease || field == urgentField:
			d.fail(entry.Position, "%s.%s has no value: give it one, or remove the key", name, field.Name)
			meant = append(meant, field.Name)
		}
	})
	for _, field := range object.Fields {
		if field.Required && node.Kind == document.Map && !has(node, field.Name) && !slices.Contains(meant, field.Name) {
			d.fail(node.Position, "%s has no %s: add it", name, field.Name)
		}
	}
	return meant
}

func has(node *document.Node, key string) bool {
	_, ok := node.Get(key)
	return ok
}

// field reads the whole value of a field, and applies its rules.
func (d *decoder) field(node *document.Node, f *shape.Field, name string) (v reflect.Value, ok bool) {
	ok = d.clean(func() {
		v = d.value(node, f, f.Shape, name)
	})
	if rule := listRules[f]; ok && rule != nil {
		ok = d.clean(func() { rule(d, node, v) })
	}
	return v, ok
}

// value reads what s describes: the field f itself, or one of its elements.
func (d *decoder) value(node *document.Node, f *shape.Field, s *shape.Shape, name string) reflect.Value {
	v := s.New()
	if s.Type == GatesShape.Type {
		return v // readPolicies reads it, and keeps its problems apart
	}
	switch s.Kind {
	case shape.Object:
		d.members(node, s, cmp.Or(name, "the file"), func(member *shape.Field, entry document.Entry) {
			value, _ := d.field(entry.Value, member, strings.TrimPrefix(name+"."+member.Name, "."))
			member.Reach(v).Set(value)
		})
	case shape.Map:
		if len(node.Entries) > 0 {
			v.Set(reflect.MakeMap(s.Type))
		}
		d.entries(node, name, func(entry document.Entry) {
			d.check(textRules[f.Keys], entry.Position, "a key of "+name, entry.Key)
			switch key := reflect.ValueOf(entry.Key); {
			case entry.Value.Kind != document.Null:
				v.SetMapIndex(key, d.value(entry.Value, f, s.Elem, name+"."+shorten(entry.Key)))
			case s.Elem.Kind == shape.Object:
				// "prod:" with nothing after it still lists prod.
				v.SetMapIndex(key, s.Elem.New())
			}
		})
	case shape.List:
		for i, item := range d.items(node, s, name) {
			v.Set(reflect.Append(v, d.value(item, f, s.Elem, name+"["+strconv.Itoa(i)+"]")))
		}
	default:
		if parsed, ok := d.scalar(node, f, s, name); ok {
			v = parsed
		}
	}
	return v
}

var anyOfType = reflect.TypeFor[anyOf]()

func (d *decoder) items(node *document.Node, s *shape.Shape, name string) []*document.Node {
	switch {
	case s.Type == anyOfType && node.IsScalar():
		return []*document.Node{node}
	case node.Kind != document.List:
		d.fail(node.Position, "%s must be a list, and is %s: write it as [first, second]", name, kindNames[node.Kind])
	}
	return node.Items
}

func (d *decoder) scalar(node *document.Node, f *shape.Field, s *shape.Shape, name string) (reflect.Value, bool) {
	if !node.IsScalar() {
		advice := "write one, in quotes if it starts with { or [ or holds a colon"
		d.fail(node.Position, "%s must be a single value, and is %s: %s", name, kindNames[node.Kind], advice)
		return reflect.Value{}, false
	}
	text, complaint := node.Text, ""
	switch s.Kind {
	case shape.Int, shape.Float:
		text, complaint = readNumber(node, f)
	case shape.Bool:
		text, complaint = readBool(node)
	case shape.String:
		complaint = checkString(text, f)
	}
	if complaint != "" {
		d.fail(node.Position, "%s %s", name, complaint)
		return reflect.Value{}, false
	}
	v, err := s.Parse(text)
	if err != nil {
		d.fail(node.Position, "%s cannot be %s: %v", name, quote(text), err)
	}
	return v, err == nil
}

func (d *decoder) check(rule textRule, at document.Position, name, text string) {
	if rule == nil {
		return
	}
	if complaint := rule(text); complaint != "" {
		d.fail(at, "%s %s", name, complaint)
	}
}

func checkString(text string, f *shape.Field) (complaint string) {
	switch {
	case f.Enum != nil && !slices.Contains(f.Enum, text):
		return fmt.Sprintf("cannot be %s: %s", quote(text), suggest(text, f.Enum))
	case strings.ContainsRune(text, 0):
		return "holds a NUL character, which no container can be given: remove it"
	case text == "" && f.Kind == shape.String && f.Required:
		return "is empty: give it a value"
	case f.Check == "", f.Kind == shape.String && text == f.Default.String() && f != imageField:
		// A layer may put a field back to its default, which is often to have no value.
		return ""
	}
	return textRules[f.Check](text)
}

var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

func readNumber(node *document.Node, f *shape.Field) (text, complaint string) {
	digits := strings.TrimLeft(node.Text, "+-")
	n, _ := strconv.ParseFloat(node.Text, 64)
	switch {
	case !decimal.MatchString(node.Text):
		return "", fmt.Sprintf("cannot be %s: write a number in decimal digits", quote(node.Text))
	case node.Kind == document.Quoted:
		return "", "is a number in quotes, which makes it text: remove the quotes"
	case len(digits) > 1 && digits[0] == '0' && digits[1] >= '0' && digits[1] <= '9':
		return "", fmt.Sprintf("is ambiguous, since some tools read %s as octal: remove the leading zero", shorten(node.Text))
	case f.Kind == shape.Float && (n < 0.001 || n > float64(f.Max)):
		return "", fmt.Sprintf("cannot be %s: write a number from 0.001 to %d", shorten(node.Text), f.Max)
	case f.Kind == shape.Float:
		return node.Text, ""
	case f.Min == f.Max && n != float64(f.Min):
		return "", fmt.Sprintf("cannot be %s, since this sorsa knows only %d: write that, or upgrade sorsa", shorten(node.Text), f.Min)
	case n < float64(f.Min) || n > float64(f.Max) || n != float64(int(n)):
		return "", fmt.Sprintf("cannot be %s: write a whole number from %d to %d", shorten(node.Text), f.Min, f.Max)
	}
	return strconv.Itoa(int(n)), ""
}

func readBool(node *document.Node) (text, complaint string) {
	switch text = strings.ToLower(node.Text); {
	case text != "true" && text != "false":
		return "", fmt.Sprintf("cannot be %s: write true or false", quote(node.Text))
	case node.Kind == document.Quoted:
		return "", "is in quotes, which makes it text: remove the quotes"
	}
	return text, ""
}
