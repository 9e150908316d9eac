package resolve

import (
	"cmp"
	"encoding/hex"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
)

// context is what sorsa.yaml says for one environment. It is zero while that file is broken.
type context struct {
	inputs
	settings manifest.Settings
	root     *root
	policy   *policy
}

// inputs are the parts of sorsa.yaml on which the outcome of a service depends.
type inputs struct {
	version, protocol string
	organizations     map[string]organization
	listing
}

// A listing is the names that sorsa.yaml gives.
type listing struct {
	// listed is sorted, and empty while sorsa.yaml lists no environments.
	listed []string
	// sum hashes listed and the organizations, so that two versions are compared at no cost.
	sum document.Sum
}

func (in inputs) equal(other inputs) bool {
	return in.version == other.version && in.protocol == other.protocol && in.sum == other.sum
}

var absentRoot = &root{rootFormat: rootShape.New().Interface().(rootFormat), path: RootFile, environmentsAt: document.Start}

func (r *root) context(environment string) context {
	own := r.Environments[environment].Platform
	return context{
		root:   r,
		policy: r.policies[environment],
		inputs: inputs{
			version:       cmp.Or(own.Version, r.Platform.Version, defaultPlatform.Version),
			protocol:      cmp.Or(own.Protocol, r.Platform.Protocol, defaultPlatform.Protocol),
			listing:       r.listing,
			organizations: r.Organizations,
		},
		settings: manifest.Settings{
			BaseDomain:    cmp.Or(own.BaseDomain, r.Platform.BaseDomain),
			DeletionLimit: r.DeletionLimit,
			AllowDelete:   r.AllowDelete,
			Release:       r.policies[environment].resolved(),
		},
	}
}

// SealTo returns the public keys to which this environment's values are sealed, as of the last Apply.
func (r *Resolver) SealTo() []string {
	root := r.context.root
	if root == nil {
		return nil
	}
	if own := root.Environments[r.environment].SealTo; len(own) > 0 {
		return own
	}
	return root.SealTo
}

// environments is never empty.
func (in listing) environments() []string {
	if len(in.listed) == 0 {
		return []string{DefaultEnvironment}
	}
	return in.listed
}

func (in listing) knows(environment string) bool {
	_, found := slices.BinarySearch(in.environments(), environment)
	return found
}

// unknownEnvironment says what is wrong with naming this environment, or returns "".
func (in listing) unknownEnvironment(name string) string {
	switch {
	case in.knows(name):
		return ""
	case len(in.listed) == 0:
		return "there is no environment " + quote(name) + ", only " + DefaultEnvironment + ": list it under environments in " + RootFile
	}
	return "there is no environment " + quote(name) + ": " + RootFile + " lists " + phrase.Some(in.listed, 20) + "; use one of those, or add it there"
}

// Environments lists a repository's environments, given files that include its
// sorsa.yaml if it has one. If that cannot be used, it returns the problems instead.
func Environments(files []File) ([]string, []manifest.Problem, error) {
	all, _, err := parseAll(files, func(at place) bool { return at.role == rootRole })
	if err != nil {
		return nil, nil, err
	}
	names, problems := environmentsOf(all)
	return names, problems, nil
}

func environmentsOf(files []*parsed) ([]string, []manifest.Problem) {
	current, broken := findRoot(slices.Values(files))
	if broken != nil {
		return nil, tidy(broken.problems)
	}
	return current.context("").environments(), nil
}

// findRoot returns what sorsa.yaml says, or else the file that cannot be used.
func findRoot(files iter.Seq[*parsed]) (current *root, broken *parsed) {
	switch file := theOne(withRole(files, rootRole)); {
	case isBroken(file):
		return nil, file
	case file == nil || file.root == nil:
		return absentRoot, nil
	default:
		return file.root, nil
	}
}

func (r *Resolver) refreshShared() {
	before, domain := r.context.inputs, r.context.settings.BaseDomain
	r.halts, r.context, r.layers = nil, context{}, layerIndex{}
	current, broken := findRoot(maps.Values(r.shared))
	if broken == nil {
		r.context = current.context(r.environment)
		if complaint := r.context.unknownEnvironment(r.environment); complaint != "" {
			broken = &parsed{path: current.path}
			broken.refuseAt(current.environmentsAt, "%s", complaint)
		}
	}
	r.stale.everything = !before.equal(r.context.inputs)
	if domain != r.context.settings.BaseDomain {
		maps.Copy(r.stale.services, r.Claimants())
	}
	if broken != nil {
		r.halts = append(r.halts, broken.fault())
	}
	for _, file := range withRole(maps.Values(r.shared), layerRole) {
		if file = r.checkEnvironments(file); isBroken(file) {
			r.halts = append(r.halts, file.fault())
		}
		for _, l := range file.layers {
			if l.match.Environment.admits(r.environment) {
				r.layers.add(l)
			}
		}
	}
}

// checkEnvironments breaks a layer that seems to name this environment misspelt,
// since it would silently stop applying.
func (r *Resolver) checkEnvironments(file *parsed) *parsed {
	checked := *file
	checked.problems = slices.Clone(file.problems)
	for _, l := range file.layers {
		for _, name := range l.match.Environment {
			complaint := r.context.unknownEnvironment(name)
			if complaint != "" && r.context.root != nil && name != r.environment && nearest(name, []string{r.environment}) != "" {
				checked.refuseAt(l.matchAt, "%s", complaint)
			}
		}
	}
	return &checked
}

func (r *Resolver) faults() []manifest.FileFault {
	faults := slices.Clone(r.halts)
	for _, p := range r.troubled {
		faults = append(faults, p.faults...)
	}
	if len(r.halts) == 0 {
		faults = append(faults, r.idleLayerFaults()...)
		if p := r.context.policy; p != nil && isBroken(&p.bad) {
			faults = append(faults, p.bad.fault())
		}
	}
	slices.SortFunc(faults, func(a, b manifest.FileFault) int { return strings.Compare(a.Path, b.Path) })
	return faults
}

// idleLayerFaults shows the bad layers that match no service, which no outcome would.
func (r *Resolver) idleLayerFaults() []manifest.FileFault {
	files := map[string]*parsed{}
	var shown map[*layer]bool
	for _, l := range r.layers.all {
		if len(l.problems) == 0 {
			continue
		}
		if shown == nil {
			shown = r.layersOfFaultyServices()
		}
		if shown[l] {
			continue
		}
		if files[l.file] == nil {
			files[l.file] = &parsed{path: l.file}
		}
		files[l.file].reject(l.sum, l.problems...)
	}
	var faults []manifest.FileFault
	for _, file := range files {
		faults = append(faults, file.fault())
	}
	return faults
}

func (r *Resolver) layersOfFaultyServices() map[*layer]bool {
	layers := map[*layer]bool{}
	for key := range r.faulty {
		for l := range r.layers.matching(r.projects[key.Project], key.Name) {
			layers[l] = true
		}
	}
	return layers
}

func fingerprint(sum document.Sum) string { return hex.EncodeToString(sum[:16]) }
