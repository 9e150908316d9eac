package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/go-cmp/cmp"
)

const testDir = "journal"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks an error's kind, that it is one line, and a part of its text.
func wantError(t testing.TB, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got error %v, want one line of kind %v with %q", err, kind, text)
	}
}

func openOn(t testing.TB, files vfs.FS) *Journal {
	t.Helper()
	j, err := Open(testDir, Options{FS: files})
	must(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return j
}

// numbered is the nth batch of a history: two events, a view of its own, and a shared view.
func numbered(n, padding int) Batch {
	event := Event{
		Time:  time.Date(2026, 1, 5, 10, 0, n, 0, time.UTC),
		Type:  "applied",
		Actor: Actor{Author: "Author <author@example.com>"},
		Data:  fmt.Appendf(nil, `{"n":%d,"padding":"%s"}`, n, strings.Repeat("x", padding)),
	}
	value := fmt.Append(nil, n)
	return Batch{Events: []Event{event, event}, Views: views(View{fmt.Sprintf("batch/%04d", n), value}, View{"last", value})}
}

func views(list ...View) iter.Seq[View] { return slices.Values(list) }

func appendNumbered(t testing.TB, j *Journal, count int) {
	t.Helper()
	for n := 1; n <= count; n++ {
		must(t, j.Append(numbered(n, 0)))
	}
}

type contents struct {
	Events []Event
	Views  map[string]string
}

// dump returns all that a journal holds, having checked its chain.
func dump(j *Journal) (contents, error) {
	c := contents{Views: map[string]string{}}
	err := j.Read(func(s *Snapshot) error {
		if err := s.VerifyChain(); err != nil {
			return err
		}
		if err := s.Events(0, func(e Event) error { c.Events = append(c.Events, e); return nil }); err != nil {
			return err
		}
		return s.Scan(Range{}, func(key string, value []byte) (bool, error) {
			c.Views[key] = string(value)
			return true, nil
		})
	})
	return c, err
}

func mustDump(t testing.TB, j *Journal) contents {
	t.Helper()
	c, err := dump(j)
	must(t, err)
	return c
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if reflect.DeepEqual(got, want) { // far quicker on large values
		return
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func TestReopenedJournalHoldsWhatAppendLeftInTheBatch(t *testing.T) {
	dir := t.TempDir()
	j, err := Open(dir, Options{})
	must(t, err)
	batch := Batch{
		Events: []Event{
			{Time: time.Now(), Type: "a", Actor: Actor{Author: "Latin-1 \xe4 <author@example.com>"}, Data: []byte(`{"html":"<&>"}`)},
			{Type: "b", Sequence: 99, Hash: "stale"},
		},
		Views: views(View{"empty", []byte{}}, View{"gone", nil}, View{"kept", []byte("1")}),
	}
	must(t, j.Append(Batch{Views: views(View{"gone", []byte("1")})}))
	must(t, j.Append(batch))
	if j.Size() == 0 {
		t.Error("size is 0")
	}
	must(t, j.Close())

	j, err = Open(dir, Options{ReadOnly: true})
	must(t, err)
	defer j.Close()
	wantEqual(t, j.Sequence(), 2)
	wantEqual(t, mustDump(t, j), contents{batch.Events, map[string]string{"kept": "1", "empty": ""}})
	wantError(t, j.Append(batch), nil, "reading only")
}

func TestScan(t *testing.T) {
	j := openOn(t, vfs.NewMem())
	batch := numbered(1, 0)
	var all []View
	for _, key := range []string{"", "a", "a/1", "a/2", "a/3", "a0", "b\xff", "b\xff\xff", "c"} {
		all = append(all, View{key, []byte(key)})
	}
	batch.Views = views(all...)
	must(t, j.Append(batch))
	for _, c := range []struct {
		r    Range
		want []string
	}{
		{Range{}, []string{"", "a", "a/1", "a/2"}},
		{Range{Prefix: "a/"}, []string{"a/1", "a/2", "a/3"}},
		{Range{Prefix: "a/", Reverse: true}, []string{"a/3", "a/2", "a/1"}},
		{Range{Prefix: "a/", Before: "a/3", Reverse: true}, []string{"a/2", "a/1"}},
		{Range{Prefix: "a/", Before: "z"}, []string{"a/1", "a/2", "a/3"}},
		{Range{Prefix: "a/", Before: "a"}, nil},
		{Range{Prefix: "b\xff"}, []string{"b\xff", "b\xff\xff"}},
	} {
		var got []string
		must(t, j.Read(func(s *Snapshot) error {
			return s.Scan(c.r, func(key string, _ []byte) (bool, error) {
				got = append(got, key)
				return len(got) < 4, nil
			})
		}))
		wantEqual(t, got, c.want)
	}
}

func TestEventsStartAtFromAndStopAtAnError(t *testing.T) {
	j := openOn(t, vfs.NewMem())
	appendNumbered(t, j, 3)
	enough := errors.New("enough")
	for from, want := range map[uint64][]uint64{0: {1, 2, 3}, 2: {2, 3, 4}, 6: {6}, 7: nil, 100: nil} {
		var got []uint64
		err := j.Read(func(s *Snapshot) error {
			return s.Events(from, func(e Event) error {
				if got = append(got, e.Sequence); len(got) == 3 {
					return enough
				}
				return nil
			})
		})
		wantEqual(t, got, want)
		if len(want) == 3 {
			wantError(t, err, enough, "")
		} else {
			must(t, err)
		}
	}
}

func TestSnapshotStaysPutWhileChangedAnnouncesAnAppend(t *testing.T) {
	j := openOn(t, vfs.NewMem())
	appendNumbered(t, j, 1)
	changed := j.Changed()
	must(t, j.Append(Batch{}))
	select {
	case <-changed:
		t.Fatal("an empty batch was announced")
	default:
	}
	must(t, j.Read(func(s *Snapshot) error {
		must(t, j.Append(numbered(2, 0)))
		<-changed
		last, _, err := s.Get("last")
		wantEqual(t, string(last), "1")
		wantEqual(t, s.Sequence(), 2)
		return errors.Join(err, s.VerifyChain())
	}))
	wantEqual(t, j.Sequence(), 4)
}

func TestExportCanBeCheckedOnItsOwn(t *testing.T) {
	j := openOn(t, vfs.NewMem())
	appendNumbered(t, j, 2)
	must(t, j.Append(Batch{Events: []Event{{Type: "spread", Data: []byte("{\n \"a\": 1\n}")}}}))
	var out bytes.Buffer
	must(t, j.Read(func(s *Snapshot) error { return s.Export(&out) }))

	var events []Event
	previous := ""
	for line := range strings.Lines(out.String()) {
		var e Event
		must(t, json.Unmarshal([]byte(line), &e))
		body := line[:strings.LastIndex(line, `,"hash":`)] + "}"
		previous = fmt.Sprintf("%x", sha256.Sum256([]byte(previous+body)))
		wantEqual(t, e.Hash, previous)
		events = append(events, e)
	}
	wantEqual(t, len(events), 5)
	wantEqual(t, events, mustDump(t, j).Events)
}

func TestBatchThatCannotBeEncodedWritesNothingAndEndsWriting(t *testing.T) {
	j := openOn(t, vfs.NewMem())
	bad := numbered(1, 0)
	bad.Events[1].Data = []byte("{")
	wantError(t, j.Append(bad), nil, "event 2")
	wantError(t, j.Append(numbered(1, 0)), nil, "event 2")
	wantEqual(t, mustDump(t, j), contents{Views: map[string]string{}})
}

func TestViewsOutOfOrderAreRefused(t *testing.T) {
	for _, second := range []string{"a", "b"} {
		j := openOn(t, vfs.NewMem())
		wantError(t, j.Append(Batch{Views: views(View{"b", []byte("1")}, View{second, nil})}), nil, `view "`+second+`" follows "b"`)
		wantEqual(t, mustDump(t, j), contents{Views: map[string]string{}})
	}
}

func TestALargeBatchGoesToDiskAsItIsMade(t *testing.T) {
	j := openOn(t, vfs.NewMem())
	appendNumbered(t, j, 2)
	before := mustDump(t, j)
	want := map[string]string{"batch/0002": "2", "last": "2"}
	batch, random := numbered(3, 0), rand.NewChaCha8([32]byte{})
	batch.Views = func(yield func(View) bool) {
		yield(View{"batch/0001", nil})
		value := make([]byte, 1<<10)
		for i := range 4 * spillSize / len(value) {
			key := fmt.Sprintf("large/%05d", i)
			_, _ = random.Read(value)
			want[key] = string(value)
			yield(View{key, value})
		}
		spilled, err := j.disk.Stat(testDir + "/" + spillName)
		must(t, err)
		if spilled.Size() < 2*spillSize {
			t.Errorf("only %d bytes are on disk", spilled.Size())
		}
		wantEqual(t, mustDump(t, j), before)
	}
	must(t, j.Append(batch))
	wantEqual(t, mustDump(t, j), contents{append(before.Events, batch.Events...), want})
	_, err := j.disk.Stat(testDir + "/" + spillName)
	wantError(t, err, fs.ErrNotExist, "")
}

func TestAnEventOfAnySizeIsReadBackWhole(t *testing.T) {
	j := openOn(t, vfs.NewMem())
	empty, _, err := seal(&numbered(1, 0).Events[0], Link{})
	must(t, err)
	var want []Event
	for _, size := range []int{partSize - 1, partSize, partSize + 1, 3 * partSize} {
		batch := numbered(1, size-len(empty))
		must(t, j.Append(batch))
		want = append(want, batch.Events...)
	}
	wantEqual(t, mustDump(t, j).Events, want)

	for _, part := range []int{3, 1} {
		must(t, j.db.Delete(partKey(7, part), nil))
		wantError(t, (&Snapshot{j.db, j.durable.head}).VerifyChain(), ErrCorrupt, "event 7 is cut short")
	}
}

func TestOneOpenAtATime(t *testing.T) {
	dir := t.TempDir()
	j, err := Open(dir, Options{})
	must(t, err)
	for _, options := range []Options{{}, {ReadOnly: true}} {
		_, err = Open(dir, options)
		wantError(t, err, ErrLocked, dir)
	}
	must(t, j.Close())
	must(t, j.Close())
	wantError(t, j.Append(numbered(1, 0)), nil, "closed")
	wantError(t, j.Read(nil), nil, "closed")

	j, err = Open(dir, Options{MustExist: true})
	must(t, err)
	must(t, j.Close())
}

func TestMissingJournalIsNotCreatedWhenItMustExist(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "absent")
	for _, options := range []Options{{MustExist: true}, {ReadOnly: true}} {
		_, err := Open(dir, options)
		wantError(t, err, fs.ErrNotExist, "no journal")
	}
	_, err := vfs.Default.Stat(dir)
	wantError(t, err, fs.ErrNotExist, "")
}

func TestNewJournalIsPrivateToItsUser(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "journal")
	j, err := Open(dir, Options{})
	must(t, err)
	must(t, j.Close())
	info, err := vfs.Default.Stat(dir)
	must(t, err)
	wantEqual(t, info.Mode().Perm(), 0o700)
}
