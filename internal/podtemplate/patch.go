package podtemplate

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/utils/ptr"
	strictjson "sigs.k8s.io/json"
)

// applyPatch merges spec.pod into the template.
func (s Service) applyPatch(pod *corev1.PodTemplateSpec) error {
	if s.Spec.Pod == "" {
		return nil
	}
	patched, err := merge(pod, []byte(s.Spec.Pod))
	if err == nil {
		err = s.checkPatched(pod, patched)
	}
	if err != nil {
		return fmt.Errorf("pod: %w", err)
	}
	keepStepOrder(pod, patched)
	for _, before := range pod.Spec.Containers {
		yieldHandlers(&before, findContainer(&patched.Spec, before.Name), stopSeconds(patched))
	}
	// The patch may not remove the annotation by which a restart replaces the pods.
	patched.Annotations = Overlay(patched.Annotations, map[string]string{annotationRestarts: pod.Annotations[annotationRestarts]})
	*pod = *patched
	return nil
}

func merge(pod *corev1.PodTemplateSpec, patch []byte) (patched *corev1.PodTemplateSpec, err error) {
	defer func() {
		// The library panics on some malformed lists, such as one whose merge keys are objects.
		if recover() != nil {
			err = errors.New("it is not a strategic merge patch of a pod template: check the items of its lists")
		}
	}()
	original, err := json.Marshal(pod)
	if err != nil {
		return nil, err
	}
	merged, err := strategicpatch.StrategicMergePatch(original, patch, corev1.PodTemplateSpec{})
	if err != nil {
		return nil, err
	}
	patched = &corev1.PodTemplateSpec{}
	unknown, err := strictjson.UnmarshalStrict(merged, patched)
	return patched, errors.Join(append(unknown, err)...)
}

// checkPatched protects what sorsa finds pods by, what they may do in the cluster, and the
// images that a status says are running.
func (s Service) checkPatched(before, after *corev1.PodTemplateSpec) error {
	if !equality.Semantic.DeepEqual(after.ObjectMeta, metav1.ObjectMeta{Labels: after.Labels, Annotations: after.Annotations}) {
		return errors.New("metadata can have only labels and annotations")
	}
	own := s.ownLabels()
	for _, key := range slices.Sorted(maps.Keys(own)) {
		if after.Labels[key] != own[key] {
			return fmt.Errorf("it cannot change the label %s, which selects the service's pods", key)
		}
	}
	account := s.AccountName()
	if after.Spec.ServiceAccountName != account || !slices.Contains([]string{"", account}, after.Spec.DeprecatedServiceAccount) {
		return fmt.Errorf("it cannot change the account, which is %s: give that one rights, or serviceAccount.annotations", account)
	}
	for _, c := range allContainers(&before.Spec) {
		if kept := findContainer(&after.Spec, c.Name); kept == nil || kept.Image != c.Image {
			return fmt.Errorf("it cannot remove the container %s or change its image: use the service's own fields", c.Name)
		}
	}
	for _, c := range allContainers(&after.Spec) {
		if c.Image == "" && findContainer(&before.Spec, c.Name) == nil {
			return fmt.Errorf("it adds the container %s with no image: give one, or name the service's own container, %s", c.Name, workload(before).Name)
		}
	}
	return nil
}

// keepStepOrder puts our init containers back in order, in the places that they have among
// the patch's. A merge can move one that the patch names ahead of the runner that it needs.
func keepStepOrder(before, after *corev1.PodTemplateSpec) {
	var ours []corev1.Container
	for _, c := range before.Spec.InitContainers {
		ours = append(ours, *findContainer(&after.Spec, c.Name))
	}
	for i, c := range after.Spec.InitContainers {
		if len(ours) > 0 && findContainer(&before.Spec, c.Name) != nil {
			after.Spec.InitContainers[i], ours = ours[0], ours[1:]
		}
	}
}

// yieldHandlers lets the patch's action replace ours in a probe or a hook. A merge leaves
// both, and Kubernetes allows only one.
func yieldHandlers(before, after *corev1.Container, stopSeconds int64) {
	yieldProbe(before.ReadinessProbe, after.ReadinessProbe)
	yieldProbe(before.LivenessProbe, after.LivenessProbe)
	yieldProbe(before.StartupProbe, after.StartupProbe)
	if before.Lifecycle == nil || after.Lifecycle == nil || after.Lifecycle.PreStop == nil {
		return
	}
	hook := after.Lifecycle.PreStop
	switch stillOurs := ptr.Equal(hook.Sleep, before.Lifecycle.PreStop.Sleep); {
	case stillOurs && *hook != corev1.LifecycleHandler{Sleep: hook.Sleep}:
		hook.Sleep = nil
	case stillOurs:
		after.Lifecycle.PreStop = drain(stopSeconds) // The patch may have shortened the time to stop.
	}
}

func yieldProbe(before, after *corev1.Probe) {
	if before == nil || after == nil {
		return
	}
	added := after.ProbeHandler
	switch {
	case before.TCPSocket != nil:
		added.TCPSocket = nil
	case before.HTTPGet != nil:
		added.HTTPGet = nil
	case before.GRPC != nil:
		added.GRPC = nil
	default:
		added.Exec = nil
	}
	if added != (corev1.ProbeHandler{}) {
		after.ProbeHandler = added
	}
}

func findContainer(pod *corev1.PodSpec, name string) *corev1.Container {
	for _, c := range allContainers(pod) {
		if c.Name == name {
			return c
		}
	}
	return nil
}
