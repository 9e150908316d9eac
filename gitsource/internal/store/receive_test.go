package store

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
)

// chainOf is a pack in which each version of a file is a delta of the one before.
func chainOf(versions, size int) (pack []byte, last Hash) {
	content := strings.Repeat("x", size)
	entries := [][]byte{blobEntry(content)}
	for range versions - 1 {
		entries, content = append(entries, deltaEntry(content, len(content), "y")), content+"y"
	}
	return packOf(entries...), blobHash(content)
}

// watchingContext calls watch whenever it is checked, which is before each object is unpacked.
type watchingContext struct {
	context.Context
	watch func()
}

func (c watchingContext) Err() error {
	c.watch()
	return c.Context.Err()
}

func TestChainOfDeltasHoldsOnlyTheVersionInUse(t *testing.T) {
	c := newClone(t)
	pack, last := chainOf(12, memoryBudget/8)
	checks := 0
	ctx := watchingContext{t.Context(), func() {
		checks++
		if spilled, _ := filepath.Glob(filepath.Join(c.dir, spillPattern)); len(spilled) > 0 {
			t.Errorf("%d versions went to disk", len(spilled))
		}
	}}
	must(t, c.Receive(ctx, bytes.NewReader(pack), last, Limits{}))
	if checks < 12 {
		t.Errorf("looked only %d times", checks)
	}
}

func TestPackThatIsSmallButCostlyToReadIsRefused(t *testing.T) {
	limits := Limits{Bytes: 1 << 20, Bases: 2 << 20}
	pack, last := chainOf(60, 1<<10)
	must(t, newClone(t).Receive(t.Context(), bytes.NewReader(pack), last, limits))
	pack, last = chainOf(70, 1<<10)
	if err := newClone(t).Receive(t.Context(), bytes.NewReader(pack), last, limits); err == nil || !strings.Contains(err.Error(), "chains of deltas") {
		t.Errorf("got %v", err)
	}
}

func TestMarkThatOutlivedItsIndexIsRefused(t *testing.T) {
	c := newClone(t)
	receiveEntries(t, c, "first", blobEntry("first"))
	old, err := os.ReadFile(filepath.Join(c.dir, indexName))
	must(t, err)
	must(t, c.Tidy())
	must(t, os.WriteFile(filepath.Join(c.dir, indexName), old, 0o600))
	if reopened, err := OpenClone(c.dir, &Cache{}); err == nil {
		reopened.Close()
		t.Error("a clone that lacks its tip was opened")
	}
}

// FuzzPack checks that each object of an accepted pack reads back under its hash, by go-git's reckoning.
func FuzzPack(f *testing.F) {
	base := blobEntry("base")
	chain, _ := chainOf(4, 10)
	f.Add(chain)
	f.Add(packOf(deltaEntry("base", 2, "d"), base, packEntry(plumbing.TreeObject, nil, "")))
	f.Add(packOf(base, packEntry(plumbing.OFSDeltaObject, []byte{byte(len(base))}, "\x04\x03\x90\x02\x01x")))
	c := newClone(f)
	f.Fuzz(func(t *testing.T, pack []byte) {
		c.pack.cache, c.recent = &Cache{}, map[Hash]record{}
		records, _, err := receive(t.Context(), c.pack, 0, bytes.NewReader(pack), Limits{Bytes: 1 << 20, Objects: 100})
		if err != nil {
			return
		}
		c.remember(records, mark{})
		for _, r := range records {
			o, err := c.Read(r.hash)
			if err != nil || int64(len(o.Data)) != r.size || plumbing.ComputeHash(o.Type, o.Data) != r.hash {
				t.Fatalf("object %s of size %d: read %q, %v", r.hash, r.size, o.Data, err)
			}
		}
	})
}
