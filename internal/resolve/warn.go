package resolve

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/manifest"
	"github.com/sorsa-gitops/sorsa/internal/resolve/internal/document"
)

// Warnings lists, in order, what is allowed but probably not meant, in the files as of the last Apply.
func (r *Resolver) Warnings() []manifest.Problem {
	var warnings []manifest.Problem
	for _, file := range r.files {
		if file.role == stray {
			warnings = append(warnings, problemAt(file.path, document.Start,
				"this file is not read: descriptors go under %s/<project>/, and layers are YAML files under %s/", projectsDir, layersDir))
		}
		for _, f := range file.fragments() {
			warnings = f.appendWarnings(warnings)
		}
	}
	if len(r.halts) == 0 {
		warnings = append(warnings, r.layerWarnings()...)
		warnings = append(warnings, r.projectWarnings()...)
	}
	return manifest.SortProblems(warnings)
}

func (p *parsed) fragments() []*fragment {
	var all []*fragment
	for _, d := range p.descriptors {
		all = append(all, &d.fragment)
	}
	for _, l := range p.layers {
		all = append(all, &l.fragment)
	}
	for _, e := range p.entries {
		all = append(all, &e.fragment)
	}
	if p.config != nil {
		all = append(all, &p.config.fragment)
	}
	return all
}

func (f *fragment) appendWarnings(warnings []manifest.Problem) []manifest.Problem {
	for _, s := range f.settings {
		if v, ok := s.value.(manifest.EnvVar); ok && manifest.LooksSecret(v.Name) && v.Value != "" && !strings.HasPrefix(v.Value, "$(") {
			warnings = append(warnings, problemAt(f.file, s.at, "%s looks like a secret, and anyone who can read this repository can read it: use secretKeyRef", v.Name))
		}
		if s.slot.Field == imageField && isLatest(s.value.(string)) {
			warnings = append(warnings, problemAt(f.file, s.at, "the image's tag is latest, so Git does not say what runs, and a new image rolls nothing: pin a version or a digest"))
		}
	}
	return warnings
}

// isLatest is also true of an image with no tag. A colon before the last slash belongs to a port.
func isLatest(image string) bool {
	_, tag, tagged := strings.Cut(path.Base(image), ":")
	return !strings.Contains(image, "@") && (!tagged || tag == "latest")
}

func (r *Resolver) layerWarnings() []manifest.Problem {
	var warnings []manifest.Problem
	for _, file := range r.shared {
		if file.role == layerRole && len(file.layers) == 0 {
			warnings = append(warnings, problemAt(file.path, document.Start, "this file holds no layer: write one, or remove it"))
		}
		for _, l := range file.layers {
			for _, name := range l.match.Environment {
				if complaint := r.context.unknownEnvironment(name); complaint != "" {
					warnings = append(warnings, problemAt(l.file, l.matchAt, "%s", complaint))
				}
			}
			if l.matchAt.Line > 0 && !r.matchesAny(l) {
				warnings = append(warnings, problemAt(l.file, l.matchAt, "this layer matches no service: check its conditions, or remove it"))
			}
		}
	}
	return warnings
}

func (r *Resolver) matchesAny(l *layer) bool {
	for _, p := range r.projects {
		if !l.match.admitsProject(p.name, p.labels()) {
			continue
		}
		for name := range p.declared {
			if l.match.Service.admits(name) {
				return true
			}
		}
	}
	return false
}

func (r *Resolver) projectWarnings() []manifest.Problem {
	var warnings []manifest.Problem
	for _, p := range r.projects {
		if len(r.context.listed) > 0 && len(p.declared) > 0 && len(withRole(maps.Values(p.notable), environmentRole)) == 0 {
			first := r.draft(p.key(slices.Min(slices.Collect(maps.Keys(p.declared))))).descriptor
			warnings = append(warnings, problemAt(first.file, first.at, "project %s runs in no environment: add %s, which may be empty",
				p.name, path.Join(projectsDir, p.name, environmentsDir, r.context.listed[0]+".yaml")))
		}
		if len(p.faults) == 0 {
			for _, name := range p.orphans(func(*entry) bool { return true }) {
				warnings = append(warnings, p.explainOrphan(name))
			}
		}
	}
	return warnings
}
