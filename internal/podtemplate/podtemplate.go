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

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	// AnnotationID is on every pod, and identifies the template that it came from.
	AnnotationID = "sorsa/template"

	annotationAccount  = "sorsa/account"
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

// Pods are the templates of a service. They hold neither a generation nor a count of
// instances, so that a change to one of those replaces no pod.
type Pods struct {
	// Main is for the service's instances, or for its scheduled runs.
	Main corev1.PodTemplateSpec
	// Once is for the Job of the init steps that run once. It is nil if there are none.
	Once *corev1.PodTemplateSpec
}

// For returns the template of a service's instances or scheduled runs.
func For(name string, spec *resource.Spec, platform Platform) (corev1.PodTemplateSpec, error) {
	pods, err := Service{Name: name, Spec: spec, Platform: platform}.Pods()
	return pods.Main, err
}

// Pods renders the service's templates, or says what in its spec prevents that.
func (s Service) Pods() (pods Pods, err error) {
	if pods.Main, err = s.whole(); err != nil {
		return Pods{}, err
	}
	if len(s.onceContainers()) > 0 {
		if err := s.markOnce(&pods.Main); err != nil {
			return Pods{}, err
		}
		if pods.Once, err = s.splitOnce(&pods.Main); err != nil {
			return Pods{}, err
		}
	}
	pods.Main.Annotations[AnnotationID] = Fingerprint(pods.Main)
	s.setCurrentPassword(&pods.Main)
	if pods.Once != nil {
		s.setCurrentPassword(pods.Once)
	}
	return pods, nil
}

// whole returns one template with every container, so that one patch can reach them all.
func (s Service) whole() (pod corev1.PodTemplateSpec, err error) {
	if err := s.checkResources(); err != nil {
		return pod, err
	}
	// Init steps copy from the workload's container, so they come after all that shapes it.
	for _, set := range []func(*corev1.PodTemplateSpec){
		s.setMetadata, s.setAccount, s.setPullSecret, s.setSpread, s.setSchedule,
		s.setContainers, s.setCommand, s.setSize, s.setPorts, s.setEnv, s.setEnvFrom, s.setDatabase,
		s.setFiles, s.setReadiness, s.setLiveness, s.setSecurity, s.setStop,
		s.setSchemaStep, s.setSteps,
	} {
		set(&pod)
	}
	if err := s.applyPatch(&pod); err != nil {
		return pod, err
	}
	s.markAccount(&pod)
	s.markStored(&pod)
	SetDefaults(&pod.Spec)
	return pod, s.restrict(&pod)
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

// plain tells whether the image is an ordinary container, which gets nothing of ankka's.
func (s Service) plain() bool { return s.Spec.Hosting == resource.HostingContainer }

// runsAnkka tells whether the pod holds ankka's runtime.
func (s Service) runsAnkka() bool { return !s.plain() && s.Spec.Hosting != resource.HostingWeb }

func (s Service) setMetadata(pod *corev1.PodTemplateSpec) {
	pod.Labels = Overlay(s.Spec.Labels, s.ownLabels())
	pod.Annotations = Overlay(s.Spec.Annotations, map[string]string{annotationRestarts: strconv.Itoa(s.Spec.Restarts)})
}

// ownLabels are the selector, and the label by which the instances of an ankka service find each other.
func (s Service) ownLabels() map[string]string {
	if s.plain() {
		return s.Selector()
	}
	return Overlay(s.Selector(), map[string]string{labelFormation: "bootstrap"})
}

func (s Service) setAccount(pod *corev1.PodTemplateSpec) {
	pod.Spec.ServiceAccountName = s.AccountName()
}

// markAccount makes a change to the account's annotations replace the pods. A cloud's
// identity is given to a pod only when the pod is created.
func (s Service) markAccount(pod *corev1.PodTemplateSpec) {
	if account := s.Spec.ServiceAccount; account != nil && len(account.Annotations) > 0 {
		pod.Annotations[annotationAccount] = Fingerprint(account.Annotations)
	}
}

// setSpread prefers nodes that have no instance of this version yet. It never keeps a pod from a node.
func (s Service) setSpread(pod *corev1.PodTemplateSpec) {
	if s.plain() && s.Spec.Schedule == nil {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew:           1,
			TopologyKey:       corev1.LabelHostname,
			WhenUnsatisfiable: corev1.ScheduleAnyway,
			LabelSelector:     &metav1.LabelSelector{MatchLabels: s.Selector()},
			MatchLabelKeys:    []string{appsv1.DefaultDeploymentUniqueLabelKey},
		}}
	}
}

// setSchedule keeps the pod of a failed run, and so its log.
func (s Service) setSchedule(pod *corev1.PodTemplateSpec) {
	if s.Spec.Schedule != nil {
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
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
