package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
)

const (
	annotationRetriedAt = "sorsa/retried-at"
	podRetryPeriod      = 30 * time.Second
)

func (p *pass) live() render.Live {
	return render.Live{Now: p.found.Now, Deployment: p.found.Deployment}
}

func (p *pass) keepAccess(ctx context.Context) error {
	_, err := p.keep(ctx, p.service.Account())
	objects, wanted := p.service.PeerAccess()
	for _, object := range objects {
		switch {
		case err != nil:
		case wanted:
			_, err = p.keep(ctx, object)
		case !p.found.OlderInstances():
			err = p.remove(ctx, object)
		}
	}
	return err
}

// keepWorkload removes an autoscaler before it sets the count, and adds one after, so that
// the operator and the autoscaler never both set the count.
func (p *pass) keepWorkload(ctx context.Context) error {
	autoscaler, scales := p.service.Autoscaler(p.found.Now)
	if p.service.Scheduled() {
		if err := p.keepSchedule(ctx); err != nil {
			return err
		}
		return p.remove(ctx, autoscaler)
	}
	if !scales {
		if err := p.remove(ctx, autoscaler); err != nil {
			return err
		}
	}
	if err := writeOver(ctx, p, &p.found.Deployment, p.service.Deployment(p.live())); err != nil {
		return err
	}
	if scales {
		live, err := p.keep(ctx, autoscaler)
		if err != nil {
			return err
		}
		p.found.Autoscaler = live.(*autoscalingv2.HorizontalPodAutoscaler)
	}
	return errors.Join(p.retryRefusedPods(ctx), p.retireSchedule(ctx))
}

// retryRefusedPods has Kubernetes try again to create pods that admission or a quota refused.
// Left alone, it would wait up to 16 minutes. It copies a Deployment's annotations to the
// newest ReplicaSet, and any change to that starts an attempt.
func (p *pass) retryRefusedPods(ctx context.Context) error {
	since := p.found.RefusedSince()
	if since.IsZero() {
		return nil
	}
	due := since.Add(p.found.Now.Sub(since).Truncate(podRetryPeriod))
	p.lookAgainAt(due.Add(podRetryPeriod))
	stamp := due.UTC().Format(time.RFC3339)
	if !due.After(since) || p.found.Deployment.Annotations[annotationRetriedAt] == stamp {
		return nil
	}
	next := p.found.Deployment.DeepCopy()
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, annotationRetriedAt, stamp)
	return describe("update", next, staleIfOvertaken(p.cached.Update(ctx, next)))
}

// keepBudget makes no budget beside one of the user's, since Kubernetes refuses to evict a
// pod that has two.
func (p *pass) keepBudget(ctx context.Context) error {
	budget, wanted := p.service.Budget(p.found.Replicas)
	if !wanted {
		return p.remove(ctx, budget)
	}
	if err := p.cached.Get(ctx, client.ObjectKeyFromObject(budget), emptyLike(budget)); apierrors.IsNotFound(err) {
		var all policyv1.PodDisruptionBudgetList
		if err := p.direct.List(ctx, &all, client.InNamespace(p.service.Namespace)); err != nil {
			return fmt.Errorf("list PodDisruptionBudgets: %w", err)
		}
		if slices.ContainsFunc(all.Items, p.displacesBudget) {
			return nil
		}
	}
	_, err := p.keep(ctx, budget)
	return err
}

func (p *pass) displacesBudget(other policyv1.PodDisruptionBudget) bool {
	selector, err := metav1.LabelSelectorAsSelector(other.Spec.Selector)
	coversPods := err == nil && selector.Matches(labels.Set(p.found.Deployment.Spec.Template.Labels))
	return !p.owns(&other) && (coversPods || other.Name == p.service.Name)
}

// holdWorkload looks after the last version while the wanted one cannot be applied. It
// goes on serving, and a pause or a resume must work on it whatever else is wrong.
func (p *pass) holdWorkload(ctx context.Context) error {
	err := p.suspendSchedule(ctx, p.service.Spec.Paused)
	live := p.found.Deployment
	if live == nil {
		return err
	}
	replicas := ptr.Deref(live.Spec.Replicas, 0)
	if p.service.Spec.Paused == (replicas == 0) {
		p.found.Replicas = replicas
		return err
	}
	p.found.Replicas = p.service.Replicas(p.live())
	held := live.DeepCopy()
	held.Spec.Replicas = new(p.found.Replicas)
	return errors.Join(err, writeOver(ctx, p, &p.found.Deployment, held))
}

// writeOver writes over the very object that the pass observed, and puts the result in its place.
func writeOver[T any, P interface {
	*T
	client.Object
}](ctx context.Context, p *pass, observed *P, want P) error {
	var live client.Object
	if *observed != nil {
		live = *observed
	}
	written, err := p.write(ctx, live, want)
	if err == nil {
		*observed = written.(P)
	}
	return err
}
