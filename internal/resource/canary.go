package resource

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// LabelCanary is on a canary's pods. Its value identifies their template.
const LabelCanary = "sorsa/canary"

// Canary asks for extra pods of a new version, beside those of the spec that holds it, which
// is called the stable. To promote it, write its spec as the stable's and leave the canary out.
// To remove it, only leave it out.
type Canary struct {
	// Digest names the canary's version. The operator only repeats it in the status.
	Digest string `json:"digest"`
	// Commit is the commit that asked for the version. The operator does not read it.
	Commit string `json:"commit,omitempty"`
	// Weight is the percentage of requests that the canary should get.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	Weight int `json:"weight"`
	// Until is when the operator stops the canary unless this time is moved on, so that it does
	// not go on serving while nobody judges it. Absent means never.
	Until *metav1.Time `json:"until,omitempty"`
	// Spec is the spec that the service will have if the canary is promoted. Its projectId,
	// serviceName, paused, exposed and customHostnames are ignored in favour of the stable's.
	// +kubebuilder:validation:Schemaless
	Spec Spec `json:"spec"`
}

// CanaryState is how far a canary has come.
//
// +kubebuilder:validation:Enum=Pending;Serving;Failed;Impossible;Promoting;Removing
type CanaryState string

// The states of a canary. The first four answer a spec that has one, and the last two a spec that has none.
const (
	// CanaryPending means that the canary does not have all of its pods, or all of its weight.
	CanaryPending CanaryState = "Pending"
	// CanaryServing means that its pods are ready, and the weight that was asked for is in force.
	CanaryServing CanaryState = "Serving"
	// CanaryFailed means that its pods cannot run. It is final for one digest and generation.
	CanaryFailed CanaryState = "Failed"
	// CanaryImpossible means that the two versions cannot run side by side. It says nothing against either.
	CanaryImpossible CanaryState = "Impossible"
	// CanaryPromoting means that it keeps serving until the stable's pods have its version too.
	CanaryPromoting CanaryState = "Promoting"
	// CanaryRemoving means that it gets no more requests, and its objects are being deleted.
	CanaryRemoving CanaryState = "Removing"
)

// CanaryStatus describes a canary. An operator that can run canaries always reports one for a spec
// that has one. So a report on such a spec without it comes from an operator that cannot.
type CanaryStatus struct {
	// Digest and Generation are those of the canary that the report describes.
	Digest     string      `json:"digest,omitempty"`
	Generation int64       `json:"generation,omitempty"`
	State      CanaryState `json:"state"`
	// Detail tells a person why the canary is not serving.
	Detail string `json:"detail,omitempty"`
	// Weight is the percentage of requests that the canary gets now: the route's weight if there
	// are backends, or else its share of the ready pods.
	// +optional
	Weight int `json:"weight"`
	// +optional
	ReadyInstances int `json:"readyInstances"`
	// +optional
	DesiredInstances int `json:"desiredInstances"`
	// Pods are the canary's pods, and StablePods the stable's, oldest first.
	Pods       []PodStatus `json:"pods,omitempty"`
	StablePods []PodStatus `json:"stablePods,omitempty"`
	// Backends is present while the service's route splits requests.
	Backends *CanaryBackends `json:"backends,omitempty"`

	// Rollout is the operator's memory of pods that have yet to become ready.
	Rollout *RolloutStatus `json:"rollout,omitempty"`
	// WithdrawnAt is when the operator took the requests from pods that it has yet to delete.
	WithdrawnAt *metav1.Time `json:"withdrawnAt,omitempty"`
}

// Describes reports whether a status, which may be nil, is about a canary's version and generation.
func (s *CanaryStatus) Describes(canary *Canary) bool {
	return s != nil && s.Digest == canary.Digest && s.Generation == canary.Spec.Generation
}

// PodStatus names a pod, as the label pod does in Prometheus.
type PodStatus struct {
	Name string `json:"name"`
	// ReadySince is absent while the pod is not ready.
	ReadySince *metav1.Time `json:"readySince,omitempty"`
}

// CanaryBackends names the two Services between which a route splits requests. A gateway's metrics name them too.
type CanaryBackends struct {
	Stable string `json:"stable"`
	Canary string `json:"canary"`
	// Ports are the ports of both that the route uses.
	Ports []int `json:"ports,omitempty"`
}
