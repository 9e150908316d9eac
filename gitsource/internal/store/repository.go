package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

// Repository reads a repository that Git keeps, and never writes to it. Git may
// add to it or repack it meanwhile.
type Repository struct {
	gitDir    string // holds HEAD
	commonDir string // holds the rest; it differs in a linked worktree
	cache     *Cache

	mu         sync.RWMutex
	objectDirs []string // its own, then those that it borrows from
	packs      map[string]*indexedPack
}

// ErrNotRepository means that a folder is neither a checkout nor a bare repository.
var ErrNotRepository = errors.New("not a Git repository")

// OpenRepository opens a bare repository, or the top folder of a checkout.
func OpenRepository(dir string, cache *Cache) (*Repository, error) {
	gitDir := filepath.Join(dir, ".git")
	if link, err := os.ReadFile(gitDir); err == nil {
		gitDir = relativeTo(dir, strings.TrimPrefix(string(link), "gitdir:"))
	} else if _, err := os.Stat(gitDir); err != nil {
		gitDir = dir
	}
	r := &Repository{gitDir: gitDir, commonDir: gitDir, cache: cache}
	if link, err := os.ReadFile(filepath.Join(gitDir, "commondir")); err == nil {
		r.commonDir = relativeTo(gitDir, string(link))
	}
	if err := r.checkExtensions(); err != nil {
		return nil, err
	}
	if err := r.Refresh(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func relativeTo(dir, path string) string {
	if path = strings.TrimSpace(path); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// Refresh checks that the repository is still there, opens new packs, and lets go of those that Git has deleted.
func (r *Repository) Refresh() error {
	for _, path := range []string{filepath.Join(r.gitDir, "HEAD"), filepath.Join(r.commonDir, "objects")} {
		if _, err := os.Stat(path); absent(err) {
			return ErrNotRepository
		} else if err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.objectDirs = objectDirs(filepath.Join(r.commonDir, "objects"))
	packs := map[string]*indexedPack{}
	var failure error
	for _, dir := range r.objectDirs {
		files, err := os.ReadDir(filepath.Join(dir, "pack"))
		if err != nil && !absent(err) {
			failure = err
		}
		for _, file := range files {
			name, ok := strings.CutSuffix(filepath.Join(dir, "pack", file.Name()), ".idx")
			if !ok || strings.HasPrefix(file.Name(), ".") {
				continue
			}
			if p := r.packs[name]; p != nil {
				packs[name] = p
				delete(r.packs, name)
			} else if p, err := openIndexedPack(name, r.cache); err == nil {
				packs[name] = p
			} else if !absent(err) {
				failure = fmt.Errorf("%s.idx: %w", name, err)
			}
		}
	}
	r.closePacks()
	r.packs = packs
	return failure
}

func objectDirs(own string) []string {
	const most = 64
	dirs := []string{own}
	for i := 0; i < min(len(dirs), most); i++ {
		alternates, _ := os.ReadFile(filepath.Join(dirs[i], "info", "alternates")) // most have none
		for line := range strings.Lines(string(alternates)) {
			if dir := relativeTo(dirs[i], line); line[0] != '#' && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// Close closes the repository's files.
func (r *Repository) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closePacks()
}

func (r *Repository) closePacks() {
	for _, p := range r.packs {
		p.close()
	}
	r.packs = nil
}

// Read implements [Objects].
func (r *Repository) Read(h Hash) (o Object, err error) {
	err = r.visit(h, func(p *pack, offset int64) (err error) {
		var ok bool
		if o, ok = p.cached(h); !ok {
			o, err = p.read(h, offset)
		}
		return err
	}, func(d *decoder, kind plumbing.ObjectType, size int64) error {
		if size > MaxObjectSize {
			return ErrTooLarge
		}
		c := &content{data: make([]byte, 0, size)}
		if err := d.unpack(c, size, nil); err != nil {
			return err
		}
		o = Object{kind, c.data}
		return o.check(h)
	})
	return o, err
}

// Size implements [Objects].
func (r *Repository) Size(h Hash) (size int64, err error) {
	err = r.visit(h, func(p *pack, offset int64) (err error) {
		size, err = p.size(offset)
		return err
	}, func(_ *decoder, _ plumbing.ObjectType, looseSize int64) error {
		size = looseSize
		return nil
	})
	return size, err
}

type (
	packedVisitor func(p *pack, offset int64) error
	looseVisitor  func(d *decoder, kind plumbing.ObjectType, size int64) error
)

// visit finds an object. It looks twice, since a repack may move it in between.
func (r *Repository) visit(h Hash, packed packedVisitor, loose looseVisitor) error {
	if err := r.visitOnce(h, packed, loose); !errors.Is(err, ErrMissing) {
		return err
	}
	if err := r.Refresh(); err != nil {
		return err
	}
	return r.visitOnce(h, packed, loose)
}

func (r *Repository) visitOnce(h Hash, packed packedVisitor, loose looseVisitor) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, p := range r.packs {
		if offset, err := p.locate(h); err == nil {
			return packed(&p.pack, offset)
		} else if !errors.Is(err, ErrMissing) {
			return err
		}
	}
	name := h.String()
	for _, dir := range r.objectDirs {
		if err := visitLoose(filepath.Join(dir, name[:2], name[2:]), loose); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return ErrMissing
}

func visitLoose(path string, visit looseVisitor) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	d.seek(file, 0)
	if err := d.inflate(d.packed); err != nil {
		return err
	}
	header, err := d.inflated.ReadSlice(0)
	if err != nil {
		return err
	}
	kindText, sizeText, _ := strings.Cut(string(header[:len(header)-1]), " ")
	kind, kindErr := plumbing.ParseObjectType(kindText)
	size, sizeErr := strconv.ParseUint(sizeText, 10, 63)
	if kindErr != nil || sizeErr != nil {
		return errors.New("its header is damaged")
	}
	return visit(d, kind, int64(size))
}

// Expand implements [Objects].
func (r *Repository) Expand(prefix string) (hashes []Hash, err error) {
	if err := r.Refresh(); err != nil {
		return nil, err
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, p := range r.packs {
		more, err := p.names.expand(prefix)
		if err != nil {
			return nil, err
		}
		hashes = append(hashes, more...)
	}
	for _, dir := range r.objectDirs {
		files, err := os.ReadDir(filepath.Join(dir, prefix[:2]))
		if err != nil && !absent(err) {
			return nil, err
		}
		for _, file := range files {
			if name := prefix[:2] + file.Name(); strings.HasPrefix(name, prefix) && plumbing.IsHash(name) {
				hashes = append(hashes, plumbing.NewHash(name))
			}
		}
	}
	return hashes, nil
}

// indexedPack is a pack with Git's own index, version 2: a header, 256 running counts, and
// then a column each of hashes, CRCs, 4-byte offsets, and the offsets that need 8 bytes.
type indexedPack struct {
	pack
	names table
}

func openIndexedPack(name string, cache *Cache) (_ *indexedPack, err error) {
	p := &indexedPack{pack: pack{cache: cache}}
	p.locate = p.offsetOf
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	if p.file, err = os.Open(name + ".pack"); err != nil {
		return nil, err
	}
	if p.names.file, err = os.Open(name + ".idx"); err != nil {
		return nil, err
	}
	header := make([]byte, 8+256*4)
	if _, err := p.names.file.ReadAt(header, 0); err != nil || !bytes.HasPrefix(header, []byte("\xfftOc\x00\x00\x00\x02")) {
		return nil, errors.New("not a pack index of version 2")
	}
	p.names.start, p.names.rowSize = int64(len(header)), hashSize
	p.names.count = int64(binary.BigEndian.Uint32(header[len(header)-4:]))
	return p, nil
}

func (p *indexedPack) offsetOf(h Hash) (int64, error) {
	position, row, err := p.names.seek(h)
	if err != nil {
		return 0, err
	} else if row == nil {
		return 0, ErrMissing
	}
	const isLong = 1 << 31
	offsets := p.names.start + p.names.count*int64(hashSize+4)
	var field [8]byte
	_, err = p.names.file.ReadAt(field[:4], offsets+position*4)
	short := int64(binary.BigEndian.Uint32(field[:]))
	if err != nil || short < isLong {
		return short, err
	}
	_, err = p.names.file.ReadAt(field[:], offsets+p.names.count*4+(short-isLong)*8)
	return int64(binary.BigEndian.Uint64(field[:]) &^ (1 << 63)), err
}

func (p *indexedPack) close() {
	_, _ = p.file.Close(), p.names.file.Close() // they were only read
}
