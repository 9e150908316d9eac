package statestore

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/journal"
)

// base stands for the events that were pruned. It holds, by key, the views as they were after
// the last of those, less the ones that only tell of the past. A replay starts from it.
//
// It cannot be made again from events, so every later release must read it. It is stored
// as gzip of JSON lines: a baseHeader, and then a baseLine for each view.
type base map[string][]byte

type baseHeader struct {
	// Views is the ViewsVersion that made it.
	Views int `json:"views"`
}

type baseLine struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
}

// readBase returns a journal's base, and the sequence of the last event that it stands for.
func readBase(snapshot *journal.Snapshot) (base, uint64, error) {
	stored, err := snapshot.Base()
	if err != nil || stored == nil {
		return base{}, 0, err
	}
	b, err := decodeBase(stored)
	if err != nil {
		return nil, 0, err
	}
	through, _, err := get[uint64](b, throughKey)
	return b, through, err
}

func decodeBase(stored []byte) (base, error) {
	text, err := gzip.NewReader(bytes.NewReader(stored))
	if err != nil {
		return nil, err
	}
	lines, b := json.NewDecoder(text), base{}
	var header baseHeader
	if err = lines.Decode(&header); header.Views > ViewsVersion {
		return nil, fmt.Errorf("%w: upgrade to open it", journal.ErrNewerFormat)
	}
	for err == nil && lines.More() {
		var line baseLine
		err = lines.Decode(&line)
		b[line.Key] = line.Value
	}
	return b, err
}

func (b base) encode() []byte {
	var stored bytes.Buffer
	text := gzip.NewWriter(&stored)
	// Writes to memory do not fail.
	_, _ = text.Write(append(encode(baseHeader{ViewsVersion}), '\n'))
	for view := range b.views() {
		_, _ = text.Write(append(encode(baseLine{view.Key, view.Value}), '\n'))
	}
	_ = text.Close()
	return stored.Bytes()
}

// views yields the views in key order.
func (b base) views() iter.Seq[journal.View] {
	return func(yield func(journal.View) bool) {
		for _, key := range slices.Sorted(maps.Keys(b)) {
			if !yield(journal.View{Key: key, Value: b[key]}) {
				return
			}
		}
	}
}

func (b base) apply(views iter.Seq[journal.View]) {
	for view := range views {
		if view.Value == nil {
			delete(b, view.Key)
		} else {
			b[view.Key] = view.Value
		}
	}
}

// Get implements viewReader.
func (b base) Get(key string) ([]byte, bool, error) { return b[key], b[key] != nil, nil }

// Scan implements viewReader, for a range that has only a prefix.
func (b base) Scan(keys journal.Range, visit func(key string, value []byte) (bool, error)) error {
	for _, key := range b.keysUnder(keys.Prefix) {
		if more, err := visit(key, b[key]); !more || err != nil {
			return err
		}
	}
	return nil
}

func (b base) keysUnder(prefix string) (keys []string) {
	for key := range b {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
