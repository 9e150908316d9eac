package resolve

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
)

// A draft is one service on its way from fragments to an outcome.
type draft struct {
	key        manifest.Key
	descriptor *descriptor
	// entry is nil if the environment file has none.
	entry     *entry
	fragments []*fragment
	// stacks holds the settings of each field that has any, the winner first.
	stacks  [][]contender
	service manifest.Service
	state   manifest.State
	// written is the release block as layered, and release what that means.
	written  releaseHolder
	upstream *manifest.Upstream
	release  manifest.Release
	problems []manifest.Problem
	// sourceSums hashes the files that sources names.
	sourceSums []document.Sum
	notes
}

// notes are what the resolver keeps of a draft.
type notes struct {
	// sources holds the paths under files/ that the service mounts.
	sources  []string
	needs    []manifest.Key
	warnings []manifest.Problem
}

// absence says why a service does not exist in this environment, or returns "".
func (r *Resolver) absence(key manifest.Key) string {
	p := r.projects[key.Project]
	switch {
	case p == nil || p.declared[key.Name] == nil:
		return "no descriptor declares it"
	case p.environment == nil && len(r.context.listed) > 0:
		return "there is no " + r.environmentPath(p)
	}
	if e := entriesOf(p.environment)[key.Name]; e != nil && e.disabled {
		return fmt.Sprintf("it is not enabled (%s:%d)", e.file, e.enabledAt.Line)
	}
	return ""
}

func (r *Resolver) outcome(key manifest.Key) (manifest.Outcome, notes) {
	if r.absence(key) != "" {
		return manifest.Outcome{Key: key}, notes{}
	}
	d := r.draft(key)
	return r.finish(d), d.notes
}

func (r *Resolver) finish(d *draft) manifest.Outcome {
	if len(d.problems) > 0 {
		return manifest.Outcome{Key: d.key, Fault: &manifest.Fault{Fingerprint: d.fingerprint(), Problems: tidy(d.problems)}}
	}
	m := &manifest.Manifest{ProjectID: d.key.Project, Name: d.key.Name, Service: d.service, State: d.state, Refusal: r.context.refusal(&d.service), Release: d.release, Upstream: d.upstream}
	if d.entry != nil {
		m.Urgent = d.entry.urgent
	}
	if !r.skipDigests {
		m.Digest = manifest.Digest(d.key, d.service)
	}
	return manifest.Outcome{Key: d.key, Manifest: m}
}

// draft layers and checks a service that is declared.
func (r *Resolver) draft(key manifest.Key) *draft {
	p := r.projects[key.Project]
	d := &draft{key: key, entry: entriesOf(p.environment)[key.Name]}
	d.addDescriptors(p.declared[key.Name])
	for _, file := range []*parsed{p.config, p.environment} {
		if isBroken(file) {
			d.fragments = append(d.fragments, &fragment{problems: file.problems, unread: []string{""}, sum: file.sum})
		}
	}
	if d.entry != nil {
		d.fragments, d.state = append(d.fragments, &d.entry.fragment), d.entry.state
	}
	if settings := p.settings(); settings != nil {
		d.fragments = append(d.fragments, &settings.fragment)
		d.state.Suspended = r.context.organizations[settings.organization].Disabled
	}
	for l := range r.layers.matching(p, key.Name) {
		d.fragments = append(d.fragments, &l.fragment)
	}
	for _, f := range d.fragments {
		d.problems = append(d.problems, f.problems...)
	}
	d.merge(r.sources.files)
	d.check()
	if d.state.Exposed {
		d.checkExposure()
		r.checkOwnHostname(d)
	}
	r.checkHostnames(d)
	r.checkNeeds(d)
	r.checkUpstream(d)
	if len(d.problems) == 0 {
		d.adviseOnEffects()
	}
	return d
}

func (d *draft) addDescriptors(descriptors []*descriptor) {
	descriptors = slices.Clone(descriptors)
	slices.SortFunc(descriptors, func(a, b *descriptor) int {
		return cmp.Or(strings.Compare(a.file, b.file), cmp.Compare(a.document, b.document))
	})
	first := descriptors[0]
	d.descriptor, d.fragments = first, append(d.fragments, &first.fragment)
	for _, other := range descriptors[1:] {
		claim := problemAt(other.file, other.at, "%s is declared here and at %s:%d: keep one, or rename the other", d.key, first.file, first.at.Line)
		d.fragments = append(d.fragments, &fragment{problems: append([]manifest.Problem{claim}, other.problems...), sum: other.sum})
	}
}

// fingerprint hashes the content of the service's fragments, without their files and lines.
func (d *draft) fingerprint() string {
	sums := make([][]byte, len(d.fragments))
	for i, f := range d.fragments {
		sums[i] = f.sum[:]
	}
	for _, sum := range d.sourceSums {
		sums = append(sums, sum[:])
	}
	slices.SortFunc(sums, bytes.Compare)
	return fingerprint(sha256.Sum256(strconv.AppendBool(bytes.Join(sums, nil), d.state.Suspended)))
}

func (d *draft) fail(file string, at document.Position, format string, args ...any) {
	d.problems = append(d.problems, problemAt(file, at, format, args...))
}

// refusal says why the platform cannot run a valid service, or returns "".
func (in inputs) refusal(s *manifest.Service) string {
	if s.Runtime != "" {
		wanted, have := parseVersion(s.Runtime), parseVersion(in.version)
		if behind := have.minor - wanted.minor; wanted.major != have.major || behind < 0 || behind > 1 {
			return fmt.Sprintf("runtime %s cannot run on platform %s, which takes its own minor version and the one before", s.Runtime, in.version)
		}
	}
	if s.Protocol != "" {
		if wanted, have := parseVersion(s.Protocol), parseVersion(in.protocol); wanted.major != have.major || wanted.minor > have.minor {
			return fmt.Sprintf("protocol %s cannot run on a platform that speaks %s, and earlier versions of the same major", s.Protocol, in.protocol)
		}
	}
	return ""
}

type majorMinor struct{ major, minor int }

// parseVersion takes a version or a protocol that has passed its rule.
func parseVersion(text string) (v majorMinor) {
	parts := strings.SplitN(text, ".", 3)
	v.major, _ = strconv.Atoi(parts[0])
	v.minor, _ = strconv.Atoi(parts[1])
	return v
}
