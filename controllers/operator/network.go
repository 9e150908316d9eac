package operator

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/report"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const noGatewayAPI = "the cluster has no Gateway API: install it and a gateway, or set exposed to false"

func gatewayAPI() *optionalAPI {
	return &optionalAPI{
		name:    "Gateway API",
		version: schema.GroupVersion(gatewayv1.GroupVersion),
		kinds:   map[string]client.Object{"HTTPRoute": &gatewayv1.HTTPRoute{}},
	}
}

// keepRoute runs whatever else is wrong, because taking a service off the internet must
// always work. What keeps a route from being made shows in its verdict, not in the lifecycle.
func (p *pass) keepRoute(ctx context.Context) error {
	verdict, err := p.settleRoute(ctx)
	if err == nil {
		p.found.Route = verdict
		return nil
	}
	obstacle := p.obstacleOf(err)
	if !obstacle.Permanent {
		p.found.Route = resource.RoutePending
		return err
	}
	p.found.Route = resource.RouteRejected + obstacle.Message
	if p.service.Spec.Exposed {
		return nil
	}
	return err // The service is still public, so it must not read Ready.
}

// settleRoute writes or deletes the route, and returns the verdict on it.
func (p *pass) settleRoute(ctx context.Context) (verdict string, err error) {
	exposed := p.service.Spec.Exposed
	switch installed, err := p.gateways.installed(); {
	case err != nil && (exposed || p.service.Status.Route != ""):
		return "", err
	case !installed && exposed:
		return resource.RouteRejected + noGatewayAPI, nil
	case !installed:
		return "", nil
	case !exposed:
		return "", p.withdrawRoute(ctx)
	}
	want, err := p.service.Route()
	switch {
	case err != nil:
		return resource.RouteRejected + err.Error(), p.withdrawRoute(ctx)
	case p.found.Obstacle != nil:
		return p.holdRoute(ctx, want)
	default:
		return verdictOn(p.keep(ctx, want))
	}
}

// withdrawRoute looks beyond the cache if the last report told of a route, since the cache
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

// holdRoute looks after the last version's route while the wanted one cannot be applied.
// It makes none, since that would publish a version which was not meant to be public.
func (p *pass) holdRoute(ctx context.Context, want *gatewayv1.HTTPRoute) (verdict string, err error) {
	live, err := p.find(ctx, want)
	if err != nil {
		return "", err
	}
	address, err := p.find(ctx, &corev1.Service{ObjectMeta: p.namesake()})
	if err != nil {
		return "", err
	}
	if address != nil {
		if taken := p.claim(address); taken != nil && taken.Permanent {
			// The route would publish someone else's Service.
			return resource.RouteRejected + taken.Message, p.withdrawRoute(ctx)
		}
	}
	if live == nil {
		return resource.RoutePending, nil
	}
	if taken := p.claim(live); taken != nil {
		return "", taken
	}
	held := live.(*gatewayv1.HTTPRoute).DeepCopy()
	held.Spec.ParentRefs = want.Spec.ParentRefs
	if held.Labels[resource.LabelProject] == p.service.Spec.ProjectID {
		// The hostname follows the base domain, but not a projectId that was never applied.
		held.Spec.Hostnames = want.Spec.Hostnames
	}
	if address != nil {
		// The Service may have the last version's ports, or the wanted one's already.
		held.Spec.Rules = p.service.RouteRules(address.(*corev1.Service))
	}
	return verdictOn(p.write(ctx, live, held))
}

func verdictOn(route client.Object, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return report.Route(route.(*gatewayv1.HTTPRoute)), nil
}
