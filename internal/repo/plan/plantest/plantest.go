// Package plantest holds a repository in memory, for tests of plans and edits.
package plantest

import (
	"maps"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// Tree is a plan.Tree of contents by path.
type Tree map[string]string

// Files implements plan.Tree.
func (t Tree) Files(descend func(dir string) bool) ([]resolve.File, error) {
	var files []resolve.File
	for _, name := range slices.Sorted(maps.Keys(t)) {
		reached := true
		for i := range name {
			reached = reached && (name[i] != '/' || descend(name[:i]))
		}
		if reached {
			files = append(files, plan.Content(name, []byte(t[name])))
		}
	}
	return files, nil
}

// Gone is the content by which With removes a file.
const Gone = "\x00gone"

// With returns a copy of the tree with some files replaced.
func (t Tree) With(changes Tree) Tree {
	changed := Tree{}
	maps.Copy(changed, t)
	maps.Copy(changed, changes)
	maps.DeleteFunc(changed, func(_, content string) bool { return content == Gone })
	return changed
}

// Since lists the files that differ from an earlier tree's.
func (t Tree) Since(earlier Tree) []resolve.File {
	var changes []resolve.File
	for _, name := range slices.Sorted(maps.Keys(earlier.With(t))) {
		after, kept := t[name]
		if before, had := earlier[name]; !kept {
			changes = append(changes, resolve.File{Path: name, Removed: true})
		} else if !had || before != after {
			changes = append(changes, plan.Content(name, []byte(after)))
		}
	}
	return changes
}
