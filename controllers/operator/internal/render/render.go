// Package render turns an AnkkaService into the Kubernetes objects that run it. It does
// no I/O and reads no clock.
//
// Objects spell out the API server's defaults, so that a stored object equals its
// rendering until someone changes it.
package render

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	annotationGeneration = resource.Group + "/generation"
	// annotationSource holds the resource's metadata.generation. Without it, a cached
	// object from before a pause would equal the rendering after the resume, and its
	// old status would be taken for the present one.
	annotationSource = "sorsa/resource-generation"
)

// Platform is what the installation adds to every service.
type Platform struct {
	podtemplate.Platform
	BaseDomain       string
	GatewayNamespace string
	GatewayName      string
	GatewayListener  string
	DatabaseTemplate DatabaseTemplate
	// AllowPrivileged lets pods go beyond Pod Security's baseline level.
	AllowPrivileged bool
}

// Service is a resource together with the platform that it is to run on.
type Service struct {
	*resource.AnkkaService
	Platform *Platform
}

// Pod returns what the service's pods are rendered from.
func (s Service) Pod() podtemplate.Service {
	pod := podtemplate.Service{Name: s.Name, Spec: &s.Spec}
	if p := s.Platform; p != nil {
		pod.Platform = p.Platform
	}
	return pod
}

// pods returns the templates of a service that has passed Check.
func (s Service) pods() podtemplate.Pods {
	pods, _ := s.Pod().Pods() // Check reports the error.
	return pods
}

// Selector returns the labels that pick the service's pods.
func (s Service) Selector() map[string]string { return s.Pod().Selector() }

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

// Short names for two helpers that nearly every object needs.
var (
	overlay = podtemplate.Overlay
	narrow  = podtemplate.Narrow
)
