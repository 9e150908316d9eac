package resolve

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
)

// A descriptor is a document with a valid service name. It may have other problems.
type descriptor struct {
	fragment
	name     string
	document int
}

func (p *parsed) readDescriptor(node *document.Node, index int) {
	if complaint := p.notADescriptor(node); complaint != "" {
		p.reject(node.Sum(), problemAt(p.path, node.Position, "%s", complaint))
		return
	}
	r := newFragmentReader(p.path, DescriptorLayer, DescriptorPrecedence, node)
	var name string
	r.top(node, descriptorShape, "a descriptor", func(field *shape.Field, entry document.Entry) {
		if v, ok := r.field(entry.Value, field, field.Name); ok {
			name, r.fragment.at = v.String(), entry.Position
		}
	})
	secondName := func(entry document.Entry) bool { return entry.Key == "name" && entry.Value.Text != name }
	if name == "" || slices.ContainsFunc(node.Entries, secondName) {
		p.reject(r.fragment.sum, r.problems...)
		return
	}
	p.descriptors = append(p.descriptors, &descriptor{fragment: r.done(), name: name, document: index})
}

// notADescriptor recognises a document of another kind, for which advice on each key would mislead.
func (p *parsed) notADescriptor(node *document.Node) (complaint string) {
	switch {
	case node.Kind == document.List:
		return "a descriptor is a map, and this is a list: give each service its own file, or in YAML put --- between them"
	case has(node, "name"):
		return ""
	case has(node, "apiVersion") && has(node, "kind"):
		return "Kubernetes objects are not read: keep this one outside projects/ and layers/"
	case has(node, "services"):
		return "this is read as a descriptor, and looks like an environment file: name it " + EnvironmentFile(p.project, "<environment>")
	case has(node, "precedence"):
		return "this is read as a descriptor, and looks like a layer: make it a YAML file under " + LayersDir + "/"
	case has(node, "organization") || strings.HasPrefix(strings.ToLower(p.path), path.Join(ProjectsDir, p.project, "project.")):
		return "this is read as a descriptor, and looks like a project's settings: name it " + ProjectFile(p.project)
	}
	return ""
}

// A layer is a document under layers/ with a valid match. It may have other problems.
type layer struct {
	fragment
	match   match
	matchAt document.Position
}

func (p *parsed) readLayer(node *document.Node) {
	r := newFragmentReader(p.path, strings.TrimSuffix(p.path, path.Ext(p.path)), 0, node)
	l, matchIsValid := &layer{}, node.Kind == document.Map
	r.top(node, layerShape, "a layer", func(field *shape.Field, entry document.Entry) {
		switch field.Name {
		case "precedence":
			v, ok := r.field(entry.Value, field, field.Name)
			if r.fragment.precedence = int(v.Int()); !ok {
				r.skip("")
			}
		case "match":
			v, ok := r.field(entry.Value, field, field.Name)
			l.match, l.matchAt, matchIsValid = v.Interface().(match), entry.Position, ok
			l.match.sort()
		case "remove":
			r.removals(entry.Value, field.Shape)
		}
	})
	if !r.isScopeSure(node) || !matchIsValid {
		p.reject(r.fragment.sum, r.problems...)
		return
	}
	l.fragment = r.done()
	p.layers = append(p.layers, l)
}

// isScopeSure reports whether a layer's match is all that its author meant. An
// unknown key may be match misspelt, or a condition that has slipped out of it.
func (d *decoder) isScopeSure(node *document.Node) bool {
	sure, matches := true, 0
	for _, entry := range node.Entries {
		switch {
		case entry.Key == "match":
			matches++
			sure = d.clean(func() { d.refuseBlanks(entry) }) && sure
		case entry.Key != "$schema" && layerShape.Field(entry.Key) == nil:
			sure = false
		}
	}
	return sure && matches <= 1
}

// refuseBlanks makes an exception to "null is absent": a blank condition would widen the match.
func (d *decoder) refuseBlanks(entry document.Entry) {
	if value := entry.Value; value.Kind == document.Null || value.Kind == document.List && len(value.Items) == 0 {
		d.fail(entry.Position, "%s has no value: give it one, or remove it to match all", quote(entry.Key))
	}
	for _, inner := range entry.Value.Entries {
		d.refuseBlanks(inner)
	}
}

// root is sorsa.yaml.
type root struct {
	rootFormat
	path string
	listing
	policies       map[string]*policy
	environmentsAt document.Position
	disabledAt     map[string]document.Position
}

func (p *parsed) readRoot(node *document.Node) {
	d := decoder{file: p.path}
	p.root = &root{path: p.path, environmentsAt: document.Start, disabledAt: map[string]document.Position{}}
	p.root.rootFormat = d.value(node, nil, rootShape, "").Interface().(rootFormat)
	p.reject(node.Sum(), d.problems...)
	p.root.listed = slices.Sorted(maps.Keys(p.root.Environments))
	p.root.sum = sha256.Sum256(fmt.Appendf(nil, "%q %#v", p.root.listed, p.root.Organizations))
	p.root.readPolicies(node)
	if entry, ok := node.Get("environments"); ok {
		p.root.environmentsAt = entry.Position
	}
	if organizations, ok := node.Get("organizations"); ok {
		for _, organization := range organizations.Value.Entries {
			if entry, ok := organization.Value.Get("disabled"); ok {
				p.root.disabledAt[organization.Key] = entry.Position
			}
		}
	}
}

// projectConfig is project.yaml.
type projectConfig struct {
	fragment
	organization   string
	organizationAt document.Position
	labels         map[string]string
}

func (p *parsed) readProject(node *document.Node) {
	r := newFragmentReader(p.path, projectLayer, projectPrecedence, node)
	p.config = &projectConfig{}
	r.top(node, projectShape, "project.yaml", func(field *shape.Field, entry document.Entry) {
		v, _ := r.field(entry.Value, field, field.Name)
		if field.Name == "labels" {
			p.config.labels = v.Interface().(map[string]string)
		} else {
			p.config.organization, p.config.organizationAt = v.String(), entry.Position
		}
	})
	p.config.fragment = r.done()
	p.reject(p.config.sum, r.problems...)
}

// An entry is what an environment file says about one service.
type entry struct {
	fragment
	disabled bool
	state    manifest.State
	urgent   string
	// Each position is zero where its key is not written.
	enabledAt, exposedAt, pausedAt, restartedAt, hostnamesAt, urgentAt document.Position
	hostnameAt                                                         map[string]document.Position
}

func (p *parsed) readEnvironment(node *document.Node) {
	d := decoder{file: p.path}
	p.entries = map[string]*entry{}
	d.members(node, environmentShape, "an environment file", func(field *shape.Field, services document.Entry) {
		d.entries(services.Value, field.Name, func(written document.Entry) {
			d.check(serviceName, written.Position, "a service's name", written.Key)
			p.entries[written.Key] = p.readEntry(written, field.Elem)
		})
	})
	if len(d.problems) > 0 {
		p.reject(node.Sum(), d.problems...)
	}
}

func (p *parsed) readEntry(written document.Entry, object *shape.Shape) *entry {
	r := newFragmentReader(p.path, EnvironmentLayer, EnvironmentPrecedence, written.Value)
	r.fragment.at = written.Position
	e := &entry{}
	if written.Value.Kind != document.Null {
		r.top(written.Value, object, "services."+shorten(written.Key), func(field *shape.Field, member document.Entry) {
			switch v, ok := r.field(member.Value, field, field.Name); {
			case !ok:
			case field.Name == "enabled":
				e.disabled, e.enabledAt = !v.Bool(), member.Position
			case field.Name == "exposed":
				e.state.Exposed, e.exposedAt = v.Bool(), member.Position
			case field.Name == "hostnames":
				e.readHostnames(&r.decoder, member, v.Interface().([]string))
			case field.Name == "paused":
				e.state.Paused, e.pausedAt = v.Bool(), member.Position
			case field.Name == "restartedAt":
				e.state.RestartedAt, e.restartedAt = v.String(), member.Position
			case field.Name == "urgent":
				e.urgent, e.urgentAt = v.String(), member.Position
			}
		})
	}
	// Only an entry that is wholly understood may delete its service.
	e.fragment, e.disabled = r.done(), e.disabled && r.failures == 0
	return e
}
