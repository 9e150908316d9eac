package resolve

import (
	"maps"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// upstream follows the environment that this one comes after, through the same parsed files.
type upstream struct {
	*Resolver
	// versions holds the services that exist there.
	versions map[manifest.Key]manifest.Upstream
	// hidden holds the projects in which a bad file may hide a service, and "" during a halt.
	hidden map[string]bool
}

// versionOf errs towards Faulty, since a service that is Absent does not wait.
func (u *upstream) versionOf(key manifest.Key) *manifest.Upstream {
	version, exists := u.versions[key]
	switch {
	case u.hidden[""], !exists && u.hidden[key.Project]:
		return &manifest.Upstream{Faulty: true}
	case !exists:
		return &manifest.Upstream{Absent: true}
	}
	return &version
}

// followUpstream passes changes on, and marks the services whose version upstream they change.
func (r *Resolver) followUpstream(changed []File) error {
	wanted := ""
	if r.upstream != nil {
		wanted = r.upstream.environment // for as long as sorsa.yaml is broken
	}
	if r.context.root != nil {
		// The gate may be closed by another key of the block. What changes meanwhile must still be noted.
		if wanted = ""; r.context.policy != nil && r.context.knows(r.context.policy.gates.After) {
			wanted = r.context.policy.gates.After
		}
	}
	var files []File
	switch u := r.upstream; {
	case r.isUpstream, u == nil && wanted == "":
		return nil
	case u != nil && u.environment == wanted:
		for _, file := range changed {
			files = append(files, File{Path: file.Path, Removed: true})
			if p := r.files[file.Path]; p != nil {
				files = append(files, p.asFile())
			}
		}
	default:
		r.markProjects(map[string]bool{"": true})
		if r.upstream = nil; wanted == "" {
			return nil
		}
		r.upstream = &upstream{Resolver: New(wanted), versions: map[manifest.Key]manifest.Upstream{}}
		r.upstream.isUpstream, r.upstream.skipDigests = true, r.skipDigests
		for _, p := range r.files {
			files = append(files, p.asFile())
		}
	}
	return r.applyUpstream(files)
}

func (r *Resolver) applyUpstream(files []File) error {
	u := r.upstream
	parsedBefore := u.stats.FilesParsed
	resolution, err := u.Apply(files)
	if err != nil {
		return err
	}
	r.stats.FilesParsed += u.stats.FilesParsed - parsedBefore
	for _, outcome := range resolution.Services {
		before := u.versions[outcome.Key]
		switch delete(u.versions, outcome.Key); {
		case outcome.Manifest != nil:
			u.versions[outcome.Key] = manifest.Upstream{Digest: outcome.Manifest.Digest}
		case outcome.Fault != nil:
			u.versions[outcome.Key] = manifest.Upstream{Faulty: true}
		}
		if u.versions[outcome.Key] != before && r.absence(outcome.Key) == "" {
			r.stale.services[outcome.Key] = true
		}
	}
	hidden := map[string]bool{}
	for _, fault := range resolution.Faults {
		if fault.Project != "" || resolution.Halted {
			hidden[fault.Project] = true
		}
	}
	if !maps.Equal(hidden, u.hidden) {
		r.markProjects(hidden)
		r.markProjects(u.hidden)
	}
	u.hidden = hidden
	return nil
}

// markProjects marks every service of some projects. The name "" stands for all of them.
func (r *Resolver) markProjects(names map[string]bool) {
	for _, p := range r.projects {
		if names[""] || names[p.name] {
			r.markProject(p)
		}
	}
}

// asFile gives a file to another resolver, which reads it only if this one had no need to.
func (p *parsed) asFile() File {
	if p.unread != nil {
		return *p.unread
	}
	return File{Path: p.path, parsed: p}
}

func (r *Resolver) checkUpstream(d *draft) {
	if r.upstream == nil {
		return
	}
	d.upstream = r.upstream.versionOf(d.key)
	d.advise(!d.upstream.Absent, "", "%s does not run in %s, so %s releases it untested: enable it there", d.key, r.upstream.environment, r.environment)
}

// UpstreamManifest returns a service as it is in the environment that this one comes after, or nil.
func (r *Resolver) UpstreamManifest(key manifest.Key) *manifest.Manifest {
	if r.upstream == nil || len(r.upstream.halts) > 0 {
		return nil
	}
	outcome, _ := r.upstream.outcome(key)
	return outcome.Manifest
}

// UpstreamPolicy returns the release block of the environment that this one comes after, if there is one.
func (r *Resolver) UpstreamPolicy() manifest.Policy {
	if r.upstream == nil {
		return manifest.Policy{}
	}
	return r.upstream.context.policy.resolved()
}
