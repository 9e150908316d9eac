package resolve

import (
	"iter"
	"maps"
	"slices"
)

// A layerIndex finds the layers that match a service without trying them all. Each layer is
// filed under conditions that a service must meet for it to match. The zero value is empty.
type layerIndex struct {
	all []*layer
	// filed holds places in all, by the condition on the project and then by the service's name, or "" for any.
	filed map[projectCondition]map[string][]int
}

// A projectCondition is a project's name, or one of its labels. The zero value holds for every project.
type projectCondition struct{ name, label, value string }

func (x *layerIndex) add(l *layer) {
	conditions, services := []projectCondition{{}}, l.match.Service
	switch m := &l.match; {
	case len(m.Service) > 1 && len(m.Project) > 1:
		// Filing it under every pair would cost the product of the two lists.
	case len(m.Project) > 0:
		conditions = nil
		for _, name := range m.Project {
			conditions = append(conditions, projectCondition{name: name})
		}
	case len(m.ProjectLabels) > 0 && len(m.Service) <= 1:
		label := slices.Min(slices.Collect(maps.Keys(m.ProjectLabels)))
		conditions = nil
		for _, value := range m.ProjectLabels[label] {
			conditions = append(conditions, projectCondition{label: label, value: value})
		}
	}
	if len(services) == 0 {
		services = anyOf{""}
	}
	if x.filed == nil {
		x.filed = map[projectCondition]map[string][]int{}
	}
	for _, condition := range conditions {
		if x.filed[condition] == nil {
			x.filed[condition] = map[string][]int{}
		}
		for _, name := range services {
			x.filed[condition][name] = append(x.filed[condition][name], len(x.all))
		}
	}
	x.all = append(x.all, l)
}

// shelves returns what is filed under the conditions that a project meets.
func (x *layerIndex) shelves(p *project) (shelves []map[string][]int) {
	add := func(condition projectCondition) {
		if shelf := x.filed[condition]; shelf != nil {
			shelves = append(shelves, shelf)
		}
	}
	add(projectCondition{})
	add(projectCondition{name: p.name})
	for label, value := range p.labels() {
		add(projectCondition{label: label, value: value})
	}
	return shelves
}

// candidates returns, in order, the places of the layers that may match a service.
func (x *layerIndex) candidates(p *project, name string) (places []int) {
	for _, shelf := range x.shelves(p) {
		places = append(append(places, shelf[""]...), shelf[name]...)
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// matching yields the layers that match a service, in the order in which they were added.
func (x *layerIndex) matching(p *project, name string) iter.Seq[*layer] {
	return func(yield func(*layer) bool) {
		for _, at := range x.candidates(p, name) {
			if l := x.all[at]; l.matches(p, name) && !yield(l) {
				return
			}
		}
	}
}

// eachMatch visits every pair of a layer and a service that it matches.
func (x *layerIndex) eachMatch(projects map[string]*project, visit func(l *layer, p *project, name string)) {
	if len(x.all) == 0 {
		return
	}
	for _, p := range projects {
		if len(x.shelves(p)) == 0 {
			continue
		}
		for name := range p.declared {
			for l := range x.matching(p, name) {
				visit(l, p, name)
			}
		}
	}
}

// witnesses returns a project in which each layer matches a service, whatever its condition on the environment.
func (r *Resolver) witnesses() map[*layer]string {
	var x layerIndex
	for _, file := range r.shared {
		for _, l := range file.layers {
			x.add(l)
		}
	}
	found := map[*layer]string{}
	for _, p := range r.projects {
		for _, shelf := range x.shelves(p) {
			for name := range p.declared {
				// A layer that has its witness is taken off the shelf, and not tried again.
				for _, filedAs := range []string{"", name} {
					if places := shelf[filedAs]; len(places) > 0 {
						shelf[filedAs] = slices.DeleteFunc(places, func(at int) bool {
							if l := x.all[at]; l.matches(p, name) {
								found[l] = p.name
							}
							return found[x.all[at]] != ""
						})
					}
				}
			}
		}
	}
	return found
}

func (l *layer) matches(p *project, name string) bool {
	for key, values := range l.match.ProjectLabels {
		if value, ok := p.labels()[key]; !ok || !values.admits(value) {
			return false
		}
	}
	return l.match.Project.admits(p.name) && l.match.Service.admits(name)
}

// sort lets admits search each condition.
func (m *match) sort() {
	for _, values := range slices.AppendSeq([]anyOf{m.Environment, m.Project, m.Service}, maps.Values(m.ProjectLabels)) {
		slices.Sort(values)
	}
}

// admits reports whether a condition holds for a value.
func (a anyOf) admits(value string) bool {
	_, found := slices.BinarySearch(a, value)
	return found || len(a) == 0
}
