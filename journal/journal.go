package journal

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

var (
	errClosed   = errors.New("journal is closed")
	errReadOnly = errors.New("journal is open for reading only")
)

// Journal is an open journal. It is safe for concurrent use.
type Journal struct {
	db         *pebble.DB
	disk       *disk
	dir        string
	tables     sstable.WriterOptions
	readOnly   bool
	unfinished bool // a restore was interrupted
	lost       atomic.Uint64

	// writing is held through an Append, and by Close. It guards refusal and note.
	writing sync.Mutex
	refusal error
	note    vfs.File

	readers, releasing sync.WaitGroup

	// mu guards the rest, and is never held while waiting for the disk.
	mu sync.Mutex
	// durable is the store as of the last sync. Pebble itself shows a write
	// before that, and nobody may act on an event that a crash could erase.
	durable *version
	changed chan struct{}
	closed  bool
}

// version is a Pebble snapshot that the journal and its readers share.
type version struct {
	store *pebble.Snapshot
	head  Link
	users atomic.Int64
}

// release closes a snapshot in the background, since Pebble may wait for the disk to do it.
func (j *Journal) release(v *version) {
	if v.users.Add(-1) == 0 {
		j.releasing.Go(func() { _ = v.store.Close() }) // it has no way to fail
	}
}

// Append writes the batch atomically, and returns once it is synced. It sets each
// event's Sequence and Hash in place, puts its Time in UTC, its Actor in valid UTF-8
// and its Data in compact form. After one Append has failed, every later one fails: the
// caller's idea of the state may be ahead of the journal's, and only opening it again can
// bring them together.
func (j *Journal) Append(batch Batch) error {
	return j.write(func(w *write, last Link) (Link, error) { return w.addBatch(batch, last) })
}

// write commits one change at a time, and none after one has failed.
func (j *Journal) write(add func(*write, Link) (Link, error)) error {
	j.writing.Lock()
	defer j.writing.Unlock()
	if j.readOnly {
		return errReadOnly
	}
	if j.refusal == nil {
		j.refusal = j.disk.err()
	}
	if j.refusal == nil {
		j.refusal = j.commit(add)
	}
	return j.refusal
}

// syncAndPublish runs a write that returns once it is synced, and then shows it to readers.
func (j *Journal) syncAndPublish(write func() error, last Link) error {
	var synced *pebble.Snapshot
	err := j.disk.run(func() error {
		err := write()
		if err == nil {
			synced = j.db.NewSnapshot()
		}
		return err
	})
	if err == nil {
		j.publish(synced, last)
	}
	return err
}

// publish shows readers a snapshot, all of which must be synced.
func (j *Journal) publish(synced *pebble.Snapshot, last Link) {
	next := &version{store: synced, head: last}
	next.users.Store(1)

	j.mu.Lock()
	previous := j.durable
	j.durable = next
	close(j.changed)
	j.changed = make(chan struct{})
	j.mu.Unlock()

	if previous != nil {
		j.release(previous)
	}
}

// Read calls read with the journal as of the last finished Append. It neither waits
// for an Append nor delays one. The snapshot is valid until read returns.
func (j *Journal) Read(read func(*Snapshot) error) error {
	j.mu.Lock()
	if j.closed {
		j.mu.Unlock()
		return errClosed
	}
	v := j.durable
	v.users.Add(1)
	j.readers.Add(1)
	j.mu.Unlock()

	defer j.readers.Done()
	defer j.release(v)
	return read(&Snapshot{v.store, v.head})
}

// Sequence returns the number of the last durable event, or 0 if there is none.
func (j *Journal) Sequence() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.durable.head.Sequence
}

// Changed returns a channel that is closed when the next Append becomes readable.
// Take it before reading, so that nothing can fall between the read and the wait.
func (j *Journal) Changed() <-chan struct{} {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.changed
}

// Size returns the bytes that the journal takes on disk, or 0 once it has closed or failed.
func (j *Journal) Size() uint64 {
	var size atomic.Uint64
	_ = j.Read(func(*Snapshot) error { // either failure leaves 0
		return j.disk.run(func() error {
			size.Store(j.db.Metrics().DiskSpaceUsage())
			return nil
		})
	})
	return size.Load()
}

// Close waits for running calls, and releases the journal. Closing again does nothing.
func (j *Journal) Close() error {
	j.mu.Lock()
	again := j.closed
	j.closed = true
	j.mu.Unlock()
	if again {
		return nil
	}
	j.readers.Wait()

	j.writing.Lock()
	defer j.writing.Unlock()
	j.refusal = errClosed
	j.release(j.durable)
	if j.note != nil {
		_ = j.note.Close() // see writeNote
	}
	if !j.readOnly {
		// Damage at the very end of a log looks like a crash, and is dropped in silence;
		// in a table it is noticed. If this fails, the log still holds everything.
		_ = j.disk.run(j.db.Flush)
	}
	return j.closeStore()
}

// closeStore frees the lock even if Pebble has stopped, and then returns why it did.
func (j *Journal) closeStore() error {
	err := j.disk.run(func() error {
		j.releasing.Wait()
		return j.db.Close()
	})
	if err != nil {
		_ = j.disk.unlock() // err matters more
	}
	return err
}
