package resource

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Status is an operator's report on a service.
type Status struct {
	// Generation is the spec.generation that the report describes.
	Generation int64 `json:"generation,omitempty"`
	// ObservedGeneration is the metadata.generation that the report describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Lifecycle sums the report up. It is absent until an operator has reported.
	Lifecycle Lifecycle `json:"lifecycle,omitempty"`
	// +optional
	ReadyInstances int `json:"readyInstances"`
	// +optional
	DesiredInstances int `json:"desiredInstances"`
	// Detail tells a person why the service is not ready.
	Detail string `json:"detail,omitempty"`
	// LastTransitionTime is when the lifecycle last changed, in RFC 3339 form.
	LastTransitionTime string `json:"lastTransitionTime,omitempty"`
	// Route is the gateway's answer for an exposed service: accepted, pending, or
	// "rejected: " and the reason.
	Route string `json:"route,omitempty"`
	// RouteHostnames are the hostnames that the route has: the one under the base
	// domain first, then the custom ones.
	RouteHostnames []string `json:"routeHostnames,omitempty"`
	// Hostnames says whether each custom hostname of an exposed service is served.
	Hostnames []HostnameStatus `json:"hostnames,omitempty"`
	Database  *DatabaseStatus  `json:"database,omitempty"`

	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Init shows how far the init steps of the wanted version have come.
	Init []InitStepStatus `json:"init,omitempty"`
	// Rollout is the operator's memory of the wanted version's rollout.
	Rollout *RolloutStatus `json:"rollout,omitempty"`
	// RanOnce identifies the last 100 versions whose init steps with once have succeeded, so
	// that going back to one does not run them again.
	RanOnce []string `json:"ranOnce,omitempty"`
	// Schedule is present for a service that runs on a schedule.
	Schedule *ScheduleStatus `json:"schedule,omitempty"`
	// Canary is present while the spec has a canary, and until all that ran it is deleted.
	Canary *CanaryStatus `json:"canary,omitempty"`
	// SizeHeldUntil is when the autoscaler may remove instances again, after a canary.
	SizeHeldUntil *metav1.Time `json:"sizeHeldUntil,omitempty"`

	// Broker is reported only by ankka's operator.
	Broker *BrokerStatus `json:"broker,omitempty"`
	// ObjectStorage is reported only by ankka's operator.
	ObjectStorage *ObjectStorageStatus `json:"objectStorage,omitempty"`
	// Grants is reported only by ankka's operator.
	Grants string `json:"grants,omitempty"`
	// InstallationModels is reported only by ankka's operator.
	InstallationModels *InstallationModelsStatus `json:"installationModels,omitempty"`
}

// Reported tells whether any operator has reported. The API server's default makes a
// status present before that.
func (s *Status) Reported() bool { return s.Lifecycle != "" }

// Lifecycle is a service's state in one word.
//
// +kubebuilder:validation:Enum=NotDeployed;UpdateInProgress;Ready;PartiallyReady;Unavailable;Paused;Failed
type Lifecycle string

// The lifecycles that an operator reports.
const (
	LifecycleNotDeployed      Lifecycle = "NotDeployed"
	LifecycleUpdateInProgress Lifecycle = "UpdateInProgress"
	LifecycleReady            Lifecycle = "Ready"
	LifecyclePartiallyReady   Lifecycle = "PartiallyReady"
	LifecycleUnavailable      Lifecycle = "Unavailable"
	LifecyclePaused           Lifecycle = "Paused"
	LifecycleFailed           Lifecycle = "Failed"
)

// The values of Status.Route. RouteRejected is followed by the reason.
const (
	RouteAccepted = "accepted"
	RoutePending  = "pending"
	RouteRejected = "rejected: "
)

// The types of condition. The last three are present only where they apply.
const (
	ConditionReady         = "Ready"
	ConditionReconciling   = "Reconciling"
	ConditionStalled       = "Stalled"
	ConditionDatabaseReady = "DatabaseReady"
	ConditionRouteAccepted = "RouteAccepted"
	ConditionInitialized   = "Initialized"
)

// Phase is how far the provisioning of a database, a broker account or a bucket has come.
//
// +kubebuilder:validation:Enum=Supplied;Waiting;Provisioned;Recovered;Failed
type Phase string

// The phases of provisioning.
const (
	PhaseSupplied    Phase = "Supplied"
	PhaseWaiting     Phase = "Waiting"
	PhaseProvisioned Phase = "Provisioned"
	PhaseRecovered   Phase = "Recovered"
	PhaseFailed      Phase = "Failed"
)

// DatabaseStatus describes a service's database.
type DatabaseStatus struct {
	Phase   Phase  `json:"phase,omitempty"`
	Name    string `json:"name,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	// Recovered means that an earlier service of this name left the database behind.
	Recovered bool   `json:"recovered,omitempty"`
	Detail    string `json:"detail,omitempty"`
}

// RolloutStatus tells a version that has yet to work from one that has stopped working.
type RolloutStatus struct {
	// Template identifies the pod template, as the pods' annotation sorsa/template does.
	Template string `json:"template"`
	// StartedAt is when the operator began on this template, or on this generation of it.
	StartedAt metav1.Time `json:"startedAt"`
	// StuckSince is when a new pod was first seen unable to start a container, while one still is.
	StuckSince *metav1.Time `json:"stuckSince,omitempty"`
	// Complete means that every instance has been ready with this template.
	Complete bool `json:"complete,omitempty"`
}

// ScheduleStatus describes the runs of a scheduled service.
type ScheduleStatus struct {
	// LastRun is absent until a run has begun.
	LastRun *RunStatus `json:"lastRun,omitempty"`
	// LastSuccessAt is when a run last succeeded.
	LastSuccessAt *metav1.Time `json:"lastSuccessAt,omitempty"`
}

// RunStatus describes one run of a scheduled service.
type RunStatus struct {
	// Job names the run's Job.
	Job        string       `json:"job"`
	State      RunState     `json:"state"`
	StartedAt  metav1.Time  `json:"startedAt"`
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
	// Detail says why the run failed, or why it cannot start.
	Detail string `json:"detail,omitempty"`
}

// RunState is how far a run has come.
//
// +kubebuilder:validation:Enum=running;succeeded;failed
type RunState string

// The states of a run.
const (
	RunRunning   RunState = "running"
	RunSucceeded RunState = "succeeded"
	RunFailed    RunState = "failed"
)

// StepState is how far an init step has come.
//
// +kubebuilder:validation:Enum=pending;running;complete;failed
type StepState string

// The states of an init step.
const (
	StepPending  StepState = "pending"
	StepRunning  StepState = "running"
	StepComplete StepState = "complete"
	StepFailed   StepState = "failed"
)

// InitStepStatus describes one init step.
type InitStepStatus struct {
	Name  string    `json:"name"`
	State StepState `json:"state"`
	// Detail says how a failed step ended, with its last output.
	Detail string `json:"detail,omitempty"`
}

// BrokerStatus describes a service's account on the broker.
type BrokerStatus struct {
	Phase     Phase  `json:"phase,omitempty"`
	Recovered bool   `json:"recovered,omitempty"`
	Detail    string `json:"detail,omitempty"`
}

// ObjectStorageStatus describes a service's bucket.
type ObjectStorageStatus struct {
	Phase                Phase       `json:"phase,omitempty"`
	Bucket               string      `json:"bucket,omitempty"`
	PublicAddress        string      `json:"publicAddress,omitempty"`
	Recovered            bool        `json:"recovered,omitempty"`
	Detail               string      `json:"detail,omitempty"`
	Store                string      `json:"store,omitempty"`
	Location             string      `json:"location,omitempty"`
	SoftDeleteDays       int         `json:"softDeleteDays,omitempty"`
	CredentialGeneration int         `json:"credentialGeneration,omitempty"`
	Move                 *MoveStatus `json:"move,omitempty"`
}

// MoveStatus describes a bucket's move to another store.
type MoveStatus struct {
	Generation int `json:"generation,omitempty"`
	// +kubebuilder:validation:Enum=Requested;Copying;Pausing;Verifying;Switched;Failed
	State          string `json:"state,omitempty"`
	StartedAt      string `json:"startedAt,omitempty"`
	PauseStartedAt string `json:"pauseStartedAt,omitempty"`
	PauseBound     string `json:"pauseBound,omitempty"`
	Counted        int    `json:"counted,omitempty"`
	Copied         int    `json:"copied,omitempty"`
	Verified       int    `json:"verified,omitempty"`
	FailedObject   string `json:"failedObject,omitempty"`
	Detail         string `json:"detail,omitempty"`
}

// The values of HostnameStatus.State.
const (
	HostnamePending  = "pending"
	HostnameServing  = "serving"
	HostnameRejected = "rejected"
)

// HostnameStatus describes one custom hostname.
type HostnameStatus struct {
	Hostname string `json:"hostname,omitempty"`
	// +kubebuilder:validation:Enum=pending;serving;rejected
	State  string `json:"state,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// InstallationModelsStatus describes the installation's models that a service uses.
type InstallationModelsStatus struct {
	// +kubebuilder:validation:Enum=Ready;Waiting;Failed
	Phase  string        `json:"phase,omitempty"`
	Models []ModelStatus `json:"models,omitempty"`
	Detail string        `json:"detail,omitempty"`
}

// ModelStatus identifies one served model.
type ModelStatus struct {
	Name   string `json:"name,omitempty"`
	Digest string `json:"digest,omitempty"`
}
