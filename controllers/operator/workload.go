package operator

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/report"
)

// observe finds the service's Deployment and pods, or why it may not have that Deployment.
func (p *pass) observe(ctx context.Context) (taken *report.Obstacle, err error) {
	p.found.Replicas = p.service.Replicas(p.live())
	live, err := p.find(ctx, &appsv1.Deployment{ObjectMeta: p.namesake()})
	if err != nil || live == nil {
		return nil, err
	}
	if taken := p.claim(live); taken != nil {
		return taken, nil
	}
	p.found.Deployment = live.(*appsv1.Deployment)
	var pods corev1.PodList
	err = p.cached.List(ctx, &pods, client.InNamespace(p.service.Namespace),
		client.MatchingFields{podsByService: p.service.Name}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	p.found.Pods = pods.Items
	return nil, nil
}

// namesake names an object that is called as the service is.
func (p *pass) namesake() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: p.service.Namespace, Name: p.service.Name}
}

func (p *pass) live() render.Live {
	return render.Live{Now: p.found.Now, Deployment: p.found.Deployment}
}

func (p *pass) keepAccess(ctx context.Context) error {
	for _, object := range p.service.Access() {
		if _, err := p.keep(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// keepWorkload removes an autoscaler before it sets the count, and adds one after, so that
// the operator and the autoscaler never both set the count.
func (p *pass) keepWorkload(ctx context.Context, deployment *appsv1.Deployment) error {
	autoscaler, scales := p.service.Autoscaler(p.found.Now)
	if !scales {
		if err := p.remove(ctx, autoscaler); err != nil {
			return err
		}
	}
	if err := p.writeDeployment(ctx, deployment); err != nil || !scales {
		return err
	}
	live, err := p.keep(ctx, autoscaler)
	if err == nil {
		p.found.Autoscaler = live.(*autoscalingv2.HorizontalPodAutoscaler)
	}
	return err
}

// holdWorkload looks after the last version while the wanted one cannot be applied. It
// goes on serving, and a pause or a resume must work on it whatever else is wrong.
func (p *pass) holdWorkload(ctx context.Context) error {
	live := p.found.Deployment
	if live == nil {
		return nil
	}
	replicas := ptr.Deref(live.Spec.Replicas, 0)
	if p.service.Spec.Paused == (replicas == 0) {
		p.found.Replicas = replicas
		return nil
	}
	p.found.Replicas = p.service.Replicas(p.live())
	held := live.DeepCopy()
	held.Spec.Replicas = new(p.found.Replicas)
	return p.writeDeployment(ctx, held)
}

// writeDeployment writes over the very object that the rendering was made from.
func (p *pass) writeDeployment(ctx context.Context, want *appsv1.Deployment) error {
	var live client.Object
	if p.found.Deployment != nil {
		live = p.found.Deployment
	}
	written, err := p.write(ctx, live, want)
	if err == nil {
		p.found.Deployment = written.(*appsv1.Deployment)
	}
	return err
}
