package gitsource

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/helper/chroot"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// repository reads a bare repository or a checkout through go-git's storage.
type repository struct {
	// mu guards the rest: that storage changes its own maps even when it only reads.
	mu       sync.Mutex
	dir      string
	storages []*filesystem.Storage // its own, then those that it borrows objects from
	packs    []plumbing.Hash       // those that were there when the storages were opened
}

var storageOptions = filesystem.Options{MaxOpenDescriptors: 32, LargeObjectThreshold: maxObjectSize}

// refresh opens the repository, or opens it again if Git has changed its packs.
func (r *repository) refresh() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	gitDir := r.dir
	if _, err := os.Stat(filepath.Join(r.dir, ".git")); err == nil {
		gitDir = linkedDir(r.dir, ".git", filepath.Join(r.dir, ".git"))
	}
	commonDir := linkedDir(gitDir, "commondir", gitDir) // it differs in a linked worktree
	if err := checkFormat(gitDir, commonDir); err != nil {
		return err
	}
	objects := cache.NewObjectLRU(16 * cache.MiByte) // with less, a long history rebuilds the same chains of deltas again and again
	own := dotgit.NewRepositoryFilesystem(filesIn(gitDir), filesIn(commonDir))
	storages := []*filesystem.Storage{filesystem.NewStorageWithOptions(own, objects, storageOptions)}
	for _, dir := range alternates(filepath.Join(commonDir, "objects")) {
		storages = append(storages, filesystem.NewStorageWithOptions(filesIn(filepath.Dir(dir)), objects, storageOptions))
	}
	var packs []plumbing.Hash
	for _, storage := range storages {
		more, _ := storage.ObjectPacks() // a failure shows again below
		packs = append(packs, more...)
	}
	if len(storages) == len(r.storages) && slices.Equal(packs, r.packs) {
		return nil
	}
	// A lookup loads the indexes. After it, a pack that is deleted gives an error and not an absence.
	for _, storage := range storages {
		if err := storage.HasEncodedObject(plumbing.ZeroHash); !errors.Is(err, plumbing.ErrObjectNotFound) {
			return fmt.Errorf("read the packs' indexes: %w", err)
		}
	}
	r.closeFiles()
	r.storages, r.packs = storages, packs
	return nil
}

// linkedDir returns the folder that a file in dir names, or otherwise if there is no such file.
func linkedDir(dir, file, otherwise string) string {
	if link, err := os.ReadFile(filepath.Join(dir, file)); err == nil {
		return relativeTo(dir, strings.TrimPrefix(string(link), "gitdir:"))
	}
	return otherwise
}

func relativeTo(dir, path string) string {
	if path = strings.TrimSpace(path); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// checkFormat refuses what go-git would take for an empty repository.
func checkFormat(gitDir, commonDir string) error {
	for _, path := range []string{filepath.Join(gitDir, "HEAD"), filepath.Join(commonDir, "objects")} {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrPermission) {
			return err
		} else if err != nil {
			return fmt.Errorf("%w: not a Git repository", ErrNotFound)
		}
	}
	config, _ := os.ReadFile(filepath.Join(commonDir, "config")) // without one, there are no extensions
	if setting := unsupportedFormat.Find(config); setting != nil {
		return fmt.Errorf("the repository has extensions.%s, which is not supported", bytes.TrimSpace(setting))
	}
	return nil
}

var unsupportedFormat = regexp.MustCompile(`(?im)^\s*(objectformat\s*=\s*sha256|refstorage\s*=\s*reftable)`)

// alternates returns the folders that a folder of objects borrows from, directly or not.
// go-git's own support would load their indexes again for every object.
func alternates(own string) []string {
	const most = 64
	dirs := []string{own}
	for i := 0; i < min(len(dirs), most); i++ {
		list, _ := os.ReadFile(filepath.Join(dirs[i], "info", "alternates")) // most have none
		for line := range strings.Lines(string(list)) {
			if dir := relativeTo(dirs[i], line); line[0] != '#' && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs[1:]
}

// closeFiles needs mu, or the only use of the repository.
func (r *repository) closeFiles() {
	for _, storage := range r.storages {
		_ = storage.Close() // they were only read
	}
}

// visit finds an object, and uses it under the lock.
func (r *repository) visit(h plumbing.Hash, use func(plumbing.EncodedObject) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, storage := range r.storages {
		// go-git also says "not found" of an object whose pack is cut off, so the index has to agree.
		if o, err := storage.EncodedObject(plumbing.AnyObject, h); err == nil {
			return use(o)
		} else if !errors.Is(storage.HasEncodedObject(h), plumbing.ErrObjectNotFound) {
			return err
		}
	}
	return errMissing
}

// hashesWithPrefix returns those of all objects that start with some bytes.
func (r *repository) hashesWithPrefix(prefix []byte) (hashes []plumbing.Hash, failed error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, storage := range r.storages {
		more, err := storage.HashesWithPrefix(prefix)
		hashes, failed = append(hashes, more...), cmp.Or(failed, err)
	}
	return hashes, failed
}

// own returns the repository's own storage, once refresh has succeeded. Its refs need no lock.
func (r *repository) own() *filesystem.Storage {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.storages[0]
}

// ref returns what a full ref name or HEAD points to, or the zero hash if there is no such ref.
func (r *repository) ref(name string) (plumbing.Hash, error) {
	ref, err := storer.ResolveReference(r.own(), plumbing.ReferenceName(name))
	// For a ref whose file a crash has emptied, go-git gives the older value in packed-refs.
	file, notLoose := r.own().Filesystem().Stat(name)
	switch emptied := notLoose == nil && !file.IsDir() && file.Size() == 0; {
	case emptied, err == nil && ref.Hash().IsZero():
		return plumbing.ZeroHash, fmt.Errorf("the ref %s is damaged", name)
	case err == nil:
		return ref.Hash(), nil
	case errors.Is(err, plumbing.ErrReferenceNotFound), errors.Is(err, dotgit.ErrReferenceNameEscape):
		return plumbing.ZeroHash, nil
	}
	return plumbing.ZeroHash, err
}

// refs returns every ref by its full name.
func (r *repository) refs() (map[string]plumbing.Hash, error) {
	if err := r.refresh(); err != nil {
		return nil, err
	}
	all, err := r.own().IterReferences()
	if err != nil {
		return nil, err
	}
	refs := map[string]plumbing.Hash{}
	return refs, all.ForEach(func(ref *plumbing.Reference) error {
		refs[ref.Name().String()] = ref.Hash()
		return nil
	})
}

func filesIn(dir string) billy.Filesystem {
	return chroot.New(gitFiles{osfs.Default, &sync.Map{}}, dir)
}

// gitFiles shows go-git each pack under the only name that it accepts, pack-CHECKSUM. JGit and "git maintenance" choose others.
type gitFiles struct {
	plainFiles
	packs *sync.Map // each one's real path, by the one that is shown; both without the extension
}

// plainFiles lacks billy's methods for symbolic links, with which go-git would refuse one that leaves the repository.
type plainFiles interface {
	billy.Basic
	billy.Dir
	billy.TempFile
}

var packPath = regexp.MustCompile(`^(.*objects.pack.(?:pack|loose)-(\w+))\.pack$`)

func (g gitFiles) ReadDir(dir string) ([]fs.FileInfo, error) {
	files, err := g.plainFiles.ReadDir(dir)
	for i, file := range files {
		if parts := packPath.FindStringSubmatch(filepath.Join(dir, file.Name())); parts != nil {
			sum := plumbing.NewHash(parts[2]) // it stays if the pack cannot be read, which go-git then finds too
			pack, _ := os.Open(parts[0])
			end, _ := pack.Seek(0, io.SeekEnd)
			_, _ = pack.ReadAt(sum[:], end-int64(len(sum)))
			files[i], _ = renamedPack{file, "pack-" + sum.String() + ".pack"}, pack.Close()
			g.packs.Store(filepath.Join(dir, "pack-"+sum.String()), parts[1])
		}
	}
	return files, err
}

func (g gitFiles) Open(path string) (billy.File, error) {
	if actual, isPack := g.packs.Load(strings.TrimSuffix(path, filepath.Ext(path))); isPack {
		path = actual.(string) + filepath.Ext(path)
	}
	return g.plainFiles.Open(path)
}

type renamedPack struct {
	fs.FileInfo
	name string
}

func (p renamedPack) Name() string { return p.name }

// maxObjectSize is the size of the largest object that can be read. Any can be stored.
const maxObjectSize = 64 << 20

var (
	errMissing  = errors.New("no such object")
	errTooLarge = fmt.Errorf("%w: the object is larger than %d MiB", ErrUnreadable, maxObjectSize>>20)
	errClosed   = errors.New("the source is closed")
)

type gitObject struct {
	kind plumbing.ObjectType
	data []byte
}

// object reads an object, and checks it against its hash.
func (s *Source) object(h plumbing.Hash) (o gitObject, err error) {
	s.reads.Add(1)
	err = s.visit(h, func(found plumbing.EncodedObject) (err error) {
		o, err = load(found, h)
		return err
	})
	if err != nil {
		return gitObject{}, fmt.Errorf("object %s: %w", h, err)
	}
	return o, nil
}

func load(found plumbing.EncodedObject, want plumbing.Hash) (gitObject, error) {
	// Of a commit that is too large the start will do, or else no later commit could be reached.
	if found.Size() > maxObjectSize && found.Type() != plumbing.CommitObject {
		return gitObject{}, errTooLarge
	}
	content, err := found.Reader()
	if err != nil {
		return gitObject{}, err
	}
	defer content.Close()
	o, got := gitObject{found.Type(), make([]byte, min(found.Size(), maxObjectSize))}, found.Hash()
	_, err = io.ReadFull(content, o.data)
	// An object in memory has hashed itself already. One that is read on demand only repeats the index.
	if _, inMemory := found.(*plumbing.MemoryObject); !inMemory && err == nil {
		hasher := plumbing.NewHasher(o.kind, found.Size())
		_, err = io.Copy(hasher, io.MultiReader(bytes.NewReader(o.data), content))
		got = hasher.Sum()
	}
	if err == nil && got != want {
		err = errors.New("its content does not match its hash")
	}
	return o, err
}

// visit finds an object in the local repository, or in the branch's clone and then the others.
func (s *Source) visit(h plumbing.Hash, use func(plumbing.EncodedObject) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.ctx.Err() != nil {
		return errClosed
	}
	if s.remote == nil {
		if s.main.visit(h, use) == nil {
			return nil
		} else if err := s.main.refresh(); err != nil { // a repack may have moved the object
			return err
		}
		return s.main.visit(h, use)
	}
	for _, c := range s.clones() {
		if err := c.visit(h, use); err == nil || errors.Is(err, errTooLarge) {
			return err
		} else if !errors.Is(err, errMissing) || c.damaged.Load() {
			c.damaged.Store(true)
			return fmt.Errorf("the clone is damaged, and the next fetch replaces it: %s", err.Error()) // it must not match errMissing
		}
	}
	return errMissing
}

// omitted reports whether the error from looking up a file says that the server left it out for its size.
func (s *Source) omitted(err error) bool { return errors.Is(err, errMissing) && s.filtered.Load() }

// referred passes on the error from reading an object that another refers to. If that one is missing, something is damaged.
func (s *Source) referred(err error) error {
	if !errors.Is(err, errMissing) {
		return err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.main.damaged.Store(true)
	return fmt.Errorf("%w; the repository is damaged or a partial clone", err)
}
