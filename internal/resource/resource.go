// Package resource defines the AnkkaService, the only thing that the control plane and
// the operator share. The control plane writes its spec, and the operator its status.
//
// The types are a superset of ankka's own definition, so either side can be replaced by
// ankka's. A spec marshals to only the fields in use, which is what lets it be written
// to a cluster whose definition lacks the others.
//
// +kubebuilder:object:generate=true
// +groupName=ankka.thinkmorestupidless.com
// +versionName=v1alpha1
package resource

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object crd:allowDangerousTypes=true paths=. output:crd:dir=../../manifests/crd
//go:generate go run ../repo/reference ../..

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The names of the resource in the Kubernetes API.
const (
	Group   = "ankka.thinkmorestupidless.com"
	Version = "v1alpha1"
	Kind    = "AnkkaService"
	Plural  = "ankkaservices"
	// CRDName is the name of the CustomResourceDefinition.
	CRDName = Plural + "." + Group
)

// Labels that ankka's tools expect on a service's namespace and objects.
const (
	LabelManagedBy = "app.kubernetes.io/managed-by"
	LabelName      = "app.kubernetes.io/name"
	LabelProject   = Group + "/project"
	LabelService   = Group + "/service"
	// ManagedBy is the value of LabelManagedBy.
	ManagedBy = "ankka"
)

// The same names, in the forms that clients take.
var (
	GroupVersion         = schema.GroupVersion{Group: Group, Version: Version}
	GroupVersionKind     = GroupVersion.WithKind(Kind)
	GroupVersionResource = GroupVersion.WithResource(Plural)
)

// AddToScheme registers the resource's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &AnkkaService{}, &AnkkaServiceList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// AnkkaService is one service of one project: what should run, and what does.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=asvc
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.lifecycle`
// +kubebuilder:printcolumn:name=Ready,type=integer,JSONPath=`.status.readyInstances`
// +kubebuilder:printcolumn:name=Desired,type=integer,JSONPath=`.status.desiredInstances`
// +kubebuilder:printcolumn:name=Gen,type=integer,JSONPath=`.spec.generation`
// +kubebuilder:printcolumn:name=Image,type=string,JSONPath=`.spec.image`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Route,type=string,JSONPath=`.status.route`,priority=1
// +kubebuilder:printcolumn:name=Canary,type=string,JSONPath=`.status.canary.state`,priority=1
// +kubebuilder:printcolumn:name=Database,type=string,JSONPath=`.status.database.phase`,priority=1
// +kubebuilder:printcolumn:name=Detail,type=string,JSONPath=`.status.detail`,priority=1
type AnkkaService struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec Spec `json:"spec,omitzero"`

	// Status is the operator's report. Until the first one, observedGeneration is -1,
	// so that tools which follow the kstatus convention see a resource in progress.
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status Status `json:"status,omitzero"`
}

// AnkkaServiceList is a list of services.
//
// +kubebuilder:object:root=true
type AnkkaServiceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AnkkaService `json:"items"`
}
