package resolve

import (
	"maps"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
)

// needs is the graph of the services that exist in the environment, valid or not, as last resolved.
type needs struct {
	of map[manifest.Key][]manifest.Key
	by index[manifest.Key, manifest.Key]
	// standings holds, by project and name, what the dependents of each needed service were last told of it.
	standings map[string]map[string]standing
	// cycles holds the services that need themselves through others.
	cycles map[manifest.Key]cycle
	// moved holds the services whose needs changed since cycles was worked out.
	moved []manifest.Key
}

func newNeeds() needs {
	return needs{of: map[manifest.Key][]manifest.Key{}, by: index[manifest.Key, manifest.Key]{}, standings: map[string]map[string]standing{}}
}

// A standing is all that the outcome of a service takes from one that it needs.
type standing struct {
	unknown, absent bool
	// near is the name that an unknown one may be a slip for.
	near string
}

// A cycle is one service's part in a set of services that need each other.
type cycle struct {
	via     manifest.Key
	members string
}

// maxSuggestedFrom keeps many unknown needs in a huge project from costing their product.
const maxSuggestedFrom = 200

func (r *Resolver) standingOf(key manifest.Key) standing {
	switch p := r.projects[key.Project]; {
	case p == nil:
		return standing{unknown: true}
	case p.declared[key.Name] != nil:
		return standing{absent: r.absence(key) != ""}
	case slices.ContainsFunc(p.faults, func(fault manifest.FileFault) bool { return fault.Project != "" }):
		return standing{} // a file that cannot be read may declare it
	case len(p.declared) > maxSuggestedFrom:
		return standing{unknown: true}
	default:
		return standing{unknown: true, near: nearest(key.Name, slices.Sorted(maps.Keys(p.declared)))}
	}
}

// markDependents marks the services that need one of a project's, if its standing has changed.
func (r *Resolver) markDependents(project string) {
	for name, before := range r.needs.standings[project] {
		key := manifest.Key{Project: project, Name: name}
		if now := r.standingOf(key); now != before {
			r.needs.standings[project][name] = now
			maps.Copy(r.stale.services, r.needs.by[key])
		}
	}
}

// setNeeds replaces what a service needs.
func (r *Resolver) setNeeds(key manifest.Key, needed []manifest.Key) {
	n := &r.needs
	if slices.Equal(n.of[key], needed) {
		return
	}
	for _, other := range n.of[key] {
		if n.by.remove(other, key); n.by[other] == nil {
			delete(n.standings[other.Project], other.Name)
		}
	}
	delete(n.of, key)
	for _, other := range needed {
		if n.standings[other.Project] == nil {
			n.standings[other.Project] = map[string]standing{}
		}
		if n.by[other] == nil {
			n.standings[other.Project][other.Name] = r.standingOf(other)
		}
		n.by.add(other, key)
		n.of[key] = needed
	}
	n.moved = append(n.moved, key)
}

func (r *Resolver) checkNeeds(d *draft) {
	const path = "release.needs"
	for _, key := range d.needs {
		if len(d.problems) > maxProblems || len(d.warnings) > maxProblems {
			break
		}
		switch s := r.standingOf(key); {
		case s.near != "":
			d.require(false, path, "needs names %s, which no descriptor declares: did you mean %q?", key, s.near)
		case s.unknown:
			d.require(false, path, "needs names %s, which no descriptor declares: correct it, or remove it", key)
		case s.absent:
			d.advise(false, path, "needs names %s, which does not run in %s, so there is nothing to wait for: enable it, or remove it from needs there", key, r.environment)
		}
	}
	if c, ok := r.needs.cycles[d.key]; ok {
		d.require(false, path, "needs names %s, which leads back to %s, so none of %s could ever start: remove one of their needs", c.via, d.key, c.members)
	}
}

// updateCycles returns, in order, the services whose part in a cycle has changed. A cycle that is
// new passes through a service that moved, so only those and the known cycles are searched from.
func (n *needs) updateCycles() (changed []manifest.Key) {
	if len(n.moved) == 0 {
		return nil
	}
	cycles := map[manifest.Key]cycle{}
	for _, members := range stronglyConnected(slices.AppendSeq(n.moved, maps.Keys(n.cycles)), n.of) {
		slices.SortFunc(members, manifest.Key.Compare)
		isMember := func(key manifest.Key) bool {
			_, found := slices.BinarySearchFunc(members, key, manifest.Key.Compare)
			return found
		}
		names := phrase.Some(members, 5)
		for _, key := range members {
			if cycles[key] = (cycle{via: n.of[key][slices.IndexFunc(n.of[key], isMember)], members: names}); cycles[key] != n.cycles[key] {
				changed = append(changed, key)
			}
		}
	}
	for key := range n.cycles {
		if _, stays := cycles[key]; !stays {
			changed = append(changed, key)
		}
	}
	n.cycles, n.moved = cycles, nil
	slices.SortFunc(changed, manifest.Key.Compare)
	return changed
}

// stronglyConnected returns the sets of two or more nodes that all reach each other, among those
// that the roots reach. It is Tarjan's algorithm, and follows each edge once.
func stronglyConnected[N comparable](roots []N, edges map[N][]N) (sets [][]N) {
	const done = -1
	var stack []N
	// place holds where a node is on the stack, until its set is known.
	place := map[N]int{}
	var visit func(N) int
	visit = func(node N) (lowest int) {
		if at, seen := place[node]; seen {
			return at
		}
		own := len(stack)
		place[node], stack, lowest = own, append(stack, node), own
		for _, next := range edges[node] {
			if reached := visit(next); reached != done {
				lowest = min(lowest, reached)
			}
		}
		if lowest < own {
			return lowest
		}
		for _, member := range stack[own:] {
			place[member] = done
		}
		if len(stack) > own+1 {
			sets = append(sets, slices.Clone(stack[own:]))
		}
		stack = stack[:own]
		return done
	}
	for _, root := range roots {
		visit(root)
	}
	return sets
}

// NeededProjects returns the other projects that needs name in these files, which Parse has read.
func NeededProjects(files []File) []string {
	var projects []string
	for _, file := range files {
		if file.parsed != nil {
			projects = append(projects, file.parsed.neededProjects()...)
		}
	}
	slices.Sort(projects)
	return slices.Compact(projects)
}

func (p *parsed) neededProjects() (projects []string) {
	for _, f := range p.fragments() {
		for _, s := range f.settings {
			if s.slot.Field != needsField {
				continue
			}
			for _, text := range s.value.([]string) {
				if key := needKey(text, p.project); key.Project != p.project {
					projects = append(projects, key.Project)
				}
			}
		}
	}
	return projects
}
