package operator

import (
	"context"
	"errors"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationv1 "k8s.io/client-go/applyconfigurations/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	heartbeatPeriod  = 10 * time.Second
	heartbeatSeconds = 40
	// homeNamespace is where the shipped manifests put the operator, and let it write Leases.
	homeNamespace = "sorsa-system"
)

// heartbeat renews a Lease for as long as this operator is at work. A status is written only
// when it changes, so without it nobody could tell a stopped operator from a quiet one.
// The Lease is left behind on exit, which is how the control plane learns of that.
type heartbeat struct {
	manager manager.Manager
	options *options
	// namespaces are tried in order, until one takes the Lease.
	namespaces []string
}

func newHeartbeat(mgr manager.Manager, opts *options, namespace string) *heartbeat {
	if namespace == metav1.NamespaceDefault {
		// That is what a kubeconfig with no namespace gives.
		return &heartbeat{mgr, opts, []string{homeNamespace, namespace}}
	}
	return &heartbeat{mgr, opts, []string{namespace}}
}

// Start runs until ctx ends. With leader election, the manager calls it only on the leader.
func (h *heartbeat) Start(ctx context.Context) error {
	failing := false
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if !h.manager.GetCache().WaitForCacheSync(ctx) {
			return
		}
		err := h.beat(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			h.manager.GetLogger().Error(err, "cannot renew the heartbeat Lease, which tells the control plane that this operator works")
		}
		failing = err != nil
	}, heartbeatPeriod)
	return nil
}

func (h *heartbeat) beat(ctx context.Context) (failures error) {
	ctx, cancel := context.WithTimeout(ctx, heartbeatPeriod)
	defer cancel()
	for _, namespace := range h.namespaces {
		lease := coordinationv1.Lease(strings.TrimSuffix(programName+"-heartbeat-"+h.options.namespacePrefix, "-"), namespace).
			WithLabels(map[string]string{resource.LabelHeartbeat: resource.HeartbeatOperator}).
			WithAnnotations(map[string]string{
				resource.AnnotationHeartbeatPrefix:     h.options.namespacePrefix,
				resource.AnnotationHeartbeatGateway:    h.options.gateway.String(),
				resource.AnnotationHeartbeatListener:   h.options.gatewayListener,
				resource.AnnotationHeartbeatBaseDomain: h.options.baseDomain,
			}).
			WithSpec(coordinationv1.LeaseSpec().WithHolderIdentity(programName).WithLeaseDurationSeconds(heartbeatSeconds).WithRenewTime(metav1.NowMicro()))
		err := h.manager.GetClient().Apply(ctx, lease, client.ForceOwnership)
		if err == nil {
			h.namespaces = []string{namespace}
			return nil
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
