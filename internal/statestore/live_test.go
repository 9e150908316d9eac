package statestore

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

func TestEachFailedCommitRollbackAndHoldIsLoggedOnce(t *testing.T) {
	store, a := open(t, vfs.NewMem()), fleet[0]
	must(t, errors.Join(deploy(store, "v1", a), report(store, a, state.Ready)))
	var log strings.Builder
	defer store.LogFailures(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attr
	}})))()
	must(t, errors.Join(deploy(store, "v2", a), report(store, a, state.Failed), store.Record(state.RolledBack{Key: a, Generation: 2})))
	must(t, errors.Join(report(store, a, state.Ready), deploy(store, "")))

	const held = "deletion held: the commit empties project p; add it to allowDelete in sorsa.yaml"
	want := fmt.Sprintf(`level=WARN msg="rolled back" service=p/a commit=02%[1]s reason="generation 2 failed: Failed"
level=WARN msg="the commit failed" service=p/a commit=02%[1]s reason="a: Failed; rolled back"
level=WARN msg="deletion held" service=p/a commit=03%[1]s reason="%[2]s"
level=WARN msg="the commit failed" service=p/a commit=03%[1]s reason="a: %[2]s"
`, strings.Repeat("0", 38), held)
	if diff := cmp.Diff(want, log.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAFullDiskIsNamedUntilAWriteSucceeds(t *testing.T) {
	var full atomic.Bool
	noSpace := &fs.PathError{Op: "write", Path: "pack", Err: syscall.ENOSPC}
	store := open(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			return noSpace
		}
		return nil
	})))
	says := func(when string, want bool) {
		t.Helper()
		if got := store.DiskProblem(); strings.HasPrefix(got, "the disk is full: ") != want || !want && got != "" {
			t.Errorf("%s: %q", when, got)
		}
	}
	store.NoteDisk(syscall.ECONNREFUSED)
	says("after another error", false)
	store.NoteDisk(fmt.Errorf("fetch: %w", noSpace))
	store.NoteDisk(syscall.ECONNREFUSED)
	says("after a fetch had no space", true)
	store.NoteDisk(nil)
	says("after a fetch worked", false)

	full.Store(true)
	if err := deploy(store, "v1", fleet...); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("recording gave %v", err)
	}
	says("after the journal had no space", true)
}

func TestTimesAreRightAgainAfterTheClockWasAhead(t *testing.T) {
	now, a := epoch, fleet[0]
	store, err := Open(openJournal(t, vfs.NewMem()), func() time.Time { return now })
	must(t, err)
	for i, at := range []time.Duration{0, 24 * time.Hour, time.Minute} {
		now = epoch.Add(at)
		must(t, deploy(store, fmt.Sprint("v", i+1), a))
	}
	history, err := store.History(a, 1)
	must(t, err)
	if !history[0].At.Equal(now) {
		t.Errorf("the last commit is dated %s at %s", history[0].At, now)
	}
	now = epoch.Add(48 * time.Hour)
	for at, want := range map[time.Duration]string{time.Second: "v1", time.Hour: "v3", 25 * time.Hour: "v3"} {
		statuses, err := store.StatusesAt("", epoch.Add(at))
		must(t, err)
		if statuses[0].Image != want {
			t.Errorf("after %s it ran %s, want %s", at, statuses[0].Image, want)
		}
	}
}
