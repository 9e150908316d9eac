package render

import (
	"cmp"
	"errors"
	"math"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/schedule"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	defaultMaxInstances = 10
	defaultUp           = time.Minute
	defaultDown         = 5 * time.Minute
)

// Replicas returns how many instances the Deployment should ask for.
//
// Under an autoscaler that is the live number, brought within bounds. So turning scaling on
// or rolling out a version leaves the count alone, and a schedule's floor holds even
// while the autoscaler has no metrics to act on.
func (s Service) Replicas(live Live) int32 {
	if s.Spec.Paused {
		return 0
	}
	floor, ceiling := s.bounds(live.Now)
	if live.Deployment == nil || len(s.metrics()) == 0 {
		return floor
	}
	return min(max(ptr.Deref(live.Deployment.Spec.Replicas, 0), floor), ceiling)
}

// NextScheduleChange returns when to render again, or the zero time if there is no need.
func (s Service) NextScheduleChange(now time.Time) time.Time {
	return s.windows().Next(now)
}

// Autoscaler returns the service's autoscaler, and whether it should have one.
func (s Service) Autoscaler(now time.Time) (autoscaler *autoscalingv2.HorizontalPodAutoscaler, wanted bool) {
	autoscaler = &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: s.ownedMeta(s.Name)}
	metrics := s.metrics()
	if len(metrics) == 0 || s.Spec.Paused || s.Scheduled() {
		return autoscaler, false
	}
	floor, ceiling := s.bounds(now)
	up, down, _ := s.stabilization() // Check reports the error.
	// These are the rates that Kubernetes would fill in.
	addFour := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}
	wholeCount := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
	autoscaler.Spec = autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: s.Name},
		MinReplicas:    &floor,
		MaxReplicas:    ceiling,
		Metrics:        metrics,
		Behavior: &autoscalingv2.HorizontalPodAutoscalerBehavior{
			ScaleUp:   scalingRules(up, addFour, wholeCount),
			ScaleDown: scalingRules(down, wholeCount),
		},
	}
	if s.holdsSize(now) {
		autoscaler.Spec.Behavior.ScaleDown.SelectPolicy = new(autoscalingv2.DisabledPolicySelect)
	}
	return autoscaler, true
}

func scalingRules(window time.Duration, policies ...autoscalingv2.HPAScalingPolicy) *autoscalingv2.HPAScalingRules {
	return &autoscalingv2.HPAScalingRules{
		StabilizationWindowSeconds: new(int32(math.Ceil(window.Seconds()))),
		SelectPolicy:               new(autoscalingv2.MaxChangePolicySelect),
		Policies:                   policies,
	}
}

func (s Service) scaling() resource.Scaling {
	return ptr.Deref(s.Spec.Scaling, resource.Scaling{})
}

func (s Service) minInstances() int { return max(s.Spec.Autoscaling.MinInstances, 1) }

func (s Service) bounds(now time.Time) (floor, ceiling int32) {
	most := max(cmp.Or(s.Spec.Autoscaling.MaxInstances, defaultMaxInstances), s.minInstances())
	fewest := min(max(s.minInstances(), s.windows().Floor(now)), most)
	return narrow(fewest), narrow(most)
}

func (s Service) windows() schedule.Windows {
	windows, _ := schedule.Parse(s.scaling().Schedules) // Check reports the error.
	return windows
}

func (s Service) stabilization() (up, down time.Duration, err error) {
	windows := ptr.Deref(s.scaling().Stabilization, resource.Stabilization{})
	up, upErr := duration(windows.Up, defaultUp)
	down, downErr := duration(windows.Down, defaultDown)
	return up, down, errors.Join(upErr, downErr)
}

func (s Service) metrics() []autoscalingv2.MetricSpec {
	scaling := s.scaling()
	var metrics []autoscalingv2.MetricSpec
	// Each container is measured by itself. In a pod's total, a large idle sidecar hides a busy
	// workload, and an injected one with no request stops the autoscaler altogether.
	for _, container := range s.Pod().Containers() {
		if scaling.CPUPercent > 0 {
			metrics = append(metrics, utilization(container, corev1.ResourceCPU, scaling.CPUPercent))
		}
		if scaling.MemoryPercent > 0 {
			metrics = append(metrics, utilization(container, corev1.ResourceMemory, scaling.MemoryPercent))
		}
	}
	for _, m := range scaling.Metrics {
		metrics = append(metrics, autoscalingv2.MetricSpec{
			Type: autoscalingv2.PodsMetricSourceType,
			Pods: &autoscalingv2.PodsMetricSource{Metric: identifier(m.Name, m.Selector), Target: average(m.Target)},
		})
	}
	for _, q := range scaling.Queues {
		metrics = append(metrics, autoscalingv2.MetricSpec{
			Type: autoscalingv2.ExternalMetricSourceType,
			External: &autoscalingv2.ExternalMetricSource{
				Metric: identifier(q.Name, q.Selector),
				Target: average(float64(q.PerInstance)),
			},
		})
	}
	return metrics
}

func identifier(name string, labels map[string]string) autoscalingv2.MetricIdentifier {
	metric := autoscalingv2.MetricIdentifier{Name: name}
	if len(labels) > 0 {
		metric.Selector = &metav1.LabelSelector{MatchLabels: labels}
	}
	return metric
}

func utilization(container string, name corev1.ResourceName, percent int) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{
		Type: autoscalingv2.ContainerResourceMetricSourceType,
		ContainerResource: &autoscalingv2.ContainerResourceMetricSource{
			Container: container,
			Name:      name,
			Target:    autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(narrow(percent))},
		},
	}
}

// average is a target per instance. The autoscaler computes in 64-bit thousandths.
func average(value float64) autoscalingv2.MetricTarget {
	thousandths := int64(min(max(math.Round(value*1000), 1), 1e18))
	return autoscalingv2.MetricTarget{
		Type:         autoscalingv2.AverageValueMetricType,
		AverageValue: quantity.NewMilliQuantity(thousandths, quantity.DecimalSI),
	}
}
