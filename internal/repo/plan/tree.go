package plan

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// Tree is one version of a deployment repository.
type Tree interface {
	// Files lists the files in the root and in the folders that descend accepts. It asks
	// about every folder that it meets. A file's Read may be called many times, concurrently.
	Files(descend func(dir string) bool) ([]resolve.File, error)
}

// Commit is the tree at Root in a commit. Where there is no such folder, it is empty.
type Commit struct {
	Source    *gitsource.Source
	SHA, Root string
}

// Files implements Tree.
func (c Commit) Files(descend func(dir string) bool) ([]resolve.File, error) {
	files, err := c.since("", descend)
	if errors.Is(err, gitsource.ErrNoPath) {
		return nil, nil
	}
	return files, err
}

// Since lists the files that differ from another commit's. If c has no folder at
// Root, the error matches gitsource.ErrNoPath: that is a mistake, not a deletion.
func (c Commit) Since(sha string) ([]resolve.File, error) { return c.since(sha, resolve.Descend) }

func (c Commit) since(sha string, descend func(string) bool) ([]resolve.File, error) {
	return Changed(c.Source, sha, c.SHA, c.Root)(descend, resolve.Relevant)
}

// Git is the part of gitsource.Source that lists and reads files.
type Git interface {
	Changes(from, to, root string, filter gitsource.Filter) ([]gitsource.Change, error)
	Read(change gitsource.Change) ([]byte, error)
}

// Changed lists the files under root that differ between two commits. With no first commit, that is all of them.
func Changed(git Git, from, to, root string) resolve.Lister {
	return func(dir, file func(string) bool) ([]resolve.File, error) {
		changes, err := git.Changes(from, to, root, gitsource.Filter{Dir: dir, File: file, Lenient: true})
		files := make([]resolve.File, len(changes))
		for i, change := range changes {
			files[i] = readable(git, change)
		}
		return files, err
	}
}

// File makes a change in c's repository readable by the resolver.
func (c Commit) File(change gitsource.Change) resolve.File { return readable(c.Source, change) }

var fileKinds = map[gitsource.Kind]resolve.Kind{
	gitsource.Regular: resolve.Regular, gitsource.Symlink: resolve.Symlink, gitsource.Submodule: resolve.Submodule,
	gitsource.Overlong: resolve.Overlong, gitsource.Malformed: resolve.Malformed,
}

func readable(git Git, change gitsource.Change) resolve.File {
	return resolve.File{
		Path: change.Path, Kind: fileKinds[change.Kind], Removed: change.Removed, Size: change.Size,
		Read: func() ([]byte, error) { return git.Read(change) },
	}
}

// Content returns a regular file that is held in memory.
func Content(path string, data []byte) resolve.File {
	return resolve.File{Path: path, Size: int64(len(data)), Read: func() ([]byte, error) { return data, nil }}
}

// Overlay returns files with later changes laid over them. Removals stay in the list.
func Overlay(files, changes []resolve.File) []resolve.File {
	replaced := sets.New(Paths(changes)...)
	return append(slices.DeleteFunc(slices.Clone(files), func(file resolve.File) bool { return replaced.Has(file.Path) }), changes...)
}
