package render

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	portHTTP = "http"
	portGRPC = "grpc"

	managementPort = 7626
	remotingPort   = 17355
	defaultWebPort = 8080

	// drainSeconds lets the removal of an endpoint reach every proxy before the pod stops.
	drainSeconds = 5
)

// template returns the pod template. It holds neither a generation nor a count of
// instances, so that a change to one of those replaces no pod.
func (s Service) template() corev1.PodTemplateSpec {
	containers := s.containers()
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      overlay(s.Spec.Labels, s.formationLabels()),
			Annotations: overlay(s.Spec.Annotations, map[string]string{annotationRestarts: strconv.Itoa(s.Spec.Restarts)}),
		},
		Spec: corev1.PodSpec{
			Containers:               containers,
			InitContainers:           s.initContainers(containers[len(containers)-1]),
			Volumes:                  s.initVolumes(),
			ServiceAccountName:       s.accountName(),
			DeprecatedServiceAccount: s.accountName(),
			// With links, a neighbour named ankka-grpc would set ANKKA_GRPC_PORT to a URL.
			EnableServiceLinks:            new(false),
			RestartPolicy:                 corev1.RestartPolicyAlways,
			TerminationGracePeriodSeconds: new(int64(corev1.DefaultTerminationGracePeriodSeconds)),
			DNSPolicy:                     corev1.DNSClusterFirst,
			SchedulerName:                 corev1.DefaultSchedulerName,
			SecurityContext:               &corev1.PodSecurityContext{},
		},
	}
	if name := s.Spec.ImagePullSecret; name != "" {
		template.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: name}}
	}
	template.Annotations[AnnotationTemplate] = fingerprint(template)
	return template
}

func (s Service) formationLabels() map[string]string {
	return overlay(s.Selector(), map[string]string{labelFormation: "bootstrap"})
}

// containers returns the container that serves requests first, and the one that runs the
// service's image last. Only with a sidecar are they two.
func (s Service) containers() []corev1.Container {
	serving := workloadContainer(s.Name, s.Spec.Image, s.size())
	serving.Ports = s.containerPorts()
	serving.ReadinessProbe = s.readinessProbe()
	serving.EnvFrom = s.databaseEnv()
	switch s.Spec.Hosting {
	case resource.HostingWeb:
		serving.Env = append(envVars(s.Spec.Env), plainVar("PORT", strconv.Itoa(s.httpPort())))
	case resource.HostingProcess:
		process := workloadContainer(s.processName(), s.Spec.Image,
			resources(cmp.Or(s.Spec.ProcessCPUMillis, 100), cmp.Or(s.Spec.ProcessMemoryMiB, 128)))
		serving.Image = s.Platform.SidecarImage
		serving.Env, process.Env = s.sidecarAndProcessEnv()
		return []corev1.Container{serving, process}
	default:
		serving.Env = append(envVars(s.Spec.Env), s.runtimeEnv()...)
	}
	return []corev1.Container{serving}
}

func (s Service) processName() string { return suffixed(s.Name, "-app") }

func (s Service) size() corev1.ResourceRequirements {
	return resources(cmp.Or(s.Spec.CPUMillis, 500), cmp.Or(s.Spec.MemoryMiB, 512))
}

// httpPort is where the pod listens for HTTP, or 0 if it does not.
func (s Service) httpPort() int {
	if s.Spec.Hosting == resource.HostingWeb {
		return ptr.Deref(s.Spec.ProcessPort, defaultWebPort)
	}
	return ptr.Deref(s.Spec.Port, 0)
}

func (s Service) containerPorts() []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	taken := map[int]bool{0: true}
	add := func(name string, port int) {
		if !taken[port] {
			taken[port] = true
			ports = append(ports, corev1.ContainerPort{Name: name, ContainerPort: narrow(port), Protocol: corev1.ProtocolTCP})
		}
	}
	add(portHTTP, s.httpPort())
	add(portGRPC, ptr.Deref(s.Spec.GRPCPort, 0))
	if s.Spec.Hosting != resource.HostingWeb {
		add("management", managementPort)
		add("remoting", remotingPort)
	}
	return ports
}

func (s Service) readinessProbe() *corev1.Probe {
	path, port := "/ready", managementPort
	if s.Spec.Readiness != nil || s.Spec.Hosting == resource.HostingWeb {
		path, port = ptr.Deref(s.Spec.Readiness, resource.Readiness{}).Path, s.readinessPort()
	}
	probe := &corev1.Probe{PeriodSeconds: 5, TimeoutSeconds: 1, SuccessThreshold: 1, FailureThreshold: 3}
	if target := intstr.FromInt32(narrow(port)); path == "" {
		probe.TCPSocket = &corev1.TCPSocketAction{Port: target}
	} else {
		probe.HTTPGet = &corev1.HTTPGetAction{Path: path, Port: target, Scheme: corev1.URISchemeHTTP}
	}
	return probe
}

// readinessPort is the port for a probe other than ankka's own, or 0 if there is none.
func (s Service) readinessPort() int {
	return cmp.Or(ptr.Deref(s.Spec.Readiness, resource.Readiness{}).Port, s.httpPort(), ptr.Deref(s.Spec.GRPCPort, 0))
}

func container(name, image string, size corev1.ResourceRequirements) corev1.Container {
	return corev1.Container{
		Name:                     name,
		Image:                    image,
		ImagePullPolicy:          corev1.PullIfNotPresent,
		Resources:                size,
		TerminationMessagePath:   corev1.TerminationMessagePathDefault,
		TerminationMessagePolicy: corev1.TerminationMessageReadFile,
	}
}

func workloadContainer(name, image string, size corev1.ResourceRequirements) corev1.Container {
	c := container(name, image, size)
	c.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: drainSeconds}}}
	return c
}

func resources(cpuMillis, memoryMiB int) corev1.ResourceRequirements {
	size := corev1.ResourceList{
		corev1.ResourceCPU:    *quantity.NewMilliQuantity(int64(cpuMillis), quantity.DecimalSI),
		corev1.ResourceMemory: *quantity.NewQuantity(int64(narrow(memoryMiB))<<20, quantity.BinarySI),
	}
	return corev1.ResourceRequirements{Requests: size, Limits: size}
}
