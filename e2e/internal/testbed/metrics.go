package testbed

import (
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Metrics are what autoscalers see, by name, as quantities such as "250m". A
// metric that is left out is unavailable.
type Metrics struct {
	// Resource is each pod's use of "cpu" and "memory".
	Resource map[string]string
	// Custom is each pod's value of a Pods metric, or the value of an Object metric.
	Custom map[string]string
	// External is a total, such as the depth of a queue.
	External map[string]string
}

// SetMetrics replaces the metrics of a namespace.
func (c *Cluster) SetMetrics(t T, namespace string, metrics Metrics) {
	t.Helper()
	data := map[string]string{}
	for kind, values := range map[string]map[string]string{
		"resource": metrics.Resource, "custom": metrics.Custom, "external": metrics.External,
	} {
		for name, value := range values {
			data[kind+"."+name] = value
		}
	}
	configMap := corev1apply.ConfigMap("simulated-metrics", namespace).WithData(data)
	Must(t, c.Client.Apply(t.Context(), configMap, client.FieldOwner(UserAgent), client.ForceOwnership))
}
