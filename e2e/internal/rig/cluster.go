package rig

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Object names the resource of "project/name".
func (p *Plane) Object(service string) client.ObjectKey {
	key := p.key(service)
	return client.ObjectKey{Namespace: p.Prefix + "-" + key.Project, Name: key.Name}
}

// Live returns a service's resource, which must exist.
func (p *Plane) Live(service string) *resource.AnkkaService {
	p.t.Helper()
	live, err := p.read(service)
	testbed.Must(p.t, err)
	return live
}

func (p *Plane) read(service string) (*resource.AnkkaService, error) {
	var live resource.AnkkaService
	return &live, p.Cluster.Client.Get(p.t.Context(), p.Object(service), &live)
}

// Resource waits until a service's resource is accepted, and returns it.
func (p *Plane) Resource(service, what string, accept func(*resource.AnkkaService) bool) *resource.AnkkaService {
	p.t.Helper()
	return await(p, "resource "+service+" "+what, func() (*resource.AnkkaService, error) { return p.read(service) }, accept)
}

// Written waits until a service's resource has a generation.
func (p *Plane) Written(service string, generation int64) *resource.AnkkaService {
	p.t.Helper()
	return p.Resource(service, fmt.Sprintf("has generation %d", generation), func(live *resource.AnkkaService) bool { return live.Spec.Generation == generation })
}

// Gone waits until a service has no resource.
func (p *Plane) Gone(service string) {
	p.t.Helper()
	p.Process.Await(p.t, "resource "+service+" is gone", func() error {
		if _, err := p.read(service); !apierrors.IsNotFound(err) {
			return fmt.Errorf("reading it gave the error %v", err) //nolint:errorlint // err may be nil
		}
		return nil
	})
}

// Edit changes a service's resource with a merge patch, as a person would under the name "kubectl-edit".
func (p *Plane) Edit(service, patch string) {
	p.t.Helper()
	testbed.Must(p.t, p.Cluster.Client.Patch(p.t.Context(), p.Live(service), client.RawPatch(types.MergePatchType, []byte(patch)), client.FieldOwner("kubectl-edit")))
}

// Report writes a status on a resource as it was read, in place of an operator.
func (p *Plane) Report(live *resource.AnkkaService, lifecycle resource.Lifecycle, detail string) {
	p.t.Helper()
	Report(p.t, p.Cluster, live, lifecycle, detail)
}

// Report is Plane.Report for a cluster with no plane.
func Report(t testbed.T, cluster *testbed.Cluster, live *resource.AnkkaService, lifecycle resource.Lifecycle, detail string) {
	t.Helper()
	patch := fmt.Sprintf(`{"status":{"generation":%d,"observedGeneration":%d,"lifecycle":%q,"detail":%q,"readyInstances":1,"desiredInstances":1}}`,
		live.Spec.Generation, live.Generation, lifecycle, detail)
	testbed.Must(t, cluster.Client.Status().Patch(t.Context(), live.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(patch))))
}

// Calls returns every request that this instance has made of the cluster, but for the watch
// on the operators' Leases, which it begins anew at intervals.
func (p *Plane) Calls() []testbed.Request {
	p.t.Helper()
	requests := p.Cluster.Requests(p.t, testbed.RequestFilter{User: p.Identity.User})
	return slices.DeleteFunc(requests, func(request testbed.Request) bool { return request.Verb == "watch" && request.Resource == "leases" })
}

// Writes returns the requests by which this instance has changed the cluster, or tried to.
func (p *Plane) Writes() []testbed.Request {
	p.t.Helper()
	return p.Cluster.Requests(p.t, testbed.RequestFilter{User: p.Identity.User, WritesOnly: true})
}

// Pods lists the UIDs of a project's pods that are not being deleted, sorted.
func (p *Plane) Pods(project string) []types.UID {
	p.t.Helper()
	var pods corev1.PodList
	testbed.Must(p.t, p.Cluster.Client.List(p.t.Context(), &pods, client.InNamespace(p.Prefix+"-"+project)))
	var uids []types.UID
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			uids = append(uids, pod.UID)
		}
	}
	slices.Sort(uids)
	return uids
}
