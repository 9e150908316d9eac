package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// disk stands between Pebble and the file system, and stops both at the first failure.
//
// Pebble cannot be told of a failed write: it panics with its locks in any state, exits
// the process, or retries for ever. So it never hears of one. The goroutine that met the
// failure is parked, as is every later one that tries to write, which leaves the files
// exactly as a crash would; callers wait in run, which returns the cause instead.
type disk struct {
	vfs.FS

	stopOnce sync.Once
	stopped  chan struct{}
	cause    error // set before stopped is closed

	unlock func() error
}

func newDisk(files vfs.FS) *disk {
	return &disk{FS: files, stopped: make(chan struct{}), unlock: func() error { return nil }}
}

func (d *disk) stop(cause error) {
	d.stopOnce.Do(func() {
		d.cause = cause
		close(d.stopped)
	})
}

// err returns why the disk has stopped, or nil.
func (d *disk) err() error {
	select {
	case <-d.stopped:
		return d.cause
	default:
		return nil
	}
}

// run calls into Pebble where it may write, and so may never return.
func (d *disk) run(call func() error) error {
	if err := d.err(); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-d.stopped:
		return d.cause
	}
}

// write returns only if the operation was done.
func (d *disk) write(operation func() error) {
	d.parkIfStopped()
	if err := operation(); err != nil {
		d.stop(fmt.Errorf("journal cannot be written: %w", err))
		d.parkIfStopped()
	}
}

func (d *disk) parkIfStopped() {
	if d.err() != nil {
		select {}
	}
}

func (d *disk) writable(open func() (vfs.File, error)) (vfs.File, error) {
	f := &file{disk: d}
	d.write(func() (err error) {
		f.File, err = open()
		return err
	})
	return f, nil
}

func (d *disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if strings.HasPrefix(d.PathBase(name), markerPrefix) {
		// Pebble creates a file, then the marker that names it, then removes the old marker,
		// and only then syncs the folder. A crash could keep any of the three without the others.
		d.syncFolderOf(name)
		defer d.syncFolderOf(name)
	}
	return d.writable(func() (vfs.File, error) { return d.FS.Create(name, category) })
}

// markerPrefix starts the names by which Pebble finds its format and its current list of files.
const markerPrefix = "marker."

func (d *disk) syncFolderOf(name string) {
	d.write(func() error {
		folder, err := d.FS.OpenDir(d.PathDir(name))
		if err != nil {
			return err
		}
		return errors.Join(folder.Sync(), folder.Close())
	})
}

func (d *disk) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return d.writable(func() (vfs.File, error) { return d.FS.ReuseForWrite(from, to, category) })
}

func (d *disk) OpenDir(name string) (vfs.File, error) {
	dir, err := d.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return &file{dir, d}, nil
}

// MkdirAll keeps other users out: a journal repeats what a private repository holds.
func (d *disk) MkdirAll(dir string, _ fs.FileMode) error { return d.FS.MkdirAll(dir, 0o700) }

func (d *disk) Rename(from, to string) error {
	d.write(func() error { return d.FS.Rename(from, to) })
	return nil
}

// Link copies where the file system has no links, or will not make this one.
func (d *disk) Link(from, to string) error {
	d.parkIfStopped()
	if d.FS.Link(from, to) != nil {
		d.write(func() error { return vfs.Copy(d.FS, from, to) })
	}
	return nil
}

// Remove may fail: Pebble then only leaves a file that it no longer needs.
func (d *disk) Remove(name string) error {
	d.parkIfStopped()
	return d.FS.Remove(name)
}

// Lock keeps the means to unlock, since a stopped Pebble cannot be closed.
func (d *disk) Lock(name string) (io.Closer, error) {
	lock, err := d.FS.Lock(name)
	if unopened := new(fs.PathError); errors.As(err, &unopened) {
		return nil, err
	} else if err != nil {
		return nil, ErrLocked
	}
	d.unlock = sync.OnceValue(lock.Close)
	return closerFunc(d.unlock), nil
}

func (d *disk) Unwrap() vfs.FS { return d.FS }

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

type file struct {
	vfs.File
	disk *disk
}

func (f *file) Write(p []byte) (n int, _ error) {
	f.disk.write(func() (err error) {
		n, err = f.File.Write(p)
		return err
	})
	return n, nil
}

func (f *file) Sync() error {
	f.disk.write(f.File.Sync)
	return nil
}

func (f *file) SyncData() error {
	f.disk.write(f.File.SyncData)
	return nil
}

func (f *file) SyncTo(length int64) (full bool, _ error) {
	f.disk.write(func() (err error) {
		full, err = f.File.SyncTo(length)
		return err
	})
	return full, nil
}

// Close can be the first to report a failed write, on a network file system.
func (f *file) Close() error {
	f.disk.write(f.File.Close)
	return nil
}

// pebbleLogger keeps Pebble's routine remarks out of the log, and the process alive.
type pebbleLogger struct {
	log  *slog.Logger
	disk *disk
}

func (l pebbleLogger) Infof(format string, args ...any) {
	l.log.Debug("journal store", "detail", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.log.Error("journal store", "error", fmt.Sprintf(format, args...))
}

// Fatalf must not return: Pebble would report the failed commit as a success.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.disk.stop(fmt.Errorf("journal failed: %s", firstLine(fmt.Sprintf(format, args...))))
	l.disk.parkIfStopped()
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
