package main

import (
	"context"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const floorWorkers = 16

// apiServer is a cluster with nothing running in it.
type apiServer struct {
	*testbed.Cluster
	t   testbed.T
	raw rest.Interface
}

func startAPIServer(t testbed.T) apiServer {
	cluster := rig.StartCluster(t, testbed.ClusterOptions{NoControllers: true, NoAudit: true})
	raw, err := discovery.NewDiscoveryClientForConfig(cluster.Config)
	testbed.Must(t, err)
	time.Sleep(5 * time.Second) // until then, it delays the creates of a new CRD
	return apiServer{Cluster: cluster, t: t, raw: raw.RESTClient()}
}

// apply is as bare as a write can be: ready bytes out, and the answer unread.
func (a apiServer) apply(object *resource.AnkkaService, body []byte) error {
	answer, err := a.raw.Patch(types.ApplyPatchType).
		AbsPath("/apis", resource.Group, resource.Version, "namespaces", object.Namespace, resource.Plural, object.Name).
		Param("fieldManager", "floor").Param("force", "true").Body(body).Stream(a.t.Context())
	if err != nil {
		return err
	}
	defer answer.Close()
	_, err = io.Copy(io.Discard, answer)
	return err
}

func (a apiServer) makeNamespace(name string) error {
	return a.Client.Create(a.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

func each(t testbed.T, n int, act func(i int) error) {
	var group errgroup.Group
	group.SetLimit(floorWorkers)
	for i := range n {
		group.Go(func() error { return act(i) })
	}
	testbed.Must(t, group.Wait())
}

// revision counts the cluster's writes, at far less cost to it than a watch.
func (a apiServer) revision() int {
	var none resource.AnkkaServiceList
	testbed.Must(a.t, a.Client.List(a.t.Context(), &none, client.InNamespace("none")))
	revision, err := strconv.Atoi(none.ResourceVersion)
	testbed.Must(a.t, err)
	return revision
}

// timeFleet times n writes, and fails if more follow, since the clock would then have stopped early.
func (a apiServer) timeFleet(n int, start func()) time.Duration {
	before := a.requests(isWrite)
	took := a.timeWrites(n, start)
	time.Sleep(time.Second)
	if writes := a.requests(isWrite) - before; writes != n {
		a.t.Fatalf("%d writes were made, where %d were timed", writes, n)
	}
	return took
}

// timeWrites times from the call of start until the cluster has taken n writes.
func (a apiServer) timeWrites(n int, start func()) time.Duration {
	before := a.revision()
	return timed(func() {
		start()
		until(a.t, 25*time.Millisecond, func() bool { return a.revision() >= before+n })
	})
}

var (
	isCall  = regexp.MustCompile(`verb="(GET|LIST|POST|PUT|PATCH|APPLY|DELETE)"`)
	isWrite = regexp.MustCompile(`verb="(POST|PUT|PATCH|APPLY|DELETE)"`)
)

// calls leaves out only watches.
func (a apiServer) calls() int { return a.requests(isCall) }

// requests counts the API server's answers about services, their CRD and namespaces.
func (a apiServer) requests(verbs *regexp.Regexp) int {
	metrics, err := a.raw.Get().AbsPath("/metrics").DoRaw(a.t.Context())
	testbed.Must(a.t, err)
	total := 0.0
	for line := range strings.Lines(string(metrics)) {
		ours := strings.Contains(line, `resource="ankkaservices"`) || strings.Contains(line, `resource="namespaces"`) || strings.Contains(line, `resource="customresourcedefinitions"`)
		if strings.HasPrefix(line, "apiserver_request_total{") && ours && verbs.MatchString(line) {
			fields := strings.Fields(line)
			n, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			testbed.Must(a.t, err)
			total += n
		}
	}
	return int(total)
}

// watch follows one resource. Each call of next waits until it has an image.
func (a apiServer) watch(key client.ObjectKey) (next func(image string) *resource.AnkkaService, stop func()) {
	nextThat, stop := a.watchFor(key)
	return func(image string) *resource.AnkkaService {
		return nextThat(image, func(live *resource.AnkkaService) bool { return live.Spec.Image == image })
	}, stop
}

// watchFor is watch for any condition.
func (a apiServer) watchFor(key client.ObjectKey) (next func(what string, accept func(*resource.AnkkaService) bool) *resource.AnkkaService, stop func()) {
	ctx, stop := context.WithTimeout(a.t.Context(), 20*time.Minute)
	stream, err := a.Client.Watch(ctx, &resource.AnkkaServiceList{}, client.InNamespace(key.Namespace), client.MatchingFields{"metadata.name": key.Name})
	testbed.Must(a.t, err)
	return func(what string, accept func(*resource.AnkkaService) bool) *resource.AnkkaService {
		for event := range stream.ResultChan() {
			if live, ok := event.Object.(*resource.AnkkaService); ok && accept(live) {
				return live
			}
		}
		a.t.Fatalf("the watch on %s ended before it showed %s", key, what)
		return nil
	}, stop
}

// reportAll reports Ready on every resource whose report is out of date.
func (a apiServer) reportAll() {
	var all resource.AnkkaServiceList
	testbed.Must(a.t, a.Client.List(a.t.Context(), &all))
	each(a.t, len(all.Items), func(i int) error {
		if live := &all.Items[i]; live.Status.ObservedGeneration != live.Generation {
			rig.Report(a.t, a.Cluster, live, resource.LifecycleReady, "")
		}
		return nil
	})
}
