package store

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"slices"
)

// record says where an object lies in a clone's pack file. It is stored as the hash,
// the offset, the size and a CRC-32C of those, so that damage never passes for absence.
type record struct {
	hash   Hash
	offset int64
	size   int64
}

const (
	recordSize = hashSize + 8 + 8 + 4
	// cloneFormat is the offset in an index's first record, whose size counts the others.
	cloneFormat = 1
)

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errBadIndex = errors.New("the index is damaged")
)

func (r record) appendTo(b []byte) []byte {
	b = append(b, r.hash[:]...)
	b = binary.BigEndian.AppendUint64(b, uint64(r.offset))
	b = binary.BigEndian.AppendUint64(b, uint64(r.size))
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b[len(b)-recordSize+4:], castagnoli))
}

func checkRecord(row []byte) error {
	if crc32.Checksum(row[:recordSize-4], castagnoli) != binary.BigEndian.Uint32(row[recordSize-4:]) {
		return errBadIndex
	}
	return nil
}

func decodeRecord(row []byte) record {
	return record{Hash(row), int64(binary.BigEndian.Uint64(row[hashSize:])), int64(binary.BigEndian.Uint64(row[hashSize+8:]))}
}

func readRecord(in *bufio.Reader) (record, error) {
	row, err := in.Peek(recordSize)
	if err != nil {
		return record{}, err
	}
	defer in.Discard(recordSize) //nolint:errcheck // they are buffered
	return decodeRecord(row), checkRecord(row)
}

// compareRecords puts the oldest copy of an object first. That one is always the one
// used, so that a delta's base can never be a later copy that depends on the delta.
func compareRecords(a, b record) int {
	return cmp.Or(bytes.Compare(a.hash[:], b.hash[:]), cmp.Compare(a.offset, b.offset))
}

func indexTable(file *os.File, count int64) *table {
	return &table{file: file, start: int64(recordSize), rowSize: recordSize, count: count, check: checkRecord}
}

func openIndex(file *os.File) (*table, error) {
	header, err := readRecord(bufio.NewReader(file))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if header.offset != cloneFormat || info.Size() != (header.size+1)*int64(recordSize) {
		return nil, errBadIndex
	}
	return indexTable(file, header.size), nil
}

// writeIndex writes to file the rows of old, merged with more records, which it sorts.
func writeIndex(file *os.File, old *table, more []record) (*table, error) {
	slices.SortFunc(more, compareRecords)
	out := bufio.NewWriterSize(io.NewOffsetWriter(file, int64(recordSize)), 64<<10)
	var count int64
	var last Hash
	write := func(r record) {
		if count == 0 || r.hash != last {
			_, _ = out.Write(r.appendTo(out.AvailableBuffer())) // Flush reports a failure
			count, last = count+1, r.hash
		}
	}
	in := bufio.NewReaderSize(io.NewSectionReader(old.file, old.start, old.count*int64(recordSize)), 64<<10)
	for range old.count {
		r, err := readRecord(in)
		if err != nil {
			return nil, errors.Join(errBadIndex, err)
		}
		for ; len(more) > 0 && compareRecords(more[0], r) < 0; more = more[1:] {
			write(more[0])
		}
		write(r)
	}
	for _, r := range more {
		write(r)
	}
	if err := out.Flush(); err != nil {
		return nil, err
	}
	_, err := file.WriteAt(record{offset: cloneFormat, size: count}.appendTo(nil), 0)
	return indexTable(file, count), err
}
