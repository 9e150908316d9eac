package podtemplate

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// drainSeconds lets the removal of an endpoint reach every proxy before the pod stops.
const drainSeconds = 5

// serving returns the container that takes requests. With process hosting it is ankka's
// sidecar, and otherwise it is the workload.
func serving(pod *corev1.PodTemplateSpec) *corev1.Container { return &pod.Spec.Containers[0] }

// workload returns the container that runs the service's image.
func workload(pod *corev1.PodTemplateSpec) *corev1.Container {
	return &pod.Spec.Containers[len(pod.Spec.Containers)-1]
}

func (s Service) hasSidecar() bool { return s.Spec.Hosting == resource.HostingProcess }

// ProcessName names the workload's container where it runs beside a sidecar.
func (s Service) ProcessName() string { return Suffixed(s.Name, "-app") }

func (s Service) setContainers(pod *corev1.PodTemplateSpec) {
	pod.Spec.Containers = []corev1.Container{container(s.Name, s.Spec.Image)}
	if s.hasSidecar() {
		pod.Spec.Containers = []corev1.Container{container(s.Name, s.Platform.SidecarImage), container(s.ProcessName(), s.Spec.Image)}
	}
}

func container(name, image string) corev1.Container {
	return corev1.Container{Name: name, Image: image, ImagePullPolicy: corev1.PullIfNotPresent}
}

func (s Service) setSize(pod *corev1.PodTemplateSpec) {
	serving(pod).Resources = s.size()
	if s.hasSidecar() {
		workload(pod).Resources = fixedSize(cmp.Or(s.Spec.ProcessCPUMillis, 100), cmp.Or(s.Spec.ProcessMemoryMiB, 128))
	}
}

// size is that of the serving container, and of each init step.
func (s Service) size() corev1.ResourceRequirements {
	return fixedSize(cmp.Or(s.Spec.CPUMillis, 500), cmp.Or(s.Spec.MemoryMiB, 512))
}

func fixedSize(cpuMillis, memoryMiB int) corev1.ResourceRequirements {
	size := corev1.ResourceList{
		corev1.ResourceCPU:    *quantity.NewMilliQuantity(int64(cpuMillis), quantity.DecimalSI),
		corev1.ResourceMemory: *quantity.NewQuantity(int64(Narrow(memoryMiB))<<20, quantity.BinarySI),
	}
	return corev1.ResourceRequirements{Requests: size, Limits: size}
}

func (s Service) setStop(pod *corev1.PodTemplateSpec) {
	for i := range pod.Spec.Containers {
		pod.Spec.Containers[i].Lifecycle = &corev1.Lifecycle{
			PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: drainSeconds}},
		}
	}
}
