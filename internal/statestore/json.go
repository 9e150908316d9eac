package statestore

import (
	"bytes"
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
	if !ok || len(commit.Changes) < 2 {
		return encode(event)
	}
	changes, values := commit.Changes, values{}
	commit.Changes = nil
	data := encode(commit)
	data = append(data[:len(data)-len("}")], `,"changes":[`...)
	for i := range changes {
		data = append(append(data, values.extract(encode(&changes[i]))...), ',')
	}
	data[len(data)-len(",")] = ']'
	if len(values) > 0 {
		data = append(append(data, valuesField...), encode(values)...)
	}
	return append(data, '}')
}

// valuesField holds the long strings of a commit that changes several services.
const valuesField = `,"values":`

// decodeEvent undoes encodeEvent.
func decodeEvent(stored journal.Event) (state.Event, error) {
	if stored.Type != state.TypeOf(state.CommitRecorded{}) || !bytes.Contains(stored.Data, []byte(valuesField)) {
		return state.Decode(stored.Type, stored.Data)
	}
	var commit struct {
		state.CommitRecorded
		Packed []json.RawMessage `json:"changes"`
		Values values            `json:"values"`
	}
	if err := json.Unmarshal(stored.Data, &commit); err != nil {
		return nil, err
	}
	if commit.Values == nil { // the name was that of something in a pod patch
		return state.Decode(stored.Type, stored.Data)
	}
	commit.Changes = make([]state.Change, len(commit.Packed))
	for i, packed := range commit.Packed {
		if err := decodePacked(packed, commit.Values.get, &commit.Changes[i]); err != nil {
			return nil, err
		}
	}
	return commit.CommitRecorded, nil
}

func decode[T any](key string, value []byte) (record T, err error) {
	if err := json.Unmarshal(value, &record); err != nil {
		return record, fmt.Errorf("%w: view %s: %w", journal.ErrCorrupt, key, err)
	}
	return record, nil
}
