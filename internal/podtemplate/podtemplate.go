// Package podtemplate turns a service's spec into the template of its pods. It does no I/O.
//
// The operator runs what it returns. The control plane uses the same rule to check a
// descriptor, and to tell whether a change replaces pods.
//
// Each setting is one function that writes its part of the template, and does nothing when
// the spec leaves it out. That is what lets an upgrade add settings and replace no pod.
package podtemplate

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	// AnnotationID is on every pod, and identifies the template that it came from.
	AnnotationID = "sorsa/template"

	annotationRestarts = resource.Group + "/restarts"
	labelFormation     = resource.Group + "/formation"
)

// Platform is what the installation adds to every pod.
type Platform struct {
	SidecarImage string
	// RunnerImage holds sorsa-operator, which is copied into pods to run their init steps.
	RunnerImage string
	// Schema maps file names to ankka's SQL. Without it there is no schema step.
	Schema      map[string]string
	SchemaImage string
}

// Service is all that a template depends on.
type Service struct {
	Name     string
	Spec     *resource.Spec
	Platform Platform
}

// For returns the template of a service's pods. It holds neither a generation nor a count of
// instances, so that a change to one of those replaces no pod.
func For(name string, spec *resource.Spec, platform Platform) (corev1.PodTemplateSpec, error) {
	s := Service{Name: name, Spec: spec, Platform: platform}
	var pod corev1.PodTemplateSpec
	// Init steps copy from the workload's container, so they come after all that shapes it.
	for _, set := range []func(*corev1.PodTemplateSpec){
		s.setMetadata, s.setAccount, s.setPullSecret,
		s.setContainers, s.setSize, s.setPorts, s.setEnv, s.setDatabase, s.setProbes, s.setStop,
		s.setSchemaStep, s.setSteps,
	} {
		set(&pod)
	}
	SetDefaults(&pod.Spec)
	pod.Annotations[AnnotationID] = Fingerprint(pod)
	return pod, nil
}

// ID returns the identity that a template gives its pods. It differs when pods must be replaced.
func ID(pod *corev1.PodTemplateSpec) string { return pod.Annotations[AnnotationID] }

// Selector returns the labels that pick the service's pods. A Deployment's selector cannot
// change, so these are the ones that ankka's operator uses.
func (s Service) Selector() map[string]string {
	return map[string]string{
		resource.LabelManagedBy: resource.ManagedBy,
		resource.LabelName:      s.Name,
		resource.LabelProject:   s.Spec.ProjectID,
		resource.LabelService:   s.Name,
	}
}

// AccountName is the name of the pods' ServiceAccount.
func (s Service) AccountName() string {
	if s.Name == "default" {
		// Every namespace has an account of that name already, and no service has a dot.
		return "default.service"
	}
	return s.Name
}

func (s Service) setMetadata(pod *corev1.PodTemplateSpec) {
	pod.Labels = Overlay(s.Spec.Labels, s.formationLabels())
	pod.Annotations = Overlay(s.Spec.Annotations, map[string]string{annotationRestarts: strconv.Itoa(s.Spec.Restarts)})
}

// formationLabels are how the instances of an ankka service find each other.
func (s Service) formationLabels() map[string]string {
	return Overlay(s.Selector(), map[string]string{labelFormation: "bootstrap"})
}

func (s Service) setAccount(pod *corev1.PodTemplateSpec) {
	pod.Spec.ServiceAccountName = s.AccountName()
}

func (s Service) setPullSecret(pod *corev1.PodTemplateSpec) {
	if name := s.Spec.ImagePullSecret; name != "" {
		pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: name}}
	}
}

// Overlay merges maps into a new one. Later maps win.
func Overlay(layers ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}

// Suffixed joins a name and a suffix into a DNS label.
func Suffixed(name, suffix string) string {
	return Shortened(name, validation.DNS1123LabelMaxLength-len(suffix)) + suffix
}

// Shortened cuts a name that is longer than limit. The cut name ends in a hash of the whole,
// so that two long names stay apart.
func Shortened(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	tag := "-" + Fingerprint(name)[:6]
	return strings.TrimRight(name[:limit-len(tag)], "-") + tag
}

// Fingerprint returns 16 hexadecimal digits that identify a value's JSON form.
func Fingerprint[T any](value T) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("marshal a %T: %v", value, err))
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

// Narrow converts to the API's integer type. It saturates, where a plain conversion
// would turn a huge number into a small, plausible one.
func Narrow(n int) int32 {
	return int32(min(max(n, math.MinInt32), math.MaxInt32))
}
