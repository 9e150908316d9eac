// Package parallel shares work that needs only a processor between the cores.
package parallel

import (
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// worthAWorker is how many calls repay the start of a goroutine.
const worthAWorker = 16

// Each calls do for each index below n, on every core if there is enough to share. It stops at an error.
func Each(n int, do func(i int) error) error {
	var next atomic.Int64
	work := func() error {
		for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
			if err := do(int(i)); err != nil {
				next.Store(int64(n))
				return err
			}
		}
		return nil
	}
	workers := min(runtime.GOMAXPROCS(0), n/worthAWorker)
	if workers <= 1 {
		return work()
	}
	var group errgroup.Group
	for range workers {
		group.Go(work)
	}
	return group.Wait()
}
