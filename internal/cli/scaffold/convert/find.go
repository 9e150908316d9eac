package convert

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

const defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

// findWorkloads returns the workloads that can become services, each with its name and its Service.
func (c *conversion) findWorkloads() []*workload {
	var all []*workload
	for _, o := range c.objects {
		w := &workload{conversion: c, source: o}
		switch content := o.content.(type) {
		case *appsv1.Deployment:
			w.pod = &content.Spec.Template
		case *batchv1.CronJob:
			w.pod = &content.Spec.JobTemplate.Spec.Template
		default:
			continue
		}
		w.podLabels = maps.Clone(w.pod.Labels)
		all = append(all, w)
	}
	var found []*workload
	owners := map[string]*object{}
	for _, w := range all {
		w.chooseAddress(all)
		switch w.chooseName(); {
		case len(w.pod.Spec.Containers) == 0 || w.pod.Spec.Containers[0].Image == "":
			w.source.reason = "it has no image; if it is a patch, import what `kustomize build` prints"
		case len(validation.IsDNS1035Label(w.Name)) > 0:
			w.source.reason = "a service's name starts with a letter and has at most 63 lower-case letters, digits and hyphens: rename it"
		case owners[w.Name] != nil:
			w.source.reason = fmt.Sprintf("the name %s is taken by %s: rename one, or import them into different projects", w.Name, owners[w.Name])
		default:
			owners[w.Name] = w.source
			found = append(found, w)
		}
	}
	return found
}

// chooseAddress picks, of the Services that select only this workload, the one that its callers most likely use.
func (w *workload) chooseAddress(all []*workload) {
	if w.source.kind != "Deployment" {
		return
	}
	var best int
	for _, service := range allOf[corev1.Service](w) {
		selects := func(other *workload) bool {
			selector := service.value.Spec.Selector
			return other.source.kind == "Deployment" && service.near(other.source) &&
				len(selector) > 0 && labels.SelectorFromSet(selector).Matches(labels.Set(other.podLabels))
		}
		if !selects(w) {
			continue
		}
		if slices.ContainsFunc(all, func(other *workload) bool { return other != w && selects(other) }) {
			service.reason = "it selects the pods of several Deployments; " + keepBeside
			continue
		}
		service.reason = fmt.Sprintf("Deployment %s has another Service, and a service has only one; %s", w.source.name, keepBeside)
		if spec := service.value.Spec; spec.Type == corev1.ServiceTypeLoadBalancer || spec.Type == corev1.ServiceTypeNodePort {
			service.reason = fmt.Sprintf("sorsa makes no %s: expose the service through a gateway with `sorsa services expose`, or %s", spec.Type, keepBeside)
		}
		if rank := addressRank(service.value, w.source.name); rank > best {
			best, w.address = rank, service
		}
	}
}

// addressRank is above 0. It prefers the workload's own name, then a Service that is not just for metrics,
// then a cluster address, then no other address.
func addressRank(service *corev1.Service, workloadName string) int {
	rank := 0
	for _, good := range []bool{
		true, service.Name == workloadName, !strings.HasSuffix(service.Name, "metrics"), service.Spec.ClusterIP != corev1.ClusterIPNone,
		service.Spec.Type == "" || service.Spec.Type == corev1.ServiceTypeClusterIP,
	} {
		if rank *= 2; good {
			rank++
		}
	}
	return rank
}

// chooseName keeps the Service's name where the two differ, because callers find the workload by it.
func (w *workload) chooseName() {
	w.Name = strings.ReplaceAll(w.source.name, ".", "-")
	if w.address != nil {
		w.Name = w.address.name
	}
}

// chooseMain picks the container that becomes the service's own. The others go into the pod patch.
func (w *workload) chooseMain() {
	containers := w.pod.Spec.Containers
	w.main = &containers[0]
	for _, name := range []string{w.pod.Annotations[defaultContainerAnnotation], w.source.name, w.Name} {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
			w.main = &containers[i]
			break
		}
	}
	if w.Name != w.source.name {
		w.note("was %s %s", w.source.kind, w.source.name)
	}
}

// containers returns every container of the pod, the init containers first.
func (w *workload) containers() []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{w.pod.Spec.InitContainers, w.pod.Spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}
