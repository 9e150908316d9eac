package resource

// Spec is what should run. A field is a pointer where its absence differs from its zero.
type Spec struct {
	// ProjectID names the project that the service belongs to.
	ProjectID string `json:"projectId"`
	// ServiceName is the service's name within its project.
	ServiceName string `json:"serviceName"`
	// Generation is the control plane's count of deployments and restarts. It is not
	// metadata.generation, and raising it alone replaces no pod.
	Generation int64 `json:"generation"`
	// Image is the container image to run.
	Image string `json:"image"`
	// Hosting says what kind of program the image holds.
	// +kubebuilder:default=embedded
	Hosting Hosting `json:"hosting,omitempty"`

	// Paused keeps the service's objects but runs no instance.
	Paused bool `json:"paused,omitempty"`
	// Exposed routes the service's hostname to it through the gateway.
	Exposed bool `json:"exposed,omitempty"`
	// Restarts counts requests to restart. Any change replaces the pods.
	// +kubebuilder:validation:Minimum=0
	Restarts int `json:"restarts,omitempty"`

	// Env holds the workload's variables, in order.
	Env []EnvVar `json:"env,omitempty"`
	// Labels are put on the service's objects and pods.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are put on the service's Deployment and pods.
	Annotations map[string]string `json:"annotations,omitempty"`

	// InstanceType is the name of the size, for people. Only the numbers are used.
	InstanceType string `json:"instanceType,omitempty"`
	// CPUMillis is both the request and the limit of an instance, in millicores.
	CPUMillis int `json:"cpuMillis,omitempty"`
	// MemoryMiB is both the request and the limit of an instance.
	MemoryMiB int `json:"memoryMiB,omitempty"`
	// ProcessCPUMillis sizes the container that runs beside a sidecar.
	ProcessCPUMillis int `json:"processCpuMillis,omitempty"`
	// ProcessMemoryMiB sizes the container that runs beside a sidecar.
	ProcessMemoryMiB int `json:"processMemoryMiB,omitempty"`
	// Resources sizes an instance, in place of cpuMillis and memoryMiB.
	Resources *Compute `json:"resources,omitempty"`
	// Autoscaling bounds the number of instances.
	// +optional
	Autoscaling Autoscaling `json:"autoscaling,omitzero"`
	// ProgressDeadlineSeconds is how long a rollout may make no progress. Absent means 600.
	ProgressDeadlineSeconds int `json:"progressDeadlineSeconds,omitempty"`

	// Port is where the service answers HTTP. Absent means that it serves none.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port *int `json:"port,omitempty"`
	// GRPCPort is where the service answers gRPC. Absent means that it serves none.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	GRPCPort *int `json:"grpcPort,omitempty"`
	// ProcessPort is where a web-hosted program listens. It is told so in PORT.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	ProcessPort *int `json:"processPort,omitempty"`
	// Mounts hand paths of a web-hosted service to other services of its project.
	Mounts []Mount `json:"mounts,omitempty"`
	// Callers lists the services that may call a web-hosted service.
	Callers []string `json:"callers,omitempty"`
	// CustomHostnames are further hostnames of an exposed service.
	CustomHostnames []string `json:"customHostnames,omitempty"`

	// ProvisionDatabase asks for a database in the project's cluster. Absent means true.
	ProvisionDatabase *bool `json:"provisionDatabase,omitempty"`
	// Database says who provides the database, if anyone does.
	Database DatabaseSource `json:"database,omitempty"`
	// DatabaseCluster names a database cluster to use in place of the project's own.
	DatabaseCluster string `json:"databaseCluster,omitempty"`
	// ProvisionBroker asks for an account on the installation's broker, if it has one.
	// Absent means true.
	ProvisionBroker *bool `json:"provisionBroker,omitempty"`

	// ProvisionObjectStorage asks for a bucket.
	ProvisionObjectStorage bool `json:"provisionObjectStorage,omitempty"`
	// ExposeObjectStorage lets the internet reach that bucket with signed URLs.
	ExposeObjectStorage bool `json:"exposeObjectStorage,omitempty"`
	// ObjectStorageOrigins are the browser origins that the bucket admits.
	ObjectStorageOrigins []string `json:"objectStorageOrigins,omitempty"`
	// ObjectStorageCredential asks for a key to the bucket. Absent means true.
	ObjectStorageCredential *bool `json:"objectStorageCredential,omitempty"`
	// ObjectStorageVersionAgeDays is how long replaced versions of an object are kept.
	// +kubebuilder:validation:Minimum=1
	ObjectStorageVersionAgeDays int `json:"objectStorageVersionAgeDays,omitempty"`
	// StorageCredentialGeneration counts requests for a new key to the bucket.
	StorageCredentialGeneration int `json:"storageCredentialGeneration,omitempty"`
	// ObjectStorageSettingsGeneration counts requests to set the bucket up again.
	ObjectStorageSettingsGeneration int `json:"objectStorageSettingsGeneration,omitempty"`
	// ObjectStorageMove asks for the bucket to be moved to another store.
	ObjectStorageMove *ObjectStorageMove `json:"objectStorageMove,omitempty"`
	// Buckets are the service's named buckets.
	Buckets []Bucket `json:"buckets,omitempty"`

	Additions `json:",inline"`
	// Init lists commands that run in order before the workload.
	Init []InitStep `json:"init,omitempty"`
	// Rollout paces the replacement of instances.
	Rollout *Rollout `json:"rollout,omitempty"`

	// Canary runs a second version beside this one.
	Canary *Canary `json:"canary,omitempty"`
}

// Rollout paces the replacement of instances.
type Rollout struct {
	// MaxUnavailable is how many instances may be missing meanwhile. Absent means 0.
	// +kubebuilder:validation:Minimum=0
	MaxUnavailable *int `json:"maxUnavailable,omitempty"`
	// MaxExtra is how many may run beyond the wanted number. Absent means 1.
	// +kubebuilder:validation:Minimum=0
	MaxExtra *int `json:"maxExtra,omitempty"`
	// FailureThreshold is how many failures of new instances fail the rollout. Absent means 3.
	// +kubebuilder:validation:Minimum=1
	FailureThreshold int `json:"failureThreshold,omitempty"`
}

// Hosting is the kind of program that an image holds.
//
// +kubebuilder:validation:Enum=embedded;process;wasm;web;container
type Hosting string

// The kinds of hosting.
const (
	HostingEmbedded Hosting = "embedded"
	HostingProcess  Hosting = "process"
	HostingWasm     Hosting = "wasm"
	HostingWeb      Hosting = "web"
	// HostingContainer is a plain image, which knows nothing of ankka.
	HostingContainer Hosting = "container"
)

// DatabaseSource says who provides a service's database.
//
// +kubebuilder:validation:Enum=platform;supplied;none
type DatabaseSource string

// The sources of a database.
const (
	DatabasePlatform DatabaseSource = "platform"
	DatabaseSupplied DatabaseSource = "supplied"
	DatabaseNone     DatabaseSource = "none"
)

// EnvVar is a variable, with a value, a sealed value, or the key of a Secret that holds one.
type EnvVar struct {
	Name string `json:"name"`
	// Value may be empty, which is not the same as having none.
	Value      *string `json:"value,omitempty"`
	SecretName string  `json:"secretName,omitempty"`
	SecretKey  string  `json:"secretKey,omitempty"`
	// Sealed is the value, sealed with age for the operator.
	Sealed string `json:"sealed,omitempty"`
}

// Autoscaling bounds the number of instances.
type Autoscaling struct {
	// MinInstances is the fixed count, or with scaling the lowest. Absent means 1.
	MinInstances int `json:"minInstances,omitempty"`
	// MaxInstances is the highest count that scaling may choose. Absent means 10.
	MaxInstances int `json:"maxInstances,omitempty"`
	// TargetCPUPercent is recorded but has no effect. Use scaling.cpuPercent.
	TargetCPUPercent int `json:"targetCpuPercent,omitempty"`
}

// Mount hands the requests under a path to another service.
type Mount struct {
	Path    string `json:"path"`
	Service string `json:"service"`
}

// ObjectStorageMove is a request to move a bucket to another store.
type ObjectStorageMove struct {
	Generation      int    `json:"generation,omitempty"`
	WritePauseBound string `json:"writePauseBound,omitempty"`
}

// Bucket is a named bucket, provisioned unless it is supplied.
type Bucket struct {
	Name string `json:"name"`
	// +kubebuilder:validation:Enum=private;signed;public
	Exposure string `json:"exposure,omitempty"`
	// Origins are the browser origins that a signed bucket admits.
	Origins  []string        `json:"origins,omitempty"`
	Supplied *SuppliedBucket `json:"supplied,omitempty"`
}

// SuppliedBucket locates a bucket that is managed elsewhere.
type SuppliedBucket struct {
	Endpoint string `json:"endpoint,omitempty"`
	Region   string `json:"region,omitempty"`
	Bucket   string `json:"bucket,omitempty"`
	// Credential names the Secret that holds the key.
	Credential string `json:"credential,omitempty"`
}
