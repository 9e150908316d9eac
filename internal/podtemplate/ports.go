package podtemplate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// The names of the ports that spec.port and spec.grpcPort give a pod and its Service.
const (
	PortHTTP = "http"
	PortGRPC = "grpc"
)

const (
	managementPort = 7626
	remotingPort   = 17355
	defaultWebPort = 8080
)

// Ports returns the ports that the service serves on, however its spec writes them. A web
// program always listens, so its entry has a target even if the Service has no port for it.
func (s Service) Ports() []resource.Port {
	var ports []resource.Port
	http := resource.Port{Name: PortHTTP, Port: ptr.Deref(s.Spec.Port, 0)}
	if s.Spec.Hosting == resource.HostingWeb {
		http.TargetPort = s.webPort()
	}
	if http.Target() != 0 {
		ports = append(ports, http)
	}
	if port := s.Spec.GRPCPort; port != nil {
		ports = append(ports, resource.Port{Name: PortGRPC, Port: *port, Protocol: resource.ProtocolGRPC})
	}
	return append(ports, s.Spec.Ports...)
}

func (s Service) webPort() int { return ptr.Deref(s.Spec.ProcessPort, defaultWebPort) }

// Protocol returns a port's transport.
func Protocol(port resource.Port) corev1.Protocol {
	if port.Protocol == resource.ProtocolUDP {
		return corev1.ProtocolUDP
	}
	return corev1.ProtocolTCP
}

func (s Service) setPorts(pod *corev1.PodTemplateSpec) {
	c, ports := serving(pod), s.Ports()
	if s.runsAnkka() {
		ports = append(ports, resource.Port{Name: "management", Port: managementPort}, resource.Port{Name: "remoting", Port: remotingPort})
	}
	for _, port := range ports {
		next := corev1.ContainerPort{ContainerPort: Narrow(port.Target()), Protocol: Protocol(port)}
		// A Service's port may have a longer name than a container's can.
		if len(validation.IsValidPortName(port.Name)) == 0 {
			next.Name = port.Name
		}
		same := func(p corev1.ContainerPort) bool {
			return p.ContainerPort == next.ContainerPort && p.Protocol == next.Protocol
		}
		if !slices.ContainsFunc(c.Ports, same) {
			c.Ports = append(c.Ports, next)
		}
	}
}
