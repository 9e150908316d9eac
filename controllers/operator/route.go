package operator

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/report"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const noGatewayAPI = "the cluster has no Gateway API: install it and a gateway, or set exposed to false"

// keepRoute runs whatever else is wrong, because taking a service off the internet must
// always work. What keeps a route from being made shows in the route's state, not in the lifecycle.
func (p *pass) keepRoute(ctx context.Context) (err error) {
	if p.found.Route, err = p.convergeRoute(ctx); err == nil {
		return nil
	}
	obstacle := p.obstacleOf(err)
	p.found.Route = report.RouteIn(p.service, resource.RoutePending)
	if obstacle.Permanent {
		p.found.Route = p.rejectRoute(obstacle.Message)
	}
	p.found.Route.Hostnames = p.service.Status.RouteHostnames // The route is as it was.
	if obstacle.Permanent && p.service.Spec.Exposed {
		return nil
	}
	return err // A service that should no longer be public, and still is, must not read Ready.
}

// convergeRoute writes or deletes the route, and reports on it.
func (p *pass) convergeRoute(ctx context.Context) (report.Route, error) {
	exposed := p.service.Spec.Exposed
	switch installed, err := p.gateway.installed(); {
	case err != nil && (exposed || p.service.Status.Route != ""):
		return report.Route{}, err
	case !installed && exposed:
		return p.rejectRoute(noGatewayAPI), nil
	case !installed:
		return report.Route{}, nil
	case !exposed:
		return report.Route{}, p.withdrawRoute(ctx)
	default:
		return p.publishRoute(ctx)
	}
}

func (p *pass) publishRoute(ctx context.Context) (report.Route, error) {
	found, err := p.findOwn(ctx, &gatewayv1.HTTPRoute{ObjectMeta: p.namesake()})
	if err != nil {
		return report.Route{}, err
	}
	live, _ := found.(*gatewayv1.HTTPRoute)
	gateway := p.gateway.last.Load()
	want, err := p.service.Route(gateway, live)
	if err != nil {
		return p.rejectRoute(err.Error()), p.withdrawRoute(ctx)
	}
	if p.found.Obstacle != nil {
		address, taken, err := p.findAddress(ctx)
		switch {
		case err != nil:
			return report.Route{}, err
		case taken != nil && taken.Permanent:
			// The route would publish someone else's Service.
			return p.rejectRoute(taken.Message), p.withdrawRoute(ctx)
		case live == nil:
			// A new route would publish the last version, which was not meant to be public.
			return report.RouteIn(p.service, resource.RoutePending), nil
		}
		want = p.service.HeldRoute(want, live, address)
	}
	p.service.Weigh(want, p.found.Canary.Status)
	written, err := p.write(ctx, found, want)
	if err != nil {
		return report.Route{}, err
	}
	return report.RouteOf(p.service, written.(*gatewayv1.HTTPRoute), gateway), nil
}

// findAddress returns the live Service of the service's name or nil, and why it is not the service's.
func (p *pass) findAddress(ctx context.Context) (address *corev1.Service, taken *report.Obstacle, err error) {
	var found client.Object
	if found, err = p.find(ctx, &corev1.Service{ObjectMeta: p.namesake()}); found == nil {
		return nil, nil, err
	}
	return found.(*corev1.Service), p.claim(found), nil
}

func (p *pass) rejectRoute(reason string) report.Route {
	return report.RouteIn(p.service, resource.RouteRejected+reason)
}

// withdrawRoute looks beyond the cache if the last report had a route, since the cache
// lacks one that is new or has lost its label.
func (p *pass) withdrawRoute(ctx context.Context) error {
	route := &gatewayv1.HTTPRoute{ObjectMeta: p.namesake()}
	if p.service.Status.Route == "" {
		return p.remove(ctx, route)
	}
	live, err := p.find(ctx, route)
	if err != nil || live == nil {
		return err
	}
	return p.discard(ctx, live)
}
