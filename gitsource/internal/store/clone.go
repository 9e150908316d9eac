package store

import (
	"bufio"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Clone holds fetched objects in three files, however many fetches there have been:
//
//	objects.pack  every pack that was received, one after another
//	objects.idx   sorted records of where objects lie
//	objects.log   records not yet in the index; after each fetch's, a mark
//
// A fetch appends to the pack and the log, and counts from its mark on. Nothing is synced:
// a clone is only a cache, and whatever a crash spoils fails a checksum.
//
// Reads are safe at any time before Close. Only one goroutine may write at a time.
type Clone struct {
	dir     string
	pack    *pack
	log     *os.File
	damaged atomic.Bool

	mu      sync.RWMutex
	index   *table
	recent  map[Hash]record // the log's records
	mark    mark
	logSize int64
}

// mark is the state of a clone after a fetch.
type mark struct {
	tip       Hash
	packSize  int64
	firstSize int64 // packSize after the first fetch
}

// record stores a mark as a record with a negative offset.
func (m mark) record() record { return record{m.tip, -m.packSize, m.firstSize} }

const (
	packName  = "objects.pack"
	indexName = "objects.idx"
	logName   = "objects.log"

	// maxLog is how many records may wait in the log, and so in memory.
	maxLog = 4096
)

// CreateClone makes an empty clone in a new folder under parent, named by a pattern of os.MkdirTemp.
func CreateClone(parent, pattern string, cache *Cache) (*Clone, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, pattern)
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, packName), nil, 0o600),
		os.WriteFile(filepath.Join(dir, logName), nil, 0o600),
		os.WriteFile(filepath.Join(dir, indexName), record{offset: cloneFormat}.appendTo(nil), 0o600),
	)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return OpenClone(dir, cache)
}

// OpenClone opens the clone in dir as of its last finished fetch.
func OpenClone(dir string, cache *Cache) (*Clone, error) {
	c := &Clone{dir: dir, recent: map[Hash]record{}, index: &table{}}
	c.pack = &pack{cache: cache, tempDir: dir, locate: func(h Hash) (int64, error) {
		r, err := c.find(h)
		return r.offset, err
	}}
	if err := c.load(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Clone) load() (err error) {
	for name, file := range map[string]**os.File{packName: &c.pack.file, logName: &c.log, indexName: &c.index.file} {
		if *file, err = os.OpenFile(filepath.Join(c.dir, name), os.O_RDWR, 0); err != nil {
			return err
		}
	}
	index, err := openIndex(c.index.file)
	if err != nil {
		return err
	}
	c.index = index
	if err := c.replayLog(); err != nil {
		return err
	}
	// An index with no mark is from a crash in between, and may point beyond what is kept.
	if !c.Sound() || c.mark.packSize == 0 && index.count > 0 {
		return errBadIndex
	}
	// Nothing is synced, so a power cut may also keep a new mark and lose its index.
	if _, err := c.find(c.mark.tip); err != nil && !c.mark.tip.IsZero() {
		return errBadIndex
	}
	leftovers, _ := filepath.Glob(filepath.Join(c.dir, spillPattern)) // the pattern is sound
	for _, path := range leftovers {
		_ = os.Remove(path) // it only wastes space
	}
	return c.dropUnfinished()
}

func (c *Clone) replayLog() error {
	var fetched []record
	for in := bufio.NewReader(c.log); ; {
		switch r, err := readRecord(in); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case r.offset >= 0:
			fetched = append(fetched, r)
		default:
			c.remember(fetched, mark{r.hash, -r.offset, r.size})
			fetched = fetched[:0]
		}
	}
}

func (c *Clone) remember(records []record, m mark) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range records {
		if _, known := c.recent[r.hash]; !known {
			c.recent[r.hash] = r
		}
	}
	c.mark = m
	c.logSize += int64((len(records) + 1) * recordSize)
}

func (c *Clone) dropUnfinished() error {
	return errors.Join(c.pack.file.Truncate(c.mark.packSize), c.log.Truncate(c.logSize))
}

// Receive stores a pack that needs no object from outside itself to be unpacked, and sets
// the tip, which must then be present. If it fails, the clone is as it was.
func (c *Clone) Receive(ctx context.Context, in io.Reader, tip Hash, limits Limits) error {
	records, end, err := receive(ctx, c.pack, c.mark.packSize, in, limits)
	if err == nil && !slices.ContainsFunc(records, func(r record) bool { return r.hash == tip }) {
		err = errors.New("the pack lacks the commit that was asked for")
	}
	if err == nil {
		m := mark{tip, end, c.mark.firstSize}
		if m.firstSize == 0 {
			m.firstSize = end
		}
		if len(records) > maxLog {
			err = c.reindex(records, m)
		} else {
			err = c.appendLog(records, m)
		}
	}
	if err != nil && c.dropUnfinished() != nil {
		c.Condemn()
	}
	return err
}

// SetTip moves the tip to a commit that the clone already has.
func (c *Clone) SetTip(tip Hash) error {
	return c.appendLog(nil, mark{tip, c.mark.packSize, c.mark.firstSize})
}

func (c *Clone) appendLog(records []record, m mark) error {
	rows := make([]byte, 0, (len(records)+1)*recordSize)
	for _, r := range records {
		rows = r.appendTo(rows)
	}
	if _, err := c.log.WriteAt(m.record().appendTo(rows), c.logSize); err != nil {
		return err
	}
	c.remember(records, m)
	return nil
}

// Untidy reports whether Tidy is due.
func (c *Clone) Untidy() bool { return c.logSize > int64(maxLog*recordSize) }

// Tidy moves the log's records into the index. It is a write, and does not delay reads.
func (c *Clone) Tidy() error { return c.reindex(nil, c.mark) }

func (c *Clone) reindex(records []record, m mark) error {
	file, err := os.CreateTemp(c.dir, spillPattern)
	if err != nil {
		return err
	}
	index, err := writeIndex(file, c.index, slices.AppendSeq(records, maps.Values(c.recent)))
	if err != nil {
		(&content{file: file}).release()
		if errors.Is(err, errBadIndex) {
			c.Condemn()
		}
		return err
	}
	// The old mark goes first, so that it is never found beside the new index.
	err = c.log.Truncate(0)
	if err == nil {
		err = os.Rename(file.Name(), filepath.Join(c.dir, indexName))
	}
	c.mu.Lock()
	_ = c.index.file.Close() // it was only read
	c.index, c.recent, c.mark, c.logSize = index, map[Hash]record{}, m, 0
	c.mu.Unlock()
	if err == nil {
		err = c.appendLog(nil, m)
	}
	if err != nil {
		c.Condemn()
	}
	return err
}

// Tip returns the commit of the last fetch, or the zero hash.
func (c *Clone) Tip() Hash {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.mark.tip
}

// Growth returns the size of the pack file after the first fetch, and now.
func (c *Clone) Growth() (first, now int64) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.mark.firstSize, c.mark.packSize
}

// Condemn notes that the clone is damaged.
func (c *Clone) Condemn() { c.damaged.Store(true) }

// Sound reports whether no read has met damage, and the files are still there and whole.
func (c *Clone) Sound() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	whole := func(name string, file *os.File, size int64) bool {
		named, err := os.Stat(filepath.Join(c.dir, name))
		opened, openedErr := file.Stat()
		return err == nil && openedErr == nil && os.SameFile(named, opened) && named.Size() >= size
	}
	return !c.damaged.Load() &&
		whole(packName, c.pack.file, c.mark.packSize) &&
		whole(logName, c.log, c.logSize) &&
		whole(indexName, c.index.file, (c.index.count+1)*int64(recordSize))
}

func (c *Clone) find(h Hash) (record, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	_, row, err := c.index.seek(h)
	if err != nil {
		c.Condemn()
		return record{}, err
	}
	if row != nil {
		return decodeRecord(row), nil
	}
	if r, ok := c.recent[h]; ok {
		return r, nil
	}
	return record{}, ErrMissing
}

// Read implements [Objects]. Damage condemns the clone.
func (c *Clone) Read(h Hash) (Object, error) {
	if o, ok := c.pack.cached(h); ok {
		return o, nil
	}
	r, err := c.find(h)
	if err != nil {
		return Object{}, err
	}
	if r.size > MaxObjectSize {
		return Object{}, ErrTooLarge
	}
	o, err := c.pack.read(h, r.offset)
	if errors.Is(err, ErrTooLarge) { // the index knows better
		err = errors.New("its header is damaged")
	}
	if err != nil {
		c.Condemn()
	}
	return o, err
}

// Size implements [Objects].
func (c *Clone) Size(h Hash) (int64, error) {
	r, err := c.find(h)
	return r.size, err
}

// Expand implements [Objects].
func (c *Clone) Expand(prefix string) ([]Hash, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	hashes, err := c.index.expand(prefix)
	for h := range c.recent {
		if strings.HasPrefix(h.String(), prefix) {
			hashes = append(hashes, h)
		}
	}
	return hashes, err
}

// Close closes the files. A failure could at worst spoil the cache, which the next read would notice.
func (c *Clone) Close() {
	for _, file := range []*os.File{c.pack.file, c.log, c.index.file} {
		_ = file.Close()
	}
}

// Remove closes the clone and deletes it. What cannot be deleted only wastes space.
func (c *Clone) Remove() {
	c.Close()
	_ = os.RemoveAll(c.dir)
}
