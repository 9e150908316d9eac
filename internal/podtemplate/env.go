package podtemplate

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// EnvContactPoints follows the count of instances, so a template leaves it empty for the
// operator to fill in.
const EnvContactPoints = "ANKKA_CLUSTER_CONTACT_POINTS"

const (
	processPort = "9010"
	sidecarPort = "9011"
)

// sidecarPrefixes start the names of the variables that the runtime reads, and that a
// process beside it has no need to see.
var sidecarPrefixes = []string{"ANTHROPIC_", "ANKKA_MODEL_", EnvDatabase}

func (s Service) setEnv(pod *corev1.PodTemplateSpec) {
	// With links, a neighbour named ankka-grpc would set ANKKA_GRPC_PORT to a URL.
	pod.Spec.EnableServiceLinks = new(false)
	switch c := workload(pod); s.Spec.Hosting {
	case resource.HostingContainer:
		c.Env = s.ownEnv()
	case resource.HostingWeb:
		c.Env = append(s.ownEnv(), plainVar("PORT", strconv.Itoa(s.webPort())))
	case resource.HostingProcess:
		serving(pod).Env, c.Env = s.sidecarAndProcessEnv()
	default:
		c.Env = append(s.ownEnv(), s.runtimeEnv()...)
	}
}

func (s Service) setEnvFrom(pod *corev1.PodTemplateSpec) {
	for _, source := range s.Spec.EnvFrom {
		from := corev1.EnvFromSource{Prefix: source.Prefix}
		if source.Secret != "" {
			from.SecretRef = &corev1.SecretEnvSource{LocalObjectReference: named(source.Secret)}
		} else {
			from.ConfigMapRef = &corev1.ConfigMapEnvSource{LocalObjectReference: named(source.ConfigMap)}
		}
		workload(pod).EnvFrom = append(workload(pod).EnvFrom, from)
	}
}

// runtimeEnv configures ankka's runtime.
func (s Service) runtimeEnv() []corev1.EnvVar {
	var env []corev1.EnvVar
	if port := s.Spec.Port; port != nil {
		env = append(env, plainVar("ANKKA_HTTP_PORT", strconv.Itoa(*port)))
	}
	if port := s.Spec.GRPCPort; port != nil {
		env = append(env, plainVar("ANKKA_GRPC_PORT", strconv.Itoa(*port)))
	}
	return append(env,
		plainVar("ANKKA_CLUSTER_MODE", "kubernetes"),
		corev1.EnvVar{Name: "POD_IP", ValueFrom: &corev1.EnvVarSource{
			FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "status.podIP"},
		}},
		plainVar("ANKKA_CLUSTER_SERVICE", s.Name),
		plainVar("ANKKA_CLUSTER_POD_SELECTOR", labels.Set(s.ownLabels()).String()),
		plainVar(EnvContactPoints, ""),
	)
}

func (s Service) sidecarAndProcessEnv() (sidecar, process []corev1.EnvVar) {
	for _, v := range s.ownEnv() {
		if slices.ContainsFunc(sidecarPrefixes, func(prefix string) bool { return strings.HasPrefix(v.Name, prefix) }) {
			sidecar = append(sidecar, v)
		} else {
			process = append(process, v)
		}
	}
	sidecar = append(append(sidecar, s.runtimeEnv()...),
		plainVar("ANKKA_PROCESS_ADDRESS", "127.0.0.1:"+processPort), plainVar("ANKKA_SIDECAR_PORT", sidecarPort))
	process = append(process,
		plainVar("ANKKA_PROCESS_PORT", processPort), plainVar("ANKKA_SIDECAR_ADDRESS", "127.0.0.1:"+sidecarPort))
	return sidecar, process
}

// ownEnv returns the variables that the spec lists.
func (s Service) ownEnv() []corev1.EnvVar {
	env := make([]corev1.EnvVar, len(s.Spec.Env))
	sealed, _ := s.Sealed()
	for i, v := range s.Spec.Env {
		switch {
		case v.Sealed != "":
			env[i] = secretVar(v.Name, sealed, variableKey(v.Name))
		case v.SecretName != "":
			env[i] = secretVar(v.Name, v.SecretName, v.SecretKey)
		default:
			env[i] = plainVar(v.Name, ptr.Deref(v.Value, ""))
		}
	}
	return env
}

func plainVar(name, value string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, Value: value}
}

func secretVar(name, secret, key string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{
		SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: named(secret), Key: key},
	}}
}
