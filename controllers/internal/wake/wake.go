// Package wake queues the services that a loop must look at, and hands them over in
// batches, so that many services' events share one sync of the journal.
package wake

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/pace"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// BatchSize bounds how long one batch holds the state store, to some milliseconds.
const BatchSize = 128

// Queue is a set of services for one consumer.
type Queue struct {
	keys workqueue.TypedDelayingInterface[manifest.Key]
}

// NewQueue returns a queue that receives every service whose record changes, until ctx ends.
func NewQueue(ctx context.Context, store *statestore.Store) Queue {
	q := Queue{keys: workqueue.NewTypedDelayingQueue[manifest.Key]()}
	stop := store.Watch(func(effects *state.Effects) {
		for key := range effects.Services {
			q.Add(key)
		}
	})
	context.AfterFunc(ctx, func() {
		stop()
		q.keys.ShutDown()
	})
	return q
}

// Add queues a service.
func (q Queue) Add(key manifest.Key) { q.keys.Add(key) }

// AddAt queues a service at a time, unless that is zero.
func (q Queue) AddAt(key manifest.Key, at time.Time) {
	if !at.IsZero() {
		q.keys.AddAfter(key, time.Until(at))
	}
}

// Len counts the services that are due.
func (q Queue) Len() int { return q.keys.Len() }

// Serve passes batches to handle until the queue's context ends or handle fails.
func (q Queue) Serve(handle func([]manifest.Key) error) error {
	for {
		var batch []manifest.Key
		for len(batch) == 0 || len(batch) < BatchSize && q.keys.Len() > 0 {
			key, _ := q.keys.Get()
			if q.keys.ShuttingDown() {
				return nil
			}
			q.keys.Done(key)
			batch = append(batch, key)
		}
		if err := handle(batch); err != nil {
			return err
		}
	}
}

// OnCatchUp calls wakeAll now, and again each time that the journal catches up with Git, until ctx ends.
func OnCatchUp(ctx context.Context, store *statestore.Store, wakeAll func()) {
	for ctx.Err() == nil {
		caughtUp := store.NextCatchUp()
		wakeAll()
		pace.Await(ctx, caughtUp, time.Time{})
	}
}

// AwaitComparison waits until the journal has learnt from the cluster what is released. It reports false if ctx ends first.
func AwaitComparison(ctx context.Context, store *statestore.Store) bool {
	return store.AwaitLive(ctx, func(live statestore.Live) bool { return live.Compared })
}
