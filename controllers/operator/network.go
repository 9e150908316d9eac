package operator

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/report"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

var errNoGatewayAPI = errors.New("the cluster has no Gateway API: install it and a gateway, or set exposed to false")

func gatewayAPI() *optionalAPI {
	return &optionalAPI{
		name:    "Gateway API",
		version: schema.GroupVersion(gatewayv1.GroupVersion),
		kinds:   map[string]client.Object{"HTTPRoute": &gatewayv1.HTTPRoute{}},
	}
}

func (p *pass) keepAddresses(ctx context.Context) error {
	for _, render := range []func() (*corev1.Service, bool){p.service.Address, p.service.GRPCPeers} {
		var err error
		if address, wanted := render(); wanted {
			_, err = p.keep(ctx, address)
		} else {
			err = p.remove(ctx, address)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keepRoute runs whatever else is wrong, because taking a service off the internet must
// always work. What keeps a route from being made shows in its verdict, not in the lifecycle.
func (p *pass) keepRoute(ctx context.Context) error {
	installed, err := p.gateways.installed()
	switch {
	case err != nil && (p.service.Spec.Exposed || p.service.Status.Route != ""):
		p.found.Route = resource.RoutePending
		return err
	case p.service.Spec.Exposed:
		return p.expose(ctx, installed)
	case installed:
		return p.remove(ctx, &gatewayv1.HTTPRoute{ObjectMeta: p.namesake()})
	default:
		return nil
	}
}

func (p *pass) expose(ctx context.Context, installed bool) error {
	want, err := p.service.Route()
	if !installed {
		err = errNoGatewayAPI
	}
	p.found.Route = resource.RoutePending
	if err != nil {
		p.found.Route = resource.RouteRejected + err.Error()
	} else if p.found.Obstacle == nil {
		// With an obstacle, the Service that the route names may be someone else's.
		return p.writeRoute(ctx, want)
	}
	return nil
}

func (p *pass) writeRoute(ctx context.Context, want *gatewayv1.HTTPRoute) error {
	live, err := p.keep(ctx, want)
	if err == nil {
		p.found.Route = report.Route(live.(*gatewayv1.HTTPRoute))
		return nil
	}
	if obstacle := p.obstacleOf(err); obstacle.Permanent {
		p.found.Route = resource.RouteRejected + obstacle.Message
		return nil
	}
	return err
}
