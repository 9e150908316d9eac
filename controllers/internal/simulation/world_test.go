package simulation

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"reflect"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sorsa-gitops/sorsa/controllers/internal/observer"
	"github.com/sorsa-gitops/sorsa/controllers/internal/projector"
	"github.com/sorsa-gitops/sorsa/controllers/internal/recorder"
	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/journal"
)

const failureGrace = 15 * time.Second

var (
	keys   = []manifest.Key{{Project: "a", Name: "x"}, {Project: "a", Name: "y"}, {Project: "a", Name: "z"}, {Project: "b", Name: "x"}}
	target = projection.Target{Owner: "simulation", Prefix: projection.DefaultPrefix}
)

// sabotage breaks a rule on purpose, to show that the invariants notice.
type sabotage struct {
	unreadableIsAbsent bool
	skipComparison     bool
	forgetRollbacks    bool
	trustOldReports    bool
	noDeadlines        bool
	neverDelete        bool
}

// world is one control plane between one branch and one cluster.
type world struct {
	random   *rand.Rand
	sabotage sabotage
	now      time.Time
	trace    []string

	git     git
	cluster cluster
	audit   audit

	journal *journal.Journal
	backups [][]byte

	// What follows dies with the process.
	store    *statestore.Store
	recorder *recorder.Recorder
	// cache lags behind the cluster. It is nil while the cluster cannot be reached.
	cache  map[manifest.Key]*resource.AnkkaService
	memory map[manifest.Key]projection.Memory
}

// violation ends a run.
type violation string

func (w *world) violate(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

func (w *world) must(err error) {
	if err != nil {
		w.violate("%v", err)
	}
}

func (w *world) note(format string, args ...any) {
	w.trace = append(w.trace, fmt.Sprintf(format, args...))
}

// replaceJournal starts a process on an empty journal, or on a backup.
func (w *world) replaceJournal(backup []byte) {
	options := journal.Options{FS: vfs.NewMem()}
	if w.journal != nil {
		w.checkReplay()
		w.must(w.journal.Close())
	}
	if backup != nil {
		w.must(journal.Restore("journal", bytes.NewReader(backup), options))
	}
	var err error
	w.journal, err = journal.Open("journal", options)
	w.must(err)
	w.store = nil
	w.git.dropUnreachable()
	w.audit.forgetJournal()
	w.restart()
}

func (w *world) backUp() {
	var backup bytes.Buffer
	w.must(w.journal.Read(func(snapshot *journal.Snapshot) error { return snapshot.Backup(&backup) }))
	w.backups = append(w.backups, backup.Bytes())
}

func (w *world) restart() {
	store, err := statestore.Open(w.journal, func() time.Time { return w.now })
	w.must(err)
	if old := w.store; old != nil {
		old.SetLive(func(live *statestore.Live) { *live = statestore.Live{} })
		for _, key := range keys {
			old.SetLatest(old.Service(key), nil)
		}
		if !reflect.DeepEqual(old.Statuses(""), store.Statuses("")) || !reflect.DeepEqual(old.Summary(), store.Summary()) {
			w.violate("a restart changed the state")
		}
	}
	store.Watch(w.auditEffects)
	w.store = store
	w.recorder = &recorder.Recorder{
		Git: &w.git, Store: store, Source: state.Source{Path: ".", Environment: "default"},
		Logger: slog.New(slog.DiscardHandler), FetchFailed: func() {},
	}
	if w.cache != nil {
		w.connect()
	}
}

func (w *world) connect() {
	w.cache, w.memory = maps.Clone(w.cluster.resources), map[manifest.Key]projection.Memory{}
	w.must(w.store.Update(func(tx *statestore.Tx) {
		for _, key := range keys {
			w.observer().FirstLook(tx, target, key, w.cache[key])
		}
	}))
}

func (w *world) observer() observer.Observer {
	return observer.Observer{Store: w.store, FailureGrace: failureGrace}
}

func (w *world) poll() {
	w.must(w.recorder.Poll(context.Background()))
	if stalled := w.store.Live().Stalled; stalled != "" {
		w.violate("recording stalled: %s", stalled)
	}
}

// catchUp delivers a resource's watch events.
func (w *world) catchUp(key manifest.Key) {
	if w.cache != nil {
		w.cache[key] = w.cluster.resources[key]
	}
}

func (w *world) project(key manifest.Key) {
	if w.cache == nil {
		return
	}
	cached, memory := w.cache[key], w.memory[key]
	if w.sabotage.forgetRollbacks && cached != nil && !memory.Compared {
		cached = cached.DeepCopy()
		delete(cached.Annotations, projection.AnnotationRejectedDigest)
	}
	memory.Compared = memory.Compared || w.sabotage.skipComparison
	service, move, err := projector.Next(w.store, target, key, cached, &memory)
	w.must(err)
	w.memory[key] = memory

	live := w.cluster.resources[key]
	same := live != nil && cached != nil && live.UID == cached.UID
	switch {
	case move.Write != nil:
		if !w.cluster.apply(key, move.Write) {
			return
		}
		w.note("  wrote %s: generation %d, %s", key, move.Write.Spec.Generation, template(move.Write.Spec))
		w.auditWrite(key, live, w.cluster.resources[key])
	case move.SetPaused != nil && same:
		w.cluster.edit(key, func(live *resource.AnkkaService) {
			live.Spec.Paused = *move.SetPaused
			delete(live.Annotations, projection.AnnotationPausedByOverride)
			if projection.OverrideOf(cached) != "" {
				live.Annotations[projection.AnnotationPausedByOverride] = "true"
			}
		})
	case move.Delete && same && !w.sabotage.neverDelete:
		w.note("  deleted %s", key)
		w.auditDelete(key)
		delete(w.cluster.resources, key)
	case move.SetPaused != nil, move.Delete:
		return
	default:
		w.memory[key] = move.Memory
		w.auditRest(service, live)
		return
	}
	w.memory[key] = move.Memory
	w.catchUp(key) // the projector waits for the cache to show its own writes
}

func (w *world) observe(key manifest.Key) {
	if w.cache == nil {
		return
	}
	live := w.cache[key]
	if w.sabotage.trustOldReports && live != nil {
		live = live.DeepCopy()
		live.Status.Generation, live.Status.ObservedGeneration = live.Spec.Generation, live.Generation
	}
	w.must(w.store.Update(func(tx *statestore.Tx) {
		w.observer().Observe(tx, target, key, live)
	}))
}

func (w *world) expire(key manifest.Key) {
	if events, _ := decide.Expire(w.store.Service(key), w.now); !w.sabotage.noDeadlines {
		w.must(w.store.Record(events...))
	}
}

// report delivers one of the operator's reports, however late, to the resource that it is about.
func (w *world) report(i int) {
	report := w.cluster.reports[i]
	w.cluster.reports = append(w.cluster.reports[:i], w.cluster.reports[i+1:]...)
	w.cluster.edit(keyOf(report), func(live *resource.AnkkaService) {
		if live.UID == report.UID {
			live.Status = report.Status
			w.audit.reported[ran{keyOf(report), report.Spec.Generation, report.Spec.Image, report.Status.Lifecycle}] = true
		}
	})
}

// round gives every loop a turn at one service, with a prompt operator.
func (w *world) round(key manifest.Key) {
	w.catchUp(key)
	w.project(key)
	if w.cluster.decide(key, fate); w.cluster.resources[key] != nil {
		w.report(len(w.cluster.reports) - 1)
	}
	w.catchUp(key)
	w.observe(key)
	w.expire(key)
}
