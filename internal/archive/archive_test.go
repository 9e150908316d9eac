package archive

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sorsa-gitops/sorsa/journal"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// archived prunes a journal three times, by two events each, and returns the archive's files, oldest first.
func archived(t *testing.T, eventType string) (dir string, files []string, last journal.Link) {
	t.Helper()
	j, err := journal.Open("journal", journal.Options{FS: vfs.NewMem()})
	must(t, err)
	defer j.Close()
	events, dir := make([]journal.Event, 7), filepath.Join(t.TempDir(), "archive")
	for i := range events {
		events[i].Type = eventType
	}
	must(t, j.Append(journal.Batch{Events: events}))
	for _, event := range []journal.Event{events[1], events[3], events[5]} {
		last = journal.Link{Sequence: event.Sequence, Hash: event.Hash}
		must(t, j.Read(func(snapshot *journal.Snapshot) error { return Write(dir, snapshot, last) }))
		must(t, j.Prune(journal.Pruning{Through: last.Sequence, Base: []byte("base")}))
		files = append(files, filepath.Join(dir, nameOf(last)))
	}
	return dir, files, last
}

func TestVerifyFollowsTheChainBack(t *testing.T) {
	t.Parallel()
	_, others, _ := archived(t, "other")
	for name, c := range map[string]struct {
		change func(files []string) error
		first  uint64
		says   string
	}{
		"whole":              {change: func([]string) error { return nil }, first: 1},
		"without its oldest": {change: func(files []string) error { return os.Remove(files[0]) }, first: 3},
		"with a gap":         {change: func(files []string) error { return os.Remove(files[1]) }, says: "which ends with event 4"},
		"without its newest": {change: func(files []string) error { return os.Remove(files[2]) }, says: "which ends with event 6"},
		"cut short":          {change: func(files []string) error { return os.Truncate(files[1], 100) }, says: "events-000000000004-"},
		"another journal's":  {change: func(files []string) error { return os.Rename(others[1], files[1]) }, says: "event 4 is not the last"},
	} {
		dir, files, last := archived(t, "noted")
		must(t, c.change(files))
		first, err := Verify(dir, last)
		if first != c.first || (err == nil) != (c.says == "") || err != nil && !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: begins at %d, with error %v", name, first, err)
		}
	}
}
