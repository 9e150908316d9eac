package manifest

// Resolution is what a set of file changes means for one environment. It is all
// that the planner learns about a repository.
type Resolution struct {
	// Full says that Services lists every service, so that any other is absent.
	Full bool
	// Touched says that at least one changed file is a deployment file.
	Touched bool
	// Halted says that one of Faults stops all change. Services is then empty and
	// Settings is unset. The resolution that ends the halt covers everything that
	// changed meanwhile.
	Halted   bool
	Settings Settings
	// Services holds, in key order, every service whose outcome may have changed.
	Services []Outcome
	// Edited holds, in key order, the services whose own settings these changes touched. It tells
	// whose change a bad file blocks, so it is set only while there is one, or as it is mended.
	Edited []Key
	// Faults holds, in path order, every bad file that is not reported through an
	// outcome, whether or not it has just changed. A broken project.yaml or environment
	// file is here as well as in its services' outcomes.
	Faults []FileFault
}

// Problems returns those of every fault, in order and without repeats.
func (r Resolution) Problems() []Problem {
	var problems []Problem
	for _, fault := range r.Faults {
		problems = append(problems, fault.Problems...)
	}
	for _, outcome := range r.Services {
		if outcome.Fault != nil {
			problems = append(problems, outcome.Fault.Problems...)
		}
	}
	return SortProblems(problems)
}

// Outcome is what the repository says about one service. With neither a manifest
// nor a fault, the service is absent or not enabled.
type Outcome struct {
	Key      Key
	Manifest *Manifest
	Fault    *Fault
}

// Fault is why a service or a file cannot be used.
type Fault struct {
	// Fingerprint changes when the content behind the fault does, and not when a
	// neighbour's edit only moves its lines. That separates a new, blocked edit from an old problem.
	Fingerprint string    `json:"fingerprint"`
	Problems    []Problem `json:"problems"`
}

// FileFault is a file so broken that the resolver cannot see which services it describes.
// Until it is mended, no service of its project may be taken for deleted.
type FileFault struct {
	Path string `json:"path"`
	// Project is empty for a fault that hides no project's services.
	Project string `json:"project,omitempty"`
	Fault
}

// Settings are the repository-wide values that outlive resolution.
type Settings struct {
	BaseDomain    string `json:"baseDomain,omitempty"`
	DeletionLimit int    `json:"deletionLimit"`
	// AllowDelete holds path.Match patterns over "project/name".
	AllowDelete []string `json:"allowDelete,omitempty"`
	Release     Policy   `json:"release,omitzero"`
}
