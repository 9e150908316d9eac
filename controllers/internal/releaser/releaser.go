// Package releaser records what the gate decides, and asks upstream what the gate needs to know.
package releaser

import (
	"log/slog"
	"reflect"
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/controllers/internal/cluster"
	"github.com/sorsa-gitops/sorsa/controllers/internal/wake"
	"github.com/sorsa-gitops/sorsa/internal/core/delivery"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// calendarPeriod is the longest that a closed gate goes without a look at the wall clock, which may step.
const calendarPeriod = time.Minute

// nobody is queued to bring about a pass that concerns no one service.
var nobody manifest.Key

// Run releases until the session ends.
func Run(session *cluster.Session, store *statestore.Store, logger *slog.Logger) error {
	ctx := session.Context()
	queue := wake.NewQueue(ctx, store)
	defer store.ServeGate(session.Live, queue.Add)()
	defer store.Watch(func(effects *state.Effects) {
		if effects.Summary {
			queue.Add(nobody)
		}
	})()
	// Only another instance's resources tell of something that the journal does not.
	if err := session.Watch(func(key manifest.Key, initial bool) {
		if !initial && store.IsNeighbour(key) {
			queue.Add(key)
		}
	}); err != nil {
		return err
	}
	if !wake.AwaitComparison(ctx, store) {
		return nil
	}
	go wake.OnCatchUp(ctx, store, func() { queue.Add(nobody) })

	releaser := Releaser{Store: store, Wake: queue.Add, Logger: logger}
	return queue.Serve(func(keys []manifest.Key) error {
		return store.Update(func(tx *statestore.Tx) { queue.AddAt(nobody, releaser.Pass(tx, keys)) })
	})
}

// Releaser looks only at the services that a change concerns. It must not be used before every
// resource has been compared with the journal.
type Releaser struct {
	Store *statestore.Store
	// Wake asks for a service to be in a later pass.
	Wake   func(manifest.Key)
	Logger *slog.Logger

	// What the last pass saw of the things that concern more than a service and its relatives.
	seen    *conditions
	waves   map[uint64]int
	commits uint64
}

// conditions concern every change that waits.
type conditions struct {
	policy  manifest.Policy
	faults  state.Faults
	closed  delivery.Hold
	halting map[manifest.Key]int64
}

// Pass decides about some services that have changed, and about those that wait for them. It returns
// when to make another pass even if nothing changes, or zero.
func (r *Releaser) Pass(tx *statestore.Tx, keys []manifest.Key) (again time.Time) {
	if !r.Store.CaughtUp(tx.State) || tx.State.Count(state.Waiting)+tx.State.Count(state.Strays) == 0 {
		r.seen = nil
		return time.Time{}
	}
	gate := r.Store.Gate(tx.State, tx.Now)
	if event := gate.Plan(); event != nil {
		tx.Record(event)
		gate = r.Store.Gate(tx.State, tx.Now)
	}
	for _, key := range withRelatives(tx.State, keys) {
		r.decide(tx, gate, key)
	}
	r.wakeOthers(tx.State, gate)
	if gate.Closed().IsZero() {
		return time.Time{}
	}
	if opens := tx.State.Settings.Release.NextStart(tx.Now); opens.After(tx.Now) && opens.Sub(tx.Now) < calendarPeriod {
		return opens
	}
	return tx.Now.Add(calendarPeriod)
}

// withRelatives returns, each once and in order, some services, those that they need, and those that need them.
func withRelatives(current *state.State, keys []manifest.Key) []manifest.Key {
	all := slices.Clone(keys)
	for _, key := range keys {
		all = append(all, current.Service(key).Release.Needs...)
		for _, dependent := range current.Dependents(key) {
			all = append(all, dependent.Key)
		}
	}
	slices.SortFunc(all, manifest.Key.Compare)
	return slices.Compact(all)
}

func (r *Releaser) decide(tx *statestore.Tx, gate *delivery.Gate, key manifest.Key) {
	service := tx.State.Service(key)
	event := gate.Decide(service)
	if event == nil {
		return
	}
	if began, ok := event.(state.ReleaseBegan); ok && service.Wanted.Urgent != "" {
		r.Logger.Warn("releasing an urgent change", "service", key, "commit", service.Wanted.Commit, "urgent", service.Wanted.Urgent, "passes", began.Passed)
	}
	tx.Record(event)
}

// wakeOthers wakes the waiting services of each rollout that has come to another wave, or all of them if the conditions have changed.
func (r *Releaser) wakeOthers(current *state.State, gate *delivery.Gate) {
	now := &conditions{policy: current.Settings.Release, faults: current.Faults, closed: gate.Closed(), halting: map[manifest.Key]int64{}}
	for _, service := range current.Members(state.Halting) {
		now.halting[service.Key] = service.Generation
	}
	var woken []*state.Service
	if !reflect.DeepEqual(r.seen, now) {
		woken = current.Members(state.Waiting)
	}
	// A commit may have taken away the need that led from a service to one that waits for it.
	if r.commits != current.Commits {
		r.commits, woken = current.Commits, append(woken, current.Members(state.Leaving)...)
	}
	waves := map[uint64]int{}
	for id := range current.OpenRollouts() {
		if waves[id] = current.Rollout(id).Current(); waves[id] != r.waves[id] {
			woken = append(woken, current.WaitingIn(id)...)
		}
	}
	r.seen, r.waves = now, waves
	for _, service := range woken {
		r.Wake(service.Key)
	}
}
