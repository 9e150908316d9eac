// Package projector makes the cluster's AnkkaServices what the journal says.
package projector

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sorsa-gitops/sorsa/controllers/internal/cluster"
	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

const (
	// Workers is how many writes may be in flight: enough to keep an API server busy.
	Workers = 16
	// cacheLag is how long the cache may take to show a write before the API server is asked instead.
	cacheLag = 10 * time.Second
	// Failed writes are tried again after waits that double from the first to the last.
	firstRetry = 50 * time.Millisecond
	lastRetry  = time.Minute
	// refusedRetry is the wait after a write that the cluster refused outright; its policy may change.
	refusedRetry = 5 * time.Minute
)

// Projector writes during one session.
type Projector struct {
	store   *statestore.Store
	session *cluster.Session
	scope   decide.Scope
	logger  *slog.Logger
	writer  writer
	backoff workqueue.TypedRateLimiter[manifest.Key]

	mu    sync.Mutex
	known map[manifest.Key]knowledge
}

// knowledge is what the projector has learnt of one resource during the session.
type knowledge struct {
	projection.Memory
	// written is the version that the last write made, until the cache has shown it.
	written   string
	writtenAt time.Time
	// refusal is the last write that the cluster refused. A write that it alters
	// wakes the projector again, so without this the two would never stop.
	refusal *refusal
}

type refusal struct {
	refusedError
	revision uint64
	at       time.Time
}

// New returns a projector for the projects in scope.
func New(store *statestore.Store, session *cluster.Session, scope decide.Scope, logger *slog.Logger) *Projector {
	return &Projector{
		store: store, session: session, scope: scope, logger: logger,
		writer:  writer{client: session.Client, namespaces: map[string]func() error{}},
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[manifest.Key](firstRetry, lastRetry),
		known:   map[manifest.Key]knowledge{},
	}
}

// Run projects until the session ends. It passes on a way to read the length of its queue.
func (p *Projector) Run(measure func(depth func() int)) error {
	queue := priorityqueue.New[manifest.Key]("")
	measure(queue.Len)
	loop, err := controller.NewTypedUnmanaged("projector", controller.TypedOptions[manifest.Key]{
		Reconciler: p, MaxConcurrentReconciles: Workers, SkipNameValidation: new(true), Logger: logr.Discard(),
		RecoverPanic: new(false), // a panic inside the store would leave its state ahead of the disk
		NewQueue: func(string, workqueue.TypedRateLimiter[manifest.Key]) workqueue.TypedRateLimitingInterface[manifest.Key] {
			return queue
		},
	})
	if err != nil {
		return err
	}
	err = loop.Watch(source.TypedFunc[manifest.Key](func(context.Context, workqueue.TypedRateLimitingInterface[manifest.Key]) error {
		return p.feed(p.session, queue)
	}))
	if err != nil {
		return err
	}
	defer p.store.Watch(p.logDrift)()
	return loop.Start(p.session.Context())
}

func (p *Projector) logDrift(effects *state.Effects) {
	for _, entry := range effects.History {
		if drift := entry.Record; drift.Kind == state.KindDriftRepaired {
			p.logger.Warn("undoing a change made outside Git", "service", entry.Key, "by", drift.Actor, "change", drift.Detail)
		}
	}
}

func (p *Projector) recall(key manifest.Key) knowledge {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.known[key]
}

func (p *Projector) remember(key manifest.Key, known knowledge) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.known[key] = known
}

// Reconcile implements controller-runtime's reconciler.
func (p *Projector) Reconcile(ctx context.Context, key manifest.Key) (reconcile.Result, error) {
	if !p.scope.Has(key.Project) {
		return reconcile.Result{}, nil
	}
	known, cached := p.recall(key), p.session.Live(key)
	if wait := cacheLag - time.Since(known.writtenAt); wait > 0 && known.ahead(cached) {
		return reconcile.Result{RequeueAfter: wait}, nil // the watch event will come sooner
	}
	_, err := p.project(ctx, key, cached)
	service := p.store.Service(key)
	if _, refused := errors.AsType[refusedError](err); refused {
		return reconcile.Result{RequeueAfter: refusedRetry}, nil
	}
	var result reconcile.Result
	if err == nil {
		p.backoff.Forget(key)
		p.store.SetTrouble(service, misspeltOverride(cached))
	} else if ctx.Err() == nil { // the end of the session is not this service's trouble
		p.logger.Warn("could not write a resource", "service", key, "error", err)
		p.store.SetTrouble(service, "could not write the resource: "+err.Error())
		result.RequeueAfter = p.backoff.When(key)
	}
	return result, nil
}

// ahead reports whether the cache has yet to show the last write.
func (k knowledge) ahead(cached *resource.AnkkaService) bool {
	if k.written == "" || cached == nil {
		return k.written != ""
	}
	order, err := resourceversion.CompareResourceVersion(cached.ResourceVersion, k.written)
	if err != nil { // not every API server's versions are numbers
		return cached.ResourceVersion != k.written
	}
	return order < 0
}

func misspeltOverride(live *resource.AnkkaService) string {
	if live == nil || live.Annotations[projection.AnnotationOverride] == "" || projection.OverrideOf(live) != "" {
		return ""
	}
	return fmt.Sprintf("the annotation %s is ignored: it must be %s or %s", projection.AnnotationOverride, state.OverridePaused, state.OverrideHandsOff)
}

// Project records what there is to learn about one service, makes at most one change
// to its resource, and returns that move. It must not be called twice at once for one key.
func (p *Projector) Project(ctx context.Context, key manifest.Key) (projection.Move, error) {
	return p.project(ctx, key, p.session.Live(key))
}

func (p *Projector) project(ctx context.Context, key manifest.Key, live *resource.AnkkaService) (projection.Move, error) {
	ctx, cancel := context.WithTimeout(ctx, cluster.RequestTimeout)
	defer cancel()
	known := p.recall(key)
	if known.ahead(live) {
		var err error
		if live, err = p.writer.read(ctx, p.session.Target.Namespace(key.Project), key.Name); err != nil {
			return projection.Move{}, err
		}
	}

	service, move, err := Next(p.store, p.session.Target, key, live, &known.Memory)
	known.written = ""
	defer func() { p.remember(key, known) }()
	if err != nil {
		return move, err
	}
	if last := known.refusal; move.Write != nil && last != nil && last.revision == service.Revision && time.Since(last.at) < refusedRetry {
		return move, last.refusedError
	}
	written, err := p.act(ctx, key, move, live)
	if refused, ok := errors.AsType[refusedError](err); ok {
		known.refusal = &refusal{refusedError: refused, revision: service.Revision, at: time.Now()}
		if service.Blocked != refused.reason {
			p.logger.Warn("the cluster refused a resource", "service", key, "reason", refused.reason)
			err = errors.Join(err, p.store.Record(state.WriteBlocked{Key: key, Revision: service.Revision, Reason: refused.reason}))
		}
	} else if err == nil {
		known = knowledge{Memory: move.Memory, written: written, writtenAt: time.Now()}
	}
	return move, err
}

// act carries out a move, and returns the version of the resource that it made, if any.
func (p *Projector) act(ctx context.Context, key manifest.Key, move projection.Move, live *resource.AnkkaService) (string, error) {
	switch {
	case move.Write != nil:
		p.logger.Debug("writing a resource", "service", key, "generation", move.Write.Spec.Generation)
		return p.writer.apply(ctx, move.Write, live != nil)
	case move.SetPaused != nil:
		p.logger.Warn("following the emergency override", "service", key, "paused", *move.SetPaused)
		return p.writer.setPaused(ctx, live, *move.SetPaused)
	case move.Delete:
		p.logger.Info("deleting a resource", "service", key)
		if err := p.writer.delete(ctx, live); !apierrors.IsNotFound(err) {
			return "", err
		}
	}
	return "", nil
}
