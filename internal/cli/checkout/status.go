package checkout

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sorsa-gitops/sorsa/internal/repo/document"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// status lists the paths in which the index or the working tree differs from HEAD.
// Git tells that from the index's stat data, and through the user's filters.
func (c Checkout) status(ctx context.Context, args ...string) ([]string, error) {
	out, err := c.output(ctx, append([]string{
		"--no-optional-locks", "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty",
	}, args...)...)
	var paths []string
	for entry := range strings.SplitSeq(out, "\x00") {
		if len(entry) > len("XY ") {
			paths = append(paths, strings.TrimSuffix(strings.TrimPrefix(entry[len("XY "):], c.Prefix+"/"), "/"))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// Uncommitted lists the deployment files that `git add --all` would make differ from HEAD.
func (c Checkout) Uncommitted(ctx context.Context) ([]resolve.File, error) {
	paths, err := c.status(ctx, c.pathspecs([]string{"."})...)
	if err != nil {
		return nil, err
	}
	var files []resolve.File
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return !resolve.Relevant(path) }) {
		file, err := c.onDisk(path)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

func (c Checkout) locate(path string) string {
	return filepath.Join(c.top, filepath.FromSlash(c.Prefix), filepath.FromSlash(path))
}

func (c Checkout) onDisk(path string) (resolve.File, error) {
	file, name := resolve.File{Path: path}, c.locate(path)
	info, err := os.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		file.Removed = true
	case err != nil:
		return file, err
	case c.isBehindLink(path):
		file.Removed = true
	case info.Mode()&fs.ModeSymlink != 0:
		file.Kind = resolve.Symlink
	case info.Mode().IsRegular():
		file.Size, file.Read = info.Size(), func() ([]byte, error) { return document.ReadFile(name) }
	default:
		_, err := os.Lstat(filepath.Join(name, ".git"))
		file.Kind, file.Removed = resolve.Submodule, err != nil
	}
	return file, nil
}

// isBehindLink reports whether one of a path's folders has been replaced by a link.
func (c Checkout) isBehindLink(path string) bool {
	for dir := filepath.Dir(filepath.FromSlash(path)); dir != "."; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(c.locate(dir)); err == nil && !info.IsDir() {
			return true
		}
	}
	return false
}
