package gitsource

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

// Change is a path that was added, altered or removed. A removal describes what was there.
type Change struct {
	// Path is relative to the folder that was asked about.
	Path    string
	Kind    Kind
	Removed bool
	// Hash names the content; for a submodule, its commit.
	Hash string
	// Size is in bytes. It is 0 for a removal, a submodule or a folder, and
	// one more than [Options.MaxFileSize] for a file that the server left out.
	Size int64
}

// Filter chooses paths, which it is given relative to the root. A nil function accepts all.
type Filter struct {
	// Dir says whether to look inside a folder.
	Dir func(path string) bool
	// File says whether to report a file.
	File func(path string) bool
}

// accepts lets a link or submodule through if either function would, since it may be in place of a file or a folder.
func (f Filter) accepts(path string, kind Kind) bool {
	if kind != Folder && (f.File == nil || f.File(path)) {
		return true
	}
	return kind != Regular && (f.Dir == nil || f.Dir(path))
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
// none, the error matches [ErrNoPath]. More than 1,000,000 differing paths are an error,
// as is a list that would take over 64 MiB, which is about 350,000 changes.
func (s *Source) Changes(from, to, root string, filter Filter) ([]Change, error) {
	after, err := s.folderAt(to, root)
	if err != nil {
		return nil, err
	}
	before := emptyTree
	if from != "" {
		if h, err := s.folderAt(from, root); err == nil {
			before = h
		} else if !errors.Is(err, ErrNoPath) {
			return nil, err
		}
	}
	c := comparison{source: s, filter: filter}
	if err := c.folders("", before, after); err != nil {
		return nil, err
	}
	return c.changes, nil
}

type comparison struct {
	source  *Source
	filter  Filter
	changes []Change

	paths, listSize int
}

// treePair is two versions of a folder. Pairs are reused, since their entries would be most of what a small commit allocates.
type treePair struct{ olds, news []treeEntry }

var treePairs = sync.Pool{New: func() any { return new(treePair) }}

func (c *comparison) folders(prefix string, before, after plumbing.Hash) error {
	if before == after {
		return nil
	}
	pair := treePairs.Get().(*treePair)
	defer treePairs.Put(pair)
	var err error
	if pair.olds, err = c.source.tree(before, pair.olds); err == nil {
		pair.news, err = c.source.tree(after, pair.news)
	}
	if err != nil {
		return fmt.Errorf("read folder %q: %w", "./"+prefix, err)
	}
	olds, news := pair.olds, pair.news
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
		return fmt.Errorf("more than %d paths differ", maxPaths)
	} else if len(path) > maxPathLength {
		return fmt.Errorf("the path %.100q… is longer than %d bytes", path, maxPathLength)
	}
	switch {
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
		return fmt.Errorf("the list of changed files is larger than %d MiB", maxListSize>>20)
	}
	c.changes = append(c.changes, change)
	return nil
}

func (s *Source) describe(path string, e treeEntry) (change Change, err error) {
	change = Change{Path: path, Kind: e.kind, Hash: e.hash.String()}
	if e.kind == Regular || e.kind == Symlink {
		err = s.visit(e.hash, func(o plumbing.EncodedObject) error {
			change.Size = o.Size()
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
	entries, err := s.tree(h, nil)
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
	if s.omitted(err) {
		err = fmt.Errorf("it has more than %d bytes, and so was not fetched", s.options.MaxFileSize)
	}
	if err != nil {
		return nil, fmt.Errorf("read %q: %w", change.Path, err)
	}
	if o.kind != plumbing.BlobObject {
		return nil, fmt.Errorf("read %q: object %s is a %s, not a file", change.Path, change.Hash, o.kind)
	}
	return o.data, nil
}
