package statestore

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/intern"
	"github.com/sorsa-gitops/sorsa/journal"
)

// One layer can give the same long string to thousands of services. So stored JSON has a
// reference in the place of each long string: a NUL, and the string's SHA-256. A string
// that itself starts with a NUL is replaced too, so that none can pass for a reference.
const referenceStart = `"\u0000`

// values holds strings by their hash, as JSON writes them.
type values map[string]json.RawMessage

// extract moves the long strings of some JSON into v, and returns what is left.
func (v values) extract(data []byte) []byte {
	return replaceStrings(data, func(text []byte) []byte {
		if len(text) < intern.Long && !bytes.HasPrefix(text, []byte(referenceStart)) {
			return text
		}
		hash := fmt.Sprintf("%x", sha256.Sum256(text))
		if v[hash] == nil {
			v[hash] = bytes.Clone(text)
		}
		return []byte(referenceStart + hash + `"`)
	})
}

func (v values) get(hash string) (json.RawMessage, error) { return v[hash], nil }

// decodePacked decodes what extract returned, given a way to find its values.
func decodePacked[T any](packed []byte, find func(hash string) (json.RawMessage, error), record *T) (err error) {
	if !bytes.Contains(packed, []byte(referenceStart)) {
		return json.Unmarshal(packed, record)
	}
	data := replaceStrings(packed, func(text []byte) []byte {
		hash, isReference := bytes.CutPrefix(text[:len(text)-1], []byte(referenceStart))
		if isReference && err == nil {
			if text, err = find(string(hash)); text == nil && err == nil {
				err = fmt.Errorf("value %s is missing", hash)
			}
		}
		return text
	})
	if err != nil {
		return err
	}
	defer intern.Strings(record)
	return json.Unmarshal(data, record)
}

// replaceStrings passes each string of valid JSON, with its quotes, through replace.
func replaceStrings(data []byte, replace func(text []byte) []byte) []byte {
	var out []byte
	for {
		start := bytes.IndexByte(data, '"')
		if start < 0 {
			return append(out, data...)
		}
		end := start + 1
		for ; data[end] != '"'; end++ {
			if data[end] == '\\' {
				end++
			}
		}
		out = append(append(out, data[:start]...), replace(data[start:end+1])...)
		data = data[end+1:]
	}
}

// given is the view of a content or of a value. It holds the sequence of the last event that
// gave it, so that pruning can tell one that a later event has given again.
type given struct {
	Sequence uint64          `json:"sequence"`
	Data     json.RawMessage `json:"data"`
}

// valueViews collects, by hash, the values of the contents that one batch stores.
type valueViews map[string]given

func (views valueViews) encodeContent(content state.GivenContent) []byte {
	found := values{}
	packed := found.extract(encode(&content.Service))
	for hash, text := range found {
		views[hash] = given{max(content.Sequence, views[hash].Sequence), text}
	}
	return encode(given{content.Sequence, packed})
}

func readContent(snapshot viewReader, digest string) (service manifest.Service, found bool, err error) {
	content, found, err := get[given](snapshot, contentPrefix+digest)
	if !found {
		return service, false, err
	}
	err = decodePacked(content.Data, func(hash string) (json.RawMessage, error) {
		value, _, err := get[given](snapshot, valueKey(hash))
		return value.Data, err
	}, &service)
	if err != nil {
		err = fmt.Errorf("%w: content %s: %w", journal.ErrCorrupt, digest, err)
	}
	return service, err == nil, err
}
