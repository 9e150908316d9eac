package render

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Address returns the Service that balances requests over the ready instances. If it has
// no ports, the service needs none.
func (s Service) Address() *corev1.Service {
	address := s.address(s.Name)
	for _, port := range s.Pod().Ports() {
		if port.Port != 0 {
			address.Spec.Ports = append(address.Spec.Ports, s.servicePort(port))
		}
	}
	return address
}

// GRPCPeers returns the headless Service, which likewise may have no ports. A gRPC
// client holds one connection open, so it needs each instance's address to spread its calls.
func (s Service) GRPCPeers() *corev1.Service {
	peers := s.address(podtemplate.Suffixed(s.Name, "-grpc-peers"))
	peers.Spec.ClusterIP = corev1.ClusterIPNone
	if port := s.Spec.GRPCPort; port != nil {
		peers.Spec.Ports = []corev1.ServicePort{s.servicePort(resource.Port{Name: podtemplate.PortGRPC, Port: *port, Protocol: resource.ProtocolGRPC})}
	}
	return peers
}

func (s Service) address(name string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: s.stampedMeta(name),
		Spec: corev1.ServiceSpec{
			Type:                  corev1.ServiceTypeClusterIP,
			Selector:              s.addressSelector(),
			SessionAffinity:       corev1.ServiceAffinityNone,
			InternalTrafficPolicy: new(corev1.ServiceInternalTrafficPolicyCluster),
		},
	}
}

// servicePort targets a plain container's port by number, since the pod patch may rename it
// or have a sidecar serve it.
func (s Service) servicePort(port resource.Port) corev1.ServicePort {
	result := corev1.ServicePort{Name: port.Name, Port: narrow(port.Port), TargetPort: intstr.FromString(port.Name), Protocol: podtemplate.Protocol(port)}
	if s.Spec.Hosting == resource.HostingContainer {
		result.TargetPort = intstr.FromInt32(narrow(port.Target()))
	}
	if port.Protocol == resource.ProtocolGRPC {
		result.AppProtocol = new("kubernetes.io/h2c")
	}
	return result
}

// Handover is a rollout during which pods of an older version still take requests.
type Handover struct {
	// Deployment is the live one. It may have either version's template.
	Deployment *appsv1.Deployment
	// NewReady tells whether a pod of the wanted version is ready.
	NewReady bool
}

// BridgePorts returns the ports that a Service needs during a handover, so that a release which
// moves or drops a port, and then fails, has not cut the older pods off.
func (s Service) BridgePorts(live, want []corev1.ServicePort, handover Handover) []corev1.ServicePort {
	ports, next := slices.Clone(want), s.pods().Main
	for _, old := range live {
		sameNumber := slices.IndexFunc(want, func(p corev1.ServicePort) bool { return p.Port == old.Port && p.Protocol == old.Protocol })
		sameName := slices.IndexFunc(want, func(p corev1.ServicePort) bool { return p.Name == old.Name })
		old.NodePort = 0
		switch {
		case sameNumber >= 0:
			ports[sameNumber].TargetPort = handover.target(old, want[sameNumber].TargetPort, &next)
		case sameName < 0:
			ports = append(ports, old)
		case s.Spec.Hosting == resource.HostingContainer && want[sameName].Protocol == old.Protocol:
			// Callers still use the old number, and the route already uses the new one.
			old.TargetPort = handover.target(old, want[sameName].TargetPort, &next)
			ports[sameName].TargetPort = old.TargetPort
			old.Name = fmt.Sprintf("was-%s-%d", strings.ToLower(string(old.Protocol)), old.Port)
			ports = append(ports, old)
		}
	}
	return ports
}

// target returns where a port of the live Service should lead while it gives way to the wanted target.
func (h Handover) target(old corev1.ServicePort, want intstr.IntOrString, next *corev1.PodTemplateSpec) intstr.IntOrString {
	switch {
	case old.TargetPort == want:
		return want
	case namesPort(&h.Deployment.Spec.Template, old.Name, old.TargetPort) && namesPort(next, old.Name, want):
		return intstr.FromString(old.Name) // Each pod resolves the name to its own number.
	case h.NewReady:
		return want
	default:
		return old.TargetPort
	}
}

// namesPort tells whether a name leads to the same port of a template's pods as a target does.
func namesPort(pod *corev1.PodTemplateSpec, name string, target intstr.IntOrString) bool {
	if target.Type == intstr.String {
		return target.StrVal == name
	}
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.Name == name && p.ContainerPort == target.IntVal })
	})
}
