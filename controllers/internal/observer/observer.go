// Package observer folds what the cluster shows into the journal: the operator's
// reports, the absence of deleted resources, bakes, and the failures that call for a rollback.
package observer

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/controllers/internal/cluster"
	"github.com/sorsa-gitops/sorsa/controllers/internal/wake"
	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/delivery"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// Observer reads the cluster and never writes to it.
type Observer struct {
	Store *statestore.Store
	// FailureGrace is how long a Failed report must last before it counts.
	FailureGrace time.Duration
	// OperatorProblem says that sorsa's operator has stopped serving a project, or is "".
	OperatorProblem func(project string) string
	Logger          *slog.Logger
}

// CatchUp compares every stored report with the cluster as it was found, before
// anything is written to it. Until then, no status reads as confirmed.
func (o Observer) CatchUp(session *cluster.Session) error {
	for keys := range slices.Chunk(o.keys((*state.Service).Listed), wake.BatchSize) {
		err := o.Store.Update(func(tx *statestore.Tx) {
			for _, key := range keys {
				o.FirstLook(tx, session.Target, key, session.Live(key))
			}
		})
		if err != nil {
			return err
		}
	}
	if o.Store.Summary().ClusterProblem != "" {
		if err := o.Store.Record(state.ClusterChanged{}); err != nil {
			return err
		}
	}
	o.Store.SetLive(func(live *statestore.Live) { live.Watching, live.ClusterProblem = true, "" })
	return nil
}

// FirstLook is Observe for a resource that may have changed while nobody watched.
func (o Observer) FirstLook(tx *statestore.Tx, target projection.Target, key manifest.Key, live *resource.AnkkaService) {
	tx.Record(target.MissedDeployments(tx.State.Service(key), live))
	tx.Record(delivery.Forget(tx.State.Service(key)))
	o.Observe(tx, target, key, live)
}

// StopBakes is for the end of a watch. It keeps what the bakes have counted, and counts no more.
func (o Observer) StopBakes() error {
	keys := o.keys((*state.Service).Baking)
	return o.Store.Update(func(tx *statestore.Tx) {
		for _, key := range keys {
			tx.Record(delivery.Time(tx.State.Service(key), false))
		}
	})
}

// Run observes until the session ends.
func (o Observer) Run(session *cluster.Session) error {
	queue := wake.NewQueue(session.Context(), o.Store)
	if err := session.Watch(func(key manifest.Key, _ bool) { queue.Add(key) }); err != nil {
		return err
	}
	for _, key := range o.keys((*state.Service).Listed) {
		queue.Add(key) // its resource may have gone since it was looked at
	}
	go wake.OnCatchUp(session.Context(), o.Store, func() {
		for _, key := range o.keys(waitsForGit) {
			queue.Add(key)
		}
	})
	go o.followOperator(session, queue)
	logged := ""
	err := queue.Serve(func(keys []manifest.Key) error {
		err := o.Store.Update(func(tx *statestore.Tx) {
			for _, key := range keys {
				queue.AddAt(key, o.Observe(tx, session.Target, key, session.Live(key)))
			}
		})
		switch problem := o.Store.Live().OperatorProblem; problem {
		case logged:
		case "":
			o.Logger.Info("the operator is back")
			logged = ""
		default:
			o.Logger.Warn("no report can be trusted", "obstacle", problem)
			logged = problem
		}
		return err
	})
	return cmp.Or(err, o.StopBakes())
}

// followOperator looks at every service again when an operator stops, or is back.
func (o Observer) followOperator(session *cluster.Session, queue wake.Queue) {
	for {
		select {
		case <-session.Context().Done():
			return
		case <-session.OperatorChanged():
		}
		for _, key := range o.keys((*state.Service).Listed) {
			queue.Add(key)
		}
	}
}

// operatorProblem says that the operator behind a service's reports has stopped. A resource
// that another operator has taken over, such as ankka's, is no longer that one's concern.
func (o Observer) operatorProblem(service *state.Service, live *resource.AnkkaService) string {
	if !service.Deployed() || live != nil && live.Status.Reported() && projection.Reporter(live) != resource.OperatorFieldManager {
		return ""
	}
	return o.OperatorProblem(service.Key.Project)
}

// waitsForGit reports whether Observe may have put off a decision about
// the service until the journal has caught up with Git.
func waitsForGit(service *state.Service) bool {
	beingDeleted := service.Listed() && !service.Deployed()
	return beingDeleted || !service.FailedSince.IsZero() || service.Baking()
}

func (o Observer) keys(wanted func(*state.Service) bool) []manifest.Key {
	var keys []manifest.Key
	for _, service := range o.Store.Services(wanted) {
		keys = append(keys, service.Key)
	}
	return keys
}

// Observe records what one resource, which may be nil, says of its service. It
// returns the time at which to look again even if nothing changes, or zero.
func (o Observer) Observe(tx *statestore.Tx, target projection.Target, key manifest.Key, live *resource.AnkkaService) time.Time {
	service, caughtUp := tx.State.Service(key), o.Store.CaughtUp(tx.State)
	operatorProblem := o.operatorProblem(service, live)
	o.Store.SetOperatorProblem(key, operatorProblem)
	if !service.Deployed() {
		if service.Listed() && caughtUp {
			tx.Record(target.Absence(service, live)...)
		}
		return time.Time{}
	}

	report := target.Report(service, live, tx.State.Settings.BaseDomain)
	event, again := decide.Observe(service, report, tx.Now)
	if !again.IsZero() {
		o.Store.SetLatest(service, report)
		return again
	}
	o.Store.SetLatest(service, nil)
	tx.Record(event)
	tx.Record(delivery.Time(tx.State.Service(key), operatorProblem == ""))
	if !caughtUp {
		return time.Time{} // Git may hold the fix already
	}
	if operatorProblem != "" {
		return time.Time{} // a Failed report may be long out of date
	}
	if event, again = delivery.Finish(tx.State, tx.State.Service(key), tx.Now); event == nil && again.IsZero() {
		event, again = decide.Judge(tx.State.Service(key), o.FailureGrace, tx.Now)
	}
	tx.Record(event)
	return again
}
