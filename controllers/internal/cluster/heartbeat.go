package cluster

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	coordination "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/internal/pace"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// heartbeatWatchSeconds is how long each watch on the Leases lasts. The API server checks
// credentials only as a watch begins, so at rest this is what notices a revoked token.
const heartbeatWatchSeconds = 25

var leaseKind = coordination.SchemeGroupVersion.WithKind("Lease")

// heartbeats follows the Leases that sorsa's operators renew. ankka's operator has none.
type heartbeats struct {
	// changed gets a signal when an operator stops, or is back.
	changed chan struct{}

	mu     sync.Mutex
	leases map[toolscache.ObjectName]*heartbeat
}

type heartbeat struct {
	// prefix starts the namespaces that the operator serves.
	prefix    string
	renewedAt time.Time
	expires   time.Time
	timer     *time.Timer
}

func (s *Session) watchHeartbeats() error {
	ctx, cancel := context.WithTimeout(s.ctx, RequestTimeout)
	defer cancel()
	label := client.MatchingLabels{resource.LabelHeartbeat: resource.HeartbeatOperator}
	if err := s.Client.List(ctx, &coordination.LeaseList{}, label); apierrors.IsForbidden(err) {
		s.blindToOperator = true // rights from an earlier release must keep working
		return nil
	} else if err != nil {
		return err
	}
	informer, err := s.inform(leaseKind, &coordination.Lease{}, func(options *metav1.ListOptions) {
		options.LabelSelector = resource.LabelHeartbeat + "=" + resource.HeartbeatOperator
		options.TimeoutSeconds = new(int64(heartbeatWatchSeconds))
	})
	if err != nil {
		return err
	}
	renewed := func(object any) { s.heartbeats.renewed(object.(*coordination.Lease), time.Now()) }
	handler, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    renewed,
		UpdateFunc: func(_, object any) { renewed(object) },
		DeleteFunc: s.heartbeats.deleted,
	})
	if err == nil && !toolscache.WaitFor(s.ctx, "", handler.HasSyncedChecker()) {
		return context.Cause(s.ctx)
	}
	return err
}

// renewed times a Lease from when its renewal was seen, so that the two clocks need not agree.
// Only at the first sight is its own time used, or each start would believe a dead operator for a while.
func (h *heartbeats) renewed(lease *coordination.Lease, now time.Time) {
	if lease.Spec.RenewTime == nil || lease.Spec.LeaseDurationSeconds == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	name, renewedAt := toolscache.MetaObjectToName(lease), lease.Spec.RenewTime.Time
	left := time.Duration(*lease.Spec.LeaseDurationSeconds) * time.Second
	last := h.leases[name]
	switch {
	case last == nil:
		left -= max(0, now.Sub(renewedAt))
	case last.renewedAt.Equal(renewedAt):
		return
	default:
		last.timer.Stop()
	}
	if last == nil || !now.Before(last.expires) {
		h.signal()
	}
	h.leases[name] = &heartbeat{
		prefix: lease.Annotations[resource.AnnotationHeartbeatPrefix], renewedAt: renewedAt,
		expires: now.Add(left), timer: time.AfterFunc(left, h.signal),
	}
}

func (h *heartbeats) deleted(object any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	name, _ := toolscache.DeletionHandlingObjectToName(object) // it came from the cache, so it has a name
	delete(h.leases, name)
	h.signal()
}

func (h *heartbeats) signal() { pace.Nudge(h.changed) }

// problem says that the operators that serve a namespace have all stopped. It is "" if one has not, or none is known.
func (h *heartbeats) problem(namespace string, now time.Time) (problem string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var latest time.Time
	for name, lease := range h.leases {
		switch {
		case lease.prefix != "" && !strings.HasPrefix(namespace, lease.prefix+"-"):
		case now.Before(lease.expires):
			return ""
		case lease.renewedAt.After(latest):
			latest = lease.renewedAt
			problem = fmt.Sprintf("the operator has stopped: it last renewed the Lease %s at %s", name, latest.UTC().Format(time.RFC3339))
		}
	}
	return problem
}

// OperatorProblem says that sorsa's operator has stopped serving a project, or is "".
func (s *Session) OperatorProblem(project string) string {
	return s.heartbeats.problem(s.Target.Namespace(project), time.Now())
}

// OperatorChanged gets a signal when OperatorProblem may have changed. It is for one receiver.
func (s *Session) OperatorChanged() <-chan struct{} { return s.heartbeats.changed }
