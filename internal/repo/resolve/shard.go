package resolve

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// Lister lists the files that file accepts, in the folders that dir accepts.
type Lister func(dir, file func(path string) bool) ([]File, error)

// Shard resolves the projects in a scope, and reads little of the others. Its outcomes for
// those projects are the same as a Resolver's that is given the whole repository.
//
// Another project can matter through a need or a hostname, and is then loaded too, for good.
// Of the rest it reads only the environment file, for the hostnames in it.
type Shard struct {
	*Resolver
	scope manifest.Scope
	// loaded says, of every project that has been met, whether the resolver has its files.
	loaded map[string]bool
	// wanted holds the projects that matter although they are out of scope. They need not exist.
	wanted map[string]bool
	// hostnames holds those that projects in scope have asked for, and rivals the other projects that have asked for each.
	hostnames map[string]bool
	rivals    index[string, string]
	// grown says that projects have been met since widen last ran.
	grown bool
}

// NewShard returns a shard of an empty repository. With a nil scope it is all of it.
func NewShard(environment string, scope manifest.Scope) *Shard {
	return &Shard{Resolver: New(environment), scope: scope, loaded: map[string]bool{}, wanted: map[string]bool{}, hostnames: map[string]bool{}, rivals: index[string, string]{}}
}

// Advance is Apply for a new version of the repository. changed lists what differs from the
// last version that was applied, and whole lists all of the new one.
func (s *Shard) Advance(changed, whole Lister) (manifest.Resolution, error) {
	if s.scope == nil {
		files, err := changed(Descend, Relevant)
		if err != nil {
			return manifest.Resolution{}, err
		}
		return s.Apply(files)
	}
	files, err := s.changes(changed)
	if err != nil {
		return manifest.Resolution{}, err
	}
	added := map[string]bool{}
	for {
		lacking := s.lacking(added)
		if len(lacking) == 0 {
			break
		}
		takes := func(name string) bool { return lacking[ProjectAt(name)] }
		more, err := whole(
			func(dir string) bool { return Descend(dir) && (dir == ProjectsDir || takes(dir)) },
			func(name string) bool { return Relevant(name) && takes(name) })
		if err == nil {
			more, err = s.parse(more, "")
		}
		if err != nil {
			return manifest.Resolution{}, err
		}
		files = append(files, more...)
		maps.Copy(added, lacking)
	}
	resolution, err := s.Apply(files)
	if err == nil {
		maps.Copy(s.loaded, added)
	}
	return resolution, err
}

// changes returns the changed files that the resolver follows, and takes note of the others.
func (s *Shard) changes(changed Lister) ([]File, error) {
	follows := func(project string) bool {
		if _, met := s.loaded[project]; !met && project != "" {
			s.loaded[project], s.grown = s.scope.Has(project), true
		}
		return project == "" || s.loaded[project]
	}
	files, err := changed(
		func(dir string) bool {
			project := ProjectAt(dir)
			return Descend(dir) && (follows(project) || strings.HasPrefix(path.Join(ProjectsDir, project, EnvironmentsDir), dir))
		},
		func(name string) bool {
			at := classify(name, Symlink)
			return at.role != ignored && (follows(at.project) || at.role == environmentRole && at.concerns(s.environment))
		})
	if err != nil {
		return nil, err
	}
	var followed, others []File
	for _, file := range files {
		if follows(classify(file.Path, Symlink).project) {
			followed = append(followed, file)
		} else {
			others = append(others, file)
		}
	}
	if _, err := s.parse(others, s.environment); err != nil {
		return nil, err
	}
	// A need in any environment's file counts, since this one may come after it.
	return s.parse(followed, "")
}

// parse reads files, and notes the projects that their needs and hostnames bring in.
func (s *Shard) parse(files []File, environment string) ([]File, error) {
	files, err := Parse(files, environment)
	for _, file := range files {
		if file.parsed == nil {
			continue
		}
		project := file.parsed.project
		if project == "" || s.scope.Has(project) || s.wanted[project] {
			s.want(file.parsed.neededProjects()...)
		}
		for hostname := range file.parsed.claims() {
			if s.scope.Has(project) {
				s.hostnames[hostname] = true
				label, _, _ := strings.Cut(hostname, ".")
				for owner := range splits(label) {
					s.want(owner.Project)
				}
			} else {
				s.rivals.add(hostname, project)
			}
			if s.hostnames[hostname] {
				s.want(slices.Collect(maps.Keys(s.rivals[hostname]))...)
			}
		}
	}
	return files, err
}

func (s *Shard) want(projects ...string) {
	for _, project := range projects {
		if !s.scope.Has(project) {
			s.wanted[project] = true
		}
	}
}

// lacking returns the wanted projects that are neither loaded nor added.
func (s *Shard) lacking(added map[string]bool) map[string]bool {
	if s.grown {
		s.widen()
	}
	lacking := map[string]bool{}
	for project := range s.wanted {
		if loaded, met := s.loaded[project]; met && !loaded && !added[project] {
			lacking[project] = true
		}
	}
	return lacking
}

// widen wants the projects whose services' own hostnames could collide with those in scope.
func (s *Shard) widen() {
	var own []string
	for project := range s.loaded {
		if s.scope.Has(project) {
			own = append(own, ProjectFile(project))
		}
	}
	s.want(ProjectsToLoad(own, slices.Collect(maps.Keys(s.loaded)))...)
	s.grown = false
}
