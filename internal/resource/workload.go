package resource

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"regexp"

	quantity "k8s.io/apimachinery/pkg/api/resource"
)

// The types in this file are tagged as those in additions.go are, for the same purposes.

// Port is one port of a container service.
type Port struct {
	Name       string       `json:"name" required:"true" check:"dnsLabel" doc:"The port's name in the Service."`
	Port       int          `json:"port" required:"true" min:"1" max:"65535" doc:"The port that callers use."`
	TargetPort int          `json:"targetPort,omitempty" min:"1" max:"65535" doc:"The port that the program listens on, if it is another."`
	Protocol   PortProtocol `json:"protocol,omitempty" default:"http" enum:"http,grpc,tcp,udp" doc:"What the port speaks. An exposed service is routed to its first http port and its first grpc port."`
}

// Target returns the port that the program listens on.
func (p Port) Target() int { return cmp.Or(p.TargetPort, p.Port) }

// PortProtocol is what a port speaks. Empty means HTTP.
type PortProtocol string

// The protocols.
const (
	ProtocolHTTP PortProtocol = "http"
	ProtocolGRPC PortProtocol = "grpc"
	ProtocolTCP  PortProtocol = "tcp"
	ProtocolUDP  PortProtocol = "udp"
)

// Compute is what a container requests and is limited to. What is absent is not set.
type Compute struct {
	Requests map[string]Quantity `json:"requests,omitempty" keys:"resourceName" doc:"What an instance is guaranteed, such as cpu: 100m. With limits, it takes the place of instanceType."`
	Limits   map[string]Quantity `json:"limits,omitempty" keys:"resourceName" doc:"The most that an instance may use, such as memory: 128Mi."`
}

// Quantity is an amount as Kubernetes writes it, such as 100m or 64Mi.
type Quantity string

// quantityPattern bounds the exponent, since the parser's time grows with it.
var quantityPattern = regexp.MustCompile(`^\+?[0-9.]{1,32}([eE][-+]?[0-9]{1,2}|[A-Za-z]{0,2})$`)

var errQuantity = errors.New("write an amount that is not negative, such as 100m, 2, 64Mi or 1G")

// Parse returns the amount.
func (q Quantity) Parse() (quantity.Quantity, error) {
	if !quantityPattern.MatchString(string(q)) {
		return quantity.Quantity{}, errQuantity
	}
	amount, err := quantity.ParseQuantity(string(q))
	if err != nil {
		return amount, errQuantity
	}
	return amount, nil
}

// Validate refuses what is no amount.
func (q Quantity) Validate() error {
	_, err := q.Parse()
	return err
}

// UnmarshalText respells an amount as Kubernetes does, so that 0.5 and 500m are equal.
// Like Duration's, it keeps any other text.
func (q *Quantity) UnmarshalText(text []byte) error {
	*q = Quantity(text)
	if amount, err := q.Parse(); err == nil {
		*q = Quantity(quantity.NewDecimalQuantity(*amount.AsDec(), amount.Format).String())
	}
	return nil
}

// Probe is a check on an instance. With no path, grpc or command, it opens a TCP connection.
type Probe struct {
	Path             string            `json:"path,omitempty" check:"urlPath" doc:"The path to GET. With no path, grpc or command, the probe opens a TCP connection."`
	Port             int               `json:"port,omitempty" min:"1" max:"65535" doc:"The container's port to probe. Without it, the port that the image serves on."`
	HTTPS            bool              `json:"https,omitempty" doc:"Whether the GET uses TLS. The certificate is not checked."`
	Headers          map[string]string `json:"headers,omitempty" keys:"headerName" check:"headerValue" doc:"Headers of the GET."`
	GRPC             bool              `json:"grpc,omitempty" doc:"Whether to call the gRPC health service."`
	GRPCService      string            `json:"grpcService,omitempty" doc:"The service to name in that call."`
	Command          []string          `json:"command,omitempty" doc:"A program to run in the container, and its arguments."`
	InitialDelay     Duration          `json:"initialDelay,omitempty" doc:"How long after the start the first check is made."`
	Period           Duration          `json:"period,omitempty" doc:"The time between checks. Without it 10s, or 5s for the readiness of ankka's hostings."`
	Timeout          Duration          `json:"timeout,omitempty" doc:"How long one check may take. Without it, 1s."`
	FailureThreshold int               `json:"failureThreshold,omitempty" min:"1" doc:"How many checks in a row must fail. Without it, 3."`
	SuccessThreshold int               `json:"successThreshold,omitempty" min:"1" doc:"How many checks in a row must pass. Without it, 1; only readiness may have more."`
}

// Security limits what a service's containers may do.
type Security struct {
	Restricted   bool     `json:"restricted,omitempty" doc:"Whether every container meets Pod Security's restricted level."`
	User         *int     `json:"user,omitempty" doc:"The user, group and fsGroup to run as."`
	ReadOnly     bool     `json:"readOnly,omitempty" doc:"Whether the root file system is read-only."`
	Capabilities []string `json:"capabilities,omitempty" check:"capability" doc:"Linux capabilities to add, such as NET_BIND_SERVICE."`
}

// File is what is mounted at one path. It has one of Content, Binary, Sealed, Secret and Scratch.
type File struct {
	// From is only in descriptors: the resolver replaces it by Content or Binary.
	From       string  `json:"-" name:"from" check:"sourcePath" doc:"A file of the repository under files/, such as files/app.yaml, whose content is mounted."`
	Content    *string `json:"content,omitempty" doc:"The file's text."`
	Binary     string  `json:"binary,omitempty" check:"base64" doc:"The file's bytes, in base64."`
	Sealed     string  `json:"sealed,omitempty" check:"sealed" doc:"The file's content, sealed with age for the operator."`
	Secret     string  `json:"secret,omitempty" check:"ownSecret" doc:"A Secret to mount as a folder, with a file for each key."`
	Key        string  `json:"key,omitempty" check:"secretKey" doc:"With secret: the one key to mount, as a file."`
	Scratch    bool    `json:"scratch,omitempty" doc:"An empty, writable folder that lasts as long as the pod."`
	Executable bool    `json:"executable,omitempty" doc:"With from, content or binary: whether the file can be run."`
}

// Bytes returns the file's Content or Binary, if it has one that can be read.
func (f File) Bytes() (data []byte, ok bool) {
	if f.Content != nil {
		return []byte(*f.Content), true
	}
	data, err := base64.StdEncoding.DecodeString(f.Binary)
	return data, f.Binary != "" && err == nil
}

// EnvSource gives a variable for each key of a Secret or of a ConfigMap.
type EnvSource struct {
	Secret    string `json:"secret,omitempty" check:"ownSecret" doc:"The Secret's name."`
	ConfigMap string `json:"configMap,omitempty" check:"secretName" doc:"In place of secret, the name of a ConfigMap that is managed elsewhere."`
	Prefix    string `json:"prefix,omitempty" check:"variableName" doc:"Text to put before each name."`
}

// ServiceAccount adds to the account that a service's pods run as.
type ServiceAccount struct {
	Annotations map[string]string `json:"annotations,omitempty" keys:"qualifiedName" doc:"Annotations, such as the one that gives a cloud role."`
}

// Cron says when a scheduled service runs. A run never overlaps the one before.
type Cron struct {
	Cron     string   `json:"cron" check:"cron" doc:"When to run, as Kubernetes' CronJob takes it, such as 0 3 * * *."`
	Timezone string   `json:"timezone,omitempty" default:"UTC" check:"timezone" doc:"An IANA time zone, such as Europe/Helsinki."`
	Retries  int      `json:"retries,omitempty" doc:"How many further pods follow a failed one in the same run."`
	Timeout  Duration `json:"timeout,omitempty" doc:"How long one run may take, with its retries."`
}

// PodPatch is a strategic merge patch of a pod template. It holds compact JSON with sorted
// keys, so that equal patches are equal strings, and is an object in JSON.
type PodPatch string

// MarshalJSON writes the object.
func (p PodPatch) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(p, "null")), nil }

// UnmarshalJSON reads an object, in any order of keys. An empty one is no patch.
func (p *PodPatch) UnmarshalJSON(data []byte) error {
	var object map[string]any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&object); err != nil || len(object) == 0 {
		*p = ""
		return err
	}
	sorted, err := json.Marshal(object)
	*p = PodPatch(sorted)
	return err
}
