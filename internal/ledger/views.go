package ledger

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/manifest"
	"github.com/sorsa-gitops/sorsa/internal/state"
	"github.com/sorsa-gitops/sorsa/journal"
)

// The views, each a JSON record. Numbers in keys have a fixed width, so that key order is their order.
const (
	summaryKey    = "summary"
	servicePrefix = "service/" // project/name
	commitPrefix  = "commit/"  // number
	openPrefix    = "open/"    // number: a copy of each open commit, so that a start reads no history
	shaPrefix     = "sha/"     // SHA: the number of its latest recording
	answerPrefix  = "answer/"  // number/project/name
	historyPrefix = "history/" // project/name/sequence/index
	momentPrefix  = "moment/"  // project/name/time/sequence
	contentPrefix = "content/" // digest
)

func number(n uint64) string { return fmt.Sprintf("%016x", n) }

func timeKey(t time.Time) string { return number(uint64(max(t.UnixNano(), 0))) }

func under(prefix string, key manifest.Key) string { return prefix + key.String() + "/" }

// views turns the fold's effects into writes.
func views(summary *state.Summary, effects *state.Effects) []journal.View {
	var out []journal.View
	put := func(key string, value []byte) { out = append(out, journal.View{Key: key, Value: value}) }

	if effects.Summary {
		put(summaryKey, encode(summary))
	}
	for key, service := range effects.Services {
		put(servicePrefix+key.String(), encode(viewOf(service)))
	}
	for n, commit := range effects.Commits {
		record := encode(commit)
		put(commitPrefix+number(n), record)
		if !commit.Open() {
			record = nil
		}
		put(openPrefix+number(n), record)
	}
	for _, commit := range effects.Recorded {
		put(shaPrefix+commit.SHA, encode(commit.Number))
	}
	for _, a := range effects.Answers {
		put(answerPrefix+number(a.Commit)+"/"+a.Answer.Key().String(), encode(a.Answer))
	}
	for _, h := range effects.History {
		put(under(historyPrefix, h.Key)+number(h.Record.Sequence)+"/"+number(uint64(h.Record.Index)), encode(h.Record))
	}
	for _, m := range effects.Moments {
		put(under(momentPrefix, m.Key)+timeKey(m.Record.At)+"/"+number(m.Record.Sequence), encode(m.Record))
	}
	for _, content := range effects.Contents {
		put(contentPrefix+content.Digest, encode(content.Service))
	}
	return out
}

// load replaces the state in memory with the one in the views.
func (l *Ledger) load() error {
	return l.journal.Read(func(snapshot *journal.Snapshot) error {
		summary, _, err := get[state.Summary](snapshot, summaryKey)
		if err != nil {
			return err
		}
		services, err := loadServices(snapshot)
		if err != nil {
			return err
		}
		open, err := list[*state.Commit](snapshot, journal.Range{Prefix: openPrefix}, 0)
		if err != nil {
			return err
		}
		l.state = state.Resume(summary, services, open)
		if snapshot.Sequence() == 0 {
			return nil
		}
		return snapshot.Events(snapshot.Sequence(), func(last journal.Event) error {
			l.lastTime = last.Time.UTC()
			return nil
		})
	})
}

func get[T any](snapshot *journal.Snapshot, key string) (record T, found bool, err error) {
	value, found, err := snapshot.Get(key)
	if err != nil || !found {
		return record, false, err
	}
	record, err = decode[T](key, value)
	return record, err == nil, err
}

// list reads a range of views: all of them, or at most limit if that is above 0.
func list[T any](snapshot *journal.Snapshot, keys journal.Range, limit int) ([]T, error) {
	records := []T{}
	err := snapshot.Scan(keys, func(key string, value []byte) (bool, error) {
		record, err := decode[T](key, value)
		records = append(records, record)
		return len(records) != limit, err
	})
	return records, err
}

func decode[T any](key string, value []byte) (record T, err error) {
	if err := json.Unmarshal(value, &record); err != nil {
		return record, fmt.Errorf("%w: view %s: %w", journal.ErrCorrupt, key, err)
	}
	return record, nil
}
