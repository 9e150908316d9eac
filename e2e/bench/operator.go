package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const rolloutSamples = 11

// rolloutTimes holds how long it took until new pods were ready: those of a new fleet, of one service, and of all.
type rolloutTimes struct{ first, one, all time.Duration }

// throughOperator times pushes until they succeed, and then the same workloads applied directly in a new cluster.
func throughOperator(size int) {
	var ours rolloutTimes
	var rendered workloads
	within(func(t testbed.T) {
		cluster := rig.StartCluster(t, testbed.ClusterOptions{})
		b := &bench{t: t, size: size, plane: rig.New(t, cluster)}
		b.branch = branch{t: t, remote: b.plane.Repo.Remote}
		operator := rig.StartOperator(t, cluster)
		operator.AwaitOutput(t, "Starting workers")
		b.branch.show(b.branch.prepare(edit{"README.md": "Services"})[0])
		b.plane.Start("--interval", "10s").Polls(0)
		ours = timeRollouts(size, func(services, version int) time.Duration {
			changes := edit{}
			for i := range services {
				key := keyAt(i)
				changes[rig.File(key.String())] = rig.Descriptor(key.Name, image(i, version), "hosting: container", "port: 8080")
			}
			return b.pushUntilSucceeded(changes)
		})
		rendered = readWorkloads(t, cluster)
		b.operatorAtRest(operator)
	})
	within(func(t testbed.T) {
		floor := timeRollouts(size, rendered.applier(t, rig.StartCluster(t, testbed.ClusterOptions{})))
		b := &bench{size: size}
		b.ratio("Push to `succeeded` for one service, against its floor", ours.one, floor.one, 1.5)
		b.ratio("Push to `succeeded` for a new fleet, against its floor", ours.first, floor.first, 1.5)
		b.ratio("Push to `succeeded` for a change to every service, against its floor", ours.all, floor.all, 1.5)
	})
}

// timeRollouts calls a function that gives a new version to the first so many services.
func timeRollouts(size int, rollOut func(services, version int) time.Duration) (times rolloutTimes) {
	const settle = 3 * time.Second
	times.first = rollOut(size, 0)
	time.Sleep(settle)
	ones := make([]time.Duration, rolloutSamples)
	for i := range ones {
		ones[i] = rollOut(1, i+1)
		time.Sleep(settle / 10)
	}
	times.one, times.all = median(ones), rollOut(size, rolloutSamples+1)
	return times
}

func (b *bench) pushUntilSucceeded(changes edit) time.Duration {
	sha := b.branch.prepare(changes)[0]
	b.branch.show(sha)
	pace := 2 * time.Millisecond * time.Duration(min(len(changes), 50))
	return timed(func() {
		b.sync()
		until(b.t, pace, func() bool {
			commits, err := b.plane.API.Commits(b.t.Context(), 0, 1)
			testbed.Must(b.t, err)
			if len(commits) > 0 && commits[0].State == state.Failure {
				b.t.Fatalf("the commit failed: %s", commits[0].Reason)
			}
			return len(commits) > 0 && commits[0].SHA == sha && commits[0].State == state.Succeeded
		})
	})
}

func (b *bench) operatorAtRest(operator *testbed.Process) {
	calls := func() int {
		requests := b.plane.Cluster.Requests(b.t, testbed.RequestFilter{Program: "sorsa-operator"})
		return len(slices.DeleteFunc(requests, func(r testbed.Request) bool { return r.Verb == "watch" || r.Resource == "leases" }))
	}
	settled := -1
	until(b.t, 6*time.Second, func() bool { // its last Events are still on their way
		before := settled
		settled = calls()
		return settled == before
	})
	time.Sleep(*restFor)
	b.count("The operator at rest: calls other than watches and Lease renewals", calls()-settled, 0)
	peak, err := operator.MiB(testbed.PeakResident)
	testbed.Must(b.t, err)
	b.row("The operator's peak resident memory", fmt.Sprintf("%.0f MiB", peak), "≤ 120 MiB", peak <= 120)
}

// workloads are the Deployments and Services that the operator made, by the name of their service.
type workloads struct {
	deployments map[string]appsv1.Deployment
	services    map[string]corev1.Service
}

func readWorkloads(t testbed.T, cluster *testbed.Cluster) workloads {
	var deployments appsv1.DeploymentList
	var services corev1.ServiceList
	ours := client.MatchingLabels{resource.LabelManagedBy: resource.ManagedBy}
	testbed.Must(t, cluster.Client.List(t.Context(), &deployments, ours))
	testbed.Must(t, cluster.Client.List(t.Context(), &services, ours))
	w := workloads{map[string]appsv1.Deployment{}, map[string]corev1.Service{}}
	for _, d := range deployments.Items {
		// The floor is spared each service's own account.
		d.Spec.Template.Spec.ServiceAccountName, d.Spec.Template.Spec.DeprecatedServiceAccount = "", ""
		w.deployments[d.Name] = appsv1.Deployment{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: nameOf(&d), Spec: d.Spec}
	}
	for _, s := range services.Items {
		s.Spec.ClusterIP, s.Spec.ClusterIPs = "", nil
		w.services[s.Name] = corev1.Service{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: nameOf(&s), Spec: s.Spec}
	}
	return w
}

func nameOf(object client.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName(), Labels: object.GetLabels()}
}

// applier returns a function for timeRollouts that applies the workloads, and waits as `kubectl rollout status` does.
func (w workloads) applier(t testbed.T, cluster *testbed.Cluster) func(services, version int) time.Duration {
	return func(services, version int) time.Duration {
		var objects []client.ObjectKey
		var bodies []runtime.ApplyConfiguration
		add := func(object client.Object) {
			fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
			testbed.Must(t, err)
			bodies = append(bodies, client.ApplyConfigurationFromUnstructured(&unstructured.Unstructured{Object: fields}))
		}
		namespaces := map[string]bool{}
		for i := range services {
			deployment, service := w.deployments[keyAt(i).Name], w.services[keyAt(i).Name]
			deployment.Spec.Template.Spec.Containers[0].Image = image(i, version)
			add(&deployment)
			add(&service)
			objects, namespaces[deployment.Namespace] = append(objects, client.ObjectKeyFromObject(&deployment)), true
		}
		rolledOut := watchRollouts(t, cluster, objects, version)
		return timed(func() {
			if names := slices.Collect(maps.Keys(namespaces)); version == 0 {
				each(t, len(names), func(i int) error { return apiServer{Cluster: cluster, t: t}.makeNamespace(names[i]) })
			}
			each(t, len(bodies), func(i int) error { return cluster.Client.Apply(t.Context(), bodies[i], client.FieldOwner("floor")) })
			if err := <-rolledOut; err != nil {
				t.Fatalf("%v", err)
			}
		})
	}
}

// watchRollouts gives its result once only pods of a version are left in some Deployments, and those are available.
func watchRollouts(t testbed.T, cluster *testbed.Cluster, keys []client.ObjectKey, version int) <-chan error {
	ctx, stop := context.WithTimeout(t.Context(), 20*time.Minute)
	images := map[string]string{}
	for i, key := range keys {
		images[key.Name] = image(i, version)
	}
	var none appsv1.DeploymentList
	testbed.Must(t, cluster.Client.List(ctx, &none, client.InNamespace("none")))
	stream, err := cluster.Client.Watch(ctx, &appsv1.DeploymentList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: none.ResourceVersion}})
	testbed.Must(t, err)
	result := make(chan error, 1)
	go func() {
		defer stop()
		for event := range stream.ResultChan() {
			d, ok := event.Object.(*appsv1.Deployment)
			if !ok || d.Status.ObservedGeneration != d.Generation || d.Spec.Template.Spec.Containers[0].Image != images[d.Name] {
				continue
			}
			if want := *d.Spec.Replicas; d.Status.Replicas == want && d.Status.UpdatedReplicas == want && d.Status.AvailableReplicas == want {
				delete(images, d.Name)
			}
			if len(images) == 0 {
				result <- nil
				return
			}
		}
		result <- fmt.Errorf("the watch ended with %d Deployments still rolling out", len(images))
	}()
	return result
}
