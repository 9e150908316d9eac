package checkout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// Commit writes files and commits only them, on top of parent, which must be checked
// out. If it fails, the working tree and the index are as they were.
func (c Checkout) Commit(ctx context.Context, parent string, files []resolve.File, message string) (sha string, err error) {
	if inside, _ := c.output(ctx, "rev-parse", "--is-inside-work-tree"); inside == "false" {
		return "", errors.New("this repository has no working tree to commit in: use --push or --pr")
	}
	paths := plan.Paths(files)
	add := []string{"add", "--intent-to-add"}
	if sparse, _ := c.output(ctx, "config", "--type=bool", "core.sparseCheckout"); sparse == "true" {
		// Git commits only files that are checked out. Afterwards it leaves out again those that the user does not want.
		defer c.reapplySparse(context.WithoutCancel(ctx))
		if err := c.checkOutSkipped(ctx, paths); err != nil {
			return "", err
		}
		add = append(add, "--sparse")
	}
	if err := c.refuseUncommitted(ctx, paths); err != nil {
		return "", err
	}
	if head, err := c.Head(ctx); err != nil || head != parent {
		return "", errors.Join(err, errors.New("the branch has moved since the edit was planned: try again"))
	}
	var undo []func() error
	for i := 0; i < len(files) && err == nil; i++ {
		err = c.write(ctx, files[i], &undo)
	}
	if err == nil {
		err = c.commitOnly(ctx, add, files, message)
	}
	// An interrupt must not stop the tidying, nor hide a commit that was made just before it.
	ctx = context.WithoutCancel(ctx)
	head, _ := c.Head(ctx)
	if committed := head != "" && head != parent; committed || err == nil {
		return head, nil
	}
	for _, step := range slices.Backward(undo) {
		err = errors.Join(err, step())
	}
	if staged, _ := c.status(ctx, c.pathspecs(paths)...); len(staged) > 0 {
		_, failed := c.output(ctx, append([]string{"reset", "--quiet"}, c.pathspecs(paths)...)...)
		err = errors.Join(err, failed)
	}
	return "", err
}

func (c Checkout) commitOnly(ctx context.Context, add []string, files []resolve.File, message string) error {
	if written := slices.DeleteFunc(slices.Clone(files), func(file resolve.File) bool { return file.Removed }); len(written) > 0 {
		if _, err := c.output(ctx, append(add, c.pathspecs(plan.Paths(written))...)...); err != nil {
			return err
		}
	}
	paths := plan.Paths(files)
	if err := c.interactive(ctx, append([]string{"commit", "--quiet", "--only", "--message", message}, c.pathspecs(paths)...)...); err != nil {
		return fmt.Errorf("git commit failed (%w), and nothing has changed; if a hook refused the message, use --subject", err)
	}
	return nil
}

// refuseUncommitted stops where a file holds work that would be lost, or committed unasked.
func (c Checkout) refuseUncommitted(ctx context.Context, paths []string) error {
	dirty, err := c.status(ctx, append([]string{"--ignored"}, c.pathspecs(paths)...)...)
	if err != nil {
		return err
	}
	if len(dirty) > 0 {
		return fmt.Errorf("%s has uncommitted changes: commit or stash them first", strings.Join(dirty, ", "))
	}
	unwatched, err := c.unwatched(ctx, paths)
	if len(unwatched) > 0 {
		return fmt.Errorf("git has been told not to look at %s (assume-unchanged or skip-worktree): undo that, or use --push or --pr", unwatched[0])
	}
	return err
}

// unwatched returns those of the paths that git does not compare with the working tree.
func (c Checkout) unwatched(ctx context.Context, paths []string) (unwatched []string, err error) {
	listed, err := c.output(ctx, append([]string{"ls-files", "-v", "-z"}, c.pathspecs(paths)...)...)
	for entry := range strings.SplitSeq(listed, "\x00") {
		if tag, name, ok := strings.Cut(entry, " "); ok && tag != "H" {
			unwatched = append(unwatched, strings.TrimPrefix(name, c.Prefix+"/"))
		}
	}
	return unwatched, err
}

// checkOutSkipped puts on disk those of the paths that a sparse checkout leaves out.
func (c Checkout) checkOutSkipped(ctx context.Context, paths []string) error {
	skipped, err := c.unwatched(ctx, paths)
	skipped = c.fromTop(slices.DeleteFunc(skipped, func(name string) bool { return exists(c.locate(name)) }))
	if len(skipped) == 0 {
		return err
	}
	if _, err = c.output(ctx, append([]string{"update-index", "--no-skip-worktree", "--"}, skipped...)...); err == nil {
		_, err = c.output(ctx, append([]string{"checkout-index", "--index", "--"}, skipped...)...)
	}
	return err
}

// reapplySparse ignores errors: at worst a file stays on disk.
func (c Checkout) reapplySparse(ctx context.Context) {
	// Git leaves a file whose timestamp has changed, as it has after an edit was undone.
	_, _ = c.output(ctx, "update-index", "-q", "--refresh")
	_, _ = c.output(ctx, "sparse-checkout", "reapply")
}

// write puts a file in the working tree, and adds to undo the steps that take it back.
func (c Checkout) write(ctx context.Context, file resolve.File, undo *[]func() error) error {
	name := c.locate(file.Path)
	if info, err := os.Stat(name); err == nil {
		before, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		*undo = append(*undo, func() error { return errors.Join(os.WriteFile(name, before, info.Mode()), os.Chmod(name, info.Mode())) })
	} else {
		missing := name
		for !exists(filepath.Dir(missing)) {
			missing = filepath.Dir(missing)
		}
		*undo = append(*undo, func() error { return os.RemoveAll(missing) })
	}
	if file.Removed {
		return os.Remove(name)
	}
	data, err := c.checkedOut(ctx, file)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	return os.WriteFile(name, data, 0o666)
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// checkedOut returns a file as git would put it in this working tree, with its line endings and encoding.
func (c Checkout) checkedOut(ctx context.Context, file resolve.File) ([]byte, error) {
	data, err := file.Read()
	if err != nil {
		return nil, err
	}
	hash, err := c.pipe(ctx, data, "hash-object", "-w", "--no-filters", "--stdin")
	if err != nil {
		return nil, err
	}
	return c.pipe(ctx, nil, "cat-file", "--filters", "--path="+path.Join(c.Prefix, file.Path), strings.TrimSpace(string(hash)))
}

// CommitAside makes a commit on any parent in a temporary working tree, and moves no branch.
func (c Checkout) CommitAside(ctx context.Context, parent string, files []resolve.File, message string) (sha string, err error) {
	top, err := os.MkdirTemp("", "sorsa-edit-")
	if err != nil {
		return "", err
	}
	defer func() {
		_, _ = c.output(context.WithoutCancel(ctx), "worktree", "remove", "--force", top) // fails if it was never added
		err = errors.Join(err, os.RemoveAll(top))
	}()
	// A post-checkout hook sets up a place for a person to work in, which this is not.
	if _, err := c.output(ctx, "-c", "core.hooksPath="+os.DevNull, "worktree", "add", "--quiet", "--detach", top, parent); err != nil {
		return "", err
	}
	aside := c
	aside.top, aside.location = top, nil
	// A relative core.hooksPath would be looked for in the temporary tree. It is overridden only
	// then, since the override also reaches any git that a hook runs, in whatever repository.
	if hooks, _ := c.output(ctx, "config", "--type=path", "core.hooksPath"); hooks != "" && !filepath.IsAbs(hooks) {
		aside.options = []string{"-c", "core.hooksPath=" + filepath.Join(c.top, hooks)}
	}
	return aside.Commit(ctx, parent, files, message)
}
