package resource

// The types in this file are declared once, for descriptors and for the resource. Their tags,
// which package shape describes, give the reader, the checks, the digest, the editor schema,
// the CRD's descriptions and ranges, and docs/reference/fields.md. Run go generate after changing one.
//
// A default in a tag can never change, because digests leave defaults out.

// Additions are the fields that sorsa adds to ankka's, and that a descriptor's service and
// a spec write alike. Both embed it, so a field added here needs no code to reach the spec.
type Additions struct {
	ImagePullSecret string `json:"imagePullSecret,omitempty" check:"secretName" doc:"The Secret that holds the registry's credentials."`

	Command []string        `json:"command,omitempty" doc:"The program to run and its first arguments, in place of the image's entrypoint. No shell is involved."`
	Args    []string        `json:"args,omitempty" doc:"Arguments, in place of the image's own. Here and in command, $(NAME) cites a variable."`
	Ports   []Port          `json:"ports,omitempty" doc:"The ports of a container service, in place of port."`
	EnvFrom []EnvSource     `json:"envFrom,omitempty" doc:"Secrets or ConfigMaps whose keys all become variables. env wins over them."`
	Files   map[string]File `json:"files,omitempty" keys:"filePath" doc:"Files and folders to mount, by path. Layers merge them by path."`

	Readiness *Probe `json:"readiness,omitempty" doc:"Says whether an instance can take requests. Without it, ankka's own probe; for a container service with a port, TCP."`
	Liveness  *Probe `json:"liveness,omitempty" doc:"Restarts a container that fails it."`
	Startup   *Probe `json:"startup,omitempty" doc:"Holds back the other probes until it passes, and restarts a container that fails it."`

	Security       *Security       `json:"security,omitempty" doc:"What the containers may do."`
	ServiceAccount *ServiceAccount `json:"serviceAccount,omitempty" doc:"Additions to the service's own account."`
	StopTimeout    Duration        `json:"stopTimeout,omitempty" doc:"How long an instance has to stop before it is killed. Without it, 30s."`
	Pod            PodPatch        `json:"pod,omitempty" doc:"A strategic merge patch of the pod template, for what no other field says. It cannot change the selector's labels or the account."`

	Schedule *Cron    `json:"schedule,omitempty" doc:"Runs a container service to completion at set times, as a CronJob."`
	Scaling  *Scaling `json:"scaling,omitempty" doc:"What moves the number of instances between minInstances and maxInstances. The signal that asks for most wins."`
}

// InitStep is a command that must succeed before the workload starts.
type InitStep struct {
	Name    string   `json:"name" required:"true" check:"stepName" doc:"The step's name in status."`
	Command []string `json:"command" required:"true" doc:"The program and its arguments. No shell is involved."`
	Timeout Duration `json:"timeout,omitempty" doc:"How long one attempt may take. Without it, only the rollout's deadline limits the step."`
	Retries int      `json:"retries,omitempty" limit:"100" doc:"How many further attempts follow a failed one."`
	Image   string   `json:"image,omitempty" check:"image" doc:"The image to run the step in, if it is not the service's."`
	Once    bool     `json:"once,omitempty" doc:"Runs the step as one Job for each new version, before any of its pods, and not in every pod."`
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
	Name     string            `json:"name" required:"true" check:"metricName" doc:"The metric's name."`
	Target   float64           `json:"target" required:"true" doc:"The average per instance to aim for, above 0."`
	Selector map[string]string `json:"selector,omitempty" keys:"qualifiedName" check:"labelValue" doc:"Labels that pick one series of the metric."`
}

// Queue is a backlog that the instances share.
type Queue struct {
	Name        string            `json:"name" required:"true" check:"metricName" doc:"The name of the metric that gives the queue's depth."`
	PerInstance int               `json:"perInstance" required:"true" min:"1" doc:"The depth that one instance can handle."`
	Selector    map[string]string `json:"selector,omitempty" keys:"qualifiedName" check:"labelValue" doc:"Labels that pick one series of the metric."`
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
