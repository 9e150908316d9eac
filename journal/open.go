package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

var (
	// ErrLocked means that the journal is open elsewhere.
	ErrLocked = errors.New("journal is in use by another process")
	// ErrNewerFormat means that a later release wrote the journal or backup.
	ErrNewerFormat = errors.New("journal was written by a newer release")
	// ErrCorrupt means that the journal or backup is not as it was written.
	ErrCorrupt = errors.New("journal is damaged")
)

// Options say how to open a journal. The zero value opens it for writing, and creates it if need be.
type Options struct {
	// ReadOnly refuses every Append. It implies MustExist, and still takes the lock.
	ReadOnly bool
	// MustExist makes a missing journal an error that matches fs.ErrNotExist.
	MustExist bool
	// FS is the file system; nil means the real one.
	FS vfs.FS
	// Logger gets the errors of background work; nil discards them.
	Logger *slog.Logger
	// NewestViews, if above 0, makes Restore refuse a backup whose views have a later version.
	NewestViews int
}

func (o Options) withDefaults() Options {
	if o.FS == nil {
		o.FS = vfs.Default
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	o.MustExist = o.MustExist || o.ReadOnly
	return o
}

// Open opens the journal in dir, at a cost that does not depend on its length.
func Open(dir string, options Options) (*Journal, error) {
	j, err := open(dir, options.withDefaults())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	if j.unfinished {
		_ = j.Close() // the reason for refusing matters more
		return nil, fmt.Errorf("%s: %w: a restore was interrupted; run it again", dir, ErrCorrupt)
	}
	return j, nil
}

func open(dir string, options Options) (*Journal, error) {
	if err := inspect(dir, options); err != nil {
		return nil, err
	}
	j := &Journal{disk: newDisk(options.FS), dir: dir, readOnly: options.ReadOnly, changed: make(chan struct{})}
	store := pebbleOptions(j.disk, options)
	j.tables = store.MakeWriterOptions(0, store.FormatMajorVersion.MaxTableFormat())
	err := j.disk.run(func() (err error) {
		j.db, err = pebble.Open(dir, store)
		return err
	})
	if err != nil {
		j.disk.stop(err)
		_ = j.disk.unlock() // as above
		return nil, explainOpen(j.disk.err())
	}
	if err := j.load(); err != nil {
		_ = j.closeStore() // as above
		return nil, err
	}
	return j, nil
}

// inspect keeps Pebble from starting afresh over the remains of a journal.
func inspect(dir string, options Options) error {
	names, err := options.FS.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch {
	case slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, markerPrefix+"manifest.") }):
		return nil
	case slices.ContainsFunc(names, dataFile.MatchString):
		return fmt.Errorf("%w: its list of files is missing; %s", ErrCorrupt, remedy)
	case options.MustExist:
		return fmt.Errorf("no journal here: %w", fs.ErrNotExist)
	}
	return nil
}

const remedy = "restore a backup, or move the folder away to start a new history"

// pebbleOptions keep the store within about 8 MiB. Pebble takes its memtables out
// of the cache's allowance.
func pebbleOptions(d *disk, options Options) *pebble.Options {
	store := &pebble.Options{
		FS:                          d,
		ReadOnly:                    options.ReadOnly,
		FormatMajorVersion:          pebble.FormatWALSyncChunks,
		CacheSize:                   6 << 20,
		MemTableSize:                2 * spillSize, // a batch over half of it would be held twice
		MemTableStopWritesThreshold: 4,
		MaxOpenFiles:                256,
		MaxManifestFileSize:         1 << 20, // it is read whole at each start
		DisableTableStats:           true,    // gathering them opens every table after a start
		Logger:                      pebbleLogger{options.Logger, d},
		EventListener: &pebble.EventListener{
			DataCorruption: func(info pebble.DataCorruptionInfo) { d.stop(damaged(info.Details)) },
		},
	}
	// An ingested table is then recorded in the list of files alone, and never in the log.
	store.Experimental.DisableIngestAsFlushable = func() bool { return true }
	// Neighbouring records are much alike, and only within a block can compression use that.
	store.Levels[0].BlockSize = 16 << 10
	store.EnsureDefaults()
	return store
}

// explainOpen sorts Pebble's reasons for not opening a store. It marks only some
// damage as such, so whatever is not the system's refusal counts as damage.
func explainOpen(err error) error {
	var errno syscall.Errno
	switch {
	case errors.Is(err, ErrLocked):
		return ErrLocked
	case errors.Is(err, ErrCorrupt), errors.As(err, &errno) && errno != syscall.ENOENT:
		return err
	case strings.Contains(err.Error(), "unknown format major version"):
		return fmt.Errorf("%w: upgrade to open it", ErrNewerFormat)
	}
	return damaged(err)
}

func damaged(err error) error {
	return fmt.Errorf("%w (%s); %s", ErrCorrupt, firstLine(err.Error()), remedy)
}

// load checks the format, stamping it on a new store, and publishes the first snapshot.
func (j *Journal) load() error {
	stamp, stamped, err := get(j.db, formatKey)
	if err != nil {
		return err
	}
	if stamped {
		err = checkFormat(string(stamp))
	} else {
		err = j.stamp()
	}
	if err != nil {
		return err
	}
	if _, j.unfinished, err = get(j.db, restoringKey); err != nil {
		return err
	}
	last, err := readHead(j.db)
	if err != nil {
		return err
	}
	j.lost.Store(max(j.readNote(), last.Sequence) - last.Sequence)
	j.publish(j.db.NewSnapshot(), last)
	return nil
}

func checkFormat(text string) error {
	found, err := strconv.Atoi(text)
	switch {
	case err != nil || found < 1:
		return fmt.Errorf("%w: its format is given as %q", ErrCorrupt, text)
	case found > versionedFormat:
		return fmt.Errorf("%w: it has format %d, and this release reads up to %d; upgrade to open it", ErrNewerFormat, found, versionedFormat)
	}
	return nil
}

func (j *Journal) stamp() error {
	err := each(j.db, nil, nil, false, func(_, _ []byte) (bool, error) {
		return false, fmt.Errorf("%w: it holds data but names no format; %s", ErrCorrupt, remedy)
	})
	if err != nil || j.readOnly {
		return err
	}
	return j.disk.run(func() error {
		if err := j.db.Set([]byte(formatKey), []byte(strconv.Itoa(firstFormat)), pebble.Sync); err != nil {
			return err
		}
		// Pebble starts a new store's first log before it raises the format, so
		// damage in that log would pass for a crash. A flush starts another.
		return j.db.Flush()
	})
}

func readHead(r pebble.Reader) (Link, error) {
	value, found, err := get(r, headKey)
	if !found {
		return Link{}, err
	}
	return decodeHead(value)
}
