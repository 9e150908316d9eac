package convert

import (
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// What Kubernetes does where an autoscaler is silent.
const (
	defaultCPUPercent  = 80
	defaultUpSeconds   = 0
	defaultDownSeconds = 300
)

// highestPercent is the highest use of a request that scaling can aim for.
const highestPercent = 100

func (w *workload) takeAutoscaler() {
	targetsWorkload := func(kind, name string) bool { return kind == w.source.kind && name == w.source.name }
	for _, old := range allOf[autoscalingv1.HorizontalPodAutoscaler](w) {
		if target := old.value.Spec.ScaleTargetRef; targetsWorkload(target.Kind, target.Name) {
			old.content = upgradeAutoscaler(old.value)
		}
	}
	for _, autoscaler := range allOf[autoscalingv2.HorizontalPodAutoscaler](w) {
		spec := &autoscaler.value.Spec
		if !targetsWorkload(spec.ScaleTargetRef.Kind, spec.ScaleTargetRef.Name) {
			continue
		}
		scaling, metrics := &resource.Scaling{}, len(spec.Metrics)
		spec.Metrics = slices.DeleteFunc(spec.Metrics, func(metric autoscalingv2.MetricSpec) bool { return w.takeMetric(scaling, metric) })
		instances := &w.Service.Resources.Autoscaling
		instances.MinInstances, instances.MaxInstances = max(int(ptr.Deref(take(&spec.MinReplicas), 1)), 1), int(take(&spec.MaxReplicas))
		take(&spec.ScaleTargetRef)
		autoscaler.used = true
		w.takeLabels(&autoscaler.value.ObjectMeta)
		if metrics == 0 {
			scaling.CPUPercent = defaultCPUPercent
		} else if metrics == len(spec.Metrics) {
			return
		}
		behavior := ptr.Deref(spec.Behavior, autoscalingv2.HorizontalPodAutoscalerBehavior{})
		scaling.Stabilization = &resource.Stabilization{
			Up: takeWindow(behavior.ScaleUp, defaultUpSeconds), Down: takeWindow(behavior.ScaleDown, defaultDownSeconds),
		}
		w.Service.Scaling = scaling
		return
	}
}

func upgradeAutoscaler(old *autoscalingv1.HorizontalPodAutoscaler) *autoscalingv2.HorizontalPodAutoscaler {
	cpu := autoscalingv2.ResourceMetricSource{Name: corev1.ResourceCPU}
	cpu.Target.AverageUtilization = new(ptr.Deref(old.Spec.TargetCPUUtilizationPercentage, defaultCPUPercent))
	return &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: old.ObjectMeta, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(old.Spec.ScaleTargetRef),
		MinReplicas:    old.Spec.MinReplicas,
		MaxReplicas:    old.Spec.MaxReplicas,
		Metrics:        []autoscalingv2.MetricSpec{{Type: autoscalingv2.ResourceMetricSourceType, Resource: &cpu}},
	}}
}

// takeMetric adds a metric to scaling, and reports whether scaling has a field for it.
func (w *workload) takeMetric(scaling *resource.Scaling, metric autoscalingv2.MetricSpec) bool {
	switch {
	case metric.Resource != nil:
		return w.takeUtilization(scaling, metric.Resource.Name, metric.Resource.Target)
	case metric.ContainerResource != nil && metric.ContainerResource.Container == w.main.Name:
		return w.takeUtilization(scaling, metric.ContainerResource.Name, metric.ContainerResource.Target)
	case metric.Pods != nil:
		selector, ok := plainSelector(metric.Pods.Metric)
		if average := metric.Pods.Target.AverageValue; ok && average != nil {
			scaling.Metrics = append(scaling.Metrics, resource.Metric{Name: metric.Pods.Metric.Name, Selector: selector, Target: float64(average.MilliValue()) / 1000})
			return true
		}
	case metric.External != nil:
		selector, ok := plainSelector(metric.External.Metric)
		if average := metric.External.Target.AverageValue; ok && average != nil && average.MilliValue()%1000 == 0 {
			scaling.Queues = append(scaling.Queues, resource.Queue{Name: metric.External.Metric.Name, Selector: selector, PerInstance: int(average.Value())})
			return true
		}
	}
	return false
}

func (w *workload) takeUtilization(scaling *resource.Scaling, name corev1.ResourceName, target autoscalingv2.MetricTarget) bool {
	field := map[corev1.ResourceName]*int{corev1.ResourceCPU: &scaling.CPUPercent, corev1.ResourceMemory: &scaling.MemoryPercent}[name]
	if field == nil || target.AverageUtilization == nil {
		return false
	}
	if *field = int(*target.AverageUtilization); *field > highestPercent {
		w.source.lose("its autoscaler's target of %d%% for %s; sorsa takes at most %d, so it scales up sooner", *field, name, highestPercent)
		*field = highestPercent
	}
	return true
}

// plainSelector returns a metric's selector, and whether it only matches labels.
func plainSelector(metric autoscalingv2.MetricIdentifier) (map[string]string, bool) {
	if metric.Selector == nil {
		return nil, true
	}
	return metric.Selector.MatchLabels, len(metric.Selector.MatchExpressions) == 0
}

func takeWindow(rules *autoscalingv2.HPAScalingRules, defaultSeconds int32) resource.Duration {
	if rules == nil {
		return seconds(defaultSeconds)
	}
	dropPointerIf(&rules.SelectPolicy, autoscalingv2.MaxChangePolicySelect)
	return seconds(ptr.Deref(take(&rules.StabilizationWindowSeconds), defaultSeconds))
}
