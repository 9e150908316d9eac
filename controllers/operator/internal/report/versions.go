package report

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
)

// This file says which versions are still at work, so that nothing they need is removed.

func (f *Findings) isCurrent(pod *corev1.Pod) bool {
	return f.Template != "" && pod.Annotations[podtemplate.AnnotationID] == f.Template
}

// instances returns the pods that belong to no Job and have not ended, oldest first.
func (f *Findings) instances() []*corev1.Pod {
	return slices.DeleteFunc(alive(f.Pods), func(pod *corev1.Pod) bool { return jobOf(pod) != "" })
}

// Serving tells whether any instance of an older version is ready, and whether any of the wanted one is.
func (f *Findings) Serving() (older, wanted bool) {
	for _, pod := range f.instances() {
		if isReady(pod) {
			older, wanted = older || !f.isCurrent(pod), wanted || f.isCurrent(pod)
		}
	}
	return older, wanted
}

// OlderInstances tells whether any instance of an older version is left, ready or not.
func (f *Findings) OlderInstances() bool {
	return slices.ContainsFunc(f.instances(), func(pod *corev1.Pod) bool { return !f.isCurrent(pod) })
}

// Up tells whether the Deployment has all its wanted instances ready.
func (f *Findings) Up() bool {
	ready := slices.DeleteFunc(f.instances(), func(pod *corev1.Pod) bool { return !f.isCurrent(pod) || !isReady(pod) })
	return f.Deployment != nil && len(ready) >= int(f.Replicas)
}

func (f *Findings) liveTemplates() (templates []*corev1.PodTemplateSpec) {
	if f.Deployment != nil {
		templates = append(templates, &f.Deployment.Spec.Template)
	}
	if f.CronJob != nil {
		templates = append(templates, &f.CronJob.Spec.JobTemplate.Spec.Template)
	}
	return templates
}

// StoredInUse returns the names of the service's ConfigMaps that a pod has, or may yet be started
// with. It returns false if the cache may lack a ReplicaSet: they arrive in order, so none
// is missing once that of the wanted version is there.
func (f *Findings) StoredInUse() (names []string, known bool) {
	for _, template := range f.liveTemplates() {
		names = append(names, podtemplate.Stored(template.Annotations)...)
	}
	for _, set := range f.ReplicaSets {
		if ptr.Deref(set.Spec.Replicas, 0) > 0 || set.Status.Replicas > 0 {
			names = append(names, podtemplate.Stored(set.Spec.Template.Annotations)...)
		}
	}
	for i := range f.Jobs {
		if job := &f.Jobs[i]; !Finished(job) {
			names = append(names, podtemplate.Stored(job.Spec.Template.Annotations)...)
		}
	}
	for i := range f.Pods {
		if pod := &f.Pods[i]; !ended(pod) {
			names = append(names, podtemplate.Stored(pod.Annotations)...)
		}
	}
	isWanted := func(set appsv1.ReplicaSet) bool { return podtemplate.ID(&set.Spec.Template) == f.Template }
	d := f.Deployment
	return names, d == nil || d.Status.ObservedGeneration >= d.Generation && slices.ContainsFunc(f.ReplicaSets, isWanted)
}
