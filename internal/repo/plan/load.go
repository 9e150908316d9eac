package plan

import (
	"path"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

const (
	projectsDir = "projects"
	filesDir    = "files"
)

// Part is as much of a tree as decides what some of its paths mean.
type Part struct {
	Files []resolve.File
	// skipped holds the projects that were left out.
	skipped map[string]bool
}

// Load lists the files that lie outside any project, and the projects that a change to these paths needs.
func Load(tree Tree, paths []string) (Part, error) {
	var projects []string
	if _, err := tree.Files(func(dir string) bool {
		if path.Dir(dir) == projectsDir {
			projects = append(projects, path.Base(dir))
		}
		return dir == projectsDir
	}); err != nil {
		return Part{}, err
	}
	part := Part{skipped: map[string]bool{}}
	for _, project := range projects {
		part.skipped[project] = true
	}
	for _, project := range resolve.ProjectsToLoad(paths, projects) {
		delete(part.skipped, project)
	}
	var err error
	part.Files, err = tree.Files(func(dir string) bool {
		return resolve.Descend(dir) && (path.Dir(dir) != projectsDir || !part.skipped[path.Base(dir)])
	})
	return part, err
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
	changed := map[string]bool{}
	var undo []resolve.File
	for _, file := range changes {
		changed[file.Path], undo = true, append(undo, resolve.File{Path: file.Path, Removed: true})
	}
	return append(undo, slices.DeleteFunc(slices.Clone(p.Files), func(file resolve.File) bool { return !changed[file.Path] })...)
}

// isExactAbout reports whether a warning about a file can be trusted. A layer may seem
// to match nothing only because its services were left out.
func (p Part) isExactAbout(file string) bool {
	return len(p.skipped) == 0 || strings.HasPrefix(file, projectsDir+"/")
}
