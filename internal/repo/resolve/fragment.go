package resolve

import (
	"reflect"
	"slices"
	"strconv"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
)

// A fragment is what one layer says about a service: a descriptor, a project's
// defaults, an entry of an environment file, or a document under layers/. It is
// all that is kept of a file, and is not modified once read.
type fragment struct {
	file       string
	at         document.Position
	layer      string
	precedence int
	settings   []setting
	problems   []manifest.Problem
	// unread holds the paths whose values were wrong, so that no rule goes on to
	// complain that they are missing. The empty path stands for all.
	unread []string
	sum    document.Sum
}

// A setting gives one field, or one key of env, labels or annotations, a value.
type setting struct {
	slot *slot
	key  string
	// value has the type of the field or its element. It is nil for a removal.
	value any
	at    document.Position
}

func (s *setting) path() string {
	if s.key == "" {
		return s.slot.path
	}
	return s.slot.path + "." + s.key
}

// A slot is a field of a service, with its path and its parent, so that it can be found in a Service.
type slot struct {
	*shape.Field
	path   string
	order  int
	parent *slot
}

var slots = addSlots(map[*shape.Field]*slot{}, manifest.ServiceShape, nil)

func addSlots(all map[*shape.Field]*slot, object *shape.Shape, parent *slot) map[*shape.Field]*slot {
	for _, field := range object.Fields {
		s := &slot{Field: field, path: field.Name, order: len(all), parent: parent}
		if parent != nil {
			s.path = parent.path + "." + field.Name
		}
		all[field] = s
		addSlots(all, field.Shape, s)
	}
	return all
}

func (s *slot) reach(service reflect.Value) reflect.Value {
	if s.parent != nil {
		service = s.parent.reach(service)
	}
	return s.Reach(service)
}

// A fragmentReader is a decoder that collects settings.
type fragmentReader struct {
	decoder
	fragment fragment
}

func newFragmentReader(file, layer string, precedence int, node *document.Node) *fragmentReader {
	return &fragmentReader{
		decoder:  decoder{file: file},
		fragment: fragment{file: file, at: node.Position, layer: layer, precedence: precedence, sum: node.Sum()},
	}
}

// top reads the object that holds a service block, and leaves its other members to visit.
func (r *fragmentReader) top(node *document.Node, object *shape.Shape, name string, visit func(*shape.Field, document.Entry)) {
	inside := 0
	r.members(node, object, name, func(field *shape.Field, entry document.Entry) {
		before := r.failures
		if field.Type == manifest.ServiceShape.Type {
			r.object(entry.Value, manifest.ServiceShape, "")
		} else {
			visit(field, entry)
		}
		inside += r.failures - before
	})
	// A key that is wrong at this level may hold any field.
	if r.failures > inside {
		r.skip("")
	}
}

func (r *fragmentReader) done() fragment {
	r.fragment.settings, r.fragment.problems = slices.Clone(r.fragment.settings), r.problems
	return r.fragment
}

func (r *fragmentReader) skip(path string) {
	if !slices.Contains(r.fragment.unread, path) {
		r.fragment.unread = append(r.fragment.unread, path)
	}
}

func (r *fragmentReader) set(s setting) { r.fragment.settings = append(r.fragment.settings, s) }

var readinessField = serviceField("readiness")

func (r *fragmentReader) object(node *document.Node, object *shape.Shape, path string) {
	name := path
	if path == "" {
		name = "service"
	}
	if node.Kind != document.Map {
		r.skip(path)
	}
	meant := r.members(node, object, name, func(field *shape.Field, entry document.Entry) {
		s := slots[field]
		if field == readinessField {
			// Even an empty block means something: a TCP probe.
			r.set(setting{slot: s, value: true, at: entry.Position})
		}
		switch {
		case field == envField:
			r.variables(entry.Value)
		case field.Kind == shape.Object:
			r.object(entry.Value, field.Shape, s.path)
		case field.Kind == shape.Map:
			r.keyed(entry.Value, s)
		default:
			if v, ok := r.field(entry.Value, field, s.path); ok {
				r.set(setting{slot: s, value: v.Interface(), at: entry.Position})
			} else {
				r.skip(s.path)
			}
		}
	})
	for _, near := range meant {
		r.skip(slots[object.Field(near)].path)
	}
}

func (r *fragmentReader) keyed(node *document.Node, s *slot) {
	r.entries(node, s.path, func(entry document.Entry) {
		if entry.Value.Kind == document.Null || !r.clean(func() { r.check(textRules[s.Keys], entry.Position, "a key of "+s.path, entry.Key) }) {
			return
		}
		if v, ok := r.scalar(entry.Value, s.Field, s.Elem, s.path+"."+entry.Key); ok {
			r.set(setting{slot: s, key: entry.Key, value: v.String(), at: entry.Position})
		}
	})
}

func (r *fragmentReader) variables(node *document.Node) {
	const form = "write each variable as - {name: NAME, value: text}"
	if node.Kind != document.List {
		r.fail(node.Position, "env must be a list, and is %s: %s", kindNames[node.Kind], form)
	}
	r.inVariable = true
	lines := make(map[string]int32, len(node.Items))
	for i, item := range node.Items {
		name := "env[" + strconv.Itoa(i) + "]"
		if item.Kind != document.Map {
			r.fail(item.Position, "%s is %s: %s", name, kindNames[item.Kind], form)
			continue
		}
		var variable manifest.EnvVar
		if !r.clean(func() { variable = r.value(item, envField, envField.Elem, name).Interface().(manifest.EnvVar) }) {
			continue
		}
		switch literal := has(item, "value"); {
		case literal && variable.SecretKeyRef != nil:
			r.fail(item.Position, "the variable %s has both value and secretKeyRef: keep one", variable.Name)
		case !literal && variable.SecretKeyRef == nil:
			r.fail(item.Position, `the variable %s has neither value nor secretKeyRef: add one, and write an empty value as ""`, variable.Name)
		case r.once(lines, "variable", variable.Name, item.Position):
			r.set(setting{slot: slots[envField], key: variable.Name, value: variable, at: item.Position})
		}
	}
	r.inVariable = false
}

// removals reads a layer's remove block.
func (r *fragmentReader) removals(node *document.Node, object *shape.Shape) {
	r.members(node, object, "remove", func(field *shape.Field, entry document.Entry) {
		keys, ok := r.field(entry.Value, field, "remove."+field.Name)
		for i := 0; ok && i < keys.Len(); i++ {
			r.set(setting{slot: slots[serviceField(field.Name)], key: keys.Index(i).String(), at: entry.Value.Items[i].Position})
		}
	})
}
