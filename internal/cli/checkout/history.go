package checkout

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// gitHistory is the History that the user's git reads. The number of times that it runs git does not
// grow with the number of files. Only its files' Read functions may be called concurrently.
type gitHistory struct {
	// ctx is kept because a plan.Tree is given none.
	ctx      context.Context
	checkout Checkout
	// isPartial says that the clone may lack objects, which git then fetches on demand.
	isPartial func() bool
	// listed is the commit that was listed last, since a plan lists its base several times.
	listed  string
	entries []entry
}

func newGitHistory(ctx context.Context, c Checkout) *gitHistory {
	// The control plane sees the commits as they were pushed, so replacements are ignored.
	c.options = []string{"--no-replace-objects"}
	return &gitHistory{ctx: ctx, checkout: c, isPartial: sync.OnceValue(func() bool {
		settings, _ := c.output(ctx, "config", "--get-regexp", `^(remote\..*\.promisor|extensions\.partialclone)$`) // fails if there is none
		return settings != ""
	})}
}

// saidNo reports whether git failed with no message, which is how a quiet command says that there is no such thing.
func saidNo(err error) bool {
	_, ok := errors.AsType[*exec.ExitError](err)
	return ok
}

func (h *gitHistory) Resolve(revision string) (string, error) {
	sha, err := h.checkout.output(h.ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}")
	// A range such as ^main is printed with its sign, and names no one commit.
	if saidNo(err) || strings.HasPrefix(sha, "^") {
		return "", fmt.Errorf("%w %q", gitsource.ErrUnknownCommit, revision)
	}
	return sha, err
}

func (h *gitHistory) MergeBase(a, b string) (string, error) {
	sha, err := h.checkout.output(h.ctx, "merge-base", a, b)
	if saidNo(err) {
		return "", fmt.Errorf("%.7s and %.7s have no common ancestor", a, b)
	}
	return sha, err
}

func (h *gitHistory) Close() error { return nil }

// An entry is a file, link, submodule or folder in a commit.
type entry struct{ path, mode, hash string }

// The modes that are not a regular file's.
const (
	modeFolder    = "040000"
	modeSymlink   = "120000"
	modeSubmodule = "160000"
)

// folder is empty for an entry of the root.
func (e entry) folder() string { return e.path[:max(strings.LastIndexByte(e.path, '/'), 0)] }

// matters reports whether the resolver wants an entry. A link or a submodule may stand in place of a folder too.
func (e entry) matters(descend func(string) bool) bool {
	mayBeFolder := e.mode == modeSymlink || e.mode == modeSubmodule
	return e.mode != modeFolder && (resolve.Relevant(e.path) || mayBeFolder && descend(e.path))
}

// root is the deployment root's path from the top, ready to have a path added.
func (h *gitHistory) root() string { return strings.TrimPrefix(h.checkout.Prefix+"/", "/") }

// lsTree returns those of the entries at some paths from the top that are in the deployment root.
func (h *gitHistory) lsTree(sha string, paths []string, options ...string) (entries []entry, err error) {
	out, err := h.checkout.output(h.ctx, slices.Concat([]string{"ls-tree", "--full-tree", "-z"}, options, []string{sha}, literal(paths))...)
	root := h.root()
	for line := range strings.SplitSeq(out, "\x00") {
		// A line is "MODE TYPE HASH\tPATH".
		about, name, _ := strings.Cut(line, "\t")
		if name, inRoot := strings.CutPrefix(name, root); inRoot && name != "" {
			entries = append(entries, entry{path: name, mode: about[:len(modeFolder)], hash: about[strings.LastIndexByte(about, ' ')+1:]})
		}
	}
	return entries, err
}

// list returns the entries of the deployment root, and all that is in its deployment folders. A folder comes before its contents.
func (h *gitHistory) list(sha string) ([]entry, error) {
	if h.listed == sha {
		return h.entries, nil
	}
	top, err := h.lsTree(sha, []string{h.root()})
	if err != nil {
		return nil, err
	}
	var entries []entry
	var folders []string
	for _, e := range top {
		if e.mode == modeFolder && resolve.Descend(e.path) {
			folders = append(folders, h.root()+e.path)
		} else {
			entries = append(entries, e)
		}
	}
	if len(folders) > 0 {
		inside, err := h.lsTree(sha, folders, "-r", "-t")
		if err != nil {
			return nil, err
		}
		entries = append(entries, inside...)
	}
	h.listed, h.entries = sha, entries
	return entries, nil
}

// wanted returns the entries that the resolver wants, from the folders that descend accepts.
func wanted(entries []entry, descend func(string) bool) []entry {
	var files []entry
	entered := map[string]bool{"": true}
	for _, e := range entries {
		switch {
		case !entered[e.folder()]:
		case e.mode == modeFolder:
			entered[e.path] = descend(e.path)
		case e.matters(descend):
			files = append(files, e)
		}
	}
	return files
}

type gitTree struct {
	history *gitHistory
	sha     string
}

func (h *gitHistory) Tree(sha string) plan.Tree { return gitTree{h, sha} }

func (t gitTree) Files(descend func(dir string) bool) ([]resolve.File, error) {
	entries, err := t.history.list(t.sha)
	if err != nil {
		return nil, err
	}
	return t.history.files(wanted(entries, descend))
}

func (h *gitHistory) Changes(from, to string) ([]resolve.File, error) {
	if h.root() != "" {
		if top, err := h.lsTree(to, []string{h.root()}); err != nil {
			return nil, err
		} else if len(top) == 0 {
			return nil, fmt.Errorf("%w: commit %.7s has no folder %s", gitsource.ErrNoPath, to, h.checkout.Prefix)
		}
	}
	out, err := h.checkout.output(h.ctx, append([]string{"diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to}, literal([]string{h.root()})...)...)
	if err != nil {
		return nil, err
	}
	var removed []resolve.File
	var changed []entry
	// A change is two fields: ":OLDMODE NEWMODE OLDHASH NEWHASH STATUS", and the path.
	for fields := strings.Split(out, "\x00"); len(fields) > 2; fields = fields[2:] {
		about := strings.Fields(fields[0][1:])
		name, inRoot := strings.CutPrefix(fields[1], h.root())
		before, after := entry{name, about[0], about[2]}, entry{name, about[1], about[3]}
		switch {
		case !inRoot, !resolve.Descend(after.folder()):
		case before.hash == after.hash && kinds[before.mode] == kinds[after.mode]: // only its permissions changed
		case about[4] != "D" && after.matters(resolve.Descend):
			changed = append(changed, after)
		case about[4] != "A" && before.matters(resolve.Descend):
			removed = append(removed, resolve.File{Path: name, Kind: kinds[before.mode], Removed: true})
		}
	}
	files, err := h.files(changed)
	return append(removed, files...), err
}

// Before follows first parents from a commit to the latest that changed one of the paths, and returns
// that one's parent. It returns "" where the history ends.
func (c Checkout) Before(ctx context.Context, sha string, paths []string) (string, error) {
	changed, err := c.output(ctx, append([]string{"rev-list", "--first-parent", "--max-count=1", sha}, c.pathspecs(paths)...)...)
	if err != nil || changed == "" {
		return "", err
	}
	parent, err := c.output(ctx, "rev-parse", "--quiet", "--verify", changed+"^")
	if saidNo(err) {
		return "", nil
	}
	return parent, err
}

// IsShallow reports whether the clone lacks the start of its history.
func (c Checkout) IsShallow(ctx context.Context) bool {
	shallow, _ := c.output(ctx, "rev-parse", "--is-shallow-repository")
	return shallow == "true"
}
