// Package timekeeper fails the commits that have waited too long. It needs neither
// Git nor the cluster, so that every commit gets a verdict whatever is down.
package timekeeper

import (
	"context"
	"time"

	"github.com/sorsa-gitops/sorsa/controllers/internal/wake"
	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/pace"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// Run records expired deadlines until ctx ends. It first waits for headStart, so
// that a report made while the process was down is read before its deadline is.
func Run(ctx context.Context, store *statestore.Store, headStart time.Duration) error {
	if !pace.Sleep(ctx, headStart) {
		return nil
	}
	queue := wake.NewQueue(ctx, store)
	for _, service := range store.Services((*state.Service).Pending) {
		queue.Add(service.Key)
	}
	return queue.Serve(func(keys []manifest.Key) error {
		return store.Update(func(tx *statestore.Tx) {
			for _, key := range keys {
				service := tx.State.Service(key)
				events, again := decide.Expire(service, store.Obstacle(tx.State, service), tx.Now)
				tx.Record(events...)
				queue.AddAt(key, again)
			}
		})
	})
}
