package podtemplate

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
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

// httpPort is where the pod listens for HTTP, or 0 if it does not.
func (s Service) httpPort() int {
	if s.Spec.Hosting == resource.HostingWeb {
		return ptr.Deref(s.Spec.ProcessPort, defaultWebPort)
	}
	return ptr.Deref(s.Spec.Port, 0)
}

func (s Service) setPorts(pod *corev1.PodTemplateSpec) {
	c, taken := serving(pod), map[int]bool{0: true}
	add := func(name string, port int) {
		if !taken[port] {
			taken[port] = true
			c.Ports = append(c.Ports, corev1.ContainerPort{Name: name, ContainerPort: Narrow(port)})
		}
	}
	add(PortHTTP, s.httpPort())
	add(PortGRPC, ptr.Deref(s.Spec.GRPCPort, 0))
	if s.Spec.Hosting != resource.HostingWeb {
		add("management", managementPort)
		add("remoting", remotingPort)
	}
}

func (s Service) setProbes(pod *corev1.PodTemplateSpec) {
	path, port := "/ready", managementPort
	if s.Spec.Readiness != nil || s.Spec.Hosting == resource.HostingWeb {
		path, port = ptr.Deref(s.Spec.Readiness, resource.Readiness{}).Path, s.ReadinessPort()
	}
	probe := &corev1.Probe{PeriodSeconds: 5}
	if target := intstr.FromInt32(Narrow(port)); path == "" {
		probe.TCPSocket = &corev1.TCPSocketAction{Port: target}
	} else {
		probe.HTTPGet = &corev1.HTTPGetAction{Path: path, Port: target}
	}
	serving(pod).ReadinessProbe = probe
}

// ReadinessPort is the port for a probe other than ankka's own, or 0 if there is none.
func (s Service) ReadinessPort() int {
	return cmp.Or(ptr.Deref(s.Spec.Readiness, resource.Readiness{}).Port, s.httpPort(), ptr.Deref(s.Spec.GRPCPort, 0))
}
