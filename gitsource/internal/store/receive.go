package store

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

// Limits bound a pack from someone who is not trusted. Zero means no limit.
type Limits struct {
	// Bytes bounds the pack, and separately the sum of its objects once unpacked.
	Bytes int64
	// Structure bounds the sum of all but its blobs, which a reader has no way to skip.
	Structure int64
	// Bases bounds the cost of reading each delta once: the sum, over them all, of the bases under each.
	Bases   int64
	Objects int64
}

// ErrThin means that a pack has deltas whose bases it does not hold.
var ErrThin = errors.New("the pack lacks the bases of its deltas")

// receiver appends a pack to a file and works out the hash of each object in it.
type receiver struct {
	pack    *pack
	limits  Limits
	decoder *decoder
	hasher  hash.Hash
	start   int64 // of this pack in the file
	end     int64

	unpacked, structure, bases int64

	records  []record // in the pack's order; a delta's hash and size wait for resolve
	kinds    []plumbing.ObjectType
	byOffset []dependency // sorted by base before resolve
	byHash   map[Hash][]int
	waiting  int
}

// dependency says that a delta is built on a base. Both are positions in records.
type dependency struct{ base, delta int }

// receive returns the records of the pack that it wrote at start, and where that ends.
func receive(ctx context.Context, p *pack, start int64, in io.Reader, limits Limits) ([]record, int64, error) {
	r := &receiver{
		pack: p, limits: limits, start: start, end: start, byHash: map[Hash][]int{},
		decoder: decoders.Get().(*decoder), hasher: plumbing.NewHasher(plumbing.BlobObject, 0).Hash,
	}
	defer decoders.Put(r.decoder)
	if err := r.scan(bufio.NewReaderSize(io.TeeReader(in, r), 64<<10)); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, 0, errors.New("the pack is cut off")
	} else if err != nil {
		return nil, 0, err
	}
	if err := r.resolve(ctx); err != nil {
		return nil, 0, err
	}
	return r.records, r.end, nil
}

func (r *receiver) Write(p []byte) (int, error) {
	if err := checkSize(r.end-r.start, r.limits.Bytes, "data"); err != nil {
		return 0, err
	}
	n, err := r.pack.file.WriteAt(p, r.end)
	r.end += int64(n)
	return n, err
}

func checkSize(size, limit int64, of string) error {
	if limit > 0 && size > limit {
		return fmt.Errorf("it brings more than %d MiB of %s", limit>>20, of)
	}
	return nil
}

func (r *receiver) startObject(kind plumbing.ObjectType, size int64) error {
	startHash(r.hasher, kind, size)
	if r.unpacked += size; kind != plumbing.BlobObject && !kind.IsDelta() {
		r.structure += size
	}
	return cmp.Or(checkSize(r.unpacked, r.limits.Bytes, "data"), checkSize(r.structure, r.limits.Structure, "commits and trees"))
}

// scan is the pass over the network: it hashes whole objects, and notes the deltas.
func (r *receiver) scan(in *bufio.Reader) error {
	var header [12]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return err
	}
	if !bytes.HasPrefix(header[:], []byte("PACK\x00\x00\x00\x02")) {
		return errors.New("the server sent something other than a pack")
	}
	count := int64(binary.BigEndian.Uint32(header[8:]))
	if r.limits.Objects > 0 && count > r.limits.Objects {
		return fmt.Errorf("it brings more than %d objects", r.limits.Objects)
	}
	r.records = make([]record, 0, min(count, 1<<20))
	for range count {
		e, err := readEntry(in, r.end-int64(in.Buffered()))
		if err != nil {
			return err
		}
		if err := r.scanEntry(in, e); err != nil {
			return err
		}
	}
	// The pack's checksum adds nothing: an object is only ever known by the hash computed here.
	_, err := in.Discard(hashSize)
	return err
}

func (r *receiver) scanEntry(in *bufio.Reader, e entry) error {
	if err := cmp.Or(r.startObject(e.kind, e.size), r.decoder.inflate(in)); err != nil {
		return err
	}
	position, rec, sink := len(r.records), record{offset: e.offset, size: e.size}, io.Discard
	switch e.kind {
	case plumbing.OFSDeltaObject:
		base, found := slices.BinarySearchFunc(r.records, e.baseOffset, func(rec record, offset int64) int {
			return cmp.Compare(rec.offset, offset)
		})
		if !found {
			return errBadDelta
		}
		r.byOffset = append(r.byOffset, dependency{base, position})
	case plumbing.REFDeltaObject:
		r.byHash[e.baseHash] = append(r.byHash[e.baseHash], position)
	default:
		sink = r.hasher
	}
	if err := r.decoder.unpack(sink, e.size, nil); err != nil {
		return err
	}
	if e.kind.IsDelta() {
		r.waiting++
	} else {
		rec.hash = Hash(r.hasher.Sum(nil))
	}
	r.records, r.kinds = append(r.records, rec), append(r.kinds, e.kind)
	return nil
}

// resolve is the pass over the file: from each whole object down through the deltas built on it.
func (r *receiver) resolve(ctx context.Context) error {
	slices.SortFunc(r.byOffset, func(a, b dependency) int { return cmp.Compare(a.base, b.base) })
	for i, kind := range r.kinds {
		if kind.IsDelta() || len(r.offsetDeltas(i))+len(r.byHash[r.records[i].hash]) == 0 {
			continue
		}
		if err := r.descend(ctx, i, lineage{kind: kind}); err != nil {
			return err
		}
	}
	if r.waiting > 0 {
		return ErrThin
	}
	return nil
}

func (r *receiver) offsetDeltas(base int) (deltas []int) {
	i, _ := slices.BinarySearchFunc(r.byOffset, base, func(d dependency, base int) int { return cmp.Compare(d.base, base) })
	for ; i < len(r.byOffset) && r.byOffset[i].base == base; i++ {
		deltas = append(deltas, r.byOffset[i].delta)
	}
	return deltas
}

// lineage is what an object inherits from the bases above it.
type lineage struct {
	kind  plumbing.ObjectType
	base  *content
	last  bool  // no later delta needs base
	held  int64 // bytes of bases in memory
	size  int64 // of all the bases
	depth int
}

func (r *receiver) descend(ctx context.Context, i int, from lineage) error {
	if from.depth >= maxChain {
		return errLongChain
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	r.bases += from.size
	if err := checkSize(r.bases, r.limits.Bases, "work in chains of deltas"); err != nil {
		return err
	}
	deltas := r.offsetDeltas(i)
	c, err := r.identify(i, from, len(deltas)+len(r.byHash) > 0)
	defer c.release()
	if err != nil || c == nil {
		return err
	}
	deltas = append(deltas, r.byHash[r.records[i].hash]...)
	delete(r.byHash, r.records[i].hash)
	if from.last { // or else a chain would hold every version of a file at once
		from.held -= int64(len(from.base.data))
		from.base.release()
	}
	next := lineage{kind: from.kind, base: c, held: from.held + int64(len(c.data)), size: from.size + c.size, depth: from.depth + 1}
	for n, delta := range deltas {
		next.last = n == len(deltas)-1
		if err := r.descend(ctx, delta, next); err != nil {
			return err
		}
		r.waiting--
	}
	return nil
}

// identify completes an object's record, and returns its content if that is to be kept.
func (r *receiver) identify(i int, from lineage, keep bool) (c *content, err error) {
	rec := &r.records[i]
	if _, rec.size, err = r.decoder.open(r.pack.file, rec.offset); err != nil {
		return nil, err
	}
	var sinks []io.Writer
	if from.base != nil {
		if err := r.startObject(from.kind, rec.size); err != nil {
			return nil, err
		}
		sinks = append(sinks, r.hasher)
	}
	if keep {
		if c, err = newContent(rec.size, from.held+rec.size <= memoryBudget, r.pack.tempDir); err != nil {
			return nil, err
		}
		sinks = append(sinks, c)
	}
	err = r.decoder.unpack(io.MultiWriter(sinks...), rec.size, from.base)
	if from.base != nil {
		rec.hash = Hash(r.hasher.Sum(nil))
	}
	return c, err
}
