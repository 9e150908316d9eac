package manifest

import (
	"bytes"
	"encoding/json"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
)

// Service is a descriptor's service block after layering, with every default filled in.
// A default in these tags can never change: digests leave defaults out.
type Service struct {
	Image       string            `json:"image" doc:"The container image to run."`
	Runtime     string            `json:"runtime,omitempty" doc:"The ankka version that the image was built with, such as 0.14.0."`
	Hosting     string            `json:"hosting" default:"embedded" enum:"embedded,process,wasm,web" doc:"How the image is run."`
	Protocol    string            `json:"protocol,omitempty" doc:"The protocol version that a process or wasm service speaks, such as 1.22."`
	Env         []EnvVar          `json:"env,omitempty" doc:"Environment variables. Layers merge them by name."`
	Labels      map[string]string `json:"labels,omitempty" doc:"Labels for the workload and its pods."`
	Annotations map[string]string `json:"annotations,omitempty" doc:"Annotations for the workload and its pods."`
	HTTP        bool              `json:"http" default:"true" doc:"Whether the service serves HTTP."`
	Port        int               `json:"port" default:"9000" min:"1" max:"65535" doc:"The HTTP port."`
	Resources   Resources         `json:"resources" doc:"The size and number of instances."`

	Database    string   `json:"database,omitempty" enum:"none" doc:"none, for a service that needs no database."`
	GRPC        bool     `json:"grpc,omitempty" doc:"Whether the service serves gRPC."`
	GRPCPort    int      `json:"grpcPort" default:"9090" min:"1" max:"65535" doc:"The gRPC port."`
	Mounts      []Mount  `json:"mounts,omitempty" doc:"Paths that a web service passes on to other services."`
	Callers     []string `json:"callers,omitempty" doc:"Who may call a web service: service, project/service or *."`
	ProcessPort int      `json:"processPort" default:"8080" min:"1" max:"65535" doc:"The port that a web service's program listens on."`

	ProvisionObjectStorage      bool     `json:"provisionObjectStorage,omitempty" doc:"Whether the platform gives the service a bucket."`
	ExposeObjectStorage         bool     `json:"exposeObjectStorage,omitempty" doc:"Whether the bucket can be reached from the internet."`
	ObjectStorageOrigins        []string `json:"objectStorageOrigins,omitempty" doc:"The browser origins that the bucket admits."`
	ObjectStorageCredential     bool     `json:"objectStorageCredential" default:"true" doc:"Whether the service is given a key to its bucket."`
	ObjectStorageVersionAgeDays int      `json:"objectStorageVersionAgeDays,omitempty" min:"1" doc:"How many days an object's old versions are kept."`
	Buckets                     []Bucket `json:"buckets,omitempty" doc:"Named buckets."`

	ImagePullSecret string     `json:"imagePullSecret,omitempty" doc:"The Secret that holds the registry's credentials."`
	Readiness       *Readiness `json:"readiness,omitempty" doc:"A readiness probe in place of ankka's own."`
	Init            []InitStep `json:"init,omitempty" doc:"Steps that run in order before the workload, in the service's image."`
	Rollout         Rollout    `json:"rollout" doc:"How a new version replaces the old."`
	Scaling         *Scaling   `json:"scaling,omitempty" doc:"What moves the number of instances between minInstances and maxInstances."`
}

// The values of Service.Hosting.
const (
	HostingEmbedded = "embedded"
	HostingProcess  = "process"
	HostingWasm     = "wasm"
	HostingWeb      = "web"
)

// DatabaseNone is the one value that Service.Database may be given.
const DatabaseNone = "none"

// ServiceShape describes Service.
var ServiceShape = shape.For[Service]()

var defaultService = ServiceShape.New().Interface().(Service)

// DefaultService returns the service of a descriptor that sets nothing, not even an image.
func DefaultService() Service { return defaultService }

// UnmarshalJSON gives absent fields their defaults, so that a service stored
// before a field existed keeps its meaning and its digest.
func (s *Service) UnmarshalJSON(data []byte) error {
	type plain Service
	*s = DefaultService()
	return json.Unmarshal(data, (*plain)(s))
}

// EnvVar is an environment variable. Without SecretKeyRef it has Value, which may be empty.
type EnvVar struct {
	Name         string        `json:"name" required:"true" doc:"The variable's name."`
	Value        string        `json:"value,omitempty" unless:"SecretKeyRef" doc:"A literal value. $(NAME) cites another variable."`
	SecretKeyRef *SecretKeyRef `json:"secretKeyRef,omitempty" doc:"The key of a Secret that holds the value."`
}

// MarshalJSON spells out an empty value, as a descriptor must.
func (v EnvVar) MarshalJSON() ([]byte, error) {
	written := struct {
		Name         string        `json:"name"`
		Value        *string       `json:"value,omitempty"`
		SecretKeyRef *SecretKeyRef `json:"secretKeyRef,omitempty"`
	}{Name: v.Name, SecretKeyRef: v.SecretKeyRef}
	if v.SecretKeyRef == nil {
		written.Value = &v.Value
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // that is for the caller's encoder to decide
	err := encoder.Encode(written)
	return out.Bytes(), err
}

// SecretKeyRef names one key of a Secret in the project's namespace.
type SecretKeyRef struct {
	Name string `json:"name" required:"true" doc:"The Secret's name."`
	Key  string `json:"key" required:"true" doc:"The key in the Secret."`
}

// Resources is the size and number of a service's instances.
type Resources struct {
	InstanceType string      `json:"instanceType" default:"small" enum:"small,medium,large" doc:"The size of an instance."`
	Autoscaling  Autoscaling `json:"autoscaling" doc:"The number of instances."`
	Process      *Size       `json:"process,omitempty" doc:"The size of the program's own container, where it runs beside ankka's."`
}

// Autoscaling bounds the number of instances. Without Scaling, MinInstances is a fixed count.
type Autoscaling struct {
	MinInstances     int `json:"minInstances" default:"1" min:"1" doc:"The number of instances; with scaling, the fewest."`
	MaxInstances     int `json:"maxInstances" default:"10" min:"1" doc:"The most instances that scaling may start."`
	TargetCPUPercent int `json:"targetCpuPercent" default:"80" min:"1" max:"100" doc:"Recorded, with no effect: see scaling.cpuPercent."`
}

// Size is a container's CPU and memory.
type Size struct {
	CPU    Millicores `json:"cpu" doc:"Cores, such as 0.5 or 500m; at most 8."`
	Memory Mebibytes  `json:"memory" doc:"Memory in Ki, Mi, Gi or Ti; at most 16Gi."`
}

// Mount passes the requests under a path to another service of the project.
type Mount struct {
	Path    string `json:"path" required:"true" doc:"The path, such as /api/cart."`
	Service string `json:"service" required:"true" doc:"The service that answers under it."`
}

// Bucket is a named bucket.
type Bucket struct {
	Name     string          `json:"name" required:"true" doc:"The name by which the service knows the bucket."`
	Exposure string          `json:"exposure" default:"private" enum:"private,signed,public" doc:"Who can reach the bucket."`
	Origins  []string        `json:"origins,omitempty" doc:"The browser origins that a signed bucket admits."`
	Supplied *SuppliedBucket `json:"supplied,omitempty" doc:"An existing bucket, in place of one that the platform makes."`
}

// SuppliedBucket is a bucket that exists outside the platform.
type SuppliedBucket struct {
	Endpoint   string `json:"endpoint" required:"true" doc:"The object store's URL."`
	Region     string `json:"region" required:"true" doc:"The bucket's region."`
	Bucket     string `json:"bucket" required:"true" doc:"The bucket's name in the store."`
	Credential string `json:"credential" required:"true" doc:"The name of the secret that holds its key."`
}
