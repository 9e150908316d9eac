// Package projector makes the cluster's AnkkaServices what the journal says.
package projector

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/sorsa-gitops/sorsa/controllers/internal/cluster"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// Projector writes during one session.
type Projector struct {
	store   *statestore.Store
	session *cluster.Session
	scope   manifest.Scope
	logger  *slog.Logger
	writer  writer
	lanes   *lanes

	mu      sync.Mutex
	decider Decider
	known   map[manifest.Key]knowledge
	claims  map[manifest.Key]*claim
	// unseen holds the resources that the session began with, until each has been compared with the journal.
	unseen map[manifest.Key]bool
}

// knowledge is what the projector has learnt of one resource during the session.
type knowledge struct {
	projection.Memory
	// written is the version that the last write made, until the cache has shown it.
	written   string
	writtenAt time.Time
	// logged is the last obstacle that the log has named.
	logged string
}

// New returns a projector for the projects in scope. An obstacle that may pass by itself fails a commit after grace.
func New(store *statestore.Store, session *cluster.Session, scope manifest.Scope, grace time.Duration, logger *slog.Logger) *Projector {
	return &Projector{
		store: store, session: session, scope: scope, logger: logger,
		writer:  writer{client: session.Client, namespaces: map[string]func() error{}},
		decider: Decider{Store: store, Target: session.Target, Grace: grace, Now: time.Now},
		known:   map[manifest.Key]knowledge{}, claims: map[manifest.Key]*claim{},
	}
}

func (p *Projector) logDrift(effects *state.Effects) {
	for _, entry := range effects.History {
		if drift := entry.Record; drift.Kind == state.KindDriftRepaired {
			p.logger.Warn("undoing a change made outside Git", "service", entry.Key, "by", drift.Actor, "change", drift.Detail)
		}
	}
}

func (p *Projector) recall(key manifest.Key) (knowledge, Decider) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.known[key], p.decider
}

func (p *Projector) remember(key manifest.Key, known knowledge) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.known[key] = known
}

// expectResources notes the resources that must be looked at before the gate may decide.
func (p *Projector) expectResources(keys []manifest.Key) {
	p.unseen = map[manifest.Key]bool{}
	for _, key := range keys {
		if p.scope.Has(key.Project) {
			p.unseen[key] = true
		}
	}
	if len(p.unseen) == 0 {
		p.store.SetLive(func(live *statestore.Live) { live.Compared = true })
	}
}

// looked ends the wait for one of those resources.
func (p *Projector) looked(key manifest.Key) {
	p.mu.Lock()
	last := p.unseen[key] && len(p.unseen) == 1
	delete(p.unseen, key)
	p.mu.Unlock()
	if last {
		p.store.SetLive(func(live *statestore.Live) { live.Compared = true })
	}
}

func (p *Projector) forget(key manifest.Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.known, key)
}

// synced ends every backoff, and returns the services that were in one.
func (p *Projector) synced() (waiting []manifest.Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.decider.SyncedAt = time.Now()
	for key, known := range p.known {
		if known.Waiting() {
			waiting = append(waiting, key)
		}
	}
	return waiting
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

// Once makes one attempt at a service, outside Run, and returns its move. With dryRun it only decides.
func (p *Projector) Once(ctx context.Context, key manifest.Key, dryRun bool) (projection.Move, error) {
	live := p.session.Live(key)
	var memory projection.Memory
	service, move, err := p.decider.Next(key, live, &memory)
	if err != nil || dryRun || !move.Acts() {
		return move, err
	}
	if err := p.decider.Done(service, move, p.act(ctx, key, move, live), &memory); err != nil || memory.Failure() == "" {
		return move, err
	}
	return move, errors.New(memory.Failure())
}

// act sends a move's request.
func (p *Projector) act(ctx context.Context, key manifest.Key, move projection.Move, live *resource.AnkkaService) (attempt projection.Attempt) {
	ctx, cancel := context.WithTimeout(ctx, cluster.RequestTimeout)
	defer cancel()
	var stored *resource.AnkkaService
	var err error
	switch {
	case move.Write != nil:
		p.logger.Debug("writing a resource", "service", key, "generation", move.Write.Spec.Generation)
		stored, err = p.writer.apply(ctx, move.Write, live != nil)
	case move.SetPaused != nil:
		p.logger.Warn("following the emergency override", "service", key, "paused", *move.SetPaused)
		stored, err = p.writer.setPaused(ctx, live, *move.SetPaused)
	default:
		p.logger.Info("deleting a resource", "service", key)
		err = p.writer.delete(ctx, live)
	}
	if err != nil {
		return projection.Attempt{Err: err, Refused: refused(err)}
	}
	return projection.Attempt{Stored: stored}
}
