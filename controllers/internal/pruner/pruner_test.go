package pruner

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/journal"
)

func TestAStepOfTheClockMakesNoEventOld(t *testing.T) {
	const retain, step = 10 * time.Hour, 1000 * time.Hour
	for name, c := range map[string]struct{ whileDown, whileUp time.Duration }{
		"no step":               {},
		"ahead while down":      {whileDown: step},
		"ahead while it runs":   {whileUp: step},
		"back, and ahead again": {whileDown: -step, whileUp: step},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				must := func(err error) {
					t.Helper()
					if err != nil {
						t.Fatal(err)
					}
				}
				var skew atomic.Int64
				clock := statestore.Clock{Wall: func() time.Time { return time.Now().Add(time.Duration(skew.Load())) }, Steady: time.Now}
				j, err := journal.Open("journal", journal.Options{FS: vfs.NewMem()})
				must(err)
				defer func() { must(j.Close()) }()
				store, err := statestore.OpenWith(j, clock)
				must(err)
				must(store.Record(state.ClusterChanged{}))

				skew.Add(int64(c.whileDown))
				store, err = statestore.OpenWith(j, clock)
				must(err)
				must(store.Record(state.ClusterChanged{})) // another loop may write first
				ctx, stop := context.WithCancel(t.Context())
				defer synctest.Wait()
				defer stop()
				go func() { _ = Run(ctx, store, retain, "", slog.New(slog.DiscardHandler)) }()
				prunedAfter := func(d time.Duration) bool {
					time.Sleep(d) // on the bubble's clock
					synctest.Wait()
					upTo, err := store.PrunedUpTo()
					must(err)
					return !upTo.IsZero()
				}
				prunedAfter(0)
				skew.Add(int64(c.whileUp))
				if prunedAfter(retain * 8 / 10) {
					t.Error("young events were pruned")
				}
				if !prunedAfter(retain * 4 / 10) {
					t.Error("old events were not pruned")
				}
			})
		})
	}
}
