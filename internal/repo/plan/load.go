package plan

import (
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// Part is as much of a tree as decides what some of its paths mean.
type Part struct {
	Files []resolve.File
	// skipped holds the projects that were left out.
	skipped sets.Set[string]
}

// maxRounds bounds how often Load lists the tree while it follows needs from project to project.
const maxRounds = 4

// Projects lists the projects of a tree, without entering their folders.
func Projects(tree Tree) (projects []string, err error) {
	_, err = tree.Files(func(dir string) bool {
		if path.Dir(dir) == resolve.ProjectsDir {
			projects = append(projects, path.Base(dir))
		}
		return dir == resolve.ProjectsDir
	})
	return projects, err
}

// Load reads the files that lie outside any project, and the projects that a change to these paths needs.
// It reads the environment files of one environment or, if that is "", of all.
func Load(tree Tree, paths []string, environment string) (Part, error) {
	projects, err := Projects(tree)
	if err != nil {
		return Part{}, err
	}
	part := Part{skipped: sets.New(projects...)}
	wanted := resolve.ProjectsToLoad(paths, projects)
	for round := 0; round == 0 || len(wanted) > 0; round++ {
		if round == maxRounds {
			wanted = projects
		}
		files, err := part.list(tree, wanted, round == 0)
		if err == nil {
			files, err = resolve.Parse(files, environment)
		}
		if err != nil {
			return Part{}, err
		}
		part.Files = append(part.Files, files...)
		needed := slices.DeleteFunc(resolve.NeededProjects(files), func(project string) bool { return !part.skipped.Has(project) })
		wanted = resolve.ProjectsToLoad(projectPaths(needed), projects)
	}
	return part, nil
}

// list returns the files of those projects that the part lacks, and counts them as taken. With shared, it adds the files outside any project.
func (p Part) list(tree Tree, projects []string, shared bool) ([]resolve.File, error) {
	taken := map[string]bool{"": shared}
	for _, project := range projects {
		taken[project] = p.skipped.Has(project)
		p.skipped.Delete(project)
	}
	isTaken := func(dir string) bool { return taken[resolve.ProjectAt(dir)] }
	files, err := tree.Files(func(dir string) bool { return resolve.Descend(dir) && (dir == resolve.ProjectsDir || isTaken(dir)) })
	return slices.DeleteFunc(files, func(file resolve.File) bool { return !isTaken(path.Dir(file.Path)) }), err
}

// projectPaths returns a path in each project.
func projectPaths(projects []string) []string {
	paths := make([]string, len(projects))
	for i, project := range projects {
		paths[i] = resolve.ProjectFile(project)
	}
	return paths
}

// Paths lists the paths of files.
func Paths(files []resolve.File) []string {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	return paths
}

// undo returns the changes that bring the part back after these.
func (p Part) undo(changes []resolve.File) []resolve.File {
	changed := sets.New(Paths(changes)...)
	var undo []resolve.File
	for _, file := range changes {
		undo = append(undo, resolve.File{Path: file.Path, Removed: true})
	}
	return append(undo, slices.DeleteFunc(slices.Clone(p.Files), func(file resolve.File) bool { return !changed.Has(file.Path) })...)
}

// isExactAbout reports whether a warning about a file can be trusted. A layer may seem
// to match nothing only because its services were left out.
func (p Part) isExactAbout(file string) bool {
	return len(p.skipped) == 0 || resolve.ProjectAt(file) != ""
}
