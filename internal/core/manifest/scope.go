package manifest

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Scope says which projects concern an instance, or a receiver of notices. A nil Scope takes them all.
type Scope func(project string) bool

// Has reports whether a project is in scope. A file outside any project concerns everyone.
func (s Scope) Has(project string) bool { return s == nil || project == "" || s(project) }

// ParseScope reads patterns such as "shop", "team-*" and "!legacy". A project is in
// scope if it matches no negated pattern, and any plain one; or there is no plain one.
func ParseScope(patterns []string) (Scope, error) {
	if len(patterns) == 0 {
		return nil, nil
	}
	var taken, left []string
	for _, written := range patterns {
		pattern, negated := strings.CutPrefix(strings.TrimSpace(written), "!")
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" || strings.Contains(pattern, "/") {
			return nil, fmt.Errorf("%q is not a project or a pattern such as team-* or !legacy", written)
		}
		if negated {
			left = append(left, pattern)
		} else {
			taken = append(taken, pattern)
		}
	}
	return func(project string) bool {
		return (taken == nil || MatchesAny(taken, project)) && !MatchesAny(left, project)
	}, nil
}

// MatchesAny reports whether a name matches one of some patterns, which have been checked.
func MatchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches
	})
}
