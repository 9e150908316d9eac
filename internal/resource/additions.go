package resource

// Duration is a length of time such as "30s" or "1h30m".
//
// +kubebuilder:validation:Pattern=`^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$`
type Duration string

// Readiness says how to tell that an instance can take requests.
type Readiness struct {
	// Path is fetched with GET. Absent means that opening a TCP connection is enough.
	Path string `json:"path,omitempty"`
	// Port is the port to probe. Absent means the one that the workload serves on.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int `json:"port,omitempty"`
}

// InitStep is a command that must succeed in each new instance before its workload starts.
type InitStep struct {
	Name string `json:"name"`
	// Command is the program and its arguments. No shell is involved.
	// +kubebuilder:validation:MinItems=1
	Command []string `json:"command"`
	// Timeout limits each attempt. Absent means that only the rollout's deadline does.
	Timeout Duration `json:"timeout,omitempty"`
	// Retries is the number of further attempts after the first has failed.
	// +kubebuilder:validation:Minimum=0
	Retries int `json:"retries,omitempty"`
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

// Scaling lists the signals that set the number of instances. The one that asks for
// most wins, within the bounds in autoscaling.
type Scaling struct {
	// CPUPercent is the average use of the requested CPU to aim for.
	// +kubebuilder:validation:Minimum=1
	CPUPercent int `json:"cpuPercent,omitempty"`
	// MemoryPercent is the average use of the requested memory to aim for.
	// +kubebuilder:validation:Minimum=1
	MemoryPercent int            `json:"memoryPercent,omitempty"`
	Metrics       []Metric       `json:"metrics,omitempty"`
	Queues        []Queue        `json:"queues,omitempty"`
	Schedules     []Schedule     `json:"schedules,omitempty"`
	Stabilization *Stabilization `json:"stabilization,omitempty"`
}

// Metric is a measure of each pod, from the custom metrics API.
type Metric struct {
	Name string `json:"name"`
	// Target is the average per instance to aim for.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:ExclusiveMinimum=true
	Target float64 `json:"target"`
}

// Queue is a backlog, from the external metrics API.
type Queue struct {
	Name string `json:"name"`
	// PerInstance is how much of the backlog one instance should have.
	// +kubebuilder:validation:Minimum=1
	PerInstance int `json:"perInstance"`
}

// Schedule raises the lowest number of instances during a recurring window.
type Schedule struct {
	// Days are the days on which the window opens: daily, weekdays, weekends, or names
	// and ranges with commas between them, such as "mon,wed-fri". Absent means daily.
	Days string `json:"days,omitempty"`
	// From is when the window opens, as HH:MM.
	From string `json:"from"`
	// To is when it closes. A time that is not after from is on the next day.
	To string `json:"to"`
	// Timezone is an IANA name such as Europe/Helsinki. Absent means UTC.
	Timezone string `json:"timezone,omitempty"`
	// +kubebuilder:validation:Minimum=1
	Minimum int `json:"minimum"`
}

// Stabilization is how long a signal must hold before the count follows it.
type Stabilization struct {
	// Up applies to adding instances. Absent means 60s.
	Up Duration `json:"up,omitempty"`
	// Down applies to removing them. Absent means 5m.
	Down Duration `json:"down,omitempty"`
}
