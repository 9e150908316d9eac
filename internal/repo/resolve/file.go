package resolve

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Kind is what a path holds.
type Kind uint8

// The kinds of file. Only a Regular one is ever read.
const (
	Regular Kind = iota
	Symlink
	Submodule
	// Overlong is a file or folder whose path is too long to follow, and is given shortened.
	Overlong
	// Malformed is a file or folder whose Git object cannot be read. A folder's path ends in a slash, so that no name makes it look like a file.
	Malformed
)

// File is one added, changed or removed path.
type File struct {
	// Path is slash-separated and relative to the deployment root.
	Path    string
	Kind    Kind
	Removed bool
	Size    int64
	// Read is called once at most, and perhaps at the same time as other files' Read. The
	// call comes from the function that was given the file, except that a file under files/
	// is read by the first Apply after which something names it, and another environment's file
	// by each Apply after which this environment newly comes after that one.
	Read func() ([]byte, error)

	// parsed is set by Parse.
	parsed *parsed
}

// The fixed names of a deployment repository.
const (
	RootFile           = "sorsa.yaml"
	DefaultEnvironment = "default"

	ProjectsDir     = "projects"
	LayersDir       = "layers"
	FilesDir        = "files"
	EnvironmentsDir = "environments"
)

// ProjectFile returns the usual path of a project's settings.
func ProjectFile(project string) string { return path.Join(ProjectsDir, project, "project.yaml") }

// EnvironmentFile returns the usual path of a project's file for an environment.
func EnvironmentFile(project, environment string) string {
	return path.Join(ProjectsDir, project, EnvironmentsDir, environment+".yaml")
}

// ProjectAt returns the project that a path is, or is in; or "".
func ProjectAt(name string) string {
	rest, inProjects := strings.CutPrefix(name, ProjectsDir+"/")
	if !inProjects {
		return ""
	}
	project, _, _ := strings.Cut(rest, "/")
	return project
}

// Descend reports whether a folder can hold a deployment file. The root is "" or ".".
func Descend(dir string) bool {
	top, _, _ := strings.Cut(dir, "/")
	return dir == "" || dir == "." || top == FilesDir || (top == ProjectsDir || top == LayersDir) && !strings.Contains(dir, "/.")
}

// Relevant reports whether anything at this path can matter. That includes every
// path at which a symlink or a submodule could hide a folder, so Apply may
// still ignore a regular file there, unread.
func Relevant(path string) bool { return classify(path, Symlink).role != ignored }

// Ignored reports whether Apply passes over the file, as it does a Makefile beside the descriptors.
func (f File) Ignored() bool { return classify(f.Path, f.Kind).role == ignored }

type role uint8

const (
	ignored role = iota
	// A stray looks like a deployment file, and is where none is read.
	stray
	rootRole
	layerRole
	projectRole
	environmentRole
	descriptorRole
	// A source is content for services to mount.
	sourceRole
)

// A place is what a path says about its file.
type place struct {
	role    role
	project string
	// environment is empty for a link in place of the folder of environment files.
	environment string
}

func (p place) concerns(environment string) bool {
	return p.environment == "" || p.environment == environment
}

// A link with one of these extensions is taken for the file that it looks like.
// Any other may point to a folder, and links are never followed to find out.
var otherExtensions = []string{".md", ".txt", ".rst", ".adoc", ".html", ".pdf", ".png", ".jpg", ".svg", ".sh", ".py", ".sql"}

func classify(name string, kind Kind) place {
	extension := strings.ToLower(path.Ext(name))
	isYAML := extension == ".yaml" || extension == ".yml"
	stem := strings.TrimSuffix(path.Base(name), path.Ext(name))
	parts := strings.Split(strings.TrimSuffix(name, "/"), "/")
	switch {
	case parts[0] == FilesDir:
		return place{role: sourceRole}
	case len(parts) == 1 && isYAML && stem == "sorsa":
		return place{role: rootRole}
	case len(parts) == 1 && (isYAML || extension == ".json") && strings.EqualFold(stem, "sorsa"):
		return place{role: stray}
	case name == "" || name == "." || !Descend(name) || slices.Contains(otherExtensions, extension):
		return place{}
	case !isYAML && extension != ".json":
		return classifyFolder(parts, kind)
	case parts[0] == LayersDir && isYAML:
		return place{role: layerRole}
	case parts[0] == LayersDir || len(parts) == 2:
		return place{role: stray}
	case isYAML && len(parts) == 3 && stem == "project":
		return place{role: projectRole, project: parts[1]}
	case isYAML && len(parts) == 4 && parts[2] == EnvironmentsDir:
		return place{role: environmentRole, project: parts[1], environment: stem}
	}
	return place{role: descriptorRole, project: parts[1]}
}

// classifyFolder gives a link the role of the most far-reaching file that it could hide.
func classifyFolder(parts []string, kind Kind) place {
	switch {
	case kind == Regular:
		return place{}
	case parts[0] == LayersDir || len(parts) == 1:
		return place{role: layerRole}
	case len(parts) == 3 && parts[2] == EnvironmentsDir:
		return place{role: environmentRole, project: parts[1]}
	}
	return place{role: descriptorRole, project: parts[1]}
}

// ProjectsToLoad says which of a repository's projects decide what a change to
// these paths means: all of them if a file outside any project changed, or else
// those touched and those whose hostnames could collide with theirs. A resolver
// given these projects, sorsa.yaml and the layers is exact about these projects,
// except for the hostnames that entries ask for: see Claimants. Needs reach further: see NeededProjects.
func ProjectsToLoad(changed, projects []string) []string {
	existing := sets.New(projects...)
	var queue []string
	for _, name := range changed {
		switch at := classify(name, Symlink); at.role {
		case ignored, stray:
		case rootRole, layerRole, sourceRole:
			return sets.List(existing)
		default:
			queue = append(queue, at.project)
		}
	}
	// Two hostnames can collide only if one project's name ends with the other's: a in b-c, and a-b in c.
	related := map[string][]string{}
	for _, long := range projects {
		for key := range splits(long) {
			related[key.Project] = append(related[key.Project], long)
		}
	}
	needed := sets.New[string]()
	for ; len(queue) > 0; queue = queue[1:] {
		project := queue[0]
		if needed.Has(project) {
			continue
		}
		needed.Insert(project)
		queue = append(queue, related[project]...)
		for key := range splits(project) {
			if existing.Has(key.Project) {
				queue = append(queue, key.Project)
			}
		}
	}
	return sets.List(needed.Intersection(existing))
}
