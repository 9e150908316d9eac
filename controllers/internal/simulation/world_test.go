package simulation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sorsa-gitops/sorsa/controllers/internal/judge"
	"github.com/sorsa-gitops/sorsa/controllers/internal/observer"
	"github.com/sorsa-gitops/sorsa/controllers/internal/projector"
	"github.com/sorsa-gitops/sorsa/controllers/internal/recorder"
	"github.com/sorsa-gitops/sorsa/controllers/internal/releaser"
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
	trustDeadOperator  bool
	trustLostWatch     bool
	dropFailures       bool
	hideFinalizers     bool
	releaseBlind       bool
	missWakes          bool
	ignoreCanaryTime   bool
}

// world is one control plane between one branch and one cluster.
type world struct {
	random   *rand.Rand
	sabotage sabotage
	// now never steps. The wall clock is ahead of it by skew.
	now       time.Time
	skew      time.Duration
	steppedAt time.Time
	trace     []string

	git     git
	cluster cluster
	obstacles
	audit audit
	// gated says that the run has release blocks, and canaries that those ask for canaries.
	gated, canaries, stagingDown bool
	prometheus                   prometheus

	journal *journal.Journal
	backups [][]byte

	// What follows dies with the process.
	store    *statestore.Store
	recorder *recorder.Recorder
	// cache lags behind the cluster. It is nil while the cluster cannot be reached.
	cache  map[manifest.Key]*resource.AnkkaService
	memory map[manifest.Key]projection.Memory
	// unseen holds the resources that the watch began with. The releaser waits for the projector to look at them.
	unseen   map[manifest.Key]bool
	gate     *gateLoop
	asker    *releaser.Asker
	evidence map[manifest.Key]*judge.Memory
	// releasing is set while the releaser runs.
	releasing bool
	// crashesLate kills the process between its next request and the answer.
	crashesLate bool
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
	store, err := statestore.OpenWith(w.journal, statestore.Clock{Wall: func() time.Time { return w.now.Add(w.skew) }, Steady: w.steady})
	w.must(err)
	if old := w.store; old != nil {
		old.SetAnswers(nil)
		old.SetLive(func(live *statestore.Live) { *live = statestore.Live{} })
		for _, key := range keys {
			old.SetLatest(old.Service(key), nil)
			old.SetTrouble(old.Service(key), "")
			old.SetOperatorProblem(key, "")
		}
		if !reflect.DeepEqual(old.Statuses(""), store.Statuses("")) || !reflect.DeepEqual(old.Summary(), store.Summary()) {
			w.violate("a restart changed the state")
		}
	}
	store.Watch(w.auditEffects)
	store.Watch(w.auditGate)
	store.Watch(w.auditCanaries)
	w.store, w.gate, w.asker = store, newGateLoop(store), &releaser.Asker{Store: store, Upstream: staging{w}, Logger: quiet}
	store.ServeGate(nil, w.gate.Wake)
	w.audit.head = w.git.commits[store.Summary().Head]
	for _, key := range keys {
		w.audit.services[key] = store.Service(key)
	}
	w.recorder = &recorder.Recorder{
		Git: &w.git, Store: store, Source: state.Source{Path: ".", Environment: "default"},
		Logger: quiet, FetchFailed: func() {},
	}
	if w.cache != nil {
		w.connect()
	}
}

func (w *world) connect() {
	w.cache, w.memory = maps.Clone(w.cluster.resources), map[manifest.Key]projection.Memory{}
	w.gate.Releaser, w.unseen = releaser.Releaser{Store: w.store, Wake: w.gate.Wake, Logger: quiet}, map[manifest.Key]bool{}
	w.gate.Wake(manifest.Key{})
	w.evidence = map[manifest.Key]*judge.Memory{}
	for key := range w.cache {
		w.unseen[key] = true
	}
	w.must(w.store.Update(func(tx *statestore.Tx) {
		for _, key := range keys {
			w.observer().FirstLook(tx, target, key, w.cache[key])
		}
	}))
	w.store.SetLive(func(live *statestore.Live) { live.Watching = true })
}

func (w *world) disconnect() {
	w.cache = nil
	w.must(w.observer().StopBakes())
	w.store.SetLive(func(live *statestore.Live) { live.Watching = w.sabotage.trustLostWatch })
	for _, key := range keys {
		w.auditConfirmed(key)
	}
}

func (w *world) steady() time.Time { return w.now }

func (w *world) pass(d time.Duration) { w.now = w.now.Add(d) }

func (w *world) observer() observer.Observer {
	return observer.Observer{Store: w.store, FailureGrace: failureGrace, OperatorProblem: w.operatorProblem}
}

func (w *world) poll() {
	w.must(w.recorder.Poll(context.Background()))
	w.gate.Wake(manifest.Key{}) // as the end of a catch-up does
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
	decider := projector.Decider{Store: w.store, Target: target, Grace: failureGrace, Now: w.steady}
	memory := w.memory[key]
	next := func() (*state.Service, projection.Move) {
		service, move, err := decider.Next(key, w.projectorsView(key, memory), &memory)
		w.must(err)
		w.memory[key] = memory
		return service, move
	}
	memory.Compared = memory.Compared || w.sabotage.skipComparison
	service, move := next()
	if !move.Acts() {
		w.auditRest(service, w.cluster.resources[key])
		return
	}
	attempt := w.admit(key, move, func(move projection.Move) projection.Attempt { return w.carryOut(key, move) })
	if w.crashesLate {
		w.note("  crashed before hearing the answer")
		w.crashesLate = false
		w.restart()
		return
	}
	if attempt.Err != nil && w.sabotage.dropFailures {
		return
	}
	w.must(decider.Done(service, move, attempt, &memory))
	if attempt.Err == nil {
		w.catchUp(key) // the projector waits for the cache to show its own writes
	}
	next() // as the watch event or the failure would make it
}

// projectorsView is the cached resource, less what a sabotage hides.
func (w *world) projectorsView(key manifest.Key, memory projection.Memory) *resource.AnkkaService {
	cached := w.cache[key]
	if w.sabotage.forgetRollbacks && cached != nil && !memory.Compared {
		cached = cached.DeepCopy()
		delete(cached.Annotations, projection.AnnotationRejectedDigest)
	}
	if w.sabotage.hideFinalizers && cached != nil {
		cached = cached.DeepCopy()
		cached.DeletionTimestamp = nil
	}
	return cached
}

// carryOut is the API server's part in a move that admission has let through.
func (w *world) carryOut(key manifest.Key, move projection.Move) projection.Attempt {
	cached, live := w.cache[key], w.cluster.resources[key]
	same := live != nil && cached != nil && live.UID == cached.UID
	switch {
	case move.Write != nil && w.cluster.apply(key, move.Write):
		w.note("  wrote %s: generation %d, %s", key, move.Write.Spec.Generation, template(move.Write.Spec))
		w.auditWrite(key, live, w.cluster.resources[key])
		w.auditGatedWrite(key, live, w.cluster.resources[key])
	case move.SetPaused != nil && same:
		w.cluster.edit(key, func(live *resource.AnkkaService) {
			live.Spec.Paused = *move.SetPaused
			delete(live.Annotations, projection.AnnotationPausedByOverride)
			if projection.OverrideOf(cached) != "" {
				live.Annotations[projection.AnnotationPausedByOverride] = "true"
			}
		})
	case move.Delete && w.sabotage.neverDelete:
	case move.Delete && same:
		w.note("  deleted %s", key)
		w.auditDelete(key)
		w.cluster.delete(key)
	default:
		return projection.Attempt{Err: errors.New("the resource has been replaced")}
	}
	return projection.Attempt{Stored: w.cluster.resources[key]}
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
	if w.cache[key] == w.cluster.resources[key] {
		w.auditConfirmed(key)
	}
}

func (w *world) expire(key manifest.Key) {
	w.must(w.store.Update(func(tx *statestore.Tx) {
		service := tx.State.Service(key)
		if events, _ := decide.Expire(service, w.store.Obstacle(tx.State, service), tx.Now); !w.sabotage.noDeadlines {
			tx.Record(events...)
		}
	}))
}

// report delivers one of the operator's reports, however late, to the resource that it is about.
func (w *world) report(i int) {
	report := w.cluster.reports[i]
	w.cluster.reports = append(w.cluster.reports[:i], w.cluster.reports[i+1:]...)
	w.cluster.edit(keyOf(report), func(live *resource.AnkkaService) {
		if live.UID == report.UID {
			live.Status = report.Status
			if projection.Reporter(live) == "" {
				live.ManagedFields = append(live.ManagedFields, metav1.ManagedFieldsEntry{Manager: resource.OperatorFieldManager, Subresource: "status"})
			}
			w.audit.reported[ran{keyOf(report), report.Spec.Generation, build(report.Spec.Image), report.Status.Lifecycle}] = true
			if report.Status.Lifecycle == resource.LifecycleReady {
				w.audit.wasReady[ran{key: keyOf(report), image: build(report.Spec.Image)}] = true
				if byHand(report.Spec) {
					w.audit.readyByHand[report.Annotations[projection.AnnotationDigest]] = true
				}
			}
		}
	})
}

// round gives every loop a turn at one service, with a prompt operator.
func (w *world) round(key manifest.Key) {
	w.catchUp(key)
	w.release()
	w.project(key)
	w.rivalActs(key)
	if !w.operatorDead && w.cluster.resources[key] != nil {
		w.operatorDecides(key, w.cluster.fate)
		w.report(len(w.cluster.reports) - 1)
	}
	w.catchUp(key)
	w.observe(key)
	w.judge(key)
	w.expire(key)
}
