package operator

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/report"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// keepCanary runs, promotes or removes the canary, and decides the weight that the route is then given.
// Its troubles show in the canary's status alone, so that they never count against the stable.
func (p *pass) keepCanary(ctx context.Context) error {
	asked := p.service.Spec.Canary
	c := &pass{reconciler: p.reconciler, service: p.service, found: report.Findings{Now: p.found.Now, Jobs: slices.Clone(p.found.Jobs)}}
	defer func() { p.lookAgainAt(c.again) }()
	err := c.observeCanary(ctx)
	switch obstacle, taken := errors.AsType[*report.Obstacle](err); {
	case taken && obstacle.Permanent:
		p.found.Canary = report.Canary{Status: report.Idle(p.service, resource.CanaryFailed, obstacle.Message)}
		return nil
	case taken:
		p.found.Canary = report.Canary{Status: report.Idle(p.service, resource.CanaryPending, obstacle.Message)}
		return nil
	case err != nil:
		return err
	case asked == nil && c.found.Deployment == nil && p.service.Status.Canary == nil:
		return nil
	case asked == nil && p.found.Promotes(p.service, &c.found):
		err = c.keepBackends(ctx, p.service)
		p.found.Canary = p.found.Promoting(p.service, &c.found)
		return err
	case asked == nil:
		return p.withdrawCanary(ctx, c.found.Deployment, report.Idle(p.service, resource.CanaryRemoving, ""))
	default:
		return p.runCanary(ctx, c)
	}
}

// observeCanary finds the canary's Deployment, and what runs under it.
func (p *pass) observeCanary(ctx context.Context) (err error) {
	like := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: p.service.Namespace, Name: p.service.CanaryName()}}
	asked := p.service.Spec.Canary != nil
	live, err := findWorkload(ctx, p, like, asked)
	if err != nil || live == nil && !asked {
		return err
	}
	var (
		pods corev1.PodList
		sets appsv1.ReplicaSetList
	)
	if err := errors.Join(p.list(ctx, &pods), p.list(ctx, &sets)); err != nil {
		return err
	}
	if live != nil {
		p.found.Deployment, p.found.Template, p.found.Replicas = live, render.CanaryTemplate(live), ptr.Deref(live.Spec.Replicas, 0)
		p.found.ReplicaSets = slices.DeleteFunc(sets.Items, func(set appsv1.ReplicaSet) bool { return !metav1.IsControlledBy(&set, live) })
	}
	p.found.Pods = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		ofCanary := live != nil && pod.Labels[resource.LabelCanary] == p.found.Template
		return !ofCanary && pod.Labels[batchv1.JobNameLabel] == ""
	})
	return nil
}

// runCanary looks after a canary that the spec asks for. The pass c holds what was found of it.
func (p *pass) runCanary(ctx context.Context, c *pass) error {
	c.service = p.service.Canary()
	idle := p.found.Barred(p.service)
	if idle == nil && c.found.Deployment != nil && c.found.Template != c.service.TemplateID() {
		idle = report.Idle(p.service, resource.CanaryPending, "waiting for the previous canary to be removed")
	}
	if idle != nil {
		return p.withdrawCanary(ctx, c.found.Deployment, idle)
	}
	if until := p.service.Spec.Canary.Until; until != nil {
		p.lookAgainAt(until.Time)
	}
	c.found.Replicas = p.service.CanaryReplicas(p.found.Replicas, p.service.Backends() != nil)
	err := c.note(c.convergeCanary(ctx, p.service))
	if p.found.Canary = p.found.CanaryOf(p.service, &c.found); p.found.Canary.Status.State == resource.CanaryFailed {
		// Its pods are deleted in a later pass, once the status has the failure. Otherwise they could be made again.
		p.found.Withdraw(p.service, p.found.Canary.Status, false)
	}
	return err
}

// convergeCanary is converge for the canary's version. It leaves out what that shares with the stable.
func (p *pass) convergeCanary(ctx context.Context, stable render.Service) error {
	p.identify(ctx)
	return inTurn(ctx, p.keepSealed, p.keepFiles, p.runOnce,
		func(ctx context.Context) error {
			return writeOver(ctx, p, &p.found.Deployment, p.service.CanaryDeployment(p.live(), p.found.Replicas))
		},
		func(ctx context.Context) error { return p.keepBackends(ctx, stable) },
		p.retryRefusedPods)
}

// keepBackends makes a Service for each side, if the service has a route.
func (p *pass) keepBackends(ctx context.Context, stable render.Service) error {
	if stable.Backends() == nil {
		return nil
	}
	var newest metav1.Time
	for _, want := range stable.BackendAddresses(p.found.Template) {
		live, err := p.keep(ctx, want)
		if err != nil {
			return err
		}
		if created := live.GetCreationTimestamp(); newest.Before(&created) {
			newest = created
		}
	}
	p.found.BackendsSince = newest.Time
	return nil
}

// withdrawCanary takes the requests from a canary, and deletes its objects once the gateway has had time to follow.
func (p *pass) withdrawCanary(ctx context.Context, live *appsv1.Deployment, status *resource.CanaryStatus) (err error) {
	p.found.Canary = report.Canary{Status: status}
	route := &gatewayv1.HTTPRoute{}
	if installed, _ := p.gateway.installed(); installed {
		_ = p.cached.Get(ctx, p.key(), route) // No route splits nothing, and keepRoute reports any other error.
	}
	if due := p.found.Withdraw(p.service, status, p.service.Splits(route)); p.found.Now.Before(due) {
		p.lookAgainAt(due)
		return nil
	}
	for _, backend := range p.service.BackendAddresses("") {
		err = errors.Join(err, p.remove(ctx, backend))
	}
	switch {
	case err != nil:
	case live != nil:
		err = p.discard(ctx, live)
	case status.State == resource.CanaryRemoving:
		p.found.Canary.Status = nil
	}
	return err
}
