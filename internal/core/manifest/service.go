package manifest

import (
	"bytes"
	"encoding/json"
	"reflect"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Service is a descriptor's service block after layering, with every default filled in.
// A default in these tags can never change: digests leave defaults out.
type Service struct {
	Image       string            `json:"image" check:"image" doc:"The container image to run. Required, from the descriptor or a layer."`
	Runtime     string            `json:"runtime,omitempty" check:"version" doc:"The ankka version that the image was built with, such as 0.14.0. It runs on the same major, and the same or the next minor, of platform.version."`
	Hosting     string            `json:"hosting" default:"embedded" enum:"embedded,process,wasm,web,container" doc:"How the image is run: container for a plain image, or one of ankka's ways. wasm and web always serve HTTP."`
	Protocol    string            `json:"protocol,omitempty" check:"protocol" doc:"The protocol that a process or wasm service speaks, such as 1.22; required for those, and refused otherwise. It runs if platform.protocol has the same major and is no earlier."`
	Env         []EnvVar          `json:"env,omitempty" doc:"Environment variables. Layers merge them by name. The platform's own variables and Secrets are refused."`
	Labels      map[string]string `json:"labels,omitempty" keys:"qualifiedName" check:"labelValue" doc:"Labels for the workload and its pods."`
	Annotations map[string]string `json:"annotations,omitempty" keys:"qualifiedName" doc:"Annotations for the workload and its pods."`
	HTTP        bool              `json:"http" default:"true" doc:"Whether the service serves HTTP on port. A container service with no port at all says false."`
	Port        int               `json:"port" default:"9000" min:"1" max:"65535" doc:"The HTTP port."`
	Resources   Resources         `json:"resources" doc:"The size and number of instances."`

	Database    string   `json:"database,omitempty" enum:"none,platform" doc:"Whether the platform makes the service a database. Without it, embedded, process and wasm services get one. To supply your own instead, set ANKKA_DB_* variables."`
	GRPC        bool     `json:"grpc,omitempty" doc:"Whether the service serves gRPC. Needs embedded hosting, a name of up to 52 characters, and a runtime of 0.10.0 or later."`
	GRPCPort    int      `json:"grpcPort" default:"9090" min:"1" max:"65535" doc:"The gRPC port."`
	Mounts      []Mount  `json:"mounts,omitempty" doc:"Paths that a web service passes on to other services. None may be inside another."`
	Callers     []string `json:"callers,omitempty" check:"caller" doc:"Who may call a web service: service, project/service or *."`
	ProcessPort int      `json:"processPort" default:"8080" min:"1" max:"65535" doc:"The port that a web service's program listens on; not the same as port. A web service has no runtime, PORT, ANKKA_SERVICES_URL or ANKKA_DB_*."`

	ProvisionObjectStorage      bool     `json:"provisionObjectStorage,omitempty" doc:"Whether the platform gives the service a bucket. Not with ANKKA_S3_* variables. The next four fields need it."`
	ExposeObjectStorage         bool     `json:"exposeObjectStorage,omitempty" doc:"Whether the bucket can be reached from the internet."`
	ObjectStorageOrigins        []string `json:"objectStorageOrigins,omitempty" check:"origin" doc:"The browser origins that the bucket admits: * or http(s)://host[:port]."`
	ObjectStorageCredential     bool     `json:"objectStorageCredential" default:"true" doc:"Whether the service is given a key to its bucket."`
	ObjectStorageVersionAgeDays int      `json:"objectStorageVersionAgeDays,omitempty" min:"1" doc:"How many days an object's old versions are kept."`
	Buckets                     []Bucket `json:"buckets,omitempty" doc:"Named buckets."`

	resource.Additions
	Init    []InitStep `json:"init,omitempty" doc:"Steps that run in order before the workload."`
	Rollout Rollout    `json:"rollout" doc:"How a new version replaces the old."`
}

// The values of Service.Hosting.
const (
	HostingEmbedded  = "embedded"
	HostingProcess   = "process"
	HostingWasm      = "wasm"
	HostingWeb       = "web"
	HostingContainer = "container"
)

// The values that Service.Database may be given.
const (
	DatabaseNone     = "none"
	DatabasePlatform = "platform"
)

// ServiceShape describes Service.
var ServiceShape = shape.For[Service]()

var defaultService = ServiceShape.New().Interface().(Service)

// DefaultService returns the service of a descriptor that sets nothing, not even an image.
func DefaultService() Service { return defaultService }

// DefaultContainer is DefaultService for container hosting, which has no size unless it asks for one.
func DefaultContainer() Service {
	s := defaultService
	s.Hosting, s.Resources.InstanceType = HostingContainer, ""
	return s
}

// containerShape is ServiceShape with the defaults of DefaultContainer, hosting apart.
var containerShape = func() *shape.Shape {
	s := shape.For[Service]()
	s.Field("resources").Field("instanceType").Default = reflect.ValueOf("")
	return s
}()

func (s *Service) shape() *shape.Shape {
	if s.Hosting == HostingContainer {
		return containerShape
	}
	return ServiceShape
}

// AppendJSON appends the service as a descriptor would write it, with no defaults.
func (s *Service) AppendJSON(out []byte) []byte {
	return s.shape().AppendJSON(out, reflect.ValueOf(s).Elem())
}

// FillDefaults gives a default to each text that is empty, and drops a scaling that asks for nothing.
// It writes through the service's pointers and lists, which must be its own.
func (s *Service) FillDefaults() {
	if s.Scaling != nil && s.Scaling.Stabilization == nil {
		s.Scaling.Stabilization = &resource.Stabilization{}
	}
	s.shape().FillText(reflect.ValueOf(s))
	if !s.UsesScaling() {
		s.Scaling = nil
	}
}

// UnmarshalJSON gives absent fields their defaults, so that a service stored
// before a field existed keeps its meaning and its digest.
func (s *Service) UnmarshalJSON(data []byte) error {
	type plain Service
	*s = DefaultService()
	s.Resources.InstanceType = ""
	err := json.Unmarshal(data, (*plain)(s))
	if s.Resources.InstanceType == "" && s.Hosting != HostingContainer {
		s.Resources.InstanceType = defaultService.Resources.InstanceType
	}
	return err
}

// EnvVar is an environment variable. Without SecretKeyRef or Sealed it has Value, which may be empty.
type EnvVar struct {
	Name         string        `json:"name" required:"true" check:"variableName" doc:"The variable's name."`
	Value        string        `json:"value,omitempty" unless:"SecretKeyRef,Sealed" check:"variableValue" doc:"A literal value. $(NAME) cites another variable, in any order but a cycle."`
	SecretKeyRef *SecretKeyRef `json:"secretKeyRef,omitempty" doc:"The key of a Secret that holds the value."`
	Sealed       string        `json:"sealed,omitempty" check:"sealed" doc:"The value, sealed with age for the operator, as sorsa services set-secret writes it."`
}

// MarshalJSON spells out an empty value, as a descriptor must.
func (v EnvVar) MarshalJSON() ([]byte, error) {
	written := struct {
		Name         string        `json:"name"`
		Value        *string       `json:"value,omitempty"`
		SecretKeyRef *SecretKeyRef `json:"secretKeyRef,omitempty"`
		Sealed       string        `json:"sealed,omitempty"`
	}{Name: v.Name, SecretKeyRef: v.SecretKeyRef, Sealed: v.Sealed}
	if v.SecretKeyRef == nil && v.Sealed == "" {
		written.Value = &v.Value
	}
	return marshalUnescaped(written)
}

// marshalUnescaped is json.Marshal for a MarshalJSON method: the caller's encoder decides whether to escape HTML.
func marshalUnescaped[T any](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return out.Bytes(), err
}

// SecretKeyRef names one key of a Secret in the project's namespace.
type SecretKeyRef struct {
	Name string `json:"name" required:"true" check:"ownSecret" doc:"The Secret's name."`
	Key  string `json:"key" required:"true" check:"secretKey" doc:"The key in the Secret."`
}

// Resources is the size and number of a service's instances.
type Resources struct {
	InstanceType string      `json:"instanceType" default:"small" enum:"small,medium,large" doc:"The size of an instance: small is 500m and 512Mi, medium 1000m and 1024Mi, large 2000m and 2048Mi. A container service has no size unless it is written."`
	Autoscaling  Autoscaling `json:"autoscaling" doc:"The number of instances."`
	Process      *Size       `json:"process,omitempty" doc:"The size of the program's own container, where it runs beside ankka's. It needs both cpu and memory."`
	resource.Compute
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
	Path    string `json:"path" required:"true" check:"mountPath" doc:"The path, such as /api/cart."`
	Service string `json:"service" required:"true" check:"serviceName" doc:"The service that answers under it."`
}

// Bucket is a named bucket.
type Bucket struct {
	Name     string          `json:"name" required:"true" check:"bucketName" doc:"The name by which the service knows the bucket."`
	Exposure string          `json:"exposure" default:"private" enum:"private,signed,public" doc:"Who can reach the bucket."`
	Origins  []string        `json:"origins,omitempty" check:"origin" doc:"The browser origins that a signed bucket admits."`
	Supplied *SuppliedBucket `json:"supplied,omitempty" doc:"An existing bucket, in place of one that the platform makes. Not with exposure."`
}

// SuppliedBucket is a bucket that exists outside the platform.
type SuppliedBucket struct {
	Endpoint   string `json:"endpoint" required:"true" check:"endpoint" doc:"The object store's URL."`
	Region     string `json:"region" required:"true" doc:"The bucket's region."`
	Bucket     string `json:"bucket" required:"true" doc:"The bucket's name in the store."`
	Credential string `json:"credential" required:"true" doc:"The name of the secret that holds its key."`
}
