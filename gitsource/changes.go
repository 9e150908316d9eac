package gitsource

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// Change is a path that was added, altered or removed. A removal describes what was there.
type Change struct {
	Path    string // relative to the folder that was asked about
	Kind    Kind
	Removed bool
	Hash    string // names the content; for a submodule, its commit
	// Size is in bytes. It is 0 for a removal, a submodule or a folder, and
	// one more than [Options.MaxFileSize] for a file that the server left out.
	Size int64
}

// Filter chooses paths, which it is given relative to the root. A nil function accepts all.
type Filter struct {
	Dir  func(path string) bool // whether to look inside a folder
	File func(path string) bool // whether to report a file
	// Lenient lists an Overlong path, and a Malformed folder two or more levels down, instead of failing. The functions are not asked about the first.
	Lenient bool
}

// accepts lets a link or submodule through if either function would, since it may be in place of a file or a folder.
func (f Filter) accepts(path string, kind Kind) bool {
	asFile := kind != Folder && (f.File == nil || f.File(path))
	return asFile || kind != Regular && (f.Dir == nil || f.Dir(path))
}

// A few small trees can describe billions of paths, so a comparison has limits.
const (
	maxPaths      = 1_000_000
	maxPathLength = 4096
	maxListSize   = 64 << 20
	changeSize    = 128 // a Change with its hash, without its path
)

// Changes lists what differs under root between two commits, in Git's order of paths. It reads
// only the folders that differ, and no file. A move is a removal and an addition.
//
// An empty from, or one that has no folder at root, counts as holding nothing. If to has
// none, the error matches [ErrNoPath]. It matches [ErrUnreadable] for more than 1,000,000 differing paths, a list over 64 MiB,
// which is about 350,000 changes, and, but for [Filter.Lenient], a malformed folder or a path over 4,096 bytes.
func (s *Source) Changes(from, to, root string, filter Filter) ([]Change, error) {
	after, err := s.folderAt(to, root)
	if err != nil {
		return nil, err
	}
	before, err := s.folderAt(from, root)
	if from == "" || errors.Is(err, ErrNoPath) {
		before = emptyTree
	} else if err != nil {
		return nil, err
	}
	c := comparison{source: s, filter: filter}
	if err := c.folders("", before, after); err != nil {
		return nil, err
	}
	return c.changes, nil
}

type comparison struct {
	source          *Source
	filter          Filter
	changes         []Change
	paths, listSize int
}

func (c *comparison) folders(prefix string, before, after plumbing.Hash) error {
	if before == after {
		return nil
	}
	olds, oldErr := c.tree(prefix, before)
	news, err := c.tree(prefix, after)
	if err := cmp.Or(oldErr, err); err != nil {
		return fmt.Errorf("read folder %q: %w", "./"+prefix, err)
	}
	for err == nil && len(olds)+len(news) > 0 {
		order := len(news) - len(olds) // decides when either has run out
		if len(olds) > 0 && len(news) > 0 {
			order = compareEntries(olds[0], news[0])
		}
		var was, is *treeEntry
		if order <= 0 {
			was, olds = &olds[0], olds[1:]
		}
		if order >= 0 {
			is, news = &news[0], news[1:]
		}
		if order != 0 || was.hash != is.hash || was.kind != is.kind {
			err = c.entries(prefix, was, is)
		}
	}
	return err
}

// tree gives a malformed folder one entry, with no name. So what the folder held before is listed as removed.
func (c *comparison) tree(prefix string, h plumbing.Hash) ([]treeEntry, error) {
	entries, err := c.source.tree(h)
	if c.filter.Lenient && errors.Is(err, ErrUnreadable) && strings.Count(prefix, "/") > 1 {
		return []treeEntry{{hash: h, kind: Malformed}}, nil
	}
	return entries, err
}

// entries handles one name that differs. Either side may be nil; if one is a folder, so is the other.
func (c *comparison) entries(prefix string, was, is *treeEntry) error {
	either, before, after := is, emptyTree, emptyTree
	if was != nil {
		either, before = was, was.hash
	}
	if is != nil {
		either, after = is, is.hash
	}
	path := prefix + string(either.name)
	if c.paths++; c.paths > maxPaths {
		return fmt.Errorf("%w: more than %d paths differ", ErrUnreadable, maxPaths)
	}
	switch {
	case len(path) > maxPathLength && c.filter.Lenient:
		short := fmt.Sprintf("%.80s…%.6x", path, sha256.Sum256(fmt.Append(nil, either.kind == Folder, path))) // the hash keeps two such paths apart
		return c.add(Change{Path: short, Kind: Overlong, Removed: is == nil, Hash: either.hash.String()})
	case len(path) > maxPathLength:
		return fmt.Errorf("%w: the path %.100q… is longer than %d bytes", ErrUnreadable, path, maxPathLength)
	case either.kind == Folder:
		if c.filter.accepts(path, Folder) {
			return c.folders(path+"/", before, after)
		}
	case is != nil && c.filter.accepts(path, is.kind):
		change, err := c.source.describe(path, *is)
		return cmp.Or(err, c.add(change))
	case was != nil && c.filter.accepts(path, was.kind):
		return c.add(Change{Path: path, Kind: was.kind, Removed: true, Hash: was.hash.String()})
	}
	return nil
}

func (c *comparison) add(change Change) error {
	if c.listSize += changeSize + len(change.Path); c.listSize > maxListSize {
		return fmt.Errorf("%w: the list of changed files is larger than %d MiB", ErrUnreadable, maxListSize>>20)
	}
	c.changes = append(c.changes, change)
	return nil
}

func (s *Source) describe(path string, e treeEntry) (change Change, err error) {
	change = Change{Path: path, Kind: e.kind, Hash: e.hash.String()}
	if e.kind == Regular || e.kind == Symlink {
		err = s.visit(e.hash, func(o plumbing.EncodedObject) error {
			if change.Size = o.Size(); o.Type() != plumbing.BlobObject {
				change.Kind = Malformed
			}
			return nil
		})
		if s.omitted(err) {
			change.Size = s.options.MaxFileSize + 1
		} else if err != nil {
			return change, fmt.Errorf("read %q: object %s: %w", path, e.hash, s.referred(err))
		}
	}
	return change, nil
}

// List returns what one folder of a commit holds, each Path being a bare name. If
// there is no such folder, the error matches [ErrNoPath].
func (s *Source) List(sha, dir string) ([]Change, error) {
	h, err := s.folderAt(sha, dir)
	if err != nil {
		return nil, err
	}
	entries, err := s.tree(h)
	if err != nil {
		return nil, err
	}
	list := make([]Change, len(entries))
	for i, e := range entries {
		if list[i], err = s.describe(string(e.name), e); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// Read returns a file's content, or a link's target, up to [Options.MaxFileSize]. Only Hash and Kind matter.
func (s *Source) Read(change Change) ([]byte, error) {
	if change.Kind != Regular && change.Kind != Symlink {
		return nil, fmt.Errorf("read %q: it is a %s", change.Path, change.Kind)
	}
	o, err := s.object(plumbing.NewHash(change.Hash))
	switch {
	case s.omitted(err):
		err = fmt.Errorf("it has more than %d bytes, and so was not fetched", s.options.MaxFileSize)
	case err == nil && o.kind == plumbing.BlobObject:
		return o.data, nil
	case err == nil:
		err = fmt.Errorf("%w: object %s is a %s, not a file", ErrUnreadable, change.Hash, o.kind)
	}
	return nil, fmt.Errorf("read %q: %w", change.Path, err)
}

// Kind is what a path is.
type Kind int

// The kinds of path. An executable file is Regular. Only List returns a Folder.
const (
	Regular Kind = iota
	Symlink
	Submodule
	Folder
	Overlong  // a file or folder whose path is over the limit, and is given shortened
	Malformed // a file whose object is of another type, or a folder that cannot be read, whose path then ends in a slash
)

func (k Kind) String() string {
	return [...]string{"file", "symbolic link", "submodule", "folder", "path that is too long", "malformed object"}[k]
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

// parseTree reads entries of the form "<octal mode> <name>\0<hash>".
func parseTree(data []byte) ([]treeEntry, error) {
	entries := make([]treeEntry, 0, len(data)/36+1) // a typical entry has 36 bytes
	for len(data) > 0 {
		space, end := bytes.IndexByte(data, ' '), bytes.IndexByte(data, 0)
		if space < 0 || end <= space+1 || len(data) <= end+len(plumbing.ZeroHash) {
			return nil, errors.New("it is malformed: an entry is incomplete")
		}
		mode, err := strconv.ParseUint(string(data[:space]), 8, 16)
		kind, known := kinds[mode&^0o7777]
		e := treeEntry{name: data[space+1 : end], hash: plumbing.Hash(data[end+1:]), kind: kind}
		leavesFolder := bytes.IndexByte(e.name, '/') >= 0 || string(e.name) == "." || string(e.name) == ".."
		if err != nil || !known || leavesFolder {
			return nil, errors.New("it is malformed: an entry has a mode or a name that Git forbids")
		}
		entries, data = append(entries, e), data[end+1+len(e.hash):]
	}
	slices.SortFunc(entries, compareEntries) // some old tools wrote them out of order; if they are in order, this is one pass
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

// kinds goes only by the type's bits in a mode, as Git does: old tools wrote modes such as 040755.
var kinds = map[uint64]Kind{0o100000: Regular, 0o040000: Folder, 0o120000: Symlink, 0o160000: Submodule}

// emptyTree is known to every repository without being stored.
var emptyTree = plumbing.NewHash("4b825dc642cb6eb9a060e54bf8d69288fbee4904")

func (s *Source) tree(h plumbing.Hash) ([]treeEntry, error) {
	if h == emptyTree {
		return nil, nil
	}
	o, err := s.object(h)
	if err != nil {
		return nil, s.referred(err)
	} else if o.kind != plumbing.TreeObject {
		return nil, fmt.Errorf("%w: object %s is a %s, not a tree", ErrUnreadable, h, o.kind)
	}
	entries, err := parseTree(o.data)
	if err != nil {
		return nil, fmt.Errorf("%w: tree %s: %w", ErrUnreadable, h, err)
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
		entries, err := s.tree(h)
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
