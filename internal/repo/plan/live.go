package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// Live is what a journal knows and Git does not.
type Live struct {
	Services Lister
	// Content returns the version that a digest names, or nil if it cannot. It may itself be nil.
	Content func(digest string) *manifest.Service
}

// A Lister returns the services that a journal lists in a project, or in all for "".
type Lister func(project string) ([]state.Status, error)

// Listing returns a Lister for statuses that are at hand.
func Listing(statuses ...state.Status) Lister {
	return func(project string) ([]state.Status, error) {
		return slices.DeleteFunc(slices.Clone(statuses), func(s state.Status) bool { return project != "" && s.ProjectID != project }), nil
	}
}

// maxListings is how many projects are asked for one by one. Beyond it, one request for all is quicker.
const maxListings = 8

// statuses returns those that a plan needs, given the part that was loaded for some paths.
// listed holds the journal's answers by project, so that a plan that widens asks only for what it lacks.
func (l *Live) statuses(part Part, paths []string, listed map[string][]state.Status) (all []state.Status, err error) {
	if l == nil {
		return nil, nil
	}
	for _, project := range projectsToList(part, paths) {
		if _, done := listed[project]; !done {
			if listed[project], err = l.Services(project); err != nil {
				return nil, err
			}
		}
		all = append(all, listed[project]...)
	}
	return all, nil
}

// projectsToList returns the projects to ask the journal for, or only "" to ask for all at once.
// The journal may still list a project that has no files, so the paths and the needs count too.
func projectsToList(part Part, paths []string) []string {
	projects := sets.New(resolve.NeededProjects(part.Files)...)
	for _, name := range slices.Concat(paths, Paths(part.Files)) {
		if project := resolve.ProjectAt(name); project != "" {
			projects.Insert(project)
		}
	}
	if len(part.skipped) == 0 || len(projects) > maxListings {
		return []string{""}
	}
	return sets.List(projects)
}
