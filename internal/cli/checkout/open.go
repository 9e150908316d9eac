package checkout

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// History reads the deployment root in a repository's commits.
type History interface {
	// Resolve returns the SHA of the commit that a revision names. If there is none, the error matches gitsource.ErrUnknownCommit.
	Resolve(revision string) (sha string, err error)
	MergeBase(a, b string) (sha string, err error)
	// Tree is empty for a commit that has no deployment root.
	Tree(sha string) plan.Tree
	// Changes lists the deployment files that differ. If to has no deployment root, the error matches gitsource.ErrNoPath.
	Changes(from, to string) ([]resolve.File, error)
	Close() error
}

// Repository is a deployment root in a repository on this machine.
type Repository struct {
	Checkout
	History
}

// Open finds the repository that holds a deployment root. The folder need not be on disk, as in
// a sparse checkout or a bare repository. ctx bounds every later read of the History.
func Open(ctx context.Context, dir string, stderr io.Writer) (*Repository, error) {
	onDisk, rest, err := nearestFolder(dir)
	if err != nil {
		return nil, err
	}
	c := Checkout{Dir: dir, Stderr: stderr, top: onDisk}
	var history History
	prefix, errGit := c.discover(ctx)
	if errGit != nil {
		// sorsa's own image has no git, and git refuses a checkout that another user owns. CI plans commits in both.
		var source *gitsource.Source
		if source, prefix, err = gitsource.OpenLocal(onDisk); err != nil {
			if _, absent := exec.LookPath("git"); absent == nil {
				err = errGit
			}
			return nil, err
		}
		history = builtIn{source, path.Join(prefix, rest)}
	}
	c.Prefix = path.Join(prefix, rest)
	for range strings.FieldsFuncSeq(prefix, func(r rune) bool { return r == '/' }) {
		c.top = filepath.Dir(c.top)
	}
	if history == nil {
		history = newGitHistory(ctx, c)
	}
	return &Repository{c, history}, nil
}

// nearestFolder splits a path into the real path of the part that exists, and the rest.
func nearestFolder(dir string) (onDisk, rest string, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return "", "", err
	}
	for {
		if onDisk, err = filepath.EvalSymlinks(dir); !errors.Is(err, fs.ErrNotExist) {
			return onDisk, rest, err
		}
		dir, rest = filepath.Dir(dir), path.Join(filepath.Base(dir), rest)
	}
}

// discover sets the variables with which git finds the repository, and returns the folder's path in it.
//
// Git gives a hook GIT_DIR and GIT_INDEX_FILE, which are right only in the hook's own folder. So the
// folder decides, unless the user has named a work tree or the folder is in no repository.
func (c *Checkout) discover(ctx context.Context) (prefix string, err error) {
	var named []string
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE"} {
		if value := os.Getenv(name); value != "" {
			absolute, _ := filepath.Abs(value) // the working folder was found a moment ago
			named = append(named, name+"="+absolute)
		}
	}
	if os.Getenv("GIT_WORK_TREE") == "" {
		if prefix, err = c.output(ctx, "rev-parse", "--show-prefix"); err == nil || named == nil {
			return prefix, err
		}
	}
	c.location = named
	if prefix, err = c.output(ctx, "rev-parse", "--show-prefix"); err != nil || os.Getenv("GIT_WORK_TREE") != "" {
		return prefix, err
	}
	// With GIT_DIR alone, git takes the user's working folder for the top.
	top, _, err := nearestFolder(".")
	if inside, ok := strings.CutPrefix(c.top, top+string(filepath.Separator)); ok {
		prefix = filepath.ToSlash(inside)
	}
	return prefix, err
}

// environment is the process's, with only those variables that locate this repository.
func (c Checkout) environment() []string {
	return append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_INDEX_FILE"
	}), c.location...)
}

// builtIn is the History that needs no git program. It cannot fetch what a partial clone lacks.
type builtIn struct {
	*gitsource.Source
	root string
}

func (b builtIn) Tree(sha string) plan.Tree {
	return plan.Commit{Source: b.Source, SHA: sha, Root: b.root}
}

func (b builtIn) Changes(from, to string) ([]resolve.File, error) {
	return plan.Commit{Source: b.Source, SHA: to, Root: b.root}.Since(from)
}
