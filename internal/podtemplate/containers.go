package podtemplate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const longestDrainSeconds = 5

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

// Containers names the containers that sorsa runs in each instance, other than init steps.
func (s Service) Containers() []string {
	if s.hasSidecar() {
		return []string{s.Name, s.ProcessName()}
	}
	return []string{s.Name}
}

// AllContainers names the containers of both templates, with the init containers.
func (p Pods) AllContainers() (names []string) {
	for _, template := range []*corev1.PodTemplateSpec{&p.Main, p.Once} {
		if template != nil {
			for _, c := range allContainers(&template.Spec) {
				names = append(names, c.Name)
			}
		}
	}
	return names
}

func (s Service) setContainers(pod *corev1.PodTemplateSpec) {
	pod.Spec.Containers = []corev1.Container{container(s.Name, s.Spec.Image)}
	if s.hasSidecar() {
		pod.Spec.Containers = []corev1.Container{container(s.Name, s.Platform.SidecarImage), container(s.ProcessName(), s.Spec.Image)}
	}
}

func container(name, image string) corev1.Container {
	return corev1.Container{Name: name, Image: image, ImagePullPolicy: corev1.PullIfNotPresent}
}

func (s Service) setCommand(pod *corev1.PodTemplateSpec) {
	workload(pod).Command, workload(pod).Args = s.Spec.Command, s.Spec.Args
}

func (s Service) setSize(pod *corev1.PodTemplateSpec) {
	serving(pod).Resources = s.size()
	if s.hasSidecar() {
		workload(pod).Resources = fixedSize(cmp.Or(s.Spec.ProcessCPUMillis, 100), cmp.Or(s.Spec.ProcessMemoryMiB, 128))
	}
}

// size is that of the serving container, and of each init step.
func (s Service) size() corev1.ResourceRequirements {
	switch spec := s.Spec; {
	case spec.Resources != nil:
		requests, _ := quantities(spec.Resources.Requests) // checkResources reports the errors.
		limits, _ := quantities(spec.Resources.Limits)
		return corev1.ResourceRequirements{Requests: requests, Limits: limits}
	case s.plain() && spec.CPUMillis == 0 && spec.MemoryMiB == 0:
		return corev1.ResourceRequirements{}
	default:
		return fixedSize(cmp.Or(spec.CPUMillis, 500), cmp.Or(spec.MemoryMiB, 512))
	}
}

func (s Service) checkResources() error {
	if s.Spec.Resources == nil {
		return nil
	}
	_, requestErr := quantities(s.Spec.Resources.Requests)
	_, limitErr := quantities(s.Spec.Resources.Limits)
	return cmp.Or(requestErr, limitErr)
}

func quantities(amounts map[string]resource.Quantity) (corev1.ResourceList, error) {
	if len(amounts) == 0 {
		return nil, nil
	}
	list := corev1.ResourceList{}
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		amount, err := amounts[name].Parse()
		if err != nil {
			return nil, fmt.Errorf("resources: %s: %w", name, err)
		}
		list[corev1.ResourceName(name)] = amount
	}
	return list, nil
}

func fixedSize(cpuMillis, memoryMiB int) corev1.ResourceRequirements {
	size := corev1.ResourceList{
		corev1.ResourceCPU:    *quantity.NewMilliQuantity(int64(cpuMillis), quantity.DecimalSI),
		corev1.ResourceMemory: *quantity.NewQuantity(int64(Narrow(memoryMiB))<<20, quantity.BinarySI),
	}
	return corev1.ResourceRequirements{Requests: size, Limits: size}
}

func (s Service) setStop(pod *corev1.PodTemplateSpec) {
	if s.Spec.StopTimeout != "" {
		pod.Spec.TerminationGracePeriodSeconds = new(int64(Seconds(s.Spec.StopTimeout)))
	}
	hook := drain(stopSeconds(pod))
	if hook == nil || s.plain() && len(s.Ports()) == 0 {
		return
	}
	for i := range pod.Spec.Containers {
		pod.Spec.Containers[i].Lifecycle = &corev1.Lifecycle{PreStop: hook}
	}
}

func stopSeconds(pod *corev1.PodTemplateSpec) int64 {
	return ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
}

// drain delays SIGTERM, so that the removal of an endpoint reaches every proxy first. The
// delay comes out of the time to stop, so it takes at most a third of that.
func drain(stopSeconds int64) *corev1.LifecycleHandler {
	seconds := min(longestDrainSeconds, stopSeconds/3)
	if seconds <= 0 {
		return nil
	}
	return &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: seconds}}
}
