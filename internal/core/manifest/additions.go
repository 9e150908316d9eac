package manifest

import (
	"reflect"
	"time"
)

// Readiness replaces ankka's own probe. With no path it opens a TCP connection.
type Readiness struct {
	Path string `json:"path,omitempty" doc:"The path to GET. Without it, the probe opens a TCP connection."`
	// Port is always set: the resolver gives an absent one the port that the image serves on.
	Port int `json:"port" min:"1" max:"65535" doc:"The port to probe. Without it, the port that the image serves on."`
}

// InitStep is a command that must succeed before the workload starts.
type InitStep struct {
	Name    string   `json:"name" required:"true" doc:"The step's name in status."`
	Command []string `json:"command" required:"true" doc:"The program and its arguments. No shell is involved."`
	Timeout Duration `json:"timeout,omitempty" doc:"How long one attempt may take. Without it, only the rollout's deadline limits the step."`
	Retries int      `json:"retries" max:"100" doc:"How many further attempts follow a failed one."`
}

// Rollout says how a new version replaces the old.
type Rollout struct {
	MaxUnavailable   int      `json:"maxUnavailable" doc:"How many instances may be down during a rollout."`
	MaxExtra         int      `json:"maxExtra" default:"1" doc:"How many instances beyond the wanted number may run during a rollout."`
	FailureThreshold int      `json:"failureThreshold" default:"3" min:"1" doc:"How many failures of the new pods fail the rollout."`
	Deadline         Duration `json:"deadline" default:"10m" doc:"How long a rollout may make no progress."`
	// AutoRollback has a default that depends on Init: read it with Service.AutoRollback.
	AutoRollback *bool `json:"autoRollback,omitempty" doc:"Whether a failed version gives way to the last that was ready. On unless the service has init steps."`
}

// Scaling moves the number of instances between its bounds. The signal that asks for most wins.
type Scaling struct {
	CPUPercent    int           `json:"cpuPercent,omitempty" min:"1" max:"100" doc:"The average use of CPU to aim for."`
	MemoryPercent int           `json:"memoryPercent,omitempty" min:"1" max:"100" doc:"The average use of memory to aim for."`
	Metrics       []Metric      `json:"metrics,omitempty" doc:"Metrics that each instance reports."`
	Queues        []Queue       `json:"queues,omitempty" doc:"Queues whose depth the instances share."`
	Schedules     []Schedule    `json:"schedules,omitempty" doc:"Times at which the fewest instances is higher."`
	Stabilization Stabilization `json:"stabilization" doc:"How long a signal must hold before it is followed."`
}

// Metric is a measure that each instance reports.
type Metric struct {
	Name   string  `json:"name" required:"true" doc:"The metric's name."`
	Target float64 `json:"target" required:"true" doc:"The average to aim for, above 0."`
}

// Queue is a backlog that the instances share.
type Queue struct {
	Name        string `json:"name" required:"true" doc:"The name of the metric that gives the queue's depth."`
	PerInstance int    `json:"perInstance" required:"true" min:"1" doc:"The depth that one instance can handle."`
}

// Schedule raises the fewest instances for a window of each day. A window that
// ends before it starts runs overnight.
type Schedule struct {
	Days     string `json:"days" default:"daily" doc:"daily, weekdays, weekends, or days such as mon,wed-fri."`
	From     string `json:"from" required:"true" doc:"When the window opens, as HH:MM."`
	To       string `json:"to" required:"true" doc:"When the window closes, as HH:MM."`
	Timezone string `json:"timezone" default:"UTC" doc:"An IANA time zone, such as Europe/Helsinki."`
	Minimum  int    `json:"minimum" required:"true" min:"1" doc:"The fewest instances in the window."`
}

// Stabilization damps scaling in each direction.
type Stabilization struct {
	Up   Duration `json:"up" default:"60s" doc:"Before adding instances."`
	Down Duration `json:"down" default:"5m" doc:"Before removing instances."`
}

// UsesReadiness reports whether the service replaces ankka's probe.
func (s *Service) UsesReadiness() bool { return s.uses("readiness") }

// UsesInit reports whether the service has init steps.
func (s *Service) UsesInit() bool { return s.uses("init") }

// UsesScaling reports whether the service asks for anything but a fixed count.
func (s *Service) UsesScaling() bool { return s.uses("scaling") }

func (s *Service) uses(name string) bool {
	return !ServiceShape.Field(name).IsDefault(reflect.ValueOf(s).Elem())
}

// UsesRollout reports whether a rollout field that only the operator can honour
// differs from its default. The deadline and automatic rollback are not among them.
func (s *Service) UsesRollout() bool {
	rollout := s.Rollout
	rollout.Deadline, rollout.AutoRollback = defaultService.Rollout.Deadline, nil
	return rollout != defaultService.Rollout
}

// RolloutDeadline returns how long a rollout may make no progress.
func (s *Service) RolloutDeadline() time.Duration { return time.Duration(s.Rollout.Deadline) }

// AutoRollback reports whether a failed version is rolled back. Unless the service
// says, it is off with init steps, which may have migrated data.
func (s *Service) AutoRollback() bool {
	if s.Rollout.AutoRollback != nil {
		return *s.Rollout.AutoRollback
	}
	return len(s.Init) == 0
}
