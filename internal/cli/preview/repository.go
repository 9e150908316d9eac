package preview

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/cli/checkout"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// Repository is a deployment root in a checkout on this machine.
type Repository struct {
	checkout.Checkout
	source *gitsource.Source
}

// Open finds the checkout that holds a deployment root. What git has to say goes to stderr.
func Open(dir string, stderr io.Writer) (*Repository, error) {
	source, prefix, err := gitsource.OpenLocal(dir)
	if err != nil {
		return nil, err
	}
	return &Repository{Checkout: checkout.Checkout{Dir: dir, Prefix: prefix, Stderr: stderr}, source: source}, nil
}

// Close releases the repository's files.
func (r *Repository) Close() error { return r.source.Close() }

// At returns the deployment root at a revision.
func (r *Repository) At(revision string) (plan.Commit, error) {
	sha, err := r.source.Resolve(revision)
	switch unknown := errors.Is(err, gitsource.ErrUnknownCommit); {
	case unknown && revision == "HEAD":
		err = errors.New("this branch has no commit yet: commit its files first")
	case unknown:
		err = fmt.Errorf("%w: check the name, or fetch it", err)
	}
	return plan.Commit{Source: r.source, SHA: sha, Root: r.Prefix}, err
}

// A comparison is the two sides as the user named them.
type comparison struct {
	base, head string
	mergeBase  bool
}

type change struct {
	base plan.Commit
	// head is empty for the working tree.
	head  string
	files []resolve.File
}

func (c comparison) compare(cmd *cobra.Command, r *Repository) (change, error) {
	base, errBase := r.At(c.base)
	head, errHead := r.At(cmp.Or(c.head, "HEAD"))
	if err := cmp.Or(errBase, errHead); err != nil {
		return change{}, err
	}
	switch fork, err := r.source.MergeBase(base.SHA, head.SHA); {
	case c.mergeBase && err != nil:
		return change{}, err
	case c.mergeBase:
		base.SHA = fork
	case err == nil && fork != base.SHA && fork != head.SHA:
		cmd.PrintErrln("note: the base has commits that the head lacks, and they show as undone; --merge-base leaves them out")
	}
	files, err := head.Since(base.SHA)
	if errors.Is(err, gitsource.ErrNoPath) && c.head == "" && !isRoot(base) {
		err = nil // the folder has yet to be committed
	}
	if err != nil {
		return change{}, err
	}
	if c.head == "" {
		uncommitted, err := r.Uncommitted(cmd.Context())
		if err != nil {
			return change{}, err
		}
		files, head.SHA = plan.Overlay(files, uncommitted), ""
	}
	if len(files) == 0 && !isRoot(base) {
		return change{}, fmt.Errorf("there is no deployment file in %s: name the folder that holds projects/", r.Dir)
	}
	return change{base: base, head: head.SHA, files: files}, nil
}

func isRoot(commit plan.Commit) bool {
	entries, _ := commit.Source.List(commit.SHA, commit.Root) // a folder that cannot be listed is no root
	return slices.ContainsFunc(entries, func(entry gitsource.Change) bool { return resolve.Relevant(entry.Path) })
}
