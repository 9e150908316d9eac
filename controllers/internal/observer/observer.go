// Package observer folds what the cluster shows into the journal: the operator's
// reports, the absence of deleted resources, and the failures that call for a rollback.
package observer

import (
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/controllers/internal/cluster"
	"github.com/sorsa-gitops/sorsa/controllers/internal/wake"
	"github.com/sorsa-gitops/sorsa/internal/change"
	"github.com/sorsa-gitops/sorsa/internal/ledger"
	"github.com/sorsa-gitops/sorsa/internal/manifest"
	"github.com/sorsa-gitops/sorsa/internal/projection"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/state"
)

// Observer reads the cluster and never writes to it.
type Observer struct {
	Ledger *ledger.Ledger
	// FailureGrace is how long a Failed report must stand before it counts.
	FailureGrace time.Duration
}

// Run observes until the session ends.
func (o Observer) Run(session *cluster.Session) error {
	queue := wake.NewQueue(session.Context(), o.Ledger)
	err := session.Watch(func(key manifest.Key, _ bool) { queue.Add(key) })
	if err != nil {
		return err
	}
	observe := func(keys []manifest.Key) error {
		return o.Ledger.Update(func(tx *ledger.Tx) {
			for _, key := range keys {
				queue.AddAt(key, o.Observe(tx, session.Target, key, session.Live(key)))
			}
		})
	}

	// No status reads as confirmed again until every stored report has been checked.
	for keys := range slices.Chunk(o.keys((*state.Service).Listed), wake.BatchSize) {
		if err := observe(keys); err != nil {
			return err
		}
	}
	if o.Ledger.Summary().ClusterProblem != "" {
		if err := o.Ledger.Record(state.ClusterChanged{}); err != nil {
			return err
		}
	}
	o.Ledger.SetLive(func(live *ledger.Live) { live.Watching, live.ClusterProblem = true, "" })

	go wake.OnLevel(session.Context(), o.Ledger, func() {
		for _, key := range o.keys(waitsForLevel) {
			queue.Add(key)
		}
	})
	return queue.Serve(observe)
}

// waitsForLevel reports whether Observe may have put off a decision about the service.
func waitsForLevel(service *state.Service) bool {
	return service.Listed() && !service.Deployed() || !service.FailedSince.IsZero()
}

func (o Observer) keys(wanted func(*state.Service) bool) []manifest.Key {
	var keys []manifest.Key
	for _, service := range o.Ledger.Services(wanted) {
		keys = append(keys, service.Key)
	}
	return keys
}

// Observe records what one resource, which may be nil, says of its service. It
// returns the time at which to look again even if nothing changes, or zero.
func (o Observer) Observe(tx *ledger.Tx, target projection.Target, key manifest.Key, live *resource.AnkkaService) time.Time {
	service, level := tx.State.Service(key), o.Ledger.Level(tx.State)
	if !service.Deployed() {
		if service.Listed() && level && !target.Owns(live) {
			tx.Record(state.Removed{Key: key})
		}
		return time.Time{}
	}

	report := target.Report(service, live)
	event, again := change.Observe(service, report, tx.Now)
	if !again.IsZero() {
		o.Ledger.SetLatest(service, report)
		return again
	}
	o.Ledger.SetLatest(service, nil)
	if event != nil {
		tx.Record(event)
	}
	if !level {
		return time.Time{} // Git may hold the fix already
	}
	if event, again = change.Judge(tx.State.Service(key), o.FailureGrace, tx.Now); event != nil {
		tx.Record(event)
	}
	return again
}
