package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"time"
)

// Actor says who caused an event.
type Actor struct {
	Author    string `json:"author,omitempty"`
	Committer string `json:"committer,omitempty"`
	Signer    string `json:"signer,omitempty"`
}

// Event is one entry of the journal.
type Event struct {
	Sequence uint64          `json:"sequence"`
	Time     time.Time       `json:"time"`
	Type     string          `json:"type"`
	Actor    Actor           `json:"actor"`
	Data     json.RawMessage `json:"data,omitempty"`
	Hash     string          `json:"hash,omitempty"`
}

// View sets one key. A nil Value deletes it.
type View struct {
	Key   string
	Value []byte
}

// Batch is what one Append writes: all of it, or none.
type Batch struct {
	Events []Event
	// Views, if not nil, yields each key once, in ascending order. That lets a batch of
	// any size go to disk as it is made. A value may be reused once it has been yielded.
	Views iter.Seq[View]
}

const (
	// A journal has firstFormat until its views are given a version, or it is pruned.
	firstFormat     = 1
	versionedFormat = 2

	basePrefix      = "b"
	eventPrefix     = "e"
	viewPrefix      = "v"
	formatKey       = "mformat"
	headKey         = "mhead"
	prunedKey       = "mpruned"
	restoringKey    = "mrestoring"
	viewsVersionKey = "mviews"

	sequenceSize = 8
	hashSize     = 2 * sha256.Size
	// partSize bounds a stored value. Pebble holds several copies of each that it writes or compacts.
	partSize = 64 << 10
)

func eventKey(sequence uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte(eventPrefix), sequence)
}

// partKey names one part of an event's record. The first has the event's own key.
func partKey(sequence uint64, part int) []byte {
	if part == 0 {
		return eventKey(sequence)
	}
	return binary.BigEndian.AppendUint32(eventKey(sequence), uint32(part))
}

// parts cuts a record up. Only the last part is shorter than partSize, so it may be empty.
func parts(record []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for i := 0; i*partSize <= len(record); i++ {
			if !yield(i, record[i*partSize:min((i+1)*partSize, len(record))]) {
				return
			}
		}
	}
}

// Link names one event of a chain. Its zero value is what comes before the first.
type Link struct {
	Sequence uint64 `json:"sequence"`
	Hash     string `json:"hash"`
}

// next returns the link of the event that follows l, given that event's body.
func (l Link) next(body []byte) Link {
	sum := sha256.New()
	sum.Write([]byte(l.Hash))
	sum.Write(body)
	return Link{l.Sequence + 1, hex.EncodeToString(sum.Sum(nil))}
}

func (l Link) encode() []byte {
	return append(binary.BigEndian.AppendUint64(nil, l.Sequence), l.Hash...)
}

func decodeHead(value []byte) (Link, error) {
	if len(value) != sequenceSize+hashSize {
		return Link{}, fmt.Errorf("%w: the record of its last event is unreadable", ErrCorrupt)
	}
	return Link{binary.BigEndian.Uint64(value), string(value[sequenceSize:])}, nil
}

// seal makes e the event after h, and returns its stored form. It leaves in e the
// time, actor and data that a reader will get, so that a live fold and a replay agree.
func seal(e *Event, h Link) ([]byte, Link, error) {
	e.Sequence, e.Hash, e.Time = h.Sequence+1, "", e.Time.UTC()
	for _, text := range []*string{&e.Actor.Author, &e.Actor.Committer, &e.Actor.Signer} {
		*text = strings.ToValidUTF8(*text, "\uFFFD")
	}
	buffer := bytes.NewBuffer(make([]byte, hashSize, hashSize+len(e.Data)+256))
	dataAt, err := writeBody(buffer, *e)
	if err != nil {
		return nil, h, fmt.Errorf("encode event %d (%s): %w", e.Sequence, e.Type, err)
	}
	record := buffer.Bytes()
	if len(e.Data) > 0 {
		e.Data = record[dataAt : len(record)-1 : len(record)-1] // which also frees the caller's copy
	}
	h = h.next(record[hashSize:])
	e.Hash = h.Hash
	copy(record, h.Hash)
	return record, h, nil
}

// writeBody writes an event's body, and returns where its data starts. The data does
// not go through the JSON encoder, which would copy it and keep the copy in a pool.
func writeBody(buffer *bytes.Buffer, e Event) (dataAt int, err error) {
	data := e.Data
	e.Data = nil
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(&e); err != nil {
		return 0, err
	}
	buffer.Truncate(buffer.Len() - len("}\n"))
	if len(data) > 0 {
		buffer.WriteString(`,"data":`)
		dataAt = buffer.Len()
		err = json.Compact(buffer, data)
	}
	buffer.WriteByte('}')
	return dataAt, err
}
