package gitsource

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
)

func blobHash(content string) plumbing.Hash {
	return plumbing.ComputeHash(plumbing.BlobObject, []byte(content))
}

var compressors = sync.Pool{New: func() any {
	w, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed)
	return w
}}

func packEntry(kind plumbing.ObjectType, base []byte, data string) []byte {
	header := []byte{0x80 | byte(kind)<<4 | byte(len(data)&15)}
	out := bytes.NewBuffer(append(binary.AppendUvarint(header, uint64(len(data)>>4)), base...))
	w := compressors.Get().(*zlib.Writer)
	defer compressors.Put(w)
	w.Reset(out)
	_, _ = w.Write([]byte(data))
	_ = w.Close()
	return out.Bytes()
}

func blobEntry(content string) []byte { return packEntry(plumbing.BlobObject, nil, content) }

// deltaEntry stands for the first keep bytes of base, followed by a suffix.
func deltaEntry(base string, keep int, suffix string) []byte {
	delta := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(len(base))), uint64(keep+len(suffix)))
	const most = 1 << 23
	for from := 0; from < keep; from += most {
		delta = binary.LittleEndian.AppendUint32(append(delta, 0xff), uint32(from))
		delta = append(delta, binary.LittleEndian.AppendUint32(nil, uint32(min(most, keep-from)))[:3]...)
	}
	hash := blobHash(base)
	return packEntry(plumbing.REFDeltaObject, hash[:], string(append(delta, byte(len(suffix))))+suffix)
}

func packOf(entries ...[]byte) []byte {
	pack := binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(entries)))
	pack = append(pack, bytes.Join(entries, nil)...)
	checksum := sha1.Sum(pack)
	return append(pack, checksum[:]...)
}

func TestPackPastALimitIsRefused(t *testing.T) {
	tip, zeros := blobEntry("tip"), strings.Repeat("0", 1<<20)
	for want, pack := range map[string][]byte{
		"malformed pack":             []byte("<html>Sign in</html>"),
		"EOF":                        packOf(tip)[:20],
		"1 MiB of commits and trees": packOf(tip, packEntry(plumbing.TreeObject, nil, zeros+"0")),
		"more than 3 objects":        packOf(tip, tip, tip, tip),
		"brings more than 2 MiB":     packOf(blobEntry(zeros), deltaEntry(zeros, len(zeros), "1")),
	} {
		wantError(t, packLimits{bytes: 2 << 20, structure: 1 << 20, deltaWork: 1 << 30, objects: 3}.check(bytes.NewReader(pack)), nil, want)
	}
}

func TestPullRequestWithAnObjectTooLargeToIndexIsRefused(t *testing.T) {
	// Only the size that each states is looked at.
	whole := append([]byte{0x80 | byte(plumbing.BlobObject)<<4}, binary.AppendUvarint(nil, 101<<20>>4)...)
	delta := packEntry(plumbing.REFDeltaObject, plumbing.ZeroHash[:], string(binary.AppendUvarint([]byte{1}, 101<<20)))
	wantError(t, pullRequestLimits.check(bytes.NewReader(packOf(whole))), nil, "100 MiB of data in one object")
	wantError(t, pullRequestLimits.check(bytes.NewReader(packOf(delta))), nil, "100 MiB of data in one object")
}

func newClone(t *testing.T) *clone {
	c, err := createClone(t.TempDir(), "clone", mainRef)
	must(t, err)
	t.Cleanup(c.closeFiles)
	return c
}

func TestRefusedPackLeavesTheCloneAsItWas(t *testing.T) {
	c, tip := newClone(t), blobEntry("tip")
	refused := [][]byte{[]byte("<html>Sign in</html>"), packOf(tip, deltaEntry("absent", 1, "x")), packOf(tip, deltaEntry("tip", 4, "x"))}
	for cut := range packOf(tip) {
		refused = append(refused, packOf(tip)[:cut])
	}
	files := filesUnder(t, c.dir)
	for _, pack := range refused {
		if c.addPack(t.Context(), bytes.NewReader(pack), 0) == nil || c.has(blobHash("tip")) {
			t.Fatalf("%q was stored", pack)
		}
		wantEqual(t, filesUnder(t, c.dir), files)
	}
}

// chainOf is a pack in which each version of a file is a delta of the one before, named by its offset.
func chainOf(versions, size int) (pack []byte, last string) {
	last = strings.Repeat("x", size)
	entries := [][]byte{blobEntry(last)}
	for range versions - 1 {
		delta := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(len(last))), uint64(len(last)+1))
		delta = binary.LittleEndian.AppendUint16(append(delta, 0xb0), uint16(len(last)))
		back := []byte{byte(len(entries[len(entries)-1]))}
		entries, last = append(entries, packEntry(plumbing.OFSDeltaObject, back, string(delta)+"\x01y")), last+"y"
	}
	return packOf(entries...), last
}

func TestPackThatIsSmallButCostlyToReadIsRefused(t *testing.T) {
	limits := packLimits{bytes: 1 << 20, deltaWork: 2 << 20, objects: 100}
	pack, last := chainOf(60, 1<<10)
	must(t, limits.check(bytes.NewReader(pack)))
	c := newClone(t)
	must(t, c.addPack(t.Context(), bytes.NewReader(pack), 0))
	wantEqual(t, c.has(blobHash(last)), true)
	pack, _ = chainOf(70, 1<<10)
	wantError(t, limits.check(bytes.NewReader(pack)), nil, "chains of deltas")
}

func TestObjectOverTheLimitIsStoredAndNotRead(t *testing.T) {
	t.Parallel()
	large, s := strings.Repeat("x", maxObjectSize+1), newSource("", mainRef)
	s.main = newClone(t)
	must(t, s.main.addPack(t.Context(), bytes.NewReader(packOf(blobEntry(large))), 0))
	if _, err := s.object(blobHash(large)); !errors.Is(err, errTooLarge) || s.main.damaged.Load() {
		t.Errorf("reading the large object: %v", err)
	}
}
