// Package archive keeps the events that were pruned from a journal, as a folder of
// compressed files. Each file continues the hash chain of the one before.
package archive

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/wholefile"
	"github.com/sorsa-gitops/sorsa/journal"
)

const prefix, suffix = "events-", ".jsonl.gz"

// nameOf names a file by its last event. The hash keeps apart the files of journals that share a folder.
func nameOf(last journal.Link) string {
	return fmt.Sprintf("%s%012d-%.16s%s", prefix, last.Sequence, last.Hash, suffix)
}

// Write copies a journal's oldest events, up to last, to one file, and returns once that is synced.
func Write(dir string, snapshot *journal.Snapshot, last journal.Link) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return wholefile.Write(filepath.Join(dir, nameOf(last)), func(w io.Writer) error {
		text := gzip.NewWriter(w)
		return cmp.Or(snapshot.Archive(text, last.Sequence), text.Close())
	})
}

// Verify checks that a folder holds an unbroken chain that ends with last, and returns the
// sequence of its first event. That is above 1 if the oldest events were never archived, or have been removed.
func Verify(dir string, last journal.Link) (first uint64, err error) {
	if last.Sequence == 0 {
		return 0, nil // the folder is made only when something is pruned
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return 0, err
	}
	for last.Sequence > 0 {
		name := nameOf(last)
		before, err := verifyFile(filepath.Join(dir, name), last)
		if errors.Is(err, fs.ErrNotExist) {
			older := func(file fs.DirEntry) bool { return strings.HasPrefix(file.Name(), prefix) && file.Name() < name }
			if first > 0 && !slices.ContainsFunc(files, older) {
				return first, nil
			}
			return 0, fmt.Errorf("the archive in %s lacks %s, which ends with event %d", dir, name, last.Sequence)
		} else if err != nil {
			return 0, fmt.Errorf("%s: %w", filepath.Join(dir, name), err)
		}
		first, last = before.Sequence+1, before
	}
	return first, nil
}

func verifyFile(path string, last journal.Link) (before journal.Link, err error) {
	file, err := os.Open(path)
	if err != nil {
		return before, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return before, err
	}
	return journal.VerifyArchive(text, last)
}
