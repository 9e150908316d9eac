package resolve

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Warnings lists, in order, what is allowed but probably not meant, in the files as of the last Apply.
func (r *Resolver) Warnings() []manifest.Problem {
	var warnings []manifest.Problem
	for _, file := range r.files {
		if file.role == stray {
			warnings = append(warnings, problemAt(file.path, document.Start, "this file is not read: %s", adviseOnStray(file.path)))
		}
		for _, f := range file.fragments() {
			warnings = f.appendWarnings(warnings)
		}
	}
	if len(r.halts) == 0 {
		for _, own := range r.warned {
			warnings = append(warnings, own...)
		}
		warnings = append(warnings, r.layerWarnings()...)
		warnings = append(warnings, r.projectWarnings()...)
		warnings = append(warnings, r.folderWarnings()...)
	}
	return manifest.SortProblems(warnings)
}

func adviseOnStray(name string) string {
	if path.Dir(name) == "." {
		return "the repository's settings go in " + RootFile + ", named exactly so"
	}
	return "descriptors go under " + ProjectsDir + "/<project>/, and layers are YAML files under " + LayersDir + "/"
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
		if v, ok := s.value.(manifest.EnvVar); ok && holdsSecret(v) {
			warnings = append(warnings, problemAt(f.file, s.at, "%s looks like a secret, and anyone who can read this repository can read it: use secretKeyRef or sealed", v.Name))
		}
		if file, ok := s.value.(resource.File); ok && file.Content != nil && strings.Contains(*file.Content, "PRIVATE KEY-----") {
			warnings = append(warnings, problemAt(f.file, s.at, "this file holds a private key, and anyone who can read this repository can read it: use secret or sealed"))
		}
		if s.slot.Field == imageField && isLatest(s.value.(string)) {
			warnings = append(warnings, problemAt(f.file, s.at, "the image's tag is latest, so Git does not say what runs, and a new image rolls nothing: pin a version or a digest"))
		}
	}
	return warnings
}

// urlPassword captures what may be a password in a URL.
var urlPassword = regexp.MustCompile(`://[^/@:\s]*:([^/@\s]+)@`)

// holdsSecret guesses from the name or the value. Citing another variable gives nothing away.
func holdsSecret(v manifest.EnvVar) bool {
	isLiteral := func(text string) bool { return text != "" && !strings.HasPrefix(text, "$(") }
	if url := urlPassword.FindStringSubmatch(v.Value); url != nil && isLiteral(url[1]) {
		return true
	}
	return strings.Contains(v.Value, "PRIVATE KEY-----") || manifest.LooksSecret(v.Name) && isLiteral(v.Value)
}

// isLatest is also true of an image with no tag.
func isLatest(image string) bool {
	tag, digest := podtemplate.ImageVersion(image)
	return digest == "" && (tag == "" || tag == "latest")
}

func (r *Resolver) layerWarnings() []manifest.Problem {
	var warnings []manifest.Problem
	witnesses := r.witnesses()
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
			if l.matchAt.Line > 0 && witnesses[l] == "" {
				warnings = append(warnings, problemAt(l.file, l.matchAt, "this layer matches no service: check its conditions, or remove it"))
			}
		}
	}
	return warnings
}

func (r *Resolver) projectWarnings() []manifest.Problem {
	var warnings []manifest.Problem
	for _, p := range r.projects {
		if len(r.context.listed) > 0 && len(p.declared) > 0 && len(withRole(maps.Values(p.notable), environmentRole)) == 0 {
			first := r.draft(p.key(slices.Min(slices.Collect(maps.Keys(p.declared))))).descriptor
			warnings = append(warnings, problemAt(first.file, first.at, "project %s runs in no environment: add %s, which may be empty",
				p.name, EnvironmentFile(p.name, r.context.listed[0])))
		}
		if len(p.faults) == 0 {
			for _, name := range p.orphans(func(*entry) bool { return true }) {
				warnings = append(warnings, p.explainOrphan(name))
			}
		}
	}
	return warnings
}

// folderWarnings names the services that run here though their descriptor is in a folder
// named for another environment. In other tools, such a folder would keep them there.
func (r *Resolver) folderWarnings() []manifest.Problem {
	var warnings []manifest.Problem
	for _, file := range r.files {
		if len(file.descriptors) == 0 || strings.Count(file.path, "/") == 2 {
			continue
		}
		folders := strings.Split(path.Dir(file.path), "/")[2:]
		other := slices.IndexFunc(folders, r.context.knows)
		if other < 0 || len(r.context.listed) == 0 || slices.Contains(folders, r.environment) {
			continue
		}
		p := r.projects[file.project]
		for _, d := range file.descriptors {
			if r.absence(p.key(d.name)) == "" {
				warnings = append(warnings, problemAt(d.file, d.at, "a folder named %s does not keep %s out of %s: give it enabled: false in %s, or move this file",
					folders[other], d.name, r.environment, r.environmentPath(p)))
			}
		}
	}
	return warnings
}
