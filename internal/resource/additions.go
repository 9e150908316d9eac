package resource

// The types in this file are declared once, for descriptors and for the resource. Their tags,
// which package shape describes, give the reader, the checks, the digest, the editor schema,
// the CRD's descriptions and ranges, and docs/fields.md. Run go generate after changing one.
//
// A default in a tag can never change, because digests leave defaults out.

// Additions are the fields that sorsa adds to ankka's, and that a descriptor's service and
// a spec write alike. Both embed it, so a field added here needs no code to reach the spec.
type Additions struct {
	ImagePullSecret string     `json:"imagePullSecret,omitempty" check:"secretName" doc:"The Secret that holds the registry's credentials."`
	Readiness       *Readiness `json:"readiness,omitempty" doc:"A readiness probe in place of ankka's own."`
	Scaling         *Scaling   `json:"scaling,omitempty" doc:"What moves the number of instances between minInstances and maxInstances. The signal that asks for most wins."`
}

// Readiness says how to tell that an instance can take requests.
type Readiness struct {
	Path string `json:"path,omitempty" check:"urlPath" doc:"The path to GET. Without it, the probe opens a TCP connection."`
	Port int    `json:"port,omitempty" min:"1" max:"65535" doc:"The port to probe. Without it, the port that the image serves on."`
}

// InitStep is a command that must succeed before the workload starts.
type InitStep struct {
	Name    string   `json:"name" required:"true" check:"stepName" doc:"The step's name in status."`
	Command []string `json:"command" required:"true" doc:"The program and its arguments. No shell is involved."`
	Timeout Duration `json:"timeout,omitempty" doc:"How long one attempt may take. Without it, only the rollout's deadline limits the step."`
	Retries int      `json:"retries,omitempty" limit:"100" doc:"How many further attempts follow a failed one."`
}

// Scaling lists the signals that set the number of instances.
type Scaling struct {
	CPUPercent    int            `json:"cpuPercent,omitempty" min:"1" limit:"100" doc:"The average use of the requested CPU to aim for."`
	MemoryPercent int            `json:"memoryPercent,omitempty" min:"1" limit:"100" doc:"The average use of the requested memory to aim for."`
	Metrics       []Metric       `json:"metrics,omitempty" doc:"Metrics that each instance reports, from the custom metrics API."`
	Queues        []Queue        `json:"queues,omitempty" doc:"Backlogs that the instances share, from the external metrics API."`
	Schedules     []Schedule     `json:"schedules,omitempty" doc:"Recurring windows in which the lowest number of instances is raised."`
	Stabilization *Stabilization `json:"stabilization,omitempty" doc:"How long a signal must hold before it is followed; at most 1h."`
}

// Metric is a measure that each instance reports.
type Metric struct {
	Name   string  `json:"name" required:"true" check:"metricName" doc:"The metric's name."`
	Target float64 `json:"target" required:"true" doc:"The average per instance to aim for, above 0."`
}

// Queue is a backlog that the instances share.
type Queue struct {
	Name        string `json:"name" required:"true" check:"metricName" doc:"The name of the metric that gives the queue's depth."`
	PerInstance int    `json:"perInstance" required:"true" min:"1" doc:"The depth that one instance can handle."`
}

// Schedule raises the lowest number of instances during a recurring window.
type Schedule struct {
	Days     string `json:"days,omitempty" default:"daily" check:"days" doc:"The days on which the window opens: daily, weekdays, weekends, or days such as mon,wed-fri."`
	From     string `json:"from" required:"true" check:"clock" doc:"When the window opens, as HH:MM."`
	To       string `json:"to" required:"true" check:"clock" doc:"When it closes. A time that is not after from is on the next day."`
	Timezone string `json:"timezone,omitempty" default:"UTC" check:"timezone" doc:"An IANA time zone, such as Europe/Helsinki."`
	Minimum  int    `json:"minimum" required:"true" min:"1" doc:"The fewest instances in the window. maxInstances caps it."`
}

// Stabilization is how long a signal must hold before the count follows it.
type Stabilization struct {
	Up   Duration `json:"up,omitempty" default:"60s" doc:"Before adding instances."`
	Down Duration `json:"down,omitempty" default:"5m" doc:"Before removing instances."`
}
