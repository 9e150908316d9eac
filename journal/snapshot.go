package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/cockroachdb/pebble/v2"
)

// Snapshot is the journal at one moment.
type Snapshot struct {
	store pebble.Reader
	head  Link
}

// Range selects views by key.
type Range struct {
	// Prefix is what every key starts with.
	Prefix string
	// Before, if set, is a whole key that every key sorts below.
	Before string
	// Reverse starts from the highest key.
	Reverse bool
}

// Sequence returns the number of the snapshot's last event, or 0 if there is none.
func (s *Snapshot) Sequence() uint64 { return s.head.Sequence }

// Get returns a view's value, which the caller may keep, and whether there is one.
func (s *Snapshot) Get(key string) ([]byte, bool, error) {
	return get(s.store, viewPrefix+key)
}

// Scan visits the views of a range in the order of their keys' bytes, until visit
// returns false or an error. The value is valid only until visit returns.
func (s *Snapshot) Scan(r Range, visit func(key string, value []byte) (more bool, err error)) error {
	lower, upper := []byte(viewPrefix+r.Prefix), after(viewPrefix+r.Prefix)
	if before := []byte(viewPrefix + r.Before); r.Before != "" && bytes.Compare(before, upper) < 0 {
		upper = before
	}
	if bytes.Compare(lower, upper) >= 0 {
		return nil
	}
	return each(s.store, lower, upper, r.Reverse, func(key, value []byte) (bool, error) {
		return visit(string(key[len(viewPrefix):]), value)
	})
}

// Events visits the events whose sequence is from or higher, in order, until visit returns an error.
// It passes over those that were pruned.
func (s *Snapshot) Events(from uint64, visit func(Event) error) error {
	return s.records(from, func(sequence uint64, hash, body []byte) error {
		var e Event
		if err := json.Unmarshal(body, &e); err != nil {
			return badEvent(sequence, "is not JSON")
		}
		e.Hash = string(hash)
		return visit(e)
	})
}

// VerifyChain recomputes every hash. Its error matches ErrCorrupt and names the first
// event that is missing, unreadable or altered.
func (s *Snapshot) VerifyChain() error { return s.VerifyThrough(math.MaxUint64) }

// VerifyThrough is VerifyChain for the events up to a sequence.
func (s *Snapshot) VerifyThrough(through uint64) error {
	pruned, err := s.Pruned()
	if err == nil {
		_, err = s.Base()
	}
	if err != nil {
		return err
	}
	last := Link{pruned.Through, pruned.Hash}
	err = s.records(1, func(sequence uint64, hash, body []byte) error {
		if sequence > through {
			return errEnough
		}
		if last = last.next(body); last.Hash != string(hash) {
			return badEvent(sequence, "does not match its hash")
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	} else if err == nil && last != s.head {
		return badEvent(last.Sequence, "is not the last event that was written")
	}
	return err
}

// Export writes every event as one line of JSON.
func (s *Snapshot) Export(w io.Writer) error { return s.export(w, s.head.Sequence) }

var errEnough = errors.New("no more events are wanted")

func (s *Snapshot) export(w io.Writer, through uint64) error {
	out := bufio.NewWriter(w)
	err := s.records(1, func(sequence uint64, hash, body []byte) error {
		if sequence > through {
			return errEnough
		}
		_, err := out.Write(exportLine(body, string(hash)))
		return err
	})
	// What comes before a damaged event is worth having.
	if flushErr := out.Flush(); err == nil || errors.Is(err, errEnough) {
		return flushErr
	}
	return err
}

func exportLine(body []byte, hash string) []byte {
	return fmt.Appendf(nil, "%s,\"hash\":\"%s\"}\n", body[:len(body)-1], hash)
}

// records visits stored events, and fails unless they run without a gap to the head.
func (s *Snapshot) records(from uint64, visit func(sequence uint64, hash, body []byte) error) error {
	pruned, err := s.Pruned()
	if err != nil {
		return err
	}
	next := max(from, pruned.Through+1)
	var record []byte // the parts of event next that have been read
	var visitErr error
	err = each(s.store, eventKey(next), after(eventPrefix), false, func(key, part []byte) (bool, error) {
		if next > s.head.Sequence {
			visitErr = badEvent(next, "lies beyond the last event that was written")
			return false, nil
		} else if !bytes.Equal(key, partKey(next, len(record)/partSize)) {
			return false, nil
		}
		switch record = append(record, part...); {
		case len(part) == partSize:
			return true, nil
		case len(record) <= hashSize:
			visitErr = badEvent(next, "is cut short")
		default:
			visitErr = visit(next, record[:hashSize], record[hashSize:])
		}
		next, record = next+1, record[:0]
		return visitErr == nil, nil
	})
	switch {
	case visitErr != nil:
		return visitErr
	case err != nil:
		return fmt.Errorf("read event %d: %w", next, err)
	case len(record) > 0:
		return badEvent(next, "is cut short")
	case next <= s.head.Sequence:
		return badEvent(next, "is missing")
	}
	return nil
}

func badEvent(sequence uint64, fault string) error {
	return fmt.Errorf("%w: event %d %s", ErrCorrupt, sequence, fault)
}

func get(r pebble.Reader, key string) ([]byte, bool, error) {
	value, closer, err := r.Get([]byte(key))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, explainRead(err)
	}
	defer closer.Close()
	return append([]byte{}, value...), true, nil
}

// each visits the entries from lower up to, but not including, upper.
func each(r pebble.Reader, lower, upper []byte, reverse bool, visit func(key, value []byte) (bool, error)) error {
	it, err := r.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return explainRead(err)
	}
	defer it.Close()
	start, step := it.First, it.Next
	if reverse {
		start, step = it.Last, it.Prev
	}
	for ok := start(); ok; ok = step() {
		value, err := it.ValueAndErr()
		if err != nil {
			return explainRead(err)
		}
		if more, err := visit(it.Key(), value); err != nil || !more {
			return err
		}
	}
	return explainRead(it.Error())
}

func explainRead(err error) error {
	if pebble.IsCorruptionError(err) {
		return damaged(err)
	}
	return err
}

// after returns the lowest key above all that have the prefix, which must not be all 0xff.
func after(prefix string) []byte {
	end := []byte(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}
