package manifest

import (
	"cmp"
	"slices"
)

// SortProblems orders problems by place, in place, and drops repeats: one bad
// layer is a problem of every service that it matches.
func SortProblems(problems []Problem) []Problem {
	slices.SortFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(problems)
}
