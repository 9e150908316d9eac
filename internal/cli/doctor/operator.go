package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	coordination "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// heartbeat is what a sorsa-operator says of itself in its Lease.
type heartbeat struct {
	lease     client.ObjectKey
	renewedAt time.Time
	alive     bool
	// The rest are its flags. An operator of an earlier release gives only the prefix.
	prefix, gateway, listener, baseDomain string
}

// readHeartbeats returns the latest first.
func (c *cluster) readHeartbeats(ctx context.Context) (heartbeats []heartbeat, err error) {
	var leases coordination.LeaseList
	if err := c.api.List(ctx, &leases, client.MatchingLabels{resource.LabelHeartbeat: resource.HeartbeatOperator}); err != nil {
		return nil, err
	}
	for _, lease := range leases.Items {
		if lease.Spec.RenewTime == nil || lease.Spec.LeaseDurationSeconds == nil {
			continue
		}
		renewedAt, marks := lease.Spec.RenewTime.Time, lease.Annotations
		heartbeats = append(heartbeats, heartbeat{
			lease: client.ObjectKeyFromObject(&lease), renewedAt: renewedAt,
			alive:  time.Since(renewedAt) < time.Duration(*lease.Spec.LeaseDurationSeconds)*time.Second,
			prefix: marks[resource.AnnotationHeartbeatPrefix], gateway: marks[resource.AnnotationHeartbeatGateway],
			listener: marks[resource.AnnotationHeartbeatListener], baseDomain: marks[resource.AnnotationHeartbeatBaseDomain],
		})
	}
	slices.SortFunc(heartbeats, func(a, b heartbeat) int { return b.renewedAt.Compare(a.renewedAt) })
	return heartbeats, nil
}

// operator returns the latest heartbeat of an operator that serves our namespaces, or nil.
func (c *cluster) operator() (*heartbeat, error) {
	heartbeats, err := c.heartbeats()
	for _, h := range heartbeats {
		if h.prefix == "" || strings.HasPrefix(c.Loops.Source.NamespacePrefix+"-", h.prefix+"-") {
			return &h, nil
		}
	}
	return nil, err
}

func (c *cluster) hasOperator() bool {
	operator, _ := c.operator() // checkOperator reports an error
	return operator != nil && operator.alive
}

func (c *cluster) checkOperator(ctx context.Context) []Finding {
	switch operator, err := c.operator(); {
	case err != nil:
		return unreadable(ctx, "Leases", err)
	case operator != nil && operator.alive:
		return ok("it renews the Lease " + operator.lease.String())
	case operator != nil:
		kubectl := "kubectl -n " + operator.lease.Namespace
		return fault("it has stopped: it last renewed its Lease at "+operator.renewedAt.UTC().Format(time.RFC3339), fmt.Sprintf(
			"see %s logs deployment/sorsa-operator; if ankka's operator has replaced it, %[1]s delete lease %s", kubectl, operator.lease.Name))
	}

	// ankka's operator has no heartbeat, and shows only in its reports.
	services, err := c.services()
	if err != nil {
		return unreadable(ctx, "the services", err)
	}
	unreported, _ := matching(services, func(s service) bool { return !s.reported })
	heartbeats, _ := c.heartbeats() // they were read above
	prefix := c.Loops.Source.NamespacePrefix
	switch {
	case len(services) > 0 && len(unreported) == 0:
		return warning("an operator has reported on every service, but has no heartbeat to show that it still runs",
			"none is needed with ankka's operator; with sorsa's, see its log")
	case len(heartbeats) > 0 && heartbeats[0].alive:
		return fault(fmt.Sprintf("it serves the namespaces %s-*, and this control plane writes to %s-*", heartbeats[0].prefix, prefix),
			"give both programs the same --namespace-prefix")
	case len(unreported) > 0:
		return fault("no operator has reported on "+some(unreported), installOperator)
	default:
		return fault("there is no sign of an operator", installOperator+"; ankka's operator shows only once a service is pushed")
	}
}

const installOperator = "helm upgrade with operator.enabled=true, or kubectl apply -k manifests/operator; if it is installed, see its pod and its log"
