package statestore

import (
	"encoding/json"
	"fmt"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/journal"
)

// encode marshals a record. The records hold only strings, integers and times
// within JSON's range, so a failure is a bug.
func encode[T any](record T) []byte {
	data, err := json.Marshal(record)
	if err != nil {
		panic(fmt.Sprintf("encode %T: %v", record, err))
	}
	return data
}

// encodeEvent encodes a commit's changes one at a time. Given them all at once, the encoder
// would hold three times their size, and keep most of that in a pool.
func encodeEvent(event state.Event) []byte {
	commit, ok := event.(state.CommitRecorded)
	if !ok || len(commit.Changes) == 0 {
		return encode(event)
	}
	changes := commit.Changes
	commit.Changes = nil
	data := encode(commit)
	data = append(data[:len(data)-len("}")], `,"changes":[`...)
	for i := range changes {
		data = append(append(data, encode(&changes[i])...), ',')
	}
	return append(data[:len(data)-len(",")], "]}"...)
}

func decode[T any](key string, value []byte) (record T, err error) {
	if err := json.Unmarshal(value, &record); err != nil {
		return record, fmt.Errorf("%w: view %s: %w", journal.ErrCorrupt, key, err)
	}
	return record, nil
}
