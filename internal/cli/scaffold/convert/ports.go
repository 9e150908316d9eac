package convert

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// takePorts carries over the workload's Service.
func (w *workload) takePorts() {
	w.Service.HTTP = false
	if w.address == nil {
		return
	}
	w.address.used, w.address.reason = true, ""
	spec := &w.address.value.Spec
	var ports []resource.Port
	for i := range spec.Ports {
		if port, ok := w.takePort(&spec.Ports[i]); ok {
			ports = append(ports, port)
		}
	}
	w.dropServiceDefaults(spec)
	if len(ports) == 0 {
		return
	}
	w.Service.HTTP = true
	if only := ports[0]; len(ports) == 1 && only == (resource.Port{Name: "http", Port: only.Port, Protocol: resource.ProtocolHTTP}) {
		w.Service.Port = only.Port
	} else {
		w.Service.Ports = ports
	}
	// A container port that is listed only for the Service's sake needs no repeating.
	w.main.Ports = slices.DeleteFunc(w.main.Ports, func(listed corev1.ContainerPort) bool {
		return listed.HostPort == 0 && slices.ContainsFunc(ports, func(port resource.Port) bool {
			sameName := listed.Name == "" || listed.Name == port.Name
			sameProtocol := (listed.Protocol == corev1.ProtocolUDP) == (port.Protocol == resource.ProtocolUDP)
			return int(listed.ContainerPort) == port.Target() && sameName && sameProtocol
		})
	})
}

func (w *workload) takePort(from *corev1.ServicePort) (port resource.Port, ok bool) {
	target := cmp.Or(from.TargetPort.IntVal, from.Port)
	if from.TargetPort.Type == intstr.String {
		target = portNamed(from.TargetPort.StrVal, w.containers()...)
	}
	if target == 0 || from.Protocol == corev1.ProtocolSCTP {
		return port, false
	}
	port.Protocol = w.protocolOf(from, target)
	port.Name, port.Port = cmp.Or(take(&from.Name), string(port.Protocol)), int(take(&from.Port))
	if int(target) != port.Port {
		port.TargetPort = int(target)
	}
	from.TargetPort, from.Protocol = intstr.IntOrString{}, ""
	dropPointerIf(&from.AppProtocol, string(port.Protocol))
	if port.Protocol == resource.ProtocolGRPC {
		dropPointerIf(&from.AppProtocol, "kubernetes.io/h2c")
	}
	return port, true
}

// protocolOf works out what a port speaks, which decides only whether a gateway can route to it.
// Kubernetes does not say, so the evidence is the port's name, its probes, and port 80.
func (w *workload) protocolOf(port *corev1.ServicePort, target int32) resource.PortProtocol {
	if port.Protocol == corev1.ProtocolUDP {
		return resource.ProtocolUDP
	}
	switch word, _, _ := strings.Cut(strings.ToLower(ptr.Deref(port.AppProtocol, port.Name)), "-"); word {
	case "http", "web":
		return resource.ProtocolHTTP
	case "grpc", "kubernetes.io/h2c":
		return resource.ProtocolGRPC
	}
	for _, probe := range []*corev1.Probe{w.main.ReadinessProbe, w.main.LivenessProbe, w.main.StartupProbe} {
		switch {
		case probe == nil:
		case probe.GRPC != nil && probe.GRPC.Port == target:
			return resource.ProtocolGRPC
		case probe.HTTPGet != nil && probe.HTTPGet.Scheme != corev1.URISchemeHTTPS && probe.HTTPGet.Port.IntVal == target:
			return resource.ProtocolHTTP
		}
	}
	if port.Port == 80 {
		return resource.ProtocolHTTP
	}
	return resource.ProtocolTCP
}

// dropServiceDefaults clears what sorsa's Service says too, and what the API server fills in.
func (w *workload) dropServiceDefaults(spec *corev1.ServiceSpec) {
	if kind := take(&spec.Type); kind != "" && kind != corev1.ServiceTypeClusterIP {
		w.address.lose("spec.type: %s; expose %s through a gateway with `sorsa services expose`", kind, w.Name)
	}
	if fromCluster := w.address.value.UID != ""; fromCluster && spec.ClusterIP != corev1.ClusterIPNone {
		spec.ClusterIP, spec.ClusterIPs, spec.IPFamilies = "", nil, nil
	}
	spec.Selector = nil
	dropIf(&spec.SessionAffinity, corev1.ServiceAffinityNone)
	dropIf(&spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	dropPointerIf(&spec.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster)
	dropPointerIf(&spec.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack)
}

// numberProbePorts replaces the port names in the main container's probes by their numbers.
func (w *workload) numberProbePorts() {
	number := func(port *intstr.IntOrString) {
		if n := portNamed(port.StrVal, w.main); port.Type == intstr.String && n != 0 {
			*port = intstr.FromInt32(n)
		}
	}
	for _, probe := range []*corev1.Probe{w.main.ReadinessProbe, w.main.LivenessProbe, w.main.StartupProbe} {
		switch {
		case probe == nil:
		case probe.HTTPGet != nil:
			number(&probe.HTTPGet.Port)
		case probe.TCPSocket != nil:
			number(&probe.TCPSocket.Port)
		}
	}
}

// portNamed returns the number of a container port, or 0 if none has the name.
func portNamed(name string, containers ...*corev1.Container) int32 {
	for _, container := range containers {
		for _, port := range container.Ports {
			if port.Name == name {
				return port.ContainerPort
			}
		}
	}
	return 0
}

// probedPort returns the port that sorsa probes if the service names no probe, or 0.
func (w *workload) probedPort() int {
	spec := projection.SpecOf(manifest.Key{}, &w.Service)
	return podtemplate.Service{Spec: &spec}.DefaultProbePort()
}

// listsPort reports whether a container said that it listens on a port.
func (w *workload) listsPort(number int) bool {
	listed := slices.Clone(w.listedPorts)
	for _, c := range w.containers() {
		listed = append(listed, c.Ports...)
	}
	return slices.ContainsFunc(listed, func(port corev1.ContainerPort) bool { return int(port.ContainerPort) == number })
}

// repeatsAPort reports whether the main container has one number for both TCP and UDP. A patch
// merges ports by number alone, so it could not tell the two apart.
func (w *workload) repeatsAPort() bool {
	protocols := map[int32]corev1.Protocol{}
	repeats := false
	add := func(number int32, protocol corev1.Protocol) {
		repeats = repeats || cmp.Or(protocols[number], protocol) != protocol
		protocols[number] = protocol
	}
	for _, port := range w.listedPorts {
		add(port.ContainerPort, cmp.Or(port.Protocol, corev1.ProtocolTCP))
	}
	for _, port := range w.Service.Ports {
		add(podtemplate.Narrow(port.Target()), podtemplate.Protocol(port))
	}
	return repeats
}
