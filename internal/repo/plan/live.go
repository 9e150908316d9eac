package plan

import (
	"maps"
	"slices"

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
// The journal may still list a project that has no files, so the paths and the needs count too.
func (l *Live) statuses(part Part, paths []string) (all []state.Status, err error) {
	if l == nil {
		return nil, nil
	}
	projects := map[string]bool{}
	for _, name := range slices.Concat(paths, Paths(part.Files), projectPaths(resolve.NeededProjects(part.Files))) {
		if project := resolve.ProjectAt(name); project != "" {
			projects[project] = true
		}
	}
	if len(part.skipped) == 0 || len(projects) > maxListings {
		return l.Services("")
	}
	for _, project := range slices.Sorted(maps.Keys(projects)) {
		statuses, err := l.Services(project)
		if err != nil {
			return nil, err
		}
		all = append(all, statuses...)
	}
	return all, nil
}
