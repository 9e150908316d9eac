package journal

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// PrunedType is the type of the event that [Journal.Prune] adds. Its data is a [Pruned].
const PrunedType = "journal-pruned"

// Pruning asks for the oldest events to be deleted.
type Pruning struct {
	// Through is the last event to delete.
	Through uint64
	// Base stands for every event up to Through. The journal does not know what it means.
	Base []byte
	// Time is that of the event which records the pruning.
	Time time.Time
	// Views are written with it, as those of a [Batch] are.
	Views iter.Seq[View]
}

// Pruned says where a chain now begins. Its zero value is that of a whole chain.
type Pruned struct {
	// Through is the last event that was deleted, and Hash is its hash.
	Through uint64 `json:"through"`
	Hash    string `json:"hash"`
	// BaseHash is the hex SHA-256 of the base.
	BaseHash string `json:"baseHash"`
}

// Prune deletes the oldest events, and stores a base in their place and in that of any
// earlier base. It adds one event, which ties the base into the chain. All of that is
// atomic, and a failure stops the journal, as that of an Append does.
func (j *Journal) Prune(p Pruning) error {
	pruned := Pruned{Through: p.Through, BaseHash: hashOf(p.Base)}
	err := j.Read(func(s *Snapshot) error {
		record, found, err := get(s.store, string(eventKey(p.Through)))
		if err == nil && (!found || len(record) < hashSize) {
			return fmt.Errorf("prune through event %d: the journal does not hold it", p.Through)
		}
		pruned.Hash = string(record[:min(len(record), hashSize)])
		return err
	})
	if err != nil {
		return err
	}
	data, err := json.Marshal(pruned)
	if err != nil {
		return err
	}
	return j.write(func(w *write, last Link) (_ Link, err error) {
		err = errors.Join(
			w.held.DeleteRange([]byte(basePrefix), after(basePrefix), nil),
			w.held.DeleteRange([]byte(eventPrefix), eventKey(p.Through+1), nil),
		)
		for n, part := range parts(p.Base) {
			if err == nil && len(part) > 0 {
				err = w.put(binary.BigEndian.AppendUint32([]byte(basePrefix), uint32(n)), part)
			}
		}
		if err == nil {
			last, err = w.addEvents([]Event{{Time: p.Time, Type: PrunedType, Data: data}}, last)
		}
		return last, errors.Join(err,
			w.put([]byte(formatKey), []byte(strconv.Itoa(versionedFormat))),
			w.put([]byte(headKey), last.encode()),
			w.put([]byte(prunedKey), eventKey(last.Sequence)),
			w.addViews(p.Views),
		)
	})
}

// Compact gives back the space of what was deleted, which Pebble does only in its own time.
// Appends go on meanwhile.
func (j *Journal) Compact(ctx context.Context) error {
	return j.Read(func(*Snapshot) error {
		return j.disk.run(func() error { return j.db.Compact(ctx, []byte(basePrefix), after(viewPrefix), false) })
	})
}

// Pruned says which events have been deleted.
func (s *Snapshot) Pruned() (pruned Pruned, err error) {
	key, found, err := get(s.store, prunedKey)
	if !found {
		return pruned, err
	}
	record, _, err := get(s.store, string(key))
	if err != nil {
		return pruned, err
	}
	var event struct {
		Type string
		Data Pruned
	}
	if len(record) < hashSize || json.Unmarshal(record[hashSize:], &event) != nil || event.Type != PrunedType {
		return pruned, fmt.Errorf("%w: the event that says where it begins is unreadable", ErrCorrupt)
	}
	return event.Data, nil
}

// Base returns what stands for the deleted events, or nil if there are none. It checks it against the chain.
func (s *Snapshot) Base() ([]byte, error) {
	pruned, err := s.Pruned()
	if err != nil || pruned.Through == 0 {
		return nil, err
	}
	base, err := readBase(s.store)
	if err == nil && hashOf(base) != pruned.BaseHash {
		return nil, fmt.Errorf("%w: what stands for events 1 to %d does not match its hash", ErrCorrupt, pruned.Through)
	}
	return base, err
}

func readBase(r pebble.Reader) (base []byte, err error) {
	err = each(r, []byte(basePrefix), after(basePrefix), false, func(_, part []byte) (bool, error) {
		base = append(base, part...)
		return true, nil
	})
	return base, err
}

func hashOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}
