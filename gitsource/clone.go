package gitsource

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// clone is a bare repository that holds one ref. The zero value holds nothing. One goroutine may write to it
// while others read. Nothing is synced: what a crash spoils fails a checksum, and the inventory shows what it lost.
type clone struct {
	repository
	inventory inventory
	damaged   atomic.Bool
	target    plumbing.Hash // of a ref other than the branch; the branch may hold it
}

// inventory is stored in the clone after each fetch. Without it, the files of a
// pack that a crash lost would pass for large ones that the server left out.
type inventory struct {
	Packs             int
	Bytes, FirstBytes int64 // of all packs, and of the first
	OmitsOver         int64 // the size above which the server has left files out, or 0
}

const (
	packDir       = "objects/pack"
	inventoryFile = "sorsa-inventory.json"
	// cloneConfig tells Git that a pack with a .promisor file may refer to files that it lacks.
	cloneConfig = "[core]\n\trepositoryformatversion = 0\n\tbare = true\n[remote \"origin\"]\n\tpromisor = true\n"
)

// createClone makes an empty clone in a new subfolder of parent, whose name starts with prefix.
func createClone(parent, prefix, ref string) (c *clone, err error) {
	c = &clone{}
	if err = os.MkdirAll(parent, 0o700); err == nil {
		c.dir, err = os.MkdirTemp(parent, prefix)
	}
	if err != nil {
		return c, err
	}
	return c, cmp.Or(dotgit.New(filesIn(c.dir)).Initialize(), c.write("HEAD", "ref: "+ref+"\n"), c.write("config", cloneConfig), c.refresh())
}

func (c *clone) write(file, content string) error {
	return os.WriteFile(filepath.Join(c.dir, file), []byte(content), 0o600)
}

// openClone returns the clone in dir, or an empty one if that is incomplete or was filtered by another size.
func openClone(dir string, maxFileSize int64) *clone {
	c := &clone{repository: repository{dir: dir}}
	c.removeUnfinished()
	text, _ := os.ReadFile(filepath.Join(dir, inventoryFile)) // if it is unreadable, it is not JSON either
	complete := json.Unmarshal(text, &c.inventory) == nil && c.refresh() == nil && len(c.packs) == c.inventory.Packs
	if !complete || cmp.Or(c.inventory.OmitsOver, maxFileSize) != maxFileSize {
		return &clone{}
	}
	return c
}

// moveTo replaces the clone in dir by this one. No one may read either meanwhile.
func (c *clone) moveTo(dir string) error {
	_ = os.Remove(filepath.Join(dir, inventoryFile)) // it goes first and comes last, so that a half-moved clone has none
	for _, name := range []string{"objects", "refs", "HEAD", "config", inventoryFile} {
		if err := cmp.Or(os.RemoveAll(filepath.Join(dir, name)), os.Rename(filepath.Join(c.dir, name), filepath.Join(dir, name))); err != nil {
			return err
		}
	}
	c.remove()
	c.dir, c.storages = dir, nil
	return c.refresh()
}

// remove deletes a clone that no one reads. What cannot be deleted only wastes space.
func (c *clone) remove() {
	c.closeFiles()
	_ = os.RemoveAll(c.dir)
}

// has reports whether the clone holds an object, and it can be read.
func (c *clone) has(h plumbing.Hash) bool {
	return c.visit(h, func(plumbing.EncodedObject) error { return nil }) == nil
}

// tip returns the commit of the last fetch, or the zero hash if the clone is empty or damaged.
func (c *clone) tip(ref string) plumbing.Hash {
	if c.dir != "" && !c.damaged.Load() {
		if h, _ := c.ref(ref); c.has(h) {
			return h
		}
	}
	return plumbing.ZeroHash
}

// addPack has go-git store and index a pack, from which files larger than omitsOver are missing if that is not 0.
func (c *clone) addPack(ctx context.Context, pack io.Reader, omitsOver int64) error {
	c.mu.Lock()
	w, err := c.storages[0].PackfileWriter()
	c.mu.Unlock()
	if err != nil {
		return err
	}
	// Close finishes the index, which is slow, and then notifies the storage. Only that last step
	// needs the lock, and only a pack that was saved should reach it, so it is taken out and done below.
	var name plumbing.Hash
	var index *idxfile.Writer
	writer := w.(*dotgit.PackWriter)
	notify := writer.Notify
	writer.Notify = func(h plumbing.Hash, w *idxfile.Writer) { name, index = h, w }

	defer context.AfterFunc(ctx, c.removeUnfinished)() // indexing takes no context, but stops when its file is emptied
	size, copyErr := io.Copy(writer, pack)
	if err := writer.Close(); err != nil || name.IsZero() { // go-git accepts a pack that ends just before its checksum
		c.removeUnfinished()
		return cmp.Or(copyErr, err, io.ErrUnexpectedEOF)
	}
	c.mu.Lock()
	notify(name, index)
	c.mu.Unlock()

	was := c.inventory
	c.inventory = inventory{was.Packs + 1, was.Bytes + size, cmp.Or(was.FirstBytes, size), max(was.OmitsOver, omitsOver)}
	if c.inventory.OmitsOver > 0 {
		err = c.write(filepath.Join(packDir, "pack-"+name.String()+".promisor"), "")
	}
	text, _ := json.Marshal(c.inventory) // it holds only numbers
	return cmp.Or(err, c.write(inventoryFile, string(text)))
}

// removeUnfinished deletes what a failed pack leaves. It empties each file first, since go-git leaves it open.
func (c *clone) removeUnfinished() {
	entries, _ := os.ReadDir(filepath.Join(c.dir, packDir)) // what stays only wastes space
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, "tmp_pack_") || strings.Contains(name, plumbing.ZeroHash.String()) {
			path := filepath.Join(c.dir, packDir, name)
			_, _ = os.Truncate(path, 0), os.Remove(path)
		}
	}
}

// packLimits bound a pack from someone who is not trusted.
type packLimits struct {
	objects   int64
	bytes     int64 // of the pack, and separately of its objects once unpacked
	structure int64 // bytes of commits and trees, which a reader has no way to skip
	deltaWork int64 // the cost of reading each delta once: the sum, over them all, of the bases under each
}

var pullRequestLimits = packLimits{objects: 200_000, bytes: 512 << 20, structure: 32 << 20, deltaWork: 8 << 30}

// check reads a pack to its end, or until it passes a limit. It applies no
// delta: each states the size of its result, and go-git later holds it to that.
func (l packLimits) check(pack io.Reader) error {
	type cost struct {
		isFile bool
		bases  int64
	}
	scanner, byOffset := packfile.NewScanner(pack), map[int64]cost{}
	_, count, err := scanner.Header()
	if int64(count) > l.objects {
		return fmt.Errorf("it brings more than %d objects", l.objects)
	}
	var unpacked, structure, work int64
	for ; count > 0 && err == nil; count-- {
		header, headerErr := scanner.NextObjectHeader()
		if headerErr != nil {
			return headerErr
		} else if err := cmp.Or(within(max(header.Offset, header.Length), l.bytes, "data"), fitsInMemory(header.Length)); err != nil {
			return err
		}
		object, size := cost{isFile: header.Type == plumbing.BlobObject}, header.Length
		if header.Type.IsDelta() {
			// A delta that names its base by hash, which servers avoid, counts as a tree on one base.
			object = byOffset[header.OffsetReference]
			var delta bytes.Buffer
			_, _, err = scanner.NextObject(&delta)
			baseSize, _ := binary.ReadUvarint(&delta) // go-git refuses a malformed delta
			resultSize, _ := binary.ReadUvarint(&delta)
			object.bases += int64(min(baseSize, uint64(l.bytes)))
			size = max(size, int64(min(resultSize, uint64(l.bytes)+1)))
		} else {
			_, _, err = scanner.NextObject(io.Discard)
		}
		if byOffset[header.Offset] = object; !object.isFile {
			structure += size
		}
		unpacked, work = unpacked+size, work+object.bases
		err = cmp.Or(err, fitsInMemory(size), within(unpacked, l.bytes, "data"),
			within(structure, l.structure, "commits and trees"), within(work, l.deltaWork, "work in chains of deltas"))
	}
	if err == nil {
		_, err = scanner.Checksum()
	}
	return err
}

// fitsInMemory keeps a stranger's large file, which go-git holds whole to index it, from exhausting the control plane.
func fitsInMemory(size int64) error { return within(size, 100<<20, "data in one object") }

func within(size, limit int64, of string) error {
	if size > limit {
		return fmt.Errorf("it brings more than %d MiB of %s", limit>>20, of)
	}
	return nil
}
