package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/cli/checkout"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// Resolve returns the SHA of a revision, or says how to get the commit.
func Resolve(ctx context.Context, r *checkout.Repository, revision string) (string, error) {
	switch sha, err := r.Resolve(revision); {
	case !errors.Is(err, gitsource.ErrUnknownCommit):
		return sha, err
	case revision == "HEAD":
		return "", errors.New("this branch has no commit yet: commit its files first")
	default:
		return "", ifShallow(ctx, r, fmt.Errorf("%w: check the name, or fetch it", err))
	}
}

// ifShallow adds the likely fix to an error about a commit that is missing.
func ifShallow(ctx context.Context, r *checkout.Repository, err error) error {
	if r.IsShallow(ctx) {
		return fmt.Errorf("%w; this clone is shallow, and git fetch --unshallow gets the rest of its history", err)
	}
	return err
}

// A comparison is the two sides as the user named them.
type comparison struct {
	base, head string
	mergeBase  bool
}

type change struct {
	// base and head are SHAs. head is empty for the working tree.
	base, head string
	files      []resolve.File
}

func (c comparison) compare(cmd *cobra.Command, r *checkout.Repository) (change, error) {
	ctx := cmd.Context()
	base, errBase := Resolve(ctx, r, c.base)
	head, errHead := Resolve(ctx, r, cmp.Or(c.head, "HEAD"))
	if err := cmp.Or(errBase, errHead); err != nil {
		return change{}, err
	}
	switch fork, err := r.MergeBase(base, head); {
	case c.mergeBase && err != nil:
		return change{}, ifShallow(ctx, r, err)
	case c.mergeBase:
		base = fork
	case err == nil && fork != base && fork != head:
		cmd.PrintErrln("note: the base has commits that the head lacks, and they show as undone; --merge-base leaves them out")
	}
	files, err := r.Changes(base, head)
	if errors.Is(err, gitsource.ErrNoPath) && c.head == "" && !isRoot(r.Tree(base)) {
		err = nil // the folder has yet to be committed
	}
	if err != nil {
		return change{}, err
	}
	if c.head == "" {
		uncommitted, err := r.Uncommitted(ctx)
		if err != nil {
			return change{}, err
		}
		files, head = plan.Overlay(files, uncommitted), ""
	}
	if len(files) == 0 && !isRoot(r.Tree(base)) {
		return change{}, fmt.Errorf("there is no deployment file in %s: name the folder that holds projects/", r.Dir)
	}
	return change{base: base, head: head, files: files}, nil
}

func isRoot(tree plan.Tree) bool {
	hasFolder := false
	files, _ := tree.Files(func(dir string) bool { // a folder that cannot be listed is no root
		hasFolder = hasFolder || resolve.Descend(dir)
		return false
	})
	return hasFolder || len(files) > 0
}
