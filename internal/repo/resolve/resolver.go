// Package resolve turns the files of a deployment repository into effective
// manifests: it parses, validates and layers them, for one environment.
//
// A Resolver keeps what each file says, and no merged result. Apply reads the changed
// files, works out which services depend on them, and resolves those again from the kept
// parts. A full resolve is one Apply on an empty resolver, so any sequence of edits ends
// in the same result as reading the final files afresh.
//
// Unreadable is never absent. A bad file faults the services that depend on it. If the
// resolver cannot see which those are, it faults the project or halts the whole repository.
package resolve

import (
	"maps"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/parallel"
)

// Resolver follows one environment of a repository through its changes. It is not
// safe for concurrent use.
type Resolver struct {
	environment string
	// files holds every deployment file by path; shared, those outside any project.
	files    map[string]*parsed
	shared   map[string]*parsed
	projects map[string]*project
	// troubled holds the projects that have a file fault.
	troubled map[string]*project
	// faulty holds the services whose last outcome was a fault.
	faulty map[manifest.Key]bool
	// warned holds the warnings of each service that had any when last resolved.
	warned map[manifest.Key][]manifest.Problem
	// claimants holds the services that ask for each hostname.
	claimants index[string, manifest.Key]
	sources   sources
	needs     needs
	// upstream is nil unless the environment comes after another. That one follows no other in turn.
	upstream   *upstream
	isUpstream bool

	// What the shared files say.
	halts   []manifest.FileFault
	context context
	layers  layerIndex

	stale staleness
	// started is set by the first resolution that is not a halt.
	started bool
	// skipDigests spares Validate a fifth of its work.
	skipDigests bool
	stats       Stats
}

// staleness is what has changed since the last resolution that was not a halt.
type staleness struct {
	shared     bool
	everything bool
	projects   map[string]bool
	services   map[manifest.Key]bool
	layers     layerIndex
}

func nothingStale() staleness {
	return staleness{projects: map[string]bool{}, services: map[manifest.Key]bool{}}
}

// Stats counts a resolver's work since it was made.
type Stats struct {
	FilesParsed      int
	ServicesResolved int
}

// New returns a resolver for an empty repository.
func New(environment string) *Resolver {
	r := &Resolver{
		environment: environment,
		files:       map[string]*parsed{},
		shared:      map[string]*parsed{},
		projects:    map[string]*project{},
		troubled:    map[string]*project{},
		faulty:      map[manifest.Key]bool{},
		warned:      map[manifest.Key][]manifest.Problem{},
		claimants:   index[string, manifest.Key]{},
		sources:     newSources(),
		needs:       newNeeds(),
		stale:       nothingStale(),
	}
	r.stale.shared = true
	return r
}

// Stats returns the work done so far.
func (r *Resolver) Stats() Stats { return r.stats }

// Apply takes in a set of changes and says what they mean. A path may be given both
// as removed and as present, in either order, and is then present. An error comes
// only from a file's Read, and the resolver must then be discarded.
func (r *Resolver) Apply(changed []File) (manifest.Resolution, error) {
	files, reads, err := parseAll(changed, r.reads)
	if err != nil {
		return manifest.Resolution{}, err
	}
	r.stats.FilesParsed += reads
	touched, first, wasBlocking := false, len(r.files) == 0, r.blocking()
	var replaced []*parsed
	for _, file := range changed {
		if old := r.files[file.Path]; old != nil {
			touched = touched || r.matters(old)
			replaced = append(replaced, old)
			r.remove(old)
		}
	}
	for _, file := range files {
		touched = touched || r.matters(file)
		r.add(file)
	}
	if reads, err = r.sources.load(); err != nil {
		return manifest.Resolution{}, err
	}
	r.stats.FilesParsed += reads
	r.refresh()
	if err := r.followUpstream(changed); err != nil {
		return manifest.Resolution{}, err
	}
	resolution := r.resolve()
	// A mounted file that only the upstream environment uses still changes what services wait for.
	resolution.Touched = touched || !resolution.Full && len(resolution.Services) > 0
	if !first && (wasBlocking || r.blocking()) {
		resolution.Edited = r.edited(replaced, files)
	}
	return resolution, nil
}

// blocking reports whether a bad file keeps some service from changing.
func (r *Resolver) blocking() bool { return len(r.halts)+len(r.faulty)+len(r.troubled) > 0 }

// matters reports whether a change to a file is a change to the deployment.
func (r *Resolver) matters(file *parsed) bool {
	if file.role == sourceRole {
		return r.sources.mentions[file.path] > 0 || r.sources.users[file.path] != nil
	}
	return file.role != stray
}

// reads reports whether the content of a file can matter to this environment.
func (r *Resolver) reads(at place) bool { return at.concerns(r.environment) }

func (r *Resolver) add(file *parsed) {
	if old := r.files[file.path]; old != nil {
		r.remove(old)
	}
	r.files[file.path] = file
	r.sources.mention(file, 1)
	switch {
	case file.role == sourceRole:
		r.sources.files[file.path], r.sources.unchecked[file.path] = file.source, true
	case file.project == "":
		r.shared[file.path] = file
	default:
		if r.projects[file.project] == nil {
			r.projects[file.project] = newProject(file.project)
		}
		r.projects[file.project].add(file)
	}
	r.invalidate(file)
}

func (r *Resolver) remove(file *parsed) {
	delete(r.files, file.path)
	r.sources.mention(file, -1)
	switch {
	case file.role == sourceRole:
		delete(r.sources.files, file.path)
	case file.project == "":
		delete(r.shared, file.path)
	default:
		r.projects[file.project].remove(file)
	}
	r.invalidate(file)
}

// invalidate marks what depends on a file that was added or removed. For project.yaml,
// environment files and sorsa.yaml, that is worked out later by comparing old and new.
func (r *Resolver) invalidate(file *parsed) {
	switch {
	case file.role == sourceRole:
		maps.Copy(r.stale.services, r.sources.users[file.path])
	case file.project == "":
		r.stale.shared = true
	default:
		r.stale.projects[file.project] = true
	}
	for _, d := range file.descriptors {
		r.stale.services[manifest.Key{Project: file.project, Name: d.name}] = true
	}
	for _, l := range file.layers {
		if l.match.Environment.admits(r.environment) {
			r.stale.layers.add(l)
		}
	}
}

// refresh works out again what the shared files and the changed projects say.
func (r *Resolver) refresh() {
	if r.stale.shared {
		r.refreshShared()
	}
	if r.stale.everything {
		for name := range r.projects {
			r.stale.projects[name] = true
		}
	}
	for name := range r.stale.projects {
		r.refreshProject(r.projects[name])
	}
	r.stale.shared, r.stale.everything, r.stale.projects = false, false, map[string]bool{}
}

func (r *Resolver) resolve() manifest.Resolution {
	if len(r.halts) > 0 {
		return manifest.Resolution{Halted: true, Faults: r.faults()}
	}
	resolution := manifest.Resolution{Full: !r.started, Settings: r.context.settings, Services: r.outcomes(r.staleKeys())}
	// A cycle is known only once every service on it has been layered.
	resolution.Services = replaceOutcomes(resolution.Services, r.outcomes(r.needs.updateCycles()))
	if resolution.Full {
		resolution.Services = slices.DeleteFunc(resolution.Services, func(o manifest.Outcome) bool { return o.Manifest == nil && o.Fault == nil })
	}
	resolution.Faults = r.faults()
	r.started, r.stale = true, nothingStale()
	return resolution
}

// replaceOutcomes lays later outcomes over earlier ones, and keeps the order of keys.
func replaceOutcomes(earlier, later []manifest.Outcome) []manifest.Outcome {
	if len(later) == 0 {
		return earlier
	}
	all := slices.Concat(later, earlier)
	slices.SortStableFunc(all, func(a, b manifest.Outcome) int { return a.Key.Compare(b.Key) })
	return slices.CompactFunc(all, func(a, b manifest.Outcome) bool { return a.Key == b.Key })
}

// staleKeys returns, in order, the services whose outcome may have changed.
func (r *Resolver) staleKeys() []manifest.Key {
	r.stale.layers.eachMatch(r.projects, func(_ *layer, p *project, name string) { r.stale.services[p.key(name)] = true })
	keys := slices.Collect(maps.Keys(r.stale.services))
	for key := range r.stale.services {
		keys = append(keys, r.exposedNamesakes(key)...)
		if len(r.claimants) > 0 {
			keys = slices.AppendSeq(keys, maps.Keys(r.claimants[manifest.Hostname(key, r.context.settings.BaseDomain)]))
		}
	}
	slices.SortFunc(keys, manifest.Key.Compare)
	return slices.Compact(keys)
}

func (r *Resolver) outcomes(keys []manifest.Key) []manifest.Outcome {
	if len(keys) == 0 {
		return nil
	}
	outcomes := make([]manifest.Outcome, len(keys))
	notes := make([]notes, len(keys))
	// Resolving cannot fail, and only reads the resolver.
	_ = parallel.Each(len(keys), func(i int) error {
		outcomes[i], notes[i] = r.outcome(keys[i])
		return nil
	})
	for i, outcome := range outcomes {
		r.sources.setUses(outcome.Key, notes[i].sources)
		r.setNeeds(outcome.Key, notes[i].needs)
		if delete(r.warned, outcome.Key); len(notes[i].warnings) > 0 {
			r.warned[outcome.Key] = tidy(notes[i].warnings)
		}
		if outcome.Fault != nil {
			r.faulty[outcome.Key] = true
		} else {
			delete(r.faulty, outcome.Key)
		}
	}
	r.stats.ServicesResolved += len(keys)
	return outcomes
}
