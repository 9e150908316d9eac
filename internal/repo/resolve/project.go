package resolve

import (
	"crypto/sha256"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

type project struct {
	name  string
	files int
	// declared holds each name's descriptors; more than one is an error.
	declared map[string][]*descriptor
	// notable holds every file except the descriptor files that have no problem of their own.
	notable map[string]*parsed

	// The rest is derived by refreshProject. Each file is nil if the project lacks it.
	config      *parsed
	environment *parsed
	faults      []manifest.FileFault
}

func newProject(name string) *project {
	return &project{name: name, declared: map[string][]*descriptor{}, notable: map[string]*parsed{}}
}

func (p *project) key(name string) manifest.Key { return manifest.Key{Project: p.name, Name: name} }

func (p *project) add(file *parsed) {
	p.files++
	if file.role != descriptorRole || len(file.problems) > 0 {
		p.notable[file.path] = file
	}
	for _, d := range file.descriptors {
		p.declared[d.name] = append(p.declared[d.name], d)
	}
}

func (p *project) remove(file *parsed) {
	p.files--
	delete(p.notable, file.path)
	for _, d := range file.descriptors {
		p.declared[d.name] = slices.DeleteFunc(p.declared[d.name], func(other *descriptor) bool { return other.file == file.path })
		if len(p.declared[d.name]) == 0 {
			delete(p.declared, d.name)
		}
	}
}

func isBroken(file *parsed) bool { return file != nil && len(file.problems) > 0 }

// settings returns what project.yaml says, or nil if it is missing, empty or broken.
func (p *project) settings() *projectConfig {
	if p.config == nil || isBroken(p.config) {
		return nil
	}
	return p.config.config
}

func (p *project) labels() map[string]string {
	if settings := p.settings(); settings != nil {
		return settings.labels
	}
	return nil
}

// entriesOf returns the entries of an environment file. None of a broken one can be trusted.
func entriesOf(environment *parsed) map[string]*entry {
	if environment == nil || isBroken(environment) {
		return nil
	}
	return environment.entries
}

// withRole returns the files that have a role, in path order.
func withRole(files iter.Seq[*parsed], wanted role) []*parsed {
	var found []*parsed
	for file := range files {
		if file.role == wanted {
			found = append(found, file)
		}
	}
	slices.SortFunc(found, func(a, b *parsed) int { return strings.Compare(a.path, b.path) })
	return found
}

// theOne returns the only file of a list, or nil. If there are several, such as
// project.yaml and project.yml, it returns a broken file that says so.
func theOne(files []*parsed) *parsed {
	switch len(files) {
	case 0:
		return nil
	case 1:
		return files[0]
	}
	clash := &parsed{path: files[0].path, place: files[0].place}
	for _, other := range files[1:] {
		clash.refuse("%s plays the same part as this file: keep one of them", other.path)
	}
	return clash
}

// refreshProject derives what a project's files mean together, and marks the services that this changes.
func (r *Resolver) refreshProject(p *project) {
	config, environment := p.config, p.environment
	p.config = r.checkOrganization(theOne(withRole(maps.Values(p.notable), projectRole)))
	environments := withRole(maps.Values(p.notable), environmentRole)
	p.environment = theOne(slices.DeleteFunc(slices.Clone(environments), func(file *parsed) bool { return !r.reads(file.place) }))

	before, after := entriesOf(environment), entriesOf(p.environment)
	cameOrWent := (environment == nil) != (p.environment == nil)
	changedWhileBroken := environment != p.environment && (isBroken(environment) || isBroken(p.environment))
	if r.stale.everything || config != p.config || cameOrWent || changedWhileBroken {
		r.markProject(p)
	}
	if environment != p.environment {
		r.markEntries(p, before, after)
		r.markEntries(p, after, before)
		r.updateClaims(p, environment)
	}

	delete(r.troubled, p.name)
	if p.faults = r.projectFaults(p, environments); len(p.faults) > 0 {
		r.troubled[p.name] = p
	}
	if p.files == 0 {
		delete(r.projects, p.name)
	}
	r.markDependents(p.name)
}

func (r *Resolver) markProject(p *project) {
	for name := range p.declared {
		r.stale.services[p.key(name)] = true
	}
}

// markEntries marks the entries that others lacks or has differently. It also marks
// services with problems or warnings, which may have moved to other lines.
func (r *Resolver) markEntries(p *project, entries, others map[string]*entry) {
	for name, e := range entries {
		if other := others[name]; other == nil || other.sum != e.sum || r.faulty[p.key(name)] || r.warned[p.key(name)] != nil {
			r.stale.services[p.key(name)] = true
		}
	}
}

// checkOrganization breaks a project.yaml whose organization is misspelt, since
// disabling that organization would leave the project running.
func (r *Resolver) checkOrganization(file *parsed) *parsed {
	if file == nil || isBroken(file) || file.config == nil || file.config.organization == "" || len(r.context.organizations) == 0 {
		return file
	}
	name := file.config.organization
	if _, listed := r.context.organizations[name]; listed {
		return file
	}
	broken := &parsed{path: file.path, place: file.place}
	broken.reject(file.config.sum, problemAt(file.path, file.config.organizationAt, "%s lists no organization %s: %s",
		RootFile, quote(name), suggest(name, slices.Sorted(maps.Keys(r.context.organizations)))))
	return broken
}

func (r *Resolver) projectFaults(p *project, environments []*parsed) []manifest.FileFault {
	bad := append(withRole(maps.Values(p.notable), descriptorRole), p.config, p.environment)
	for _, file := range environments {
		// The file may be this environment's with its name misspelt, so the project must not be deleted for lack of one.
		if complaint := r.context.unknownEnvironment(file.environment); complaint != "" && !r.reads(file.place) && r.context.root != nil {
			unknown := &parsed{path: file.path, place: file.place}
			unknown.refuse("%s", complaint)
			bad = append(bad, unknown)
		}
	}
	if bad = slices.DeleteFunc(bad, func(file *parsed) bool { return !isBroken(file) }); len(bad) == 0 {
		return p.orphanFaults()
	}
	faults := make([]manifest.FileFault, len(bad))
	for i, file := range bad {
		faults[i] = file.fault()
	}
	return faults
}

// orphanFaults shows the entries that ask something of a service that does not exist.
// The fault names no project, because it hides no service: deletions go on.
func (p *project) orphanFaults() []manifest.FileFault {
	names := p.orphans(func(e *entry) bool {
		return !e.disabled && (len(e.settings) > 0 || len(e.problems) > 0 || e.urgent != "" || !e.state.Equal(manifest.State{}))
	})
	if len(names) == 0 {
		return nil
	}
	file := &parsed{path: p.environment.path}
	for _, name := range names {
		file.reject(sha256.Sum256(append([]byte(name), p.environment.entries[name].sum[:]...)), p.explainOrphan(name))
	}
	return []manifest.FileFault{file.fault()}
}

// orphans returns the names of the entries that have no descriptor and that counts accepts, as many as would be shown.
func (p *project) orphans(counts func(*entry) bool) []string {
	var names []string
	for name, e := range entriesOf(p.environment) {
		if p.declared[name] == nil && counts(e) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names[:min(len(names), maxProblems+1)]
}

func (p *project) explainOrphan(name string) manifest.Problem {
	advice := "remove this entry, or add the descriptor"
	if near := nearest(name, slices.Sorted(maps.Keys(p.declared))); near != "" {
		advice += "; did you mean " + quote(near) + "?"
	}
	e := p.environment.entries[name]
	return problemAt(e.file, e.at, "no descriptor of project %s has the name %s: %s", p.name, name, advice)
}
