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
	paths := plan.Paths(files)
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
		err = c.commitOnly(ctx, paths, message)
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
	if staged, _ := c.status(ctx, pathspecs(paths)...); len(staged) > 0 {
		_, failed := c.output(ctx, append([]string{"reset", "--quiet"}, pathspecs(paths)...)...)
		err = errors.Join(err, failed)
	}
	return "", err
}

func (c Checkout) commitOnly(ctx context.Context, paths []string, message string) error {
	if _, err := c.output(ctx, append([]string{"add", "--intent-to-add"}, pathspecs(paths)...)...); err != nil {
		return err
	}
	if err := c.interactive(ctx, append([]string{"commit", "--quiet", "--only", "--message", message}, pathspecs(paths)...)...); err != nil {
		return fmt.Errorf("git commit failed (%w), and nothing has changed", err)
	}
	return nil
}

// refuseUncommitted stops where a file holds work that would be lost, or committed unasked.
func (c Checkout) refuseUncommitted(ctx context.Context, paths []string) error {
	dirty, err := c.status(ctx, append([]string{"--ignored"}, pathspecs(paths)...)...)
	if err != nil {
		return err
	}
	if len(dirty) > 0 {
		return fmt.Errorf("%s has uncommitted changes: commit or stash them first", strings.Join(dirty, ", "))
	}
	listed, err := c.output(ctx, append([]string{"ls-files", "-v", "-z"}, pathspecs(paths)...)...)
	for entry := range strings.SplitSeq(listed, "\x00") {
		if tag, path, ok := strings.Cut(entry, " "); ok && tag != "H" {
			return fmt.Errorf("git has been told not to look at %s (assume-unchanged, skip-worktree or a sparse checkout): undo that, or use --push or --pr", path)
		}
	}
	return err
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
	// A relative core.hooksPath would otherwise be looked for in the temporary tree.
	hooks, err := c.output(ctx, "rev-parse", "--path-format=absolute", "--git-path", "hooks")
	if err != nil {
		return "", err
	}
	top, err := os.MkdirTemp("", "sorsa-edit-")
	if err != nil {
		return "", err
	}
	defer func() {
		_, _ = c.output(context.WithoutCancel(ctx), "worktree", "remove", "--force", top) // fails if it was never added
		err = errors.Join(err, os.RemoveAll(top))
	}()
	if _, err := c.output(ctx, "worktree", "add", "--quiet", "--detach", top, parent); err != nil {
		return "", err
	}
	aside := c
	aside.Dir, aside.config = filepath.Join(top, filepath.FromSlash(c.Prefix)), []string{"-c", "core.hooksPath=" + hooks}
	return aside.Commit(ctx, parent, files, message)
}
