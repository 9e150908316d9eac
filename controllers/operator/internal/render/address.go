package render

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
)

const (
	portHTTP = podtemplate.PortHTTP
	portGRPC = podtemplate.PortGRPC
)

// Address returns the Service that balances requests over the ready instances, and
// whether the service should have one.
func (s Service) Address() (address *corev1.Service, wanted bool) {
	address = s.address(s.Name)
	if port := s.Spec.Port; port != nil {
		address.Spec.Ports = append(address.Spec.Ports, servicePort(portHTTP, *port))
	}
	address.Spec.Ports = append(address.Spec.Ports, s.grpcPorts()...)
	return address, len(address.Spec.Ports) > 0
}

// GRPCPeers returns the headless Service, and whether the service should have one. A gRPC
// client holds one connection open, so it needs each instance's address to spread its calls.
func (s Service) GRPCPeers() (peers *corev1.Service, wanted bool) {
	peers = s.address(podtemplate.Suffixed(s.Name, "-grpc-peers"))
	peers.Spec.ClusterIP = corev1.ClusterIPNone
	peers.Spec.Ports = s.grpcPorts()
	return peers, len(peers.Spec.Ports) > 0
}

func (s Service) address(name string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: s.stampedMeta(name),
		Spec: corev1.ServiceSpec{
			Type:                  corev1.ServiceTypeClusterIP,
			Selector:              s.Selector(),
			SessionAffinity:       corev1.ServiceAffinityNone,
			InternalTrafficPolicy: new(corev1.ServiceInternalTrafficPolicyCluster),
		},
	}
}

func (s Service) grpcPorts() []corev1.ServicePort {
	if s.Spec.GRPCPort == nil {
		return nil
	}
	port := servicePort(portGRPC, *s.Spec.GRPCPort)
	port.AppProtocol = new("kubernetes.io/h2c")
	return []corev1.ServicePort{port}
}

// servicePort targets a port by name, so that old and new pods both answer while it moves.
func servicePort(name string, port int) corev1.ServicePort {
	return corev1.ServicePort{Name: name, Port: narrow(port), TargetPort: intstr.FromString(name), Protocol: corev1.ProtocolTCP}
}
