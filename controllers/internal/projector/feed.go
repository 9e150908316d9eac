package projector

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/sorsa-gitops/sorsa/controllers/internal/wake"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// resources is the part of a session that tells which resources exist, and when they change.
type resources interface {
	Context() context.Context
	Keys() []manifest.Key
	Watch(changed func(key manifest.Key, initial bool)) error
}

// feed queues services as they change. The newest change goes first, so that a
// fresh push or a drifted resource never waits behind a fleet-wide change.
func (p *Projector) feed(cluster resources, queue priorityqueue.PriorityQueue[manifest.Key]) error {
	add := func(key manifest.Key, priority int) {
		queue.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, key)
	}
	ctx := cluster.Context()
	context.AfterFunc(ctx, p.store.Watch(func(effects *state.Effects) {
		for key, service := range effects.Services {
			if known, _ := p.recall(key); service.Revision != known.Revision {
				add(key, int(service.Revision))
			}
		}
	}))
	go wake.OnCatchUp(ctx, p.store, func() {
		for _, key := range cluster.Keys() {
			add(key, 0)
		}
		for _, service := range p.store.Services((*state.Service).Listed) {
			add(service.Key, int(service.Revision))
		}
	})
	return cluster.Watch(func(key manifest.Key, initial bool) {
		if !initial {
			add(key, p.topPriority())
		}
	})
}

// topPriority is above that of every change recorded so far.
func (p *Projector) topPriority() int { return int(p.store.Journal().Sequence()) + 1 }
