package store

import (
	"bufio"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	gitbinary "github.com/go-git/go-git/v5/utils/binary"
)

var errBadDelta = errors.New("malformed delta")

// entry is the header of one object in a pack, as gitformat-pack(5) describes it.
type entry struct {
	offset     int64
	kind       plumbing.ObjectType
	size       int64 // of the inflated data, which for a delta is the delta
	baseOffset int64 // for an OFSDeltaObject
	baseHash   Hash  // for a REFDeltaObject
}

func readEntry(in *bufio.Reader, offset int64) (entry, error) {
	first, err := in.ReadByte()
	if err != nil {
		return entry{}, err
	}
	e := entry{offset: offset, kind: plumbing.ObjectType(first >> 4 & 7), size: int64(first & 15)}
	if first&0x80 != 0 {
		high, err := readSize(in)
		if err != nil {
			return e, err
		}
		e.size |= high << 4
	}
	switch {
	case e.kind == plumbing.OFSDeltaObject:
		distance, err := gitbinary.ReadVariableWidthInt(in)
		if e.baseOffset = offset - distance; err == nil && (distance <= 0 || e.baseOffset <= 0) {
			err = errBadDelta
		}
		return e, err
	case e.kind == plumbing.REFDeltaObject:
		var base Hash
		_, err := io.ReadFull(in, base[:])
		e.baseHash = base
		return e, err
	case e.kind < plumbing.CommitObject || e.kind > plumbing.TagObject:
		return e, fmt.Errorf("unknown object type %d", e.kind)
	}
	return e, nil
}

func readSize(in io.ByteReader) (int64, error) {
	size, err := binary.ReadUvarint(in)
	if err == nil && size > 1<<48 {
		err = errors.New("impossible size")
	}
	return int64(size), err
}

// decoder holds the buffers for unpacking one object at a time.
type decoder struct {
	block    block
	section  io.SectionReader
	packed   *bufio.Reader
	zlib     io.ReadCloser
	inflated *bufio.Reader
}

var decoders = sync.Pool{New: func() any {
	return &decoder{packed: bufio.NewReaderSize(nil, 2<<10), inflated: bufio.NewReaderSize(nil, 32<<10)}
}}

func (d *decoder) seek(file io.ReaderAt, offset int64) {
	d.section = *io.NewSectionReader(file, offset, math.MaxInt64-offset)
	d.packed.Reset(&d.section)
}

func (d *decoder) entryAt(file io.ReaderAt, offset int64) (entry, error) {
	d.seek(file, offset)
	return readEntry(d.packed, offset)
}

// inflate starts on the zlib stream that comes next in packed. It takes no byte beyond it.
func (d *decoder) inflate(packed *bufio.Reader) (err error) {
	if d.zlib == nil {
		d.zlib, err = zlib.NewReader(packed)
	} else {
		err = d.zlib.(zlib.Resetter).Reset(packed, nil)
	}
	d.inflated.Reset(d.zlib)
	return err
}

func (d *decoder) copy(w io.Writer, size int64) error {
	for size > 0 {
		chunk, err := d.inflated.Peek(int(min(size, int64(d.inflated.Size()))))
		if err != nil {
			return err
		}
		if _, err := w.Write(chunk); err != nil {
			return err
		}
		size -= int64(len(chunk))
		_, _ = d.inflated.Discard(len(chunk)) // they are buffered
	}
	return nil
}

// finish reads to the end of the stream, which is where zlib checks its checksum.
func (d *decoder) finish() error {
	switch _, err := d.inflated.ReadByte(); {
	case err == nil:
		return errors.New("object is longer than its header says")
	case !errors.Is(err, io.EOF):
		return err
	}
	return nil
}

// open starts on the entry at an offset, and returns the size of the object that it stands for.
func (d *decoder) open(file io.ReaderAt, offset int64) (e entry, size int64, err error) {
	if e, err = d.entryAt(file, offset); err != nil {
		return e, 0, err
	}
	if err := d.inflate(d.packed); err != nil || !e.kind.IsDelta() {
		return e, e.size, err
	}
	if _, err := readSize(d.inflated); err != nil { // the base's size; patch checks each range instead
		return e, 0, err
	}
	size, err = readSize(d.inflated)
	return e, size, err
}

// unpack writes the object that open started on. Only a delta has a base.
func (d *decoder) unpack(w io.Writer, size int64, base *content) (err error) {
	if base == nil {
		err = d.copy(w, size)
	} else {
		err = d.patch(w, size, base)
	}
	if err != nil {
		return err
	}
	return d.finish()
}

// patch follows a delta's instructions: each inserts bytes, or copies a range of the base.
func (d *decoder) patch(w io.Writer, size int64, base *content) error {
	for size > 0 {
		op, err := d.inflated.ReadByte()
		if err != nil {
			return err
		}
		from, length := int64(0), int64(op)
		if op&0x80 != 0 {
			if from, length, err = d.copyRange(op); err != nil {
				return err
			}
		}
		switch {
		case length == 0 || length > size:
			return errBadDelta
		case op&0x80 != 0:
			err = base.copyRange(w, from, length)
		default:
			err = d.copy(w, length)
		}
		if err != nil {
			return err
		}
		size -= length
	}
	return nil
}

// copyRange reads four bytes of offset and three of length, of which op marks those present.
func (d *decoder) copyRange(op byte) (from, length int64, err error) {
	var fields int64
	for i := range 7 {
		if op&(1<<i) != 0 {
			b, err := d.inflated.ReadByte()
			if err != nil {
				return 0, 0, err
			}
			fields |= int64(b) << (8 * i)
		}
	}
	if from, length = fields&math.MaxUint32, fields>>32; length == 0 {
		length = 1 << 16
	}
	return from, length, nil
}

// content is an unpacked object: in memory, or in a temporary file if it is large.
type content struct {
	data []byte
	file *os.File
	size int64
}

func newContent(size int64, inMemory bool, tempDir string) (*content, error) {
	if inMemory {
		return &content{data: make([]byte, 0, size), size: size}, nil
	}
	file, err := os.CreateTemp(tempDir, spillPattern)
	return &content{file: file, size: size}, err
}

const spillPattern = "spill-*"

func (c *content) Write(p []byte) (int, error) {
	if c.file != nil {
		return c.file.Write(p)
	}
	c.data = append(c.data, p...)
	return len(p), nil
}

func (c *content) copyRange(w io.Writer, from, length int64) (err error) {
	switch {
	case from+length > c.size:
		err = errBadDelta
	case c.file != nil:
		_, err = io.CopyN(w, io.NewSectionReader(c.file, from, length), length)
	default:
		_, err = w.Write(c.data[from : from+length])
	}
	return err
}

// release may be called on nil, and more than once.
func (c *content) release() {
	if c == nil {
		return
	}
	if c.file != nil {
		_ = c.file.Close() // nothing in it is wanted
		_ = os.Remove(c.file.Name())
	}
	*c = content{}
}
