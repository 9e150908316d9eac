package operator

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// BenchmarkThousandServicesAtRest deploys a fleet and restarts the operator over it. It fails
// if anything but the heartbeat is written at rest or by the restart, or if either process outgrows its budget.
func BenchmarkThousandServicesAtRest(b *testing.B) {
	const (
		projects, each = 20, 50
		restPeriod     = time.Minute
		budgetMiB      = 150
	)
	cluster := newBed(b, testbed.ClusterOptions{})
	operator := cluster.start(b)
	for range projects {
		namespace := cluster.Namespace(b)
		for i := range each {
			testbed.Must(b, cluster.Client.Create(b.Context(), newResource(namespace, fmt.Sprint("service-", i))))
		}
	}
	awaitFleet(b, cluster, projects*each)
	writes := func() int {
		requests := cluster.Requests(b, testbed.RequestFilter{User: cluster.identity.User, WritesOnly: true})
		return len(slices.DeleteFunc(requests, func(r testbed.Request) bool { return r.Resource == "leases" }))
	}
	var settled int
	testbed.Eventually(b, "the last Events", func() error {
		settled = writes()
		time.Sleep(quietPeriod)
		return differs(settled, writes())
	})

	for b.Loop() {
		time.Sleep(restPeriod)
	}
	atRest, peak := writes()-settled, peakMiB(b, operator)
	operator.Stop(b)
	operator = cluster.start(b)
	operator.AwaitOutput(b, "Starting workers")
	time.Sleep(restPeriod / 2)
	byRestart, restartPeak := writes()-settled-atRest, peakMiB(b, operator)

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(atRest), "writes-at-rest")
	b.ReportMetric(float64(byRestart), "writes-by-restart")
	b.ReportMetric(peak, "peak-MiB")
	b.ReportMetric(restartPeak, "restart-peak-MiB")
	if atRest+byRestart > 0 || max(peak, restartPeak) >= budgetMiB {
		b.Errorf("got %d and %d writes, and %.0f and %.0f MiB; want none, and under %d MiB", atRest, byRestart, peak, restartPeak, budgetMiB)
	}
}

func awaitFleet(b *testing.B, cluster *bed, size int) {
	b.Helper()
	testbed.EventuallyWithin(b, 30*time.Minute, "the fleet to be Ready", func() error {
		time.Sleep(quietPeriod) // Listing the fleet is costly enough to slow it down.
		var services resource.AnkkaServiceList
		testbed.Must(b, cluster.Client.List(b.Context(), &services))
		ready := 0
		for _, service := range services.Items {
			if service.Status.Lifecycle == resource.LifecycleReady {
				ready++
			}
		}
		return differs(size, ready)
	})
}

// peakMiB returns the most memory that a process has had resident.
func peakMiB(b *testing.B, process *testbed.Process) float64 {
	b.Helper()
	peak, err := process.MiB(testbed.PeakResident)
	if errors.Is(err, fs.ErrNotExist) {
		b.Skipf("reading memory use needs Linux: %v", err)
	}
	testbed.Must(b, err)
	return peak
}
