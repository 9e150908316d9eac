package resolve

import (
	"reflect"
	"slices"
	"strconv"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/podpatch"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
	"github.com/sorsa-gitops/sorsa/internal/resource"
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
	// pod is the whole patch, whose values are in settings too.
	pod podpatch.Object
	// sources holds the paths that settings name in from.
	sources  []string
	problems []manifest.Problem
	// ankkaProblems count only for a service that ankka's runtime runs, which a later layer may decide.
	ankkaProblems []manifest.Problem
	// unread holds the paths whose values were wrong, so that no rule goes on to
	// complain that they are missing. The empty path stands for all.
	unread []string
	sum    document.Sum
}

// A setting gives one field, one variable, one key of a map or one path of the pod patch a value.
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

// A slot is a field of a service or of its release block, with its path and its parent, so that it can be found in a Service.
type slot struct {
	*shape.Field
	path   string
	order  int
	parent *slot
}

var slots = addSlots(addSlots(map[*shape.Field]*slot{}, manifest.ServiceShape, nil), releaseHolderShape, nil)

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

// top reads the object that holds a service block and a release block, and leaves its other members to visit.
func (r *fragmentReader) top(node *document.Node, object *shape.Shape, name string, visit func(*shape.Field, document.Entry)) {
	inside := 0
	r.members(node, object, name, func(field *shape.Field, entry document.Entry) {
		before := r.failures
		switch field.Type {
		case manifest.ServiceShape.Type:
			r.object(entry.Value, manifest.ServiceShape, "")
		case ReleaseShape.Type:
			r.inRelease = true
			r.object(entry.Value, ReleaseShape, field.Name)
			r.inRelease = false
		default:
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

var probeType = reflect.TypeFor[resource.Probe]()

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
		if field.Type == probeType || field == canaryField {
			// Even an empty block means something: a TCP probe, or a canary that lacks its metrics.
			r.set(setting{slot: s, value: true, at: entry.Position})
		}
		switch {
		case field == envField:
			r.variables(entry.Value)
		case s == podSlot:
			r.pod(entry)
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
		var value any
		if !r.clean(func() { value = r.value(entry.Value, s.Field, s.Elem, s.path+"."+entry.Key).Interface() }) {
			return
		}
		if file, ok := value.(resource.File); ok {
			if value, ok = r.mountedFile(entry, file); !ok {
				return
			}
		}
		r.set(setting{slot: s, key: entry.Key, value: value, at: entry.Position})
	})
}

// mountedFile checks an entry of files as a whole, and gives its content its one form.
func (r *fragmentReader) mountedFile(entry document.Entry, f resource.File) (resource.File, bool) {
	hasContent := f.From != "" || f.Content != nil || f.Binary != ""
	switch name := shorten(entry.Key); {
	case countTrue(f.From != "", f.Content != nil, f.Binary != "", f.Sealed != "", f.Secret != "", f.Scratch) != 1:
		r.fail(entry.Position, "the file %s takes exactly one of from, content, binary, sealed, secret and scratch: true", name)
	case f.Key != "" && f.Secret == "":
		r.fail(entry.Position, "the file %s has a key, which is one of a Secret's: add secret, or remove key", name)
	case f.Executable && !hasContent:
		r.fail(entry.Position, "the file %s can be executable only with from, content or binary: remove executable", name)
	case f.From != "":
		r.fragment.sources = append(r.fragment.sources, f.From)
		return f, true
	case f.Binary != "":
		data, _ := f.Bytes() // its rule has checked it
		content := contentOf(data)
		content.Executable = f.Executable
		return content, true
	default:
		return f, true
	}
	return f, false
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
		written := slices.DeleteFunc([]string{"value", "secretKeyRef", "sealed"}, func(key string) bool { return !has(item, key) })
		switch {
		case len(written) > 1:
			r.fail(item.Position, "the variable %s has both %s and %s: keep one", variable.Name, written[0], written[1])
		case len(written) == 0 || written[0] == "sealed" && variable.Sealed == "":
			r.fail(item.Position, `the variable %s has neither value nor secretKeyRef nor sealed: add one, and write an empty value as ""`, variable.Name)
		case r.once(lines, "variable", variable.Name, item.Position):
			r.noteReserved(item, name, variable)
			r.set(setting{slot: slots[envField], key: variable.Name, value: variable, at: item.Position})
		}
	}
	r.inVariable = false
}

// noteReserved notes a variable that uses a name which ankka keeps for itself.
func (r *fragmentReader) noteReserved(item *document.Node, name string, v manifest.EnvVar) {
	note := func(entry document.Entry, format string, args ...any) {
		r.fragment.ankkaProblems = append(r.fragment.ankkaProblems, problemAt(r.file, entry.Value.Position, format, args...))
	}
	if entry, _ := item.Get("name"); reservedVariable.MatchString(v.Name) {
		note(entry, "%s.name cannot be %s, which the platform sets: remove the variable", name, v.Name)
	}
	if ref, ok := item.Get("secretKeyRef"); ok && ankkaSecret.MatchString(v.SecretKeyRef.Name) {
		entry, _ := ref.Value.Get("name")
		note(entry, "%s.secretKeyRef.name cannot be %s, %s, with no dot", name, quote(v.SecretKeyRef.Name), keptSecretAdvice)
	}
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
