package podtemplate

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// quickPeriod is half of Kubernetes' default, so that a rollout notices a ready pod sooner.
const quickPeriod = 5

func (s Service) setReadiness(pod *corev1.PodTemplateSpec) {
	serving(pod).ReadinessProbe = s.defaultReadiness()
	own := s.Spec.Readiness
	if own == nil {
		return
	}
	probe := s.probe(own)
	if !s.plain() {
		fill(&probe.PeriodSeconds, quickPeriod)
	}
	if probe.Exec != nil {
		workload(pod).ReadinessProbe = probe // The command is in the service's image, not in a sidecar's.
	} else {
		serving(pod).ReadinessProbe = probe
	}
}

func (s Service) defaultReadiness() *corev1.Probe {
	var probe *corev1.Probe
	switch {
	case s.runsAnkka():
		probe = s.probe(&resource.Probe{Path: "/ready", Port: managementPort})
	case s.DefaultProbePort() != 0:
		probe = s.probe(&resource.Probe{})
	default:
		return nil
	}
	probe.PeriodSeconds = quickPeriod
	return probe
}

func (s Service) setLiveness(pod *corev1.PodTemplateSpec) {
	workload(pod).LivenessProbe, workload(pod).StartupProbe = s.probe(s.Spec.Liveness), s.probe(s.Spec.Startup)
}

// DefaultProbePort is the container's first TCP port, or 0 if it has none.
func (s Service) DefaultProbePort() int {
	for _, port := range s.Ports() {
		if Protocol(port) == corev1.ProtocolTCP {
			return port.Target()
		}
	}
	return 0
}

func (s Service) probe(from *resource.Probe) *corev1.Probe {
	if from == nil {
		return nil
	}
	probe := &corev1.Probe{
		InitialDelaySeconds: Seconds(from.InitialDelay),
		PeriodSeconds:       Seconds(from.Period),
		TimeoutSeconds:      Seconds(from.Timeout),
		FailureThreshold:    Narrow(from.FailureThreshold),
		SuccessThreshold:    Narrow(from.SuccessThreshold),
	}
	switch port := Narrow(cmp.Or(from.Port, s.DefaultProbePort())); {
	case len(from.Command) > 0:
		probe.Exec = &corev1.ExecAction{Command: from.Command}
	case from.GRPC:
		probe.GRPC = &corev1.GRPCAction{Port: port, Service: new(from.GRPCService)}
	case from.Path != "":
		probe.HTTPGet = httpGet(from, port)
	default:
		probe.TCPSocket = &corev1.TCPSocketAction{Port: intstr.FromInt32(port)}
	}
	return probe
}

func httpGet(from *resource.Probe, port int32) *corev1.HTTPGetAction {
	get := &corev1.HTTPGetAction{Path: from.Path, Port: intstr.FromInt32(port)}
	if from.HTTPS {
		get.Scheme = corev1.URISchemeHTTPS
	}
	for _, name := range slices.Sorted(maps.Keys(from.Headers)) {
		get.HTTPHeaders = append(get.HTTPHeaders, corev1.HTTPHeader{Name: name, Value: from.Headers[name]})
	}
	return get
}

// Seconds rounds a length of time up to the whole seconds that Kubernetes takes.
func Seconds(d resource.Duration) int32 { return Narrow(int(math.Ceil(d.Length().Seconds()))) }
