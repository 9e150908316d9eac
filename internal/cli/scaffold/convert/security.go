package convert

import (
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

var runtimeDefault = corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}

func (w *workload) takeSecurity() {
	security := resource.Security{Restricted: w.canBeRestricted()}
	if security.Restricted && podtemplate.CheckRestricted(w.pod) != nil {
		w.note("gets the runtime's default seccomp profile, which with the rest of its settings meets Pod Security restricted")
	}
	if pod := w.pod.Spec.SecurityContext; pod != nil {
		if user := pod.RunAsUser; user != nil && ptr.Equal(user, pod.RunAsGroup) && ptr.Equal(user, pod.FSGroup) {
			security.User = new(int(*user))
			pod.RunAsUser, pod.RunAsGroup, pod.FSGroup = nil, nil, nil
		}
		if security.Restricted {
			dropPointerIf(&pod.RunAsNonRoot, true)
			dropPointerIf(&pod.SeccompProfile, runtimeDefault)
		}
	}
	takeContainerSecurity(&security, w.main.SecurityContext)
	if !reflect.ValueOf(security).IsZero() {
		w.Service.Security = &security
	}
}

func takeContainerSecurity(security *resource.Security, context *corev1.SecurityContext) {
	if context == nil {
		return
	}
	security.ReadOnly = ptr.Deref(take(&context.ReadOnlyRootFilesystem), false)
	dropPointerIf(&context.Privileged, false)
	if context.Capabilities != nil {
		for _, capability := range take(&context.Capabilities.Add) {
			security.Capabilities = append(security.Capabilities, strings.ToUpper(string(capability))) // as runtimes read it
		}
	}
	if security.Restricted {
		context.AllowPrivilegeEscalation, context.Capabilities, context.RunAsNonRoot = nil, nil, nil
		dropPointerIf(&context.SeccompProfile, runtimeDefault)
	}
}

// canBeRestricted reports whether the pod meets Pod Security restricted, or lacks only a seccomp profile.
// Many manifests are older than that rule, and the runtime's default profile is what they meant.
func (w *workload) canBeRestricted() bool {
	pod := w.pod.DeepCopy()
	context := ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{})
	if context.SeccompProfile == nil {
		context.SeccompProfile = &runtimeDefault
	}
	pod.Spec.SecurityContext = &context
	return podtemplate.CheckRestricted(pod) == nil
}
