package convert

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// inlineConfigMaps replaces the variables that come from a ConfigMap of the input by their values,
// in every container, so that a change to one is a commit that rolls the pods.
func (w *workload) inlineConfigMaps() {
	for _, container := range w.containers() {
		for i, variable := range container.Env {
			if variable.ValueFrom == nil || variable.ValueFrom.ConfigMapKeyRef == nil {
				continue
			}
			ref := variable.ValueFrom.ConfigMapKeyRef
			if configMap := named[corev1.ConfigMap](w, ref.Name); configMap != nil {
				if value, ok := configMap.value.Data[ref.Key]; ok {
					container.Env[i] = literal(variable.Name, value)
					configMap.carry(ref.Key)
				}
			}
		}
		w.inlineEnvFrom(container)
	}
}

func (w *workload) inlineEnvFrom(container *corev1.Container) {
	var inlined []corev1.EnvVar
	var kept []corev1.EnvFromSource
	for _, source := range container.EnvFrom {
		var configMap *typed[corev1.ConfigMap]
		if source.ConfigMapRef != nil {
			configMap = named[corev1.ConfigMap](w, source.ConfigMapRef.Name)
		}
		if configMap == nil {
			if kept = append(kept, source); len(inlined) > 0 {
				w.note("the variables of its ConfigMaps are in env, so they win over any of the same name from envFrom")
			}
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(configMap.value.Data)) {
			inlined = append(inlined, literal(source.Prefix+key, configMap.value.Data[key]))
			configMap.carry(key)
		}
	}
	container.Env, container.EnvFrom = w.inAnyOrder(append(inlined, container.Env...), len(kept) > 0), kept
}

// expandable matches a dollar sign that a kubelet would not leave alone in a variable's value.
var expandable = regexp.MustCompile(`\$[$(]`)

// literal returns a variable whose value reaches the program as it is, as one from a ConfigMap does.
func literal(name, value string) corev1.EnvVar {
	if expandable.MatchString(value) {
		value = strings.ReplaceAll(value, "$", "$$")
	}
	return corev1.EnvVar{Name: name, Value: value}
}

// inAnyOrder returns variables, one of each name, that mean the same in whatever order sorsa puts them.
// A kubelet expands $(NAME) from the definitions before it, and sorsa from the last, wherever that is.
func (w *workload) inAnyOrder(variables []corev1.EnvVar, hasEnvFrom bool) (kept []corev1.EnvVar) {
	last := map[string]int{}
	for i, variable := range variables {
		last[variable.Name] = i
	}
	before := map[string]corev1.EnvVar{}
	for i, variable := range variables {
		variable.Value = manifest.ReplaceCitations(variable.Value, func(name string) string {
			citation := "$(" + name + ")"
			at, defined := last[name]
			earlier, redefined := before[name]
			switch {
			case !defined || at < i:
				return citation
			case redefined && earlier.ValueFrom == nil:
				return earlier.Value
			case redefined || hasEnvFrom:
				w.note("%s cites %s before its last definition, and now gets the value of that one", variable.Name, citation)
				return citation
			default:
				return "$" + citation // It was never expanded.
			}
		})
		if before[variable.Name] = variable; last[variable.Name] == i {
			kept = append(kept, variable)
		}
	}
	return kept
}

func (w *workload) takeEnv() {
	w.main.Env = slices.DeleteFunc(w.main.Env, func(from corev1.EnvVar) bool {
		if needsPatch(from) {
			return false
		}
		variable := manifest.EnvVar{Name: from.Name, Value: from.Value}
		if from.ValueFrom != nil {
			variable.SecretKeyRef = &manifest.SecretKeyRef{Name: from.ValueFrom.SecretKeyRef.Name, Key: from.ValueFrom.SecretKeyRef.Key}
		}
		w.Service.Env = append(w.Service.Env, variable)
		return true
	})
	// A patch replaces the whole list of sources, so either all are short or none is.
	if slices.ContainsFunc(w.main.EnvFrom, isOptional) {
		return
	}
	for _, from := range take(&w.main.EnvFrom) {
		w.Service.EnvFrom = append(w.Service.EnvFrom, resource.EnvSource{
			Secret:    ptr.Deref(from.SecretRef, corev1.SecretEnvSource{}).Name,
			ConfigMap: ptr.Deref(from.ConfigMapRef, corev1.ConfigMapEnvSource{}).Name,
			Prefix:    from.Prefix,
		})
	}
}

// needsPatch reports whether a variable is neither a literal nor a key that its Secret must have.
func needsPatch(variable corev1.EnvVar) bool {
	from := variable.ValueFrom
	return from != nil && (from.SecretKeyRef == nil || ptr.Deref(from.SecretKeyRef.Optional, false))
}

func isOptional(source corev1.EnvFromSource) bool {
	return source.SecretRef != nil && ptr.Deref(source.SecretRef.Optional, false) ||
		source.ConfigMapRef != nil && ptr.Deref(source.ConfigMapRef.Optional, false)
}
