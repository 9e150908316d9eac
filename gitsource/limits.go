package gitsource

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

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
		} else if err := within(max(header.Offset, header.Length), l.bytes, "data"); err != nil {
			return err
		}
		var start deltaStart
		_, _, err = scanner.NextObject(&start)
		object, size := cost{isFile: header.Type == plumbing.BlobObject}, header.Length
		if header.Type.IsDelta() {
			// A delta that names its base by hash, which servers avoid, counts as a tree on one base.
			object = byOffset[header.OffsetReference]
			sizes := bytes.NewReader(start)
			baseSize, _ := binary.ReadUvarint(sizes) // go-git refuses a malformed delta
			resultSize, _ := binary.ReadUvarint(sizes)
			object.bases += int64(min(baseSize, uint64(l.bytes)))
			size = max(size, int64(min(resultSize, uint64(l.bytes)+1)))
		}
		if byOffset[header.Offset] = object; !object.isFile {
			structure += size
		}
		unpacked, work = unpacked+size, work+object.bases
		err = cmp.Or(err, within(unpacked, l.bytes, "data"), within(structure, l.structure, "commits and trees"), within(work, l.deltaWork, "work in chains of deltas"))
	}
	if err == nil {
		_, err = scanner.Checksum()
	}
	return err
}

func within(size, limit int64, of string) error {
	if size > limit {
		return fmt.Errorf("it brings more than %d MiB of %s", limit>>20, of)
	}
	return nil
}

// deltaStart keeps the first bytes that are written to it, where a delta states two sizes.
type deltaStart []byte

func (d *deltaStart) Write(p []byte) (int, error) {
	*d = append(*d, p[:min(len(p), 2*binary.MaxVarintLen64-len(*d))]...)
	return len(p), nil
}
