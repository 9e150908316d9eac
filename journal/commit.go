package journal

import (
	"context"
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// spillSize is how much of a batch is held in memory. A batch within it goes
	// through Pebble's log. A larger one is written as a table, which Pebble takes whole.
	spillSize = 512 << 10
	// spillName is the table's file, named so that Pebble clears it away after a crash.
	spillName = "temporary.000000.dbtmp"
)

// commit makes what add writes durable, and then readable. add is given the head, and returns the new one.
func (j *Journal) commit(add func(*write, Link) (Link, error)) error {
	w := &write{journal: j, held: j.db.NewBatch()}
	last, err := add(w, j.durable.head)
	if err != nil || w.empty() {
		w.abandon()
		return err
	}
	appended := last != j.durable.head
	if err := j.syncAndPublish(w.finish, last); err != nil {
		return err
	}
	if appended {
		j.lost.Store(0)
		j.writeNote(last.Sequence)
	}
	return w.held.Close()
}

// write is a batch on its way to the disk. It is given its keys in order.
type write struct {
	journal *Journal
	held    *pebble.Batch
	// table is nil until the batch outgrows spillSize.
	table *sstable.Writer
}

func (w *write) empty() bool { return w.table == nil && w.held.Empty() }

// addBatch adds a batch's events and views, and returns the new head.
func (w *write) addBatch(batch Batch, last Link) (Link, error) {
	last, err := w.addEvents(batch.Events, last)
	if err == nil && len(batch.Events) > 0 {
		err = w.put([]byte(headKey), last.encode())
	}
	if err != nil {
		return last, err
	}
	return last, w.addViews(batch.Views)
}

// addEvents chains events on to last, adds them, and returns the new head.
func (w *write) addEvents(events []Event, last Link) (_ Link, err error) {
	for i := range events {
		var record []byte
		if record, last, err = seal(&events[i], last); err != nil {
			return last, err
		}
		for n, part := range parts(record) {
			if err := w.put(partKey(last.Sequence, n), part); err != nil {
				return last, err
			}
		}
	}
	return last, nil
}

func (w *write) addViews(views iter.Seq[View]) error {
	if views == nil {
		return nil
	}
	var key []byte
	for view := range views {
		if key != nil && view.Key <= string(key[len(viewPrefix):]) {
			return fmt.Errorf("view %q follows %q: give each key once, in ascending order", view.Key, key[len(viewPrefix):])
		}
		key = append(append(key[:0], viewPrefix...), view.Key...)
		if err := w.put(key, view.Value); err != nil {
			return err
		}
	}
	return nil
}

// put sets a key, or with no value deletes it.
func (w *write) put(key, value []byte) error {
	const framing = 1 + 2*binary.MaxVarintLen32
	if w.held.Len()+framing+len(key)+len(value) > spillSize {
		if err := w.journal.disk.run(w.spill); err != nil {
			return err
		}
	}
	if value == nil {
		return w.held.Delete(key, nil)
	}
	return w.held.Set(key, value, nil)
}

func (w *write) spillPath() string { return w.journal.disk.PathJoin(w.journal.dir, spillName) }

// spill moves what is held to the table.
func (w *write) spill() error {
	if w.table == nil {
		file, err := w.journal.disk.Create(w.spillPath(), vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		w.table = sstable.NewWriter(objstorageprovider.NewFileWritable(file), w.journal.tables)
	}
	defer w.held.Reset()
	for reader := w.held.Reader(); ; {
		kind, key, value, more, err := reader.Next()
		switch {
		case !more:
			return err
		case kind == pebble.InternalKeyKindDelete:
			err = w.table.Delete(key)
		case kind == pebble.InternalKeyKindRangeDelete:
			err = w.table.DeleteRange(key, value)
		default:
			err = w.table.Set(key, value)
		}
		if err != nil {
			return err
		}
	}
}

// finish returns once all of the batch is synced.
func (w *write) finish() error {
	if w.table == nil {
		return w.held.Commit(pebble.Sync)
	}
	if err := w.spill(); err != nil {
		return err
	}
	if err := w.table.Close(); err != nil {
		return err
	}
	return w.journal.db.Ingest(context.Background(), []string{w.spillPath()})
}

// abandon closes the table's file, which the next Open removes.
func (w *write) abandon() {
	if w.table != nil {
		_ = w.journal.disk.run(w.table.Close) // the reason for abandoning it matters more
	}
}
