package store

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	// maxChain is above the longest chain of deltas that Git makes, which is 4,095.
	maxChain = 5000
	// memoryBudget is how much is held in memory only to serve as the base of a delta.
	memoryBudget = 16 << 20
)

var errLongChain = errors.New("chain of deltas is too long")

// pack reads objects from a file of pack entries.
type pack struct {
	file    *os.File
	cache   *Cache
	tempDir string
	locate  func(Hash) (offset int64, err error)
}

// cached returns an object that read has lately returned.
func (p *pack) cached(hash Hash) (Object, bool) { return p.cache.get(place{pack: p, hash: hash}) }

func (p *pack) read(hash Hash, offset int64) (Object, error) {
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	d.block.reset(p.file)
	chain, kind, base, err := p.chain(d, offset)
	if err != nil {
		return Object{}, err
	}
	defer func() { base.release() }()
	for _, link := range slices.Backward(chain) {
		next, err := p.unpack(d, link, base, link == offset)
		if err != nil {
			return Object{}, err
		}
		base.release()
		if base = next; base.file == nil && link != offset {
			p.cache.put(place{pack: p, offset: link}, Object{kind, base.data})
		}
	}
	o := Object{kind, base.data}
	if err := o.check(hash); err != nil {
		return Object{}, err
	}
	if kind != plumbing.BlobObject { // a file is read once, and a tree or a commit again for its successor
		p.cache.put(place{pack: p, hash: hash}, o)
	}
	return o, nil
}

// chain follows deltas back from an offset, to a whole object or one that is cached.
// It returns the entries to unpack, last first, and the cached object if there is one.
func (p *pack) chain(d *decoder, offset int64) (links []int64, kind plumbing.ObjectType, cached *content, err error) {
	for len(links) < maxChain {
		if o, ok := p.cache.get(place{pack: p, offset: offset}); ok {
			return links, o.Type, &content{data: o.Data, size: int64(len(o.Data))}, nil
		}
		links = append(links, offset)
		e, err := d.entryAt(&d.block, offset)
		if err != nil || !e.kind.IsDelta() {
			return links, e.kind, nil, err
		}
		if offset = e.baseOffset; e.kind == plumbing.REFDeltaObject {
			if offset, err = p.locate(e.baseHash); errors.Is(err, ErrMissing) {
				return nil, 0, nil, fmt.Errorf("its base %s is missing", e.baseHash)
			} else if err != nil {
				return nil, 0, nil, err
			}
		}
	}
	return nil, 0, nil, errLongChain
}

func (p *pack) unpack(d *decoder, offset int64, base *content, wanted bool) (*content, error) {
	_, size, err := d.open(&d.block, offset)
	if err != nil {
		return nil, err
	}
	if wanted && size > MaxObjectSize {
		return nil, ErrTooLarge
	}
	c, err := newContent(size, wanted || size <= memoryBudget, p.tempDir)
	if err != nil {
		return nil, err
	}
	if err := d.unpack(c, size, base); err != nil {
		c.release()
		return nil, err
	}
	return c, nil
}

func (p *pack) size(offset int64) (int64, error) {
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	_, size, err := d.open(p.file, offset)
	return size, err
}

// block remembers the last part of a file that was read. Git stores a chain of
// deltas close together, so following one then takes few system calls.
type block struct {
	file   *os.File
	start  int64
	length int64
	data   [4 << 10]byte
}

func (b *block) reset(file *os.File) { b.file, b.length = file, 0 }

// ReadAt stops at the end of a block without an error, which suits the buffered reader above it.
func (b *block) ReadAt(p []byte, offset int64) (int, error) {
	if offset < b.start || offset >= b.start+b.length {
		b.start = offset - offset%int64(len(b.data))
		n, err := b.file.ReadAt(b.data[:], b.start)
		if b.length = int64(n); offset >= b.start+b.length {
			return 0, err
		}
	}
	return copy(p, b.data[offset-b.start:b.length]), nil
}
