package resolve

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
)

// A service answers at <name>-<project>.<base domain>, and at the hostnames of its entry.
// The rules here keep two services of an environment from answering at the same one.

// maxHostnames leaves room for the service's own among the 16 that an HTTPRoute may have.
const maxHostnames = 15

// splits yields every key whose own hostname starts with this label.
func splits(label string) iter.Seq[manifest.Key] {
	return func(yield func(manifest.Key) bool) {
		for at := range len(label) {
			if label[at] == '-' && !yield(manifest.Key{Name: label[:at], Project: label[at+1:]}) {
				return
			}
		}
	}
}

// exposedNamesakes returns the other services that may be exposed at this one's own hostname.
func (r *Resolver) exposedNamesakes(key manifest.Key) (rivals []manifest.Key) {
	for rival := range splits(manifest.HostLabel(key)) {
		if rival != key && r.mayBeExposed(rival) {
			rivals = append(rivals, rival)
		}
	}
	return rivals
}

// mayBeExposed errs towards yes, because a service whose files are broken keeps
// running as it was, with any hostname that it had.
func (r *Resolver) mayBeExposed(key manifest.Key) bool {
	p := r.projects[key.Project]
	if p == nil {
		return false
	}
	if e := entriesOf(p.environment)[key.Name]; e != nil {
		return !e.disabled && (e.state.Exposed || len(e.problems) > 0)
	}
	return isBroken(p.environment) && p.declared[key.Name] != nil
}

// claims yields each hostname that a project's environment file gives to a service. Those of
// a broken file count as far as it can be read, since its services keep running.
func (p *parsed) claims() iter.Seq2[string, manifest.Key] {
	return func(yield func(string, manifest.Key) bool) {
		if p == nil {
			return
		}
		for name, e := range p.entries {
			for _, hostname := range e.state.Hostnames {
				if !e.disabled && !yield(hostname, manifest.Key{Project: p.project, Name: name}) {
					return
				}
			}
		}
	}
}

// updateClaims takes in a project's new environment file, and marks the services that
// gain or lose a rival. A service whose own entry changed is marked by markEntries.
func (r *Resolver) updateClaims(p *project, before *parsed) {
	markIfContested := func(hostname string) {
		if len(r.claimants[hostname]) > 1 {
			maps.Copy(r.stale.services, r.claimants[hostname])
		}
	}
	for hostname, key := range before.claims() {
		markIfContested(hostname)
		r.claimants.remove(hostname, key)
	}
	for hostname, key := range p.environment.claims() {
		r.claimants.add(hostname, key)
		markIfContested(hostname)
	}
}

// Claimants returns the services that ask for hostnames. Any project can change their outcome.
func (r *Resolver) Claimants() map[manifest.Key]bool {
	all := map[manifest.Key]bool{}
	for _, keys := range r.claimants {
		maps.Copy(all, keys)
	}
	return all
}

func (r *Resolver) checkOwnHostname(d *draft) {
	for _, rival := range r.exposedNamesakes(d.key) {
		d.fail(d.entry.file, d.entry.exposedAt, "%s and %s would both answer at the hostname %s: expose only one, or rename one",
			d.key, rival, manifest.HostLabel(d.key))
	}
}

func (r *Resolver) checkHostnames(d *draft) {
	for _, hostname := range d.state.Hostnames {
		rivals := slices.Collect(maps.Keys(r.claimants[hostname]))
		if label, under := strings.CutSuffix(hostname, "."+r.context.settings.BaseDomain); under {
			for owner := range splits(label) {
				if r.mayBeExposed(owner) {
					rivals = append(rivals, owner)
				}
			}
		}
		for _, rival := range rivals {
			if rival != d.key {
				d.fail(d.entry.file, d.entry.hostnameAt[hostname], "%s and %s would both answer at the hostname %s: give it to only one", d.key, rival, hostname)
			}
		}
	}
	if len(d.state.Hostnames) > 0 && !d.state.Exposed {
		d.warnings = append(d.warnings, problemAt(d.entry.file, d.entry.hostnamesAt, "hostnames has no effect while %s is not exposed: set exposed: true", d.key))
	}
}

func (e *entry) readHostnames(d *decoder, member document.Entry, hostnames []string) {
	if len(hostnames) > maxHostnames {
		d.fail(member.Position, "a route takes %d hostnames besides the service's own, and here are %d: remove some", maxHostnames, len(hostnames))
		return
	}
	lines := map[string]int32{}
	e.hostnamesAt, e.hostnameAt = member.Position, map[string]document.Position{}
	for i, hostname := range hostnames {
		if at := member.Value.Items[i].Position; d.once(lines, "hostname", hostname, at) {
			e.hostnameAt[hostname] = at
		}
	}
	e.state.Hostnames = slices.Sorted(maps.Keys(e.hostnameAt))
}
