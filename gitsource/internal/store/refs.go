package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/config"
)

// absent reports whether an error says that no file has the name.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR)
}

// checkExtensions refuses the formats that would otherwise look like an empty repository.
func (r *Repository) checkExtensions() error {
	text, _ := os.ReadFile(filepath.Join(r.commonDir, "config")) // without one, there are no extensions
	settings := config.New()
	_ = config.NewDecoder(bytes.NewReader(text)).Decode(settings) // Git accepts more than this parser does
	for option, supported := range map[string]string{"objectformat": "sha1", "refstorage": "files"} {
		if value := settings.Section("extensions").Option(option); value != "" && value != supported {
			return fmt.Errorf("the repository has extensions.%s = %s, and only %s is supported", option, value, supported)
		}
	}
	return nil
}

// pseudoRef matches HEAD and its like, which each worktree has for itself.
var pseudoRef = regexp.MustCompile(`^([A-Z_]+_)?HEAD$`)

// Ref returns what a full ref name or HEAD points to, or the zero hash if there is no such ref.
func (r *Repository) Ref(name string) (Hash, error) {
	const maxLinks = 5
	for range maxLinks {
		dir := r.commonDir
		if pseudoRef.MatchString(name) {
			dir = r.gitDir
		} else if !ValidRef(name) {
			return Hash{}, nil
		}
		content, err := os.ReadFile(filepath.Join(dir, filepath.FromSlash(name)))
		if absent(err) {
			packed, err := r.packedRefs(name)
			return packed[name], err
		} else if err != nil {
			return Hash{}, err
		}
		target, isLink := strings.CutPrefix(string(content), "ref:")
		if !isLink {
			if text := target[:min(len(target), 2*hashSize)]; plumbing.IsHash(text) {
				return plumbing.NewHash(text), nil
			}
			break
		}
		name = strings.TrimSpace(target)
	}
	return Hash{}, fmt.Errorf("the ref %s is damaged", name)
}

// ValidRef reports whether name is a well-formed ref name that starts with "refs/".
func ValidRef(name string) bool {
	return strings.HasPrefix(name, "refs/") && plumbing.ReferenceName(name).Validate() == nil
}

func (r *Repository) packedRefs(prefix string) (map[string]Hash, error) {
	content, err := os.ReadFile(filepath.Join(r.commonDir, "packed-refs"))
	if err != nil && !absent(err) {
		return nil, err
	}
	refs := map[string]Hash{}
	for line := range strings.Lines(string(content)) {
		if hash, name, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, prefix) && plumbing.IsHash(hash) {
			refs[name] = plumbing.NewHash(hash)
		}
	}
	return refs, nil
}

// Branches returns the names of the branches, sorted.
func (r *Repository) Branches() ([]string, error) {
	const heads = "refs/heads/"
	packed, err := r.packedRefs(heads)
	if err != nil {
		return nil, err
	}
	var names []string
	for name := range packed {
		names = append(names, strings.TrimPrefix(name, heads))
	}
	err = fs.WalkDir(os.DirFS(filepath.Join(r.commonDir, heads)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && ValidRef(heads+name) {
			names = append(names, name)
		}
		return err
	})
	if err != nil && !absent(err) {
		return nil, err
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
