package manifest

import (
	"reflect"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Release is a service's release block after layering. The zero value asks for nothing.
type Release struct {
	// Needs is sorted, and never holds the service itself. A need may be absent from the
	// environment (not enabled there, or deleted), and then holds nothing up.
	Needs []Key `json:"needs,omitempty"`
	// Bake is the service's own. Policy.BakeOf gives the one that holds.
	Bake resource.Duration `json:"bake,omitempty"`
	// Canary has every default filled in.
	Canary *Canary `json:"canary,omitempty"`
}

// IsZero reports whether the block asks for nothing.
func (r Release) IsZero() bool { return len(r.Needs) == 0 && r.Bake == "" && r.Canary == nil }

// Equal reports whether two blocks are the same.
func (r Release) Equal(other Release) bool { return reflect.DeepEqual(r, other) }

// Canary says how a new version is tried beside the stable one. It has either Gateway, or Requests and Errors.
type Canary struct {
	Requests     string            `json:"requests,omitempty" check:"selector" doc:"A Prometheus selector for the counter of all requests, such as http_requests_total. Its series need the labels namespace and pod."`
	Errors       string            `json:"errors,omitempty" check:"selector" doc:"A selector for the counter of failed requests, such as http_requests_total{code=~\"5..\"}."`
	Gateway      string            `json:"gateway,omitempty" enum:"traefik" doc:"Judge by this gateway's metrics, in place of requests and errors. The service must be exposed."`
	Latency      *Latency          `json:"latency,omitempty" doc:"Also compare the share of slow requests."`
	Steps        []int             `json:"steps" min:"1" max:"99" doc:"The canary's share of the traffic at each step, in percent, each above the one before. Without it, 10, 25 and 50. An empty list turns the canary off."`
	Interval     resource.Duration `json:"interval" default:"30s" doc:"The time between two readings of the metrics."`
	Warmup       resource.Duration `json:"warmup" default:"60s" doc:"How long a new pod's errors do not count against it, unless most of its requests fail."`
	RequireProof bool              `json:"requireProof,omitempty" doc:"Whether a canary with too little traffic to judge fails. Otherwise it is released as unproven."`
}

// Latency says which requests are slow.
type Latency struct {
	// Histogram is empty for a canary that has Gateway.
	Histogram string  `json:"histogram,omitempty" check:"histogram" doc:"A selector for the histogram of durations, without _bucket, such as http_request_duration_seconds. Not with gateway."`
	Over      float64 `json:"over" doc:"The bound above which a request is slow, in the histogram's unit. It must be one of the histogram's buckets."`
}

// GatewayTraefik is the one value of Canary.Gateway.
const GatewayTraefik = "traefik"

// DefaultCanarySteps returns the steps of a canary that names none.
func DefaultCanarySteps() []int { return []int{10, 25, 50} }

// Upstream is a service's version, at the same commit, in the environment that Policy.After names. One field is set.
type Upstream struct {
	Digest string `json:"digest,omitempty"`
	// Absent says that the service does not run there.
	Absent bool `json:"absent,omitempty"`
	// Faulty says that a bad file keeps its version there from being known.
	Faulty bool `json:"faulty,omitempty"`
}

// Version returns the digest, or "" if the service has no known version upstream. Its receiver may be nil.
func (u *Upstream) Version() string {
	if u == nil {
		return ""
	}
	return u.Digest
}

var releaseShape = shape.For[Release]()

// ReleaseFields lists what the service's release block and urgent have a value for.
func (m *Manifest) ReleaseFields() []Field {
	fields := appendFields(nil, "release.", releaseShape, reflect.ValueOf(m.Release))
	if m.Urgent != "" {
		fields = append(fields, Field{"urgent", ShowText(m.Urgent)})
	}
	return fields
}

// DiffRelease is Diff for the release block and urgent.
func DiffRelease(before, after *Manifest) []FieldChange {
	return diffFields(before.ReleaseFields(), after.ReleaseFields())
}
