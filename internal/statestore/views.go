package statestore

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/journal"
)

// The views, each a JSON record. Numbers in keys have a fixed width, so that key order is their order.
const (
	summaryKey    = "summary"
	throughKey    = "through"  // the sequence of the last event that the views include
	servicePrefix = "service/" // project/name
	commitPrefix  = "commit/"  // number
	openPrefix    = "open/"    // number: a copy of each open commit, so that a start reads no history
	shaPrefix     = "sha/"     // SHA: the number of its latest recording
	resultPrefix  = "result/"  // number/project/name
	historyPrefix = "history/" // project/name/sequence/index
	momentPrefix  = "moment/"  // project/name/sequence/time: in order even if the clock steps back
	lookPrefix    = "look/"    // project/name/index: those of the service's latest canary
	contentPrefix = "content/" // digest
	valuePrefix   = "value/"   // hash: a long string that contents refer to
	prunedKey     = "pruned"   // the time of the last event that was pruned
)

// viewReader reads the views of a journal, or those of its base. Several goroutines may read at once.
type viewReader interface {
	Get(key string) (value []byte, found bool, err error)
	Scan(keys journal.Range, visit func(key string, value []byte) (more bool, err error)) error
}

func number(n uint64) string { return fmt.Sprintf("%016x", n) }

func timeKey(t time.Time) string { return number(uint64(max(t.UnixNano(), 0))) }

func under(prefix string, key manifest.Key) string { return prefix + key.String() + "/" }

// views turns the fold's effects into writes, in key order. Each is encoded only
// when it is asked for, since those of a fleet-wide change outweigh the whole state.
func views(summary *state.Summary, effects *state.Effects, through uint64) iter.Seq[journal.View] {
	return func(yield func(journal.View) bool) {
		commits := slices.Collect(maps.Values(effects.Commits))
		values := valueViews{}
		_ = yieldAll(yield, commits, commitKey, encode) &&
			yieldAll(yield, effects.Contents, contentKey, values.encodeContent) &&
			yieldAll(yield, effects.History, historyKey, encodeRecord) &&
			yieldAll(yield, effects.Looks, lookKey, encodeLook) &&
			yieldAll(yield, effects.Moments, momentKey, encodeRecord) &&
			yieldAll(yield, commits, openKey, encodeIfOpen) &&
			yieldAll(yield, effects.Results, resultKey, func(r state.CommitResult) []byte { return encode(r.Result) }) &&
			yieldAll(yield, slices.Collect(maps.Values(effects.Services)), serviceKey, func(s *state.Service) []byte { return encode(viewOf(s)) }) &&
			yieldAll(yield, effects.Recorded, shaKey, func(c *state.Commit) []byte { return encode(c.Number) }) &&
			(!effects.Summary || yield(journal.View{Key: summaryKey, Value: encode(summary)})) &&
			yield(journal.View{Key: throughKey, Value: encode(through)}) &&
			yieldAll(yield, slices.Collect(maps.Keys(values)), valueKey, func(hash string) []byte { return encode(values[hash]) })
	}
}

// yieldAll yields the views of some records in key order; of two with one key, only
// the later. It reports whether more are wanted.
func yieldAll[T any](yield func(journal.View) bool, records []T, keyOf func(T) string, valueOf func(T) []byte) bool {
	latest := make(map[string]int, len(records))
	for i, record := range records {
		latest[keyOf(record)] = i
	}
	for _, key := range slices.Sorted(maps.Keys(latest)) {
		if !yield(journal.View{Key: key, Value: valueOf(records[latest[key]])}) {
			return false
		}
	}
	return true
}

func resultKey(r state.CommitResult) string {
	return resultPrefix + number(r.Commit) + "/" + r.Result.Key().String()
}

func historyKey(h state.Of[state.HistoryEntry]) string {
	return under(historyPrefix, h.Key) + number(h.Record.Sequence) + "/" + number(uint64(h.Record.Index))
}

func momentKey(m state.Of[state.Moment]) string {
	return under(momentPrefix, m.Key) + number(m.Record.Sequence) + "/" + timeKey(m.Record.At)
}

func commitKey(c *state.Commit) string       { return commitPrefix + number(c.Number) }
func valueKey(hash string) string            { return valuePrefix + hash }
func contentKey(c state.GivenContent) string { return contentPrefix + c.Digest }
func openKey(c *state.Commit) string         { return openPrefix + number(c.Number) }
func serviceKey(s *state.Service) string     { return servicePrefix + s.Key.String() }
func shaKey(c *state.Commit) string          { return shaPrefix + c.SHA }

func encodeRecord[T any](of state.Of[T]) []byte { return encode(of.Record) }

func encodeIfOpen(commit *state.Commit) []byte {
	if !commit.Open() {
		return nil
	}
	return encode(commit)
}

// loadState reads the current state from the views, and none of the history.
func loadState(snapshot viewReader) (*state.State, error) {
	summary, _, err := get[state.Summary](snapshot, summaryKey)
	if err != nil {
		return nil, err
	}
	services, err := loadServices(snapshot)
	if err != nil {
		return nil, err
	}
	open, err := list[*state.Commit](snapshot, journal.Range{Prefix: openPrefix}, 0)
	if err != nil {
		return nil, err
	}
	return state.Resume(summary, services, open), nil
}

func get[T any](snapshot viewReader, key string) (record T, found bool, err error) {
	value, found, err := snapshot.Get(key)
	if err != nil || !found {
		return record, false, err
	}
	record, err = decode[T](key, value)
	return record, err == nil, err
}

// list reads a range of views: all of them, or at most limit if that is above 0.
func list[T any](snapshot viewReader, keys journal.Range, limit int) ([]T, error) {
	records := []T{}
	err := snapshot.Scan(keys, func(key string, value []byte) (bool, error) {
		record, err := decode[T](key, value)
		records = append(records, record)
		return len(records) != limit, err
	})
	return records, err
}
