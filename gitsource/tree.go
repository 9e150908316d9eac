package gitsource

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// Kind is what a path is.
type Kind int

// The kinds of path. An executable file is Regular. Only List returns a Folder.
const (
	Regular Kind = iota
	Symlink
	Submodule
	Folder
)

func (k Kind) String() string {
	return [...]string{"file", "symbolic link", "submodule", "folder"}[k]
}

// treeEntry points into its tree's data, so that reading a wide tree allocates next to nothing.
type treeEntry struct {
	name []byte
	hash plumbing.Hash
	kind Kind
}

// compareEntries is Git's order, in which a folder sorts as if its name ended in a slash.
func compareEntries(a, b treeEntry) int {
	shared := min(len(a.name), len(b.name))
	if order := bytes.Compare(a.name[:shared], b.name[:shared]); order != 0 {
		return order
	}
	next := func(e treeEntry) byte {
		if len(e.name) > shared {
			return e.name[shared]
		} else if e.kind == Folder {
			return '/'
		}
		return 0
	}
	return cmp.Compare(next(a), next(b))
}

var errBadTree = errors.New("it is malformed")

// parseTree reads entries of the form "<octal mode> <name>\0<hash>".
// It reuses the memory of spare, which may be nil.
func parseTree(data []byte, spare []treeEntry) ([]treeEntry, error) {
	const typicalEntry = 36
	entries := slices.Grow(spare[:0], len(data)/typicalEntry+1)
	sorted := true
	for len(data) > 0 {
		space, end := bytes.IndexByte(data, ' '), bytes.IndexByte(data, 0)
		if space < 0 || end <= space+1 || len(data) <= end+len(plumbing.ZeroHash) {
			return nil, errBadTree
		}
		e := treeEntry{name: data[space+1 : end], hash: plumbing.Hash(data[end+1:])}
		var known bool
		leavesFolder := bytes.IndexByte(e.name, '/') >= 0 || string(e.name) == "." || string(e.name) == ".."
		if e.kind, known = kindOf(data[:space]); !known || leavesFolder {
			return nil, errBadTree
		}
		sorted = sorted && (len(entries) == 0 || compareEntries(entries[len(entries)-1], e) < 0)
		entries, data = append(entries, e), data[end+1+len(e.hash):]
	}
	if !sorted { // as some old tools wrote them
		slices.SortFunc(entries, compareEntries)
	}
	if repeatsName(entries) {
		return nil, errors.New("it holds one name twice")
	}
	return entries, nil
}

// repeatsName also finds a file and a folder of one name, which need not be neighbours: a, a.txt, a/.
func repeatsName(sorted []treeEntry) bool {
	for i := 1; i < len(sorted); i++ {
		name := sorted[i].name
		if !bytes.HasPrefix(sorted[i-1].name, name) {
			continue
		}
		if _, asFile := slices.BinarySearchFunc(sorted[:i], treeEntry{name: name}, compareEntries); asFile || len(sorted[i-1].name) == len(name) {
			return true
		}
	}
	return false
}

// kindOf looks only at the type's bits, as Git does: old tools wrote modes such as 040755.
func kindOf(octal []byte) (_ Kind, known bool) {
	mode, err := strconv.ParseUint(string(octal), 8, 16)
	if err != nil {
		return 0, false
	}
	switch mode &^ 0o7777 {
	case 0o040000:
		return Folder, true
	case 0o120000:
		return Symlink, true
	case 0o160000:
		return Submodule, true
	}
	return Regular, mode&^0o7777 == 0o100000
}

// emptyTree is known to every repository without being stored.
var emptyTree = plumbing.NewHash("4b825dc642cb6eb9a060e54bf8d69288fbee4904")

func (s *Source) tree(h plumbing.Hash, spare []treeEntry) ([]treeEntry, error) {
	if h == emptyTree {
		return spare[:0], nil
	}
	o, err := s.object(h)
	if err != nil {
		return nil, s.referred(err)
	}
	if o.kind != plumbing.TreeObject {
		return nil, fmt.Errorf("object %s is a %s, not a tree", h, o.kind)
	}
	entries, err := parseTree(o.data, spare)
	if err != nil {
		return nil, fmt.Errorf("tree %s: %w", h, err)
	}
	return entries, nil
}

// folderAt returns the tree at a path in a commit, or an error that matches ErrNoPath.
func (s *Source) folderAt(sha, dir string) (plumbing.Hash, error) {
	c, err := s.commitNamed(sha)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	h := c.TreeHash
	for name := range strings.SplitSeq(path.Clean(dir), "/") {
		if name == "" || name == "." {
			continue
		}
		entries, err := s.tree(h, nil)
		if err != nil {
			return h, err
		}
		i := slices.IndexFunc(entries, func(e treeEntry) bool { return string(e.name) == name })
		if i < 0 {
			return h, fmt.Errorf("%w %q at commit %.12s", ErrNoPath, dir, sha)
		} else if entries[i].kind != Folder {
			return h, fmt.Errorf("%w %q at commit %.12s: %q is a %s", ErrNoPath, dir, sha, name, entries[i].kind)
		}
		h = entries[i].hash
	}
	return h, nil
}
