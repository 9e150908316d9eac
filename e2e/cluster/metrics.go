package main

import (
	"context"
	"fmt"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/kubernetes/pkg/controller/podautoscaler/metrics"
)

// metricsConfigMap holds a namespace's metrics, as quantities under keys such
// as resource.cpu, custom.requests_per_second and external.payments_pending.
const metricsConfigMap = "simulated-metrics"

// simulatedMetrics stands in for the metrics APIs. Every running pod of a
// namespace reports the same values, and metric selectors are ignored.
type simulatedMetrics struct {
	configMaps corelisters.ConfigMapLister
	pods       corelisters.PodLister
}

func (m simulatedMetrics) GetResourceMetric(_ context.Context, name corev1.ResourceName, namespace string, pods labels.Selector, _ string) (metrics.PodMetricsInfo, time.Time, error) {
	return m.perPod(namespace, "resource."+string(name), pods)
}

func (m simulatedMetrics) GetRawMetric(name, namespace string, pods, _ labels.Selector) (metrics.PodMetricsInfo, time.Time, error) {
	return m.perPod(namespace, "custom."+name, pods)
}

func (m simulatedMetrics) GetObjectMetric(name, namespace string, _ *autoscalingv2.CrossVersionObjectReference, _ labels.Selector) (int64, time.Time, error) {
	value, err := m.milliValue(namespace, "custom."+name)
	return value, time.Now(), err
}

func (m simulatedMetrics) GetExternalMetric(name, namespace string, _ labels.Selector) ([]int64, time.Time, error) {
	value, err := m.milliValue(namespace, "external."+name)
	return []int64{value}, time.Now(), err
}

func (m simulatedMetrics) perPod(namespace, key string, selector labels.Selector) (metrics.PodMetricsInfo, time.Time, error) {
	now := time.Now()
	value, err := m.milliValue(namespace, key)
	if err != nil {
		return nil, now, err
	}
	pods, err := m.pods.Pods(namespace).List(selector)
	values := metrics.PodMetricsInfo{}
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodRunning {
			values[pod.Name] = metrics.PodMetric{Timestamp: now, Value: value}
		}
	}
	return values, now, err
}

func (m simulatedMetrics) milliValue(namespace, key string) (int64, error) {
	configMap, err := m.configMaps.ConfigMaps(namespace).Get(metricsConfigMap)
	if err != nil {
		return 0, fmt.Errorf("no metric %s: %w", key, err)
	}
	text, ok := configMap.Data[key]
	if !ok {
		return 0, fmt.Errorf("no metric %s in the ConfigMap %s", key, metricsConfigMap)
	}
	quantity, err := resource.ParseQuantity(text)
	return quantity.MilliValue(), err
}
