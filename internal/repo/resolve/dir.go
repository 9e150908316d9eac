package resolve

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/repo/document"
)

// ReadDir lists the relevant files of a plain folder as Git would hold them: a
// symlink is not followed, and a folder with a .git of its own is a submodule.
func ReadDir(dir string) ([]File, error) { return appendDir(nil, dir, "") }

func appendDir(files []File, root, dir string) ([]File, error) {
	entries, err := os.ReadDir(filepath.Join(root, filepath.FromSlash(dir)))
	if err != nil {
		return nil, err
	}
	if dir != "" && slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == ".git" }) {
		return append(files, File{Path: dir, Kind: Submodule}), nil
	}
	for _, entry := range entries {
		switch name := path.Join(dir, entry.Name()); {
		case entry.IsDir() && Descend(name):
			if files, err = appendDir(files, root, name); err != nil {
				return nil, err
			}
		case entry.Type()&fs.ModeSymlink != 0 && Relevant(name):
			files = append(files, File{Path: name, Kind: Symlink})
		case entry.Type().IsRegular() && classify(name, Regular).role != ignored:
			info, err := entry.Info()
			if err != nil {
				return nil, err
			}
			full := filepath.Join(root, filepath.FromSlash(name))
			files = append(files, File{Path: name, Size: info.Size(), Read: func() ([]byte, error) { return document.ReadFile(full) }})
		}
	}
	return files, nil
}
