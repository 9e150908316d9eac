package operator

import (
	"errors"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

type values = map[string]string

// scaled turns scaling on within bounds, with no stabilization unless it names some.
func scaled(fewest, most int, scaling resource.Scaling) edit {
	if scaling.Stabilization == nil {
		scaling.Stabilization = &resource.Stabilization{Up: "0s", Down: "0s"}
	}
	return func(spec *resource.Spec) {
		spec.Autoscaling, spec.Scaling = resource.Autoscaling{MinInstances: fewest, MaxInstances: most}, &scaling
	}
}

// queues gives each queue ten items an instance.
func queues(names ...string) (scaling resource.Scaling) {
	for _, name := range names {
		scaling.Queues = append(scaling.Queues, resource.Queue{Name: name, PerInstance: 10})
	}
	return scaling
}

func (s *service) setQueues(depths values) {
	s.t.Helper()
	s.bed.SetMetrics(s.t, s.namespace, testbed.Metrics{External: depths})
}

func (s *service) staysAt(count int32) {
	s.t.Helper()
	testbed.Consistently(s.t, quietPeriod, "the count", func() error { return differs(count, *s.deployment().Spec.Replicas) })
}

// window returns a schedule that opens and closes at some distance from now.
func window(t *testing.T, opens, closes time.Duration, minimum int) resource.Schedule {
	t.Helper()
	zone, err := time.LoadLocation("Asia/Kathmandu")
	testbed.Must(t, err)
	now := time.Now().In(zone)
	return resource.Schedule{From: now.Add(opens).Format("15:04"), To: now.Add(closes).Format("15:04"), Timezone: zone.String(), Minimum: minimum}
}

func TestEachSignalScalesUpToTheMaximumAndDownToTheMinimum(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]struct {
		scaling   resource.Scaling
		high, low testbed.Metrics
	}{
		"cpu":    {resource.Scaling{CPUPercent: 60}, testbed.Metrics{Resource: values{"cpu": "450m"}}, testbed.Metrics{Resource: values{"cpu": "10m"}}},
		"memory": {resource.Scaling{MemoryPercent: 50}, testbed.Metrics{Resource: values{"memory": "500Mi"}}, testbed.Metrics{Resource: values{"memory": "10Mi"}}},
		"metric": {
			resource.Scaling{Metrics: []resource.Metric{{Name: "rps", Target: 2.5}}},
			testbed.Metrics{Custom: values{"rps": "5"}}, testbed.Metrics{Custom: values{"rps": "100m"}},
		},
		"queue": {queues("jobs"), testbed.Metrics{External: values{"jobs": "900"}}, testbed.Metrics{External: values{"jobs": "0"}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := cart(t).create(scaled(2, 3, signal.scaling))
			s.awaitReady(2)
			shared.SetMetrics(t, s.namespace, signal.high)
			s.awaitReady(3)
			s.staysAt(3)
			shared.SetMetrics(t, s.namespace, signal.low)
			s.awaitReady(2)
		})
	}
}

func TestTheLargestSignalWinsAndAMissingOneNeverScalesDown(t *testing.T) {
	s := cart(t).create(scaled(1, 10, queues("mail", "jobs")))
	s.setQueues(values{"mail": "20", "jobs": "40"})
	s.awaitReady(4)

	s.setQueues(values{"mail": "20"})
	s.await(resource.LifecycleReady, "scaling is on hold", "FailedGetExternalMetric")
	s.staysAt(4)
	s.setQueues(values{"mail": "20", "jobs": "0"})
	s.awaitReady(2)
}

func TestStabilizationHoldsTheCountByDefault(t *testing.T) {
	scaling := queues("jobs")
	scaling.Stabilization = &resource.Stabilization{}
	s := cart(t).create(instances(3))
	s.awaitReady(3)
	s.setQueues(values{"jobs": "0"})
	s.apply(scaled(1, 10, scaling))
	autoscaler := awaitObject(s, "cart", "a reading", func(a *autoscalingv2.HorizontalPodAutoscaler) bool { return len(a.Status.CurrentMetrics) > 0 })
	behavior := autoscaler.Spec.Behavior
	expect(t, "windows", []int32{60, 300}, []int32{*behavior.ScaleUp.StabilizationWindowSeconds, *behavior.ScaleDown.StabilizationWindowSeconds})
	s.staysAt(3)
	s.setQueues(values{"jobs": "90"})
	s.staysAt(3)
}

func TestTheCountNeverDipsAsScalingComesAndGoes(t *testing.T) {
	s := cart(t).create(instances(5))
	s.awaitReady(5)
	testbed.Must(t, absent[autoscalingv2.HorizontalPodAutoscaler](s, "cart"))
	versions := record[appsv1.Deployment](s, &appsv1.DeploymentList{})

	s.apply(scaled(3, 10, queues("jobs"))).awaitReady(5)
	s.setQueues(values{"jobs": "80"})
	s.awaitReady(8)
	s.apply(image("2")).awaitReady(8)
	// Kubernetes may act once more on an autoscaler that is deleted, so this one is left no reading.
	s.setQueues(nil)
	s.await(resource.LifecycleReady, "scaling is on hold")
	s.apply(instances(5), func(spec *resource.Spec) { spec.Scaling = nil }).awaitReady(5)
	awaitGone[autoscalingv2.HorizontalPodAutoscaler](s, "cart")

	var counts []int32
	for _, d := range versions() {
		counts = append(counts, *d.Spec.Replicas)
		if d.Status.AvailableReplicas < 5 {
			t.Errorf("only %d instances were available", d.Status.AvailableReplicas)
		}
	}
	expect(t, "every count", []int32{5, 8, 5}, slices.Compact(counts))
}

func TestAnOpenWindowIsAFloorUnderTheOtherSignals(t *testing.T) {
	scaling := queues("jobs")
	scaling.Schedules = []resource.Schedule{window(t, -time.Hour, time.Hour, 3), window(t, 2*time.Hour, 3*time.Hour, 9)}
	s := cart(t).create(scaled(1, 10, scaling))
	s.awaitReady(3)
	s.setQueues(values{"jobs": "50"})
	s.awaitReady(5)
	s.setQueues(values{"jobs": "0"})
	s.awaitReady(3)

	change(s, "cart", func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(0)) })
	awaitObject(s, "cart", "the floor restored", func(d *appsv1.Deployment) bool { return *d.Spec.Replicas == 3 })
}

func TestAWindowOpensWithNothingButTimePassing(t *testing.T) {
	s := cart(t).create()
	s.awaitReady(1)
	testbed.Eventually(t, "a look at the count before a window opens", func() error {
		// Windows open on the minute: this one at the first that is at least 15 seconds away.
		const lead = 75 * time.Second
		opens := time.Now().Add(lead).Truncate(time.Minute)
		s.apply(scaled(1, 2, resource.Scaling{Schedules: []resource.Schedule{window(t, lead, time.Hour, 9)}})).
			awaitStatus("a report", func(resource.Status) bool { return true })
		count := *s.deployment().Spec.Replicas
		if !time.Now().Before(opens) {
			return errors.New("the window had opened")
		}
		expect(t, "instances before", 1, count)
		return nil
	})
	s.awaitReady(2)
	testbed.Must(t, absent[autoscalingv2.HorizontalPodAutoscaler](s, "cart"))
}

func TestPauseMeansZeroWhateverTheSignals(t *testing.T) {
	scaling := queues("jobs")
	scaling.Schedules = []resource.Schedule{window(t, -time.Hour, time.Hour, 2)}
	s := cart(t).create(scaled(1, 10, scaling))
	s.setQueues(values{"jobs": "30"})
	s.awaitReady(3)
	expect(t, "desired instances", 0, s.set(paused(true)).await(resource.LifecyclePaused).DesiredInstances)
	s.awaitPods("1", 0)
	s.staysAt(0)
	s.set(paused(false)).awaitReady(3)
}
