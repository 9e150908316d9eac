package convert

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	keepBeside    = "apply it beside sorsa, in the project's namespace"
	exposeInstead = "set exposed and hostnames in the environment file, for a service whose port has protocol http or grpc, or " + keepBeside
)

// advice says what to do about an object that is left behind whole, by its kind.
var advice = map[string]string{
	"Secret":                  "its values are never copied: seal each with `sorsa services set-secret`, or " + keepBeside,
	"Ingress":                 exposeInstead,
	"HTTPRoute":               exposeInstead,
	"Job":                     "write a migration as an init step with once: true, or " + keepBeside,
	"Namespace":               "sorsa makes the project's namespace",
	"Deployment":              "only apiVersion apps/v1 is read",
	"Service":                 "it selects no Deployment that was imported; " + keepBeside,
	"ConfigMap":               "no workload that was imported reads it; " + keepBeside,
	"ServiceAccount":          "no workload that was imported runs under it",
	"HorizontalPodAutoscaler": "it scales no Deployment that was imported, or is older than autoscaling/v2beta2",
	"PodDisruptionBudget":     "sorsa gives each service of 2 or more instances a budget that lets one go at a time; a second budget would block evictions",
}

// listLeftovers names every object that was not used, and every setting that is still in one that was.
func (c *conversion) listLeftovers() {
	namespaces := map[string]bool{}
	for _, o := range c.objects {
		if !o.used || o.reason != "" {
			reason := cmp.Or(o.reason, advice[o.kind], "sorsa does not run this kind; "+keepBeside)
			c.LeftBehind = append(c.LeftBehind, fmt.Sprintf("%s: %s", o, reason))
			continue
		}
		if o.namespace != "" {
			namespaces[o.namespace] = true
		}
		c.dropShared(o)
		if rest, ok := remainder(reflect.ValueOf(o.content)).(fields); ok {
			maps.DeleteFunc(rest, func(name string, _ any) bool { return name == "apiVersion" || name == "kind" || name == "status" })
			if len(rest) > 0 {
				o.losses = append(o.losses, settings("", rest)...)
			}
		}
		for _, loss := range o.losses {
			c.LeftBehind = append(c.LeftBehind, fmt.Sprintf("%s: %s", o, loss))
		}
	}
	if len(namespaces) > 0 {
		c.Different = append(c.Different, fmt.Sprintf("the services run in the project's namespace, not in %s: change the addresses that name it, such as NAME.%s.svc",
			strings.Join(slices.Sorted(maps.Keys(namespaces)), " or "), slices.Min(slices.Collect(maps.Keys(namespaces)))))
	}
}

// carry notes that a service holds the value of one of a ConfigMap's keys.
func (o *object) carry(key string) { o.used, o.carried = true, append(o.carried, key) }

// dropShared clears what had to stay while other workloads might read it, and what only identifies the object.
func (c *conversion) dropShared(o *object) {
	meta := metaOf(o)
	*meta = metav1.ObjectMeta{Labels: meta.Labels, Annotations: meta.Annotations}
	maps.DeleteFunc(meta.Annotations, func(key, _ string) bool { return bookkeeping.MatchString(key) })
	if o.kind != "Deployment" && o.kind != "CronJob" && o.kind != "Service" {
		maps.DeleteFunc(meta.Labels, c.carriesLabel)
	}
	switch content := o.content.(type) {
	case *corev1.ServiceAccount:
		*content = corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels}, Secrets: content.Secrets}
	case *corev1.ConfigMap:
		for _, key := range slices.Sorted(maps.Keys(contentsOf(content))) {
			if !slices.Contains(o.carried, key) {
				o.lose("the key %s, which no workload that was imported reads", key)
			}
		}
		*content = corev1.ConfigMap{ObjectMeta: *meta}
	}
}

// carriesLabel reports whether a label is one of a service's, which all its objects get, or needs no carrying.
func (c *conversion) carriesLabel(key, value string) bool {
	return key == resource.LabelName || bookkeeping.MatchString(key) ||
		slices.ContainsFunc(c.Workloads, func(w Workload) bool { return labels.Set(w.Service.Labels).Has(key) && w.Service.Labels[key] == value })
}
