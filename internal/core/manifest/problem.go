package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Problem is one thing wrong at one place in a repository. Its message names the fix.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

// String returns "file:line:column: message", the form that editors can follow.
// A problem that lies between commits, and not in a file, is only its message.
func (p Problem) String() string {
	if p.File == "" {
		return p.Message
	}
	return fmt.Sprintf("%s:%d:%d: %s", p.File, p.Line, p.Column, p.Message)
}

// Project returns the project in whose folder the problem is, or "" for a file that all share.
func (p Problem) Project() string {
	if parts := strings.SplitN(p.File, "/", 3); len(parts) == 3 && parts[0] == "projects" {
		return parts[1]
	}
	return ""
}

// InFileOf reports whether the fault has a problem in the same file as one of these. A nil fault has none.
func (f *Fault) InFileOf(problems []Problem) bool {
	return f != nil && slices.ContainsFunc(f.Problems, func(own Problem) bool {
		return slices.ContainsFunc(problems, func(other Problem) bool { return own.File == other.File })
	})
}

// SortProblems orders problems by place, in place, and drops repeats: one bad
// layer is a problem of every service that it matches.
func SortProblems(problems []Problem) []Problem {
	slices.SortFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(problems)
}
