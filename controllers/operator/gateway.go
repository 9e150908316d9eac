package operator

import (
	"context"
	"reflect"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/report"
)

// gateway is the Gateway API, with the last reading of the one Gateway that routes attach to.
type gateway struct {
	optionalAPI
	cluster client.Reader
	key     client.ObjectKey
	// last is nil until the Gateway has been read, or found not to exist.
	last atomic.Pointer[render.Gateway]
	// failing keeps a lasting error from filling the log.
	failing bool
}

func newGateway(cluster client.Reader, platform *render.Platform) *gateway {
	g := &gateway{cluster: cluster, key: client.ObjectKey{Namespace: platform.GatewayNamespace, Name: platform.GatewayName}}
	g.name, g.version = "Gateway API", schema.GroupVersion(gatewayv1.GroupVersion)
	g.kinds = map[string]client.Object{"HTTPRoute": &gatewayv1.HTTPRoute{}}
	g.refresh, g.refreshed = g.read, watched{g.version.WithResource("gateways"), g.key}
	return g
}

// read keeps the last reading if there is an error: unreadable is not absent.
func (g *gateway) read(ctx context.Context) (changed bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	live := &gatewayv1.Gateway{}
	err = client.IgnoreNotFound(g.cluster.Get(ctx, g.key, live))
	if err != nil && !g.failing {
		log.FromContext(ctx).Error(err, "cannot read the Gateway, so its loss or a broken listener will not show", "gateway", g.key.String())
	}
	if g.failing = err != nil; g.failing {
		return false, err
	}
	next := report.GatewayOf(live)
	return !reflect.DeepEqual(g.last.Swap(next), next), nil
}
