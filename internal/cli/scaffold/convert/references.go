package convert

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A reference names an object that a pod needs in its own namespace.
type reference struct{ kind, name string }

// noteOutsideObjects names what the pod reads and the manifests do not hold. It was in the old
// namespace, and no line of what is left behind would tell of it.
func (w *workload) noteOutsideObjects() {
	references := referencesIn(reflect.ValueOf(w.pod.Spec))
	for _, secret := range w.pod.Spec.ImagePullSecrets {
		references = append(references, reference{"Secret", secret.Name})
	}
	for _, r := range references {
		if !slices.ContainsFunc(w.objects, func(o *object) bool { return o.kind == r.kind && o.name == r.name && o.near(w.source) }) {
			w.note("reads %s %s, which is not in the manifests: create it in the project's namespace", r.kind, r.name)
		}
	}
}

// referencesIn returns the references anywhere in a part of a pod.
func referencesIn(value reflect.Value) (all []reference) {
	switch value = reflect.Indirect(value); value.Kind() {
	case reflect.Slice:
		for _, item := range value.Seq2() {
			all = append(all, referencesIn(item)...)
		}
	case reflect.Struct:
		if r, ok := referenceOf(value.Interface()); ok {
			return []reference{r}
		}
		for field, content := range value.Fields() {
			if field.IsExported() {
				all = append(all, referencesIn(content)...)
			}
		}
	}
	return all
}

func referenceOf(part any) (r reference, ok bool) {
	switch part := part.(type) {
	case corev1.SecretKeySelector:
		r = reference{"Secret", part.Name}
	case corev1.SecretEnvSource:
		r = reference{"Secret", part.Name}
	case corev1.SecretProjection:
		r = reference{"Secret", part.Name}
	case corev1.SecretVolumeSource:
		r = reference{"Secret", part.SecretName}
	case corev1.ConfigMapKeySelector:
		r = reference{"ConfigMap", part.Name}
	case corev1.ConfigMapEnvSource:
		r = reference{"ConfigMap", part.Name}
	case corev1.ConfigMapProjection:
		r = reference{"ConfigMap", part.Name}
	case corev1.ConfigMapVolumeSource:
		r = reference{"ConfigMap", part.Name}
	case corev1.PersistentVolumeClaimVolumeSource:
		r = reference{"PersistentVolumeClaim", part.ClaimName}
	}
	return r, r.name != ""
}
