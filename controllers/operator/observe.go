package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/report"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// observe finds the service's workload and what runs under it, or why it may not have that workload.
func (p *pass) observe(ctx context.Context) (taken *report.Obstacle, err error) {
	p.found.Replicas = p.service.Replicas(p.live())
	scheduled := p.service.Scheduled()
	cronJob := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Namespace: p.service.Namespace, Name: p.service.CronJobName()}}
	if p.found.Deployment, err = findWorkload(ctx, p, &appsv1.Deployment{ObjectMeta: p.namesake()}, !scheduled); err == nil {
		p.found.CronJob, err = findWorkload(ctx, p, cronJob, scheduled)
	}
	if taken, ok := errors.AsType[*report.Obstacle](err); ok {
		return taken, nil
	}
	var (
		pods corev1.PodList
		sets appsv1.ReplicaSetList
		jobs batchv1.JobList
	)
	if err := errors.Join(err, p.list(ctx, &pods), p.list(ctx, &sets), p.list(ctx, &jobs)); err != nil {
		return nil, err
	}
	// What an earlier service of this name left is on its way to being deleted, and does not count.
	// Nor do a canary's pods, which observeCanary finds.
	p.found.Pods = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return p.found.Deployment == nil && pod.Labels[batchv1.JobNameLabel] == "" || pod.Labels[resource.LabelCanary] != ""
	})
	p.found.ReplicaSets = slices.DeleteFunc(sets.Items, func(set appsv1.ReplicaSet) bool {
		return p.found.Deployment == nil || !metav1.IsControlledBy(&set, p.found.Deployment)
	})
	p.found.Jobs = slices.DeleteFunc(jobs.Items, func(job batchv1.Job) bool {
		isRun := p.found.CronJob != nil && metav1.IsControlledBy(&job, p.found.CronJob)
		return !isRun && !p.owns(&job)
	})
	return nil, nil
}

// findWorkload returns the service's Deployment or CronJob, or nil. If the spec wants that kind,
// another's object of the same name is an obstacle. Otherwise it is none of the service's business.
func findWorkload[T client.Object](ctx context.Context, p *pass, like T, wanted bool) (none T, err error) {
	if !wanted {
		err := p.cached.Get(ctx, client.ObjectKeyFromObject(like), like)
		if err != nil || !p.owns(like) || like.GetDeletionTimestamp() != nil {
			return none, describe("read", like, client.IgnoreNotFound(err))
		}
		return like, nil
	}
	live, err := p.findOwn(ctx, like)
	if err != nil || live == nil {
		return none, err
	}
	return live.(T), nil
}

// list reads the service's objects of one of the indexedKinds. They share memory with the cache.
func (p *pass) list(ctx context.Context, into client.ObjectList) error {
	err := p.cached.List(ctx, into, client.InNamespace(p.service.Namespace),
		client.MatchingFields{byService: p.service.Name}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return fmt.Errorf("read a %T: %w", into, err)
	}
	return nil
}

// readEvents gets the Events that explain a Job with no pod, or a pod that does not start.
// They are polled, since a watch would bring every Event of the cluster.
func (p *pass) readEvents(ctx context.Context) {
	objects, waiting := p.found.Unexplained()
	if waiting {
		p.poll()
	}
	p.found.Events = map[types.UID][]corev1.Event{}
	for _, object := range objects {
		var events corev1.EventList
		err := p.direct.List(ctx, &events, client.InNamespace(p.service.Namespace), client.MatchingFields{"involvedObject.uid": string(object.GetUID())})
		if err != nil {
			log.FromContext(ctx).Error(err, "cannot read Events", "of", object.GetName())
		}
		slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
		p.found.Events[object.GetUID()] = events.Items
	}
}

// namesake names an object that is called as the service is.
func (p *pass) namesake() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: p.service.Namespace, Name: p.service.Name}
}
