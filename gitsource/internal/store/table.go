package store

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"
	"sort"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

const hashSize = len(Hash{})

// table is a run of fixed-size rows in a file, sorted by the hash that each starts with.
// It is searched where it lies, so that a long history costs no memory.
type table struct {
	file    *os.File
	start   int64
	rowSize int
	count   int64
	check   func(row []byte) error // may be nil
}

const windowRows = 64

// windowBuffer fits any table's window, as no row is longer than a record.
type windowBuffer [windowRows * recordSize]byte

var windows = sync.Pool{New: func() any { return new(windowBuffer) }}

// rows reads as many rows as fit in buffer, from the one at a position.
func (t *table) rows(buffer []byte, position int64) error {
	if _, err := t.file.ReadAt(buffer, t.start+position*int64(t.rowSize)); err != nil || t.check == nil {
		return err
	}
	for ; len(buffer) > 0; buffer = buffer[t.rowSize:] {
		if err := t.check(buffer[:t.rowSize]); err != nil {
			return err
		}
	}
	return nil
}

// seek returns the position of the first row whose hash is not below h, and that row if it is h's.
// Hashes are evenly spread, so guessing the position from the value takes about two reads.
func (t *table) seek(h Hash) (position int64, row []byte, err error) {
	value := func(row []byte) float64 { return float64(binary.BigEndian.Uint64(row)) }
	buffer := windows.Get().(*windowBuffer)
	defer windows.Put(buffer)
	low, high, lowValue, highValue := int64(0), t.count, 0.0, float64(math.MaxUint64)
	for low < high {
		n := min(windowRows, high-low)
		guess := low + int64(float64(high-low)*(value(h[:])-lowValue)/max(highValue-lowValue, 1))
		first := min(max(guess-n/2, low), high-n)
		window := buffer[:int(n)*t.rowSize]
		if err := t.rows(window, first); err != nil {
			return 0, nil, err
		}
		at := func(i int) []byte { return window[i*t.rowSize:][:t.rowSize] }
		i, found := sort.Find(int(n), func(i int) int { return bytes.Compare(h[:], at(i)[:hashSize]) })
		switch {
		case found:
			return first + int64(i), bytes.Clone(at(i)), nil
		case i == 0:
			high, highValue = first, value(at(0))
		case i == int(n):
			low, lowValue = first+n, value(at(i-1))
		default:
			return first + int64(i), nil, nil
		}
	}
	return low, nil, nil
}

func (t *table) expand(prefix string) (hashes []Hash, err error) {
	position, _, err := t.seek(plumbing.NewHash(prefix + strings.Repeat("0", 2*hashSize-len(prefix))))
	for row := make([]byte, t.rowSize); err == nil && position < t.count; position++ {
		if err := t.rows(row, position); err != nil || !strings.HasPrefix(Hash(row).String(), prefix) {
			return hashes, err
		}
		hashes = append(hashes, Hash(row))
	}
	return hashes, err
}
