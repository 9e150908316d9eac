package resolve

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"iter"
	"path"
	"unicode/utf8"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/parallel"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// A source is a file under files/. It is read only once a from names it, so that whatever
// else a repository keeps there costs nothing.
type source struct {
	file   File
	loaded bool
	// content has Content or Binary, unless complaint says why the file cannot be used.
	content   resource.File
	complaint string
	sum       document.Sum
}

func (s *source) load() error {
	var data []byte
	if s.file.Kind == Regular && s.file.Size <= maxServiceSize {
		var err error
		if data, err = s.file.Read(); err != nil {
			return fmt.Errorf("read %s: %w", s.file.Path, err)
		}
	}
	switch size := max(s.file.Size, int64(len(data))); {
	case s.file.Kind != Regular:
		s.complaint = "is " + linkNames[s.file.Kind] + ", which is not followed: commit the real file there"
	case size > maxServiceSize:
		s.complaint = fmt.Sprintf("has %d bytes, over the limit of %d KiB: put it in the image", size, maxServiceSize>>10)
	case document.IsLFSPointer(data):
		s.complaint = "is a Git LFS pointer, which is not followed: take the file out of LFS and commit its content"
	default:
		s.content = contentOf(data)
	}
	s.loaded, s.sum = true, sha256.Sum256(append([]byte(s.complaint), data...))
	return nil
}

var linkNames = map[Kind]string{Symlink: "a symbolic link", Submodule: "a submodule", Overlong: "a path that is too long", Malformed: "a malformed Git object"}

// contentOf gives bytes their one form, so that the digest is the same however they were written.
func contentOf(data []byte) resource.File {
	if utf8.Valid(data) && !bytes.ContainsRune(data, 0) {
		return resource.File{Content: new(string(data))}
	}
	return resource.File{Binary: base64.StdEncoding.EncodeToString(data)}
}

// sources follows the files under files/, and who needs them.
type sources struct {
	files map[string]*source
	// mentions counts the settings that name each path in from.
	mentions map[string]int
	// unchecked holds the paths that may have to be read.
	unchecked map[string]bool
	// users holds the services that, when last resolved, mounted each path or something below it.
	users index[string, manifest.Key]
	uses  map[manifest.Key][]string
}

func newSources() sources {
	return sources{
		files: map[string]*source{}, mentions: map[string]int{}, unchecked: map[string]bool{},
		users: index[string, manifest.Key]{}, uses: map[manifest.Key][]string{},
	}
}

// mention adds 1 or -1 to the count of each path that a file names.
func (s *sources) mention(file *parsed, change int) {
	for _, f := range file.fragments() {
		for _, name := range f.sources {
			s.unchecked[name] = true
			if s.mentions[name] += change; s.mentions[name] == 0 {
				delete(s.mentions, name)
			}
		}
	}
}

// load reads the files that are named and not read yet. It returns how many there were.
func (s *sources) load() (reads int, err error) {
	var unread []*source
	for name := range s.unchecked {
		if file := s.files[name]; file != nil && !file.loaded && s.mentions[name] > 0 {
			unread = append(unread, file)
		}
	}
	s.unchecked = map[string]bool{}
	return len(unread), parallel.Each(len(unread), func(i int) error { return unread[i].load() })
}

// setUses replaces the paths that a service mounts.
func (s *sources) setUses(key manifest.Key, names []string) {
	for _, name := range s.uses[key] {
		for at := range withParents(name) {
			s.users.remove(at, key)
		}
	}
	delete(s.uses, key)
	for _, name := range names {
		s.uses[key] = names
		for at := range withParents(name) {
			s.users.add(at, key)
		}
	}
}

// withParents yields a relative path, and then each folder above it.
func withParents(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for name != "." && yield(name) {
			name = path.Dir(name)
		}
	}
}

// readSource returns a setting of files with its from replaced by that file's content.
func (d *draft) readSource(c contender, all map[string]*source) *setting {
	mount, ok := c.value.(resource.File)
	if !ok || mount.From == "" {
		return c.setting
	}
	d.sources = append(d.sources, mount.From)
	file := all[mount.From]
	if file == nil {
		d.fail(c.from.file, c.at, "%s", explainMissing(mount.From, all))
		return c.setting
	}
	if d.sourceSums = append(d.sourceSums, file.sum); file.complaint != "" {
		d.fail(c.from.file, c.at, "%s %s", quote(mount.From), file.complaint)
		return c.setting
	}
	content := file.content
	content.Executable = mount.Executable
	return &setting{slot: c.slot, key: c.key, value: content, at: c.at}
}

// explainMissing looks only at the path's own folders, since the service is resolved again only when those change.
func explainMissing(name string, all map[string]*source) string {
	for folder := range withParents(name) {
		if link := cmp.Or(all[folder], all[folder+"/"]); link != nil && link.file.Kind != Regular {
			return fmt.Sprintf("%s is %s, which is not followed: commit the real folder there", quote(folder), linkNames[link.file.Kind])
		}
	}
	return fmt.Sprintf("there is no file %s: add it, or correct from, which names one file by its path from the deployment root", quote(name))
}

// An index holds a set of values for each key. No set is empty.
type index[K, V comparable] map[K]map[V]bool

func (x index[K, V]) add(key K, value V) {
	if x[key] == nil {
		x[key] = map[V]bool{}
	}
	x[key][value] = true
}

func (x index[K, V]) remove(key K, value V) {
	if delete(x[key], value); len(x[key]) == 0 {
		delete(x, key)
	}
}
