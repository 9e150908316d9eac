package journal

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const backupTitle = "sorsa journal backup "

// Pebble's files: those that hold entries, and the rest.
var (
	dataFile  = regexp.MustCompile(`^\d{6,}\.(sst|log)$`)
	otherFile = regexp.MustCompile(`^(LOCK|` + noteName + `|(MANIFEST|OPTIONS)-\d+|marker\.(manifest|format-version)\..+|temporary\.\d+\.dbtmp)$`)
)

// Backup streams the snapshot's events and views as one file for [Restore]. It checks
// the chain first, so as not to make a backup that Restore would refuse.
func (s *Snapshot) Backup(w io.Writer) error {
	if err := s.VerifyChain(); err != nil {
		return err
	}
	format, stamped, err := get(s.store, formatKey)
	if err != nil {
		return err
	} else if !stamped {
		format = []byte(strconv.Itoa(firstFormat))
	}
	sum := sha256.New()
	// A bufio.Writer keeps its first error, and returns it from every later call.
	out := bufio.NewWriterSize(io.MultiWriter(w, sum), 64<<10)
	fmt.Fprintf(out, "%s%s\n", backupTitle, format)
	field := func(content []byte) error {
		_, _ = out.Write(binary.AppendUvarint(out.AvailableBuffer(), uint64(len(content))))
		_, err := out.Write(content)
		return err
	}
	err = each(s.store, nil, nil, false, func(key, value []byte) (bool, error) {
		if string(key) == formatKey {
			return true, nil
		}
		_ = field(key)
		return true, field(value)
	})
	if err != nil {
		return err
	}
	_ = field(nil)
	if err := out.Flush(); err != nil {
		return err
	}
	_, err = w.Write(sum.Sum(nil))
	return err
}

// Restore makes a journal in dir from a backup. It refuses a journal that holds
// anything, and leaves none behind unless the whole backup was sound. If the process
// dies meanwhile, Open refuses the journal until it has been restored again.
func Restore(dir string, backup io.Reader, options Options) error {
	options = Options{FS: options.FS, Logger: options.Logger, NewestViews: options.NewestViews}.withDefaults()
	in := &backupReader{in: bufio.NewReaderSize(backup, 64<<10), sum: sha256.New()}
	if err := in.title(); err != nil {
		return err
	}
	_, err := options.FS.Stat(dir)
	created := errors.Is(err, fs.ErrNotExist)
	j, err := open(dir, options)
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	if err := j.checkEmpty(); err != nil {
		_ = j.Close() // the reason for refusing matters more
		return fmt.Errorf("%s: %w", dir, err)
	}
	j.writeNote(0) // any note here is of another journal
	if err := j.disk.run(func() error { return fill(j.db, in, options.NewestViews) }); err != nil {
		_ = j.Close() // its files are about to go
		return errors.Join(err, removeStore(options.FS, dir, created))
	}
	return j.Close()
}

func (j *Journal) checkEmpty() error {
	if j.unfinished {
		return nil
	}
	return each(j.db, nil, nil, false, func(key, _ []byte) (bool, error) {
		if string(key) != formatKey && string(key) != viewsVersionKey {
			return false, errors.New("the journal here is not empty; move it away, or restore into another folder")
		}
		return true, nil
	})
}

// fill copies a backup into db, under a mark that only success removes.
func fill(db *pebble.DB, in *backupReader, newestViews int) error {
	const batchSize = 512 << 10
	b := db.NewBatch()
	err := errors.Join(
		b.Set([]byte(restoringKey), nil, nil),
		b.Set([]byte(formatKey), []byte(in.format), nil),
		b.Delete([]byte(headKey), nil),
		b.Delete([]byte(prunedKey), nil),
		b.Delete([]byte(viewsVersionKey), nil),
		b.DeleteRange([]byte(basePrefix), after(basePrefix), nil),
		b.DeleteRange([]byte(eventPrefix), after(eventPrefix), nil),
		b.DeleteRange([]byte(viewPrefix), after(viewPrefix), nil),
	)
	if err != nil {
		return err
	}
	for more := true; more; b = db.NewBatch() {
		for more && b.Len() < batchSize {
			if more, err = in.entry(b); err != nil {
				return err
			}
		}
		if err := errors.Join(b.Commit(pebble.NoSync), b.Close()); err != nil {
			return err
		}
	}
	last, err := readHead(db)
	if err != nil {
		return err
	}
	restored := &Snapshot{db, last}
	if err := restored.VerifyChain(); err != nil {
		return err
	}
	if newestViews > 0 {
		if err := restored.CheckViews(newestViews); err != nil {
			return err
		}
	}
	return db.Delete([]byte(restoringKey), pebble.Sync)
}

// removeStore removes Pebble's files from dir, and dir too if the restore created it.
func removeStore(files vfs.FS, dir string, created bool) error {
	if created {
		return files.RemoveAll(dir)
	}
	names, err := files.List(dir)
	for _, name := range names {
		if dataFile.MatchString(name) || otherFile.MatchString(name) {
			err = errors.Join(err, files.Remove(files.PathJoin(dir, name)))
		}
	}
	return err
}

// backupReader decodes a backup, and hashes what it has read.
type backupReader struct {
	in         *bufio.Reader
	sum        hash.Hash
	format     string
	key, value bytes.Buffer
}

func (r *backupReader) title() error {
	line, err := r.in.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return explainBackup(err)
	}
	version, ok := strings.CutPrefix(string(line), backupTitle)
	if !ok || err != nil {
		return fmt.Errorf("%w: the file is not a journal backup", ErrCorrupt)
	}
	r.sum.Write(line)
	r.format = strings.TrimSuffix(version, "\n")
	return checkFormat(r.format)
}

// entry adds the next entry to b. At the end it checks the checksum, and returns false.
func (r *backupReader) entry(b *pebble.Batch) (more bool, err error) {
	if err := r.field(&r.key); err != nil {
		return false, err
	}
	if r.key.Len() == 0 {
		return false, r.checksum()
	}
	if err := r.field(&r.value); err != nil {
		return false, err
	}
	key := r.key.String()
	if !slices.Contains([]string{headKey, prunedKey, viewsVersionKey}, key) && !slices.Contains([]string{basePrefix, eventPrefix, viewPrefix}, key[:1]) {
		return false, errAltered
	}
	return true, b.Set(r.key.Bytes(), r.value.Bytes(), nil)
}

var errAltered = fmt.Errorf("%w: the backup is not as it was written", ErrCorrupt)

// field grows its buffer only as bytes arrive, since the length may be damaged.
func (r *backupReader) field(content *bytes.Buffer) error {
	prefix, err := r.in.Peek(binary.MaxVarintLen64) // at least a checksum follows
	if err != nil {
		return explainBackup(err)
	}
	length, n := binary.Uvarint(prefix)
	if n <= 0 || length > math.MaxInt32 {
		return errAltered
	}
	content.Reset()
	if _, err := io.CopyN(content, r.in, int64(n)+int64(length)); err != nil {
		return explainBackup(err)
	}
	r.sum.Write(content.Bytes())
	content.Next(n)
	return nil
}

func (r *backupReader) checksum() error {
	rest, err := io.ReadAll(io.LimitReader(r.in, sha256.Size+1))
	switch {
	case err != nil:
		return explainBackup(err)
	case len(rest) < sha256.Size:
		return explainBackup(io.EOF)
	case !bytes.Equal(rest, r.sum.Sum(nil)):
		return errAltered
	}
	return nil
}

func explainBackup(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: the backup is cut off", ErrCorrupt)
	}
	return fmt.Errorf("read the backup: %w", err)
}
