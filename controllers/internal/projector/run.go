package projector

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
)

const (
	// Workers is how many writes may be in flight: enough to keep an API server busy.
	Workers = 16
	// A write that has had no answer for overdueAfter is shown as an obstacle, and gives its
	// worker to the next. At most maxOverdue do, as each also takes up room in the API server.
	overdueAfter = time.Second
	maxOverdue   = 100
)

// Run projects until the session ends. Each signal on syncs retries at once whatever
// is backing off. It passes measure a way to count the services that wait.
func (p *Projector) Run(syncs <-chan struct{}, measure func(depth func() int)) error {
	ctx := p.session.Context()
	queue := priorityqueue.New[manifest.Key]("")
	context.AfterFunc(ctx, queue.ShutDown)
	addAfter := func(t task, wait time.Duration) {
		queue.AddWithOpts(priorityqueue.AddOpts{Priority: &t.priority, After: wait}, t.key)
	}
	p.lanes = newLanes(func(t task) { addAfter(t, 0) })
	measure(func() int { return queue.Len() + p.lanes.waiting() })
	work := func(t task) {
		if again := p.reconcile(t); !again.IsZero() {
			addAfter(t, time.Until(again))
		}
	}

	pauses := make(chan manifest.Key)
	if err := p.watchPauses(pauses); err != nil {
		return err
	}
	if err := p.feed(p.session, queue); err != nil {
		return err
	}
	p.expectResources(p.session.Keys()) // after the watch began, so that one which goes meanwhile is still looked at
	defer p.store.Watch(p.logDrift)()
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { dispatch(ctx, queue, work) })
	for {
		select {
		case <-ctx.Done():
			return nil
		case key := <-pauses:
			running.Go(func() { work(task{key: key, priority: p.topPriority()}) })
		case <-syncs:
			queue.AddWithOpts(priorityqueue.AddOpts{}, p.synced()...)
		}
	}
}

// watchPauses sends each service that asks for an emergency pause. Those need neither a worker nor a place in the queue.
func (p *Projector) watchPauses(pauses chan<- manifest.Key) error {
	return p.session.Watch(func(key manifest.Key, _ bool) {
		if projection.PauseDue(p.session.Live(key)) {
			select {
			case pauses <- key:
			case <-p.session.Context().Done():
			}
		}
	})
}

// dispatch runs the queue's tasks on the workers, until it is shut down.
func dispatch(ctx context.Context, queue priorityqueue.PriorityQueue[manifest.Key], run func(task)) {
	workers, overdue := semaphore.NewWeighted(Workers), semaphore.NewWeighted(maxOverdue)
	var running sync.WaitGroup
	defer running.Wait()
	for workers.Acquire(ctx, 1) == nil {
		key, priority, shutDown := queue.GetWithPriority()
		if shutDown {
			return
		}
		running.Go(func() {
			defer queue.Done(key)
			held := workers
			whileWaiting(func() { run(task{key, priority}) }, func() {
				if overdue.TryAcquire(1) {
					workers.Release(1)
					held = overdue
				}
			})
			held.Release(1)
		})
	}
}

// whileWaiting calls work, and calls overdue meanwhile if that takes too long. It returns when both have.
func whileWaiting(work, overdue func()) {
	called := make(chan struct{})
	timer := time.AfterFunc(overdueAfter, func() {
		defer close(called)
		overdue()
	})
	if work(); !timer.Stop() {
		<-called
	}
}

// claim is the right to work on one service.
type claim struct {
	emergency bool
	cancel    context.CancelFunc
	released  chan struct{}
}

// claim waits until no other pass is working on a service. An emergency
// pause cancels an ordinary pass, whose write may hang.
func (p *Projector) claim(key manifest.Key, emergency bool) (ctx context.Context, release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for other := p.claims[key]; other != nil; other = p.claims[key] {
		if emergency && !other.emergency {
			other.cancel()
		}
		p.mu.Unlock()
		<-other.released
		p.mu.Lock()
	}
	ctx, cancel := context.WithCancel(p.session.Context())
	mine := &claim{emergency: emergency, cancel: cancel, released: make(chan struct{})}
	p.claims[key] = mine
	return ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.claims, key)
		cancel()
		close(mine.released)
	}
}
