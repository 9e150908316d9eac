package operator

import (
	"context"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// fairShare limits the workers that one namespace can occupy, so that a project whose admission
// hangs leaves workers for the others. It is also a source, which is how it gets the queue.
type fairShare struct {
	next  reconcile.Reconciler
	queue queue

	mu      sync.Mutex
	running map[string]int
	// parked holds each namespace's requests that found it full. Each pass that ends releases one.
	parked map[string][]reconcile.Request
}

func newFairShare(next reconcile.Reconciler) *fairShare {
	return &fairShare{next: next, running: map[string]int{}, parked: map[string][]reconcile.Request{}}
}

func (f *fairShare) String() string { return "parked requests" }

// Start is called before any worker starts.
func (f *fairShare) Start(_ context.Context, q queue) error {
	f.queue = q
	return nil
}

func (f *fairShare) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if !f.enter(request) {
		return reconcile.Result{}, nil
	}
	defer f.leave(request.Namespace)
	return f.next.Reconcile(ctx, request)
}

func (f *fairShare) enter(request reconcile.Request) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	namespace := request.Namespace
	if f.running[namespace] < workersPerNamespace {
		f.running[namespace]++
		return true
	}
	if !slices.Contains(f.parked[namespace], request) {
		f.parked[namespace] = append(f.parked[namespace], request)
	}
	return false
}

func (f *fairShare) leave(namespace string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.running[namespace]--
	if parked := f.parked[namespace]; len(parked) > 0 {
		f.queue.Add(parked[0])
		f.parked[namespace] = parked[1:]
	} else if f.running[namespace] == 0 {
		delete(f.running, namespace)
		delete(f.parked, namespace)
	}
}
