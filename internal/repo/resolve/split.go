package resolve

import (
	"maps"
	"slices"
)

// Split gives each environment the files that can matter to it, so that resolving every
// environment costs what runs in each, and not the whole repository each time. A resolver
// that is given them finds the same outcomes and problems as one that is given all.
type Split struct {
	// whole holds the repository and the changes, if they are not divided.
	whole         [2][]File
	base, changes map[string]File
	bundles       map[scope]*bundle
	// running holds the projects that have a file for each environment.
	running index[string, string]
	// upstreams holds the environments that each comes after, before the changes or after them.
	upstreams index[string, string]
}

// A scope is a project, an environment, or a project in an environment. The zero value is the whole repository.
type scope struct{ project, environment string }

// A bundle is what an environment must be given if a scope matters to it.
type bundle struct {
	paths []string
	// projects matter too.
	projects []string
}

// fewEnvironments is how many it is cheaper to give every file than to divide the files between.
const fewEnvironments = 3

// NewSplit divides a repository and a set of changes to it between environments. Parse must have read both.
func NewSplit(base, changes []File, environments []string) (*Split, error) {
	if len(environments) <= fewEnvironments {
		return &Split{whole: [2][]File{base, changes}}, nil
	}
	s := &Split{base: map[string]File{}, changes: map[string]File{}, bundles: map[scope]*bundle{}, running: index[string, string]{}, upstreams: index[string, string]{}}
	// No environment has this name, so the resolver halts before it resolves a service.
	survey := New("")
	for _, step := range []struct {
		files []File
		keep  map[string]File
	}{{base, s.base}, {changes, s.changes}} {
		if len(step.files) == 0 {
			continue
		}
		for _, file := range step.files {
			if file.parsed == nil && survey.files[file.Path] == nil {
				continue // it is no deployment file, and replaces none
			}
			// Of a path that is both removed and present, the present file counts.
			if _, listed := step.keep[file.Path]; !listed || !file.Removed {
				step.keep[file.Path] = file
			}
		}
		if _, err := survey.Apply(step.files); err != nil {
			return nil, err
		}
		s.note(survey)
	}
	return s, nil
}

func (s *Split) add(to scope, paths []string, projects ...string) {
	b := s.bundles[to]
	if b == nil {
		b = &bundle{}
		s.bundles[to] = b
	}
	b.paths, b.projects = append(b.paths, paths...), append(b.projects, projects...)
}

// note files one version of the repository.
func (s *Split) note(survey *Resolver) {
	witnesses := survey.witnesses()
	for path, file := range survey.files {
		// The survey has left the environment files unread.
		if read := s.changes[path].parsed; read != nil {
			file = read
		} else if read := s.base[path].parsed; read != nil {
			file = read
		}
		projects := file.neededProjects()
		for _, l := range file.layers {
			projects = append(projects, witnesses[l])
		}
		for _, to := range survey.scopesOf(file, witnesses) {
			s.add(to, []string{path}, projects...)
		}
	}
	for _, p := range survey.projects {
		environments := withRole(maps.Values(p.notable), environmentRole)
		for i, file := range environments {
			s.running.add(file.environment, p.name)
			// With none of them, the project would seem to run nowhere.
			if i == 0 || len(p.faults) > 0 {
				s.add(scope{project: p.name}, []string{file.path})
			}
		}
		// Every environment tells of these.
		if len(environments) == 0 || len(p.faults) > 0 {
			s.add(scope{}, nil, p.name)
		}
	}
	if root := survey.context.root; root != nil {
		for name, p := range root.policies {
			s.upstreams.add(name, p.gates.After)
		}
	}
}

// scopesOf errs towards the whole repository.
func (r *Resolver) scopesOf(file *parsed, witnesses map[*layer]string) []scope {
	if len(file.layers) != 1 || !isSound(file) {
		return []scope{{file.project, file.environment}}
	}
	l := file.layers[0]
	switch m := &l.match; {
	case witnesses[l] == "" || slices.ContainsFunc(m.Environment, func(name string) bool { return !r.context.knows(name) }):
	case len(m.Environment) > 0:
		scopes := make([]scope, len(m.Environment))
		for i, name := range m.Environment {
			scopes[i].environment = name
		}
		return scopes
	case len(m.Project) == 1:
		return []scope{{project: m.Project[0]}}
	}
	return []scope{{}}
}

// Changes counts the changed deployment files that some environment may not be given.
func (s *Split) Changes() int { return len(s.changes) }

// For returns an environment's share of the repository and of the changes.
func (s *Split) For(environment string) (base, changes []File) {
	if s.bundles == nil {
		return s.whole[0], s.whole[1]
	}
	environments := slices.AppendSeq([]string{"", environment}, maps.Keys(s.upstreams[environment]))
	taken, seen := map[string]bool{}, map[scope]bool{}
	for projects := slices.AppendSeq([]string{""}, maps.Keys(s.running[environment])); len(projects) > 0; projects = projects[1:] {
		for _, name := range environments {
			at := scope{projects[0], name}
			if b := s.bundles[at]; b != nil && !seen[at] {
				seen[at], projects = true, append(projects, b.projects...)
				for _, path := range b.paths {
					taken[path] = true
				}
			}
		}
	}
	for path := range taken {
		if file, ok := s.base[path]; ok {
			base = append(base, file)
		}
		if file, ok := s.changes[path]; ok {
			changes = append(changes, file)
		}
	}
	return base, changes
}
