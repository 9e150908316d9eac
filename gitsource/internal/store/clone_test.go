package store

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newClone(t testing.TB) *Clone {
	c, err := CreateClone(t.TempDir(), "clone", &Cache{})
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func blobHash(content string) Hash { return plumbing.ComputeHash(plumbing.BlobObject, []byte(content)) }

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
	return append(append(pack, bytes.Join(entries, nil)...), make([]byte, hashSize)...)
}

func receiveEntries(t testing.TB, c *Clone, tip string, entries ...[]byte) {
	t.Helper()
	must(t, c.Receive(t.Context(), bytes.NewReader(packOf(entries...)), blobHash(tip), Limits{}))
}

func wantBlobs(t testing.TB, c *Clone, contents ...string) {
	t.Helper()
	for _, content := range contents {
		o, err := c.Read(blobHash(content))
		must(t, err)
		if size, _ := c.Size(blobHash(content)); string(o.Data) != content || size != int64(len(content)) {
			t.Fatalf("got %q of size %d, want %q", o.Data, size, content)
		}
	}
}

func TestObjectsThatAreDeltasOfEachOtherInDifferentPacksStayReadable(t *testing.T) {
	c := newClone(t)
	receiveEntries(t, c, "ab", deltaEntry("aa", 1, "b"), blobEntry("aa"))
	receiveEntries(t, c, "aa", deltaEntry("ab", 1, "a"), blobEntry("ab"))
	for range 2 {
		c.pack.cache = &Cache{}
		wantBlobs(t, c, "ab", "aa")
		must(t, c.Tidy())
	}
}

func TestLargeObjectsAndTheirDeltasAreNotHeldInMemory(t *testing.T) {
	large := strings.Repeat("x", MaxObjectSize+1)
	edited := large[:memoryBudget] + "edit"
	pack := packOf(blobEntry(large), deltaEntry(large, memoryBudget, "edit"), deltaEntry(edited, 3, "small"))
	largeHash, editedHash := blobHash(large), blobHash(edited)
	c := newClone(t)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(t, c.Receive(t.Context(), bytes.NewReader(pack), editedHash, Limits{}))
	wantBlobs(t, c, "xxxsmall")
	_, err := c.Read(largeHash)
	runtime.ReadMemStats(&after)

	if !errors.Is(err, ErrTooLarge) || !c.Sound() {
		t.Errorf("reading the large object: %v", err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4<<20 {
		t.Errorf("allocated %d bytes", allocated)
	}
	if files, _ := os.ReadDir(c.dir); len(files) != 3 {
		t.Errorf("the clone holds %v", files)
	}
}

func TestRefusedPackLeavesTheCloneAsItWas(t *testing.T) {
	c := newClone(t)
	receiveEntries(t, c, "kept", blobEntry("kept"))
	_, size := c.Growth()
	tip, zeros := blobEntry("tip"), strings.Repeat("0", 1<<20)
	for want, pack := range map[string][]byte{
		"other than a pack":          []byte("<html>Sign in</html>"),
		"cut off":                    packOf(tip)[:20],
		"lacks the commit":           packOf(blobEntry("other")),
		"lacks the bases":            packOf(tip, deltaEntry("absent", 1, "x")),
		"malformed delta":            packOf(tip, deltaEntry("tip", 4, "x")),
		"unknown object type":        packOf(tip, packEntry(5, nil, "")),
		"1 MiB of commits and trees": packOf(tip, packEntry(plumbing.TreeObject, nil, zeros+"0")),
		"more than 3 objects":        packOf(tip, tip, tip, tip),
		"brings more than 2 MiB":     packOf(blobEntry(zeros), deltaEntry(zeros, len(zeros), "1")),
	} {
		err := c.Receive(t.Context(), bytes.NewReader(pack), blobHash("tip"), Limits{Bytes: 2 << 20, Structure: 1 << 20, Objects: 3})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		info, err := c.pack.file.Stat()
		must(t, err)
		if _, err := c.Size(blobHash("tip")); !errors.Is(err, ErrMissing) || info.Size() != size || c.Tip() != blobHash("kept") || !c.Sound() {
			t.Errorf("%s: the clone changed", want)
		}
	}
}

func TestFetchCountsOnlyFromItsMarkOn(t *testing.T) {
	c := newClone(t)
	receiveEntries(t, c, "first", blobEntry("first"))
	whole := c.logSize
	receiveEntries(t, c, "second", blobEntry("second"), blobEntry("third"))
	log, err := os.ReadFile(filepath.Join(c.dir, logName))
	must(t, err)
	for cut := whole; cut < int64(len(log)); cut++ {
		must(t, os.WriteFile(filepath.Join(c.dir, logName), log[:cut], 0o600))
		reopened, err := OpenClone(c.dir, &Cache{})
		must(t, err)
		if _, err := reopened.Size(blobHash("second")); !errors.Is(err, ErrMissing) || reopened.Tip() != blobHash("first") {
			t.Fatalf("cut at %d: a part of the second fetch is there", cut)
		}
		wantBlobs(t, reopened, "first")
		reopened.Close()
	}
}

func TestThousandsOfFetchesLeaveThreeFilesAndAShortLog(t *testing.T) {
	c := newClone(t)
	var contents []string
	for n := range 5000 {
		contents = append(contents, strconv.Itoa(n))
		receiveEntries(t, c, contents[n], blobEntry(contents[n]))
		if c.Untidy() {
			must(t, c.Tidy())
		}
	}
	reopened, err := OpenClone(c.dir, &Cache{})
	must(t, err)
	defer reopened.Close()
	wantBlobs(t, reopened, contents...)
	if files, _ := os.ReadDir(c.dir); len(files) != 3 || len(reopened.recent) > maxLog {
		t.Errorf("the clone holds %v, and %d records in memory", files, len(reopened.recent))
	}
}

func TestIndexFindsEveryHashHoweverTheyAreSpread(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for _, shared := range []int{0, 2, 10} { // how many leading bytes most hashes have in common
		c := newClone(t)
		want := map[Hash]record{}
		for _, count := range []int{1, 63, 1, 600} {
			var records []record
			for i := range count {
				r := record{offset: int64(len(want))}
				_, _ = random.Read(r.hash[min(shared, i%50*shared):])
				records, want[r.hash] = append(records, r), r
			}
			must(t, c.reindex(records, mark{packSize: 1}))
			for h := range want {
				if got, err := c.find(h); err != nil || got != want[h] {
					t.Fatalf("find(%s) = %v, %v", h, got, err)
				}
				h[hashSize-1]++
				if _, err := c.find(h); !errors.Is(err, ErrMissing) {
					t.Fatalf("find(%s): %v", h, err)
				}
			}
		}
	}
}

func TestCacheKeepsWhatIsInUseWithinItsSize(t *testing.T) {
	var c Cache
	o := Object{Data: make([]byte, 10<<10)}
	for offset := range int64(5000) {
		c.put(place{offset: offset}, o)
		if _, ok := c.get(place{}); !ok {
			t.Fatal("the object in use was dropped")
		}
	}
	if held := (len(c.young) + len(c.old)) * len(o.Data); held > 2*generationSize {
		t.Errorf("it holds %d bytes", held)
	}
}

// FuzzDelta checks that whatever delta is accepted can be read back under the hash that it was given.
func FuzzDelta(f *testing.F) {
	const base = "0123456789"
	f.Add("\x0a\x04\x91\x02\x03\x01x")
	f.Add("\x0a\x80\x80\x04\x80")
	c, hash, entry := newClone(f), blobHash(base), blobEntry(base)
	f.Fuzz(func(t *testing.T, delta string) {
		c.pack.cache = &Cache{}
		pack := packOf(entry, packEntry(plumbing.REFDeltaObject, hash[:], delta))
		records, _, err := receive(t.Context(), c.pack, 0, bytes.NewReader(pack), Limits{Bytes: 1 << 20})
		if err != nil {
			return
		}
		c.recent[hash] = records[0]
		if o, err := c.pack.read(records[1].hash, records[1].offset); err != nil || int64(len(o.Data)) != records[1].size {
			t.Fatalf("read %q, %v", o.Data, err)
		}
	})
}
