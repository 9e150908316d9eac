package convert

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
)

// patchWithTheRest makes the pod patch from what is left of the pod template.
func (w *workload) patchWithTheRest() error {
	pod := &w.pod.Spec
	w.renameMain()
	if err := podtemplate.CheckBaseline(w.pod); err != nil {
		w.note("the operator runs this only with --allow-privileged-pods: %v", err)
	}
	w.keepConfigMapsInUse()
	dropIf(&pod.DNSPolicy, corev1.DNSClusterFirst)
	dropIf(&pod.SchedulerName, corev1.DefaultSchedulerName)
	dropPointerIf(&pod.EnableServiceLinks, false)
	for _, c := range w.containers() {
		dropIf(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
		dropIf(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
		for i := range c.Ports {
			dropIf(&c.Ports[i].Protocol, corev1.ProtocolTCP)
		}
	}
	replacesPorts := len(w.main.Ports) > 0 && w.repeatsAPort()
	if replacesPorts {
		w.main.Ports = w.listedPorts
	}
	// Beside others, even a bare name matters: it keeps the main container in its place.
	main := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == w.Name })
	if bare := *w.main; len(pod.Containers) == 1 && !w.unprobed {
		if bare.Name = ""; isEmpty(&bare) {
			pod.Containers = nil
		}
	}
	rest := take(w.pod)
	patch := remainder(reflect.ValueOf(corev1.PodTemplateSpec{Spec: rest.Spec}))
	// Labels and annotations that could not be taken stay where they are listed.
	w.pod.ObjectMeta = metav1.ObjectMeta{Labels: rest.Labels, Annotations: rest.Annotations}
	if patch == nil {
		return nil
	}
	spec := patch.(fields)["spec"].(fields)
	// Merged with sorsa's own rule for spreading over nodes, the pod's would count other pods than it did.
	if slices.ContainsFunc(rest.Spec.TopologySpreadConstraints, spreadsOverNodes) {
		replaceList(spec, "topologySpreadConstraints")
	}
	if replacesPorts {
		replaceList(spec["containers"].([]any)[main].(fields), "ports")
	}
	if w.unprobed {
		spec["containers"].([]any)[main].(fields)["readinessProbe"] = nil
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, &w.Service.Pod)
}

// replaceList has a list of the patch take the place of sorsa's, where it would be merged with it.
func replaceList(parent fields, name string) {
	parent[name] = append(parent[name].([]any), fields{"$patch": "replace"})
}

func spreadsOverNodes(rule corev1.TopologySpreadConstraint) bool {
	return rule.TopologyKey == corev1.LabelHostname
}

// renameMain gives the main container the name that sorsa does, which is how the patch finds it.
func (w *workload) renameMain() {
	old := w.main.Name
	for _, c := range w.containers() {
		if c != w.main && c.Name == w.Name {
			c.Name = fmt.Sprintf("%.58s-side", c.Name)
			w.note("its container %s is now named %s", w.Name, c.Name)
		}
		for _, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.ResourceFieldRef != nil && from.ResourceFieldRef.ContainerName == old {
				from.ResourceFieldRef.ContainerName = w.Name
			}
		}
	}
	w.main.Name = w.Name
}

// keepConfigMapsInUse marks the ConfigMaps that the pod will still read from the cluster.
func (w *workload) keepConfigMapsInUse() {
	for _, r := range referencesIn(reflect.ValueOf(w.pod.Spec.Volumes)) {
		if configMap := named[corev1.ConfigMap](w, r.name); configMap != nil && r.kind == "ConfigMap" {
			configMap.reason = fmt.Sprintf("%s mounts it in a way that files cannot say; %s", w.Name, keepBeside)
		}
	}
}
