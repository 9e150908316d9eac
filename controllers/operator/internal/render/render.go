// Package render turns an AnkkaService into the Kubernetes objects that run it. It does
// no I/O and reads no clock.
//
// Objects spell out the API server's defaults, so that a stored object equals its
// rendering until someone changes it.
package render

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	labelFormation = resource.Group + "/formation"

	annotationGeneration = resource.Group + "/generation"
	annotationRestarts   = resource.Group + "/restarts"
	// annotationSource holds the resource's metadata.generation. Without it, a cached
	// object from before a pause would equal the rendering after the resume, and its
	// old status would be taken for the present one.
	annotationSource = "sorsa/resource-generation"

	// AnnotationTemplate is on every pod, and identifies the template that it came from.
	AnnotationTemplate = "sorsa/template"
)

// Platform is what the installation adds to every service.
type Platform struct {
	BaseDomain       string
	GatewayNamespace string
	GatewayName      string
	SidecarImage     string
	// RunnerImage holds this program, which is copied into pods to run their init steps.
	RunnerImage string
	// Schema maps file names to ankka's SQL. Without it there is no schema step.
	Schema      map[string]string
	SchemaImage string
}

// Service is a resource together with the platform that it is to run on.
type Service struct {
	*resource.AnkkaService
	Platform *Platform
}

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

// ownedMeta is the metadata of an object that is deleted with the service.
func (s Service) ownedMeta(name string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Name:        name,
		Namespace:   s.Namespace,
		Labels:      overlay(s.Spec.Labels, s.Selector()),
		Annotations: map[string]string{},
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: resource.GroupVersion.String(),
			Kind:       resource.Kind,
			Name:       s.Name,
			UID:        s.UID,
			Controller: new(true),
		}},
	}
	recordKeys(&meta, annotationOwnLabels, s.Spec.Labels)
	return meta
}

// stampedMeta is ownedMeta for an object whose status is read back.
func (s Service) stampedMeta(name string) metav1.ObjectMeta {
	meta := s.ownedMeta(name)
	meta.Annotations[annotationGeneration] = strconv.FormatInt(s.Spec.Generation, 10)
	meta.Annotations[annotationSource] = strconv.FormatInt(s.Generation, 10)
	return meta
}

// overlay merges maps into a new one. Later maps win.
func overlay(layers ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}

// suffixed joins a name and a suffix into a DNS label. A name that leaves no room is cut,
// and gets a hash of the whole so that two long names stay apart.
func suffixed(name, suffix string) string {
	room := validation.DNS1123LabelMaxLength - len(suffix)
	if len(name) <= room {
		return name + suffix
	}
	tag := "-" + fingerprint(name)[:6]
	return strings.TrimRight(name[:room-len(tag)], "-") + tag + suffix
}

func fingerprint[T any](value T) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("marshal a %T: %v", value, err))
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

// narrow converts to the API's integer type. It saturates, where a plain conversion
// would turn a huge number into a small, plausible one.
func narrow(n int) int32 {
	return int32(min(max(n, math.MinInt32), math.MaxInt32))
}
