package operator

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
)

func (p *pass) keepAddresses(ctx context.Context) error {
	if err := p.keepAddress(ctx, p.service.Address()); err != nil {
		return err
	}
	return p.keepAddress(ctx, p.service.GRPCPeers())
}

// keepAddress writes a Service, or removes it if it has no ports and no older instance serves on it.
func (p *pass) keepAddress(ctx context.Context, want *corev1.Service) error {
	if older, wanted := p.found.Serving(); older {
		var live corev1.Service
		if err := p.cached.Get(ctx, client.ObjectKeyFromObject(want), &live); client.IgnoreNotFound(err) != nil {
			return describe("read", want, err)
		}
		if p.owns(&live) {
			want.Spec.Ports = p.service.BridgePorts(live.Spec.Ports, want.Spec.Ports, render.Handover{Deployment: p.found.Deployment, NewReady: wanted})
		}
	}
	if len(want.Spec.Ports) == 0 {
		return p.remove(ctx, want)
	}
	_, err := p.keep(ctx, want)
	return err
}
