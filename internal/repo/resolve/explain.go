package resolve

import (
	"reflect"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
)

// Explanation is a service's outcome with the reasons for it.
type Explanation struct {
	manifest.Outcome
	// Absence says why the service has neither a manifest nor a fault.
	Absence string
	// Provenance is nil for a service that is absent.
	Provenance  manifest.Provenance
	Declaration Declaration
	// EnvironmentFile is where the service's state is kept in this environment, or would be.
	EnvironmentFile string
}

// Declaration is the place of a service's descriptor.
type Declaration struct {
	File string
	// Document counts the file's documents from 0, empty ones included.
	Document int
	// Line is that of the service's name.
	Line int
}

// Declared lists, in order, every service that has a descriptor, whether or not it
// exists in this environment.
func (r *Resolver) Declared() []manifest.Key {
	var keys []manifest.Key
	for _, p := range r.projects {
		for name := range p.declared {
			keys = append(keys, p.key(name))
		}
	}
	slices.SortFunc(keys, manifest.Key.Compare)
	return keys
}

// Nearest returns the declared service that key is most likely a slip for.
func (r *Resolver) Nearest(key manifest.Key) (manifest.Key, bool) {
	var names []string
	for _, declared := range r.Declared() {
		names = append(names, declared.String())
	}
	near, err := manifest.ParseKey(nearest(key.String(), names))
	return near, err == nil
}

// Explain resolves one service as of the last Apply, and traces each of its fields.
// It reports false if no descriptor declares the service, or the repository is halted.
func (r *Resolver) Explain(key manifest.Key) (Explanation, bool) {
	p := r.projects[key.Project]
	if p == nil || p.declared[key.Name] == nil || len(r.halts) > 0 {
		return Explanation{}, false
	}
	d := r.draft(key)
	explanation := Explanation{
		Outcome:         manifest.Outcome{Key: key},
		Absence:         r.absence(key),
		Declaration:     Declaration{File: d.descriptor.file, Document: d.descriptor.document, Line: int(d.descriptor.at.Line)},
		EnvironmentFile: r.environmentPath(p),
	}
	if explanation.Absence == "" {
		explanation.Outcome, explanation.Provenance = r.finish(d), d.provenance()
		r.traceState(p, d, explanation.Provenance)
	}
	return explanation, true
}

func (r *Resolver) environmentPath(p *project) string {
	if p.environment != nil {
		return p.environment.path
	}
	return EnvironmentFile(p.name, r.environment)
}

func (d *draft) provenance() manifest.Provenance {
	provenance := make(manifest.Provenance, len(d.stacks))
	for _, stack := range d.stacks {
		if stack[0].slot.Kind == shape.Object {
			continue
		}
		origin := manifest.Origin{Source: stack[0].source()}
		for _, loser := range stack[1:] {
			origin.Displaced = append(origin.Displaced, loser.source())
		}
		// A removal that meets nothing has no part in the result.
		if origin.Value != "" || slices.ContainsFunc(origin.Displaced, func(s manifest.Source) bool { return s.Value != "" }) {
			provenance[stack[0].path()] = origin
		}
	}
	return provenance
}

func (c contender) source() manifest.Source {
	var shown string
	switch value := c.value.(type) {
	case nil:
	case manifest.EnvVar:
		shown = value.Show()
	case podValue:
		shown = string(value)
	case string:
		shown = manifest.ShowText(value)
	default:
		described := c.slot.Shape
		if described.Kind == shape.Map {
			described = described.Elem
		}
		shown = manifest.Show(described, reflect.ValueOf(value))
	}
	return c.from.source(c.at, shown)
}

func (f *fragment) source(at document.Position, value string) manifest.Source {
	return manifest.Source{Layer: f.layer, Precedence: f.precedence, File: f.file, Line: int(at.Line), Column: int(at.Column), Value: value}
}

func (r *Resolver) traceState(p *project, d *draft, provenance manifest.Provenance) {
	if e := d.entry; e != nil && e.urgent != "" {
		provenance["urgent"] = manifest.Origin{Source: e.source(e.urgentAt, manifest.ShowText(e.urgent))}
	}
	for _, field := range d.state.Fields() {
		var from *fragment
		var at document.Position
		switch settings := p.settings(); {
		case field.Path == "state.suspended" && settings != nil:
			from, at = &fragment{layer: RootFile, file: r.context.root.path}, r.context.root.disabledAt[settings.organization]
		case d.entry != nil:
			from, at = &d.entry.fragment, map[string]document.Position{
				"state.paused": d.entry.pausedAt, "state.exposed": d.entry.exposedAt, "state.restartedAt": d.entry.restartedAt,
				"state.hostnames": d.entry.hostnamesAt,
			}[field.Path]
		}
		if at.Line > 0 {
			provenance[field.Path] = manifest.Origin{Source: from.source(at, field.Value)}
		}
	}
}
