package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
)

// actions is in the order in which a reviewer should meet them.
var actions = []struct {
	Action
	verb, tally string
}{
	{Reject, "Reject", "rejected"},
	{Hold, "Hold the deletion of", "held from deletion"},
	{Delete, "Delete", "to delete"},
	{Create, "Create", "to create"},
	{Update, "Update", "to update"},
	{None, "No change to", ""},
}

// Summary says in one short line what the plan comes to. It holds no text from the repository but the name of a time zone, which has been checked.
func (p *Plan) Summary() string {
	var parts []string
	for _, a := range actions {
		if n := p.Count(a.Action); n > 0 && a.tally != "" {
			parts = append(parts, fmt.Sprintf("%d %s", n, a.tally))
		}
	}
	if len(p.Settings) > 0 {
		parts = append(parts, phrase.Count(len(p.Settings), "setting")+" to change")
	}
	if p.Invalid() {
		parts = append(parts, phrase.Count(len(p.Problems), "problem"))
	}
	if p.Halted {
		parts = append(parts, "all change is stopped")
	}
	if p.Rollout != nil && len(p.Rollout.Waves) > 0 {
		parts = append(parts, "in "+phrase.Count(len(p.Rollout.Waves), "wave"))
	}
	return cmp.Or(strings.Join(parts, ", "), "no changes") + p.Rollout.timing()
}

// Group is a set of services that change in the same way.
type Group struct {
	Action   Action
	Services []manifest.Key
	// Generation is set only for a group of one.
	Generation int64
	Fields     []GroupField
	// Effects count the pods of all the services.
	Effects    []Effect
	Overridden []GroupOverridden

	rank int
}

// GroupField is a changed value, with the place behind it in words.
type GroupField struct {
	manifest.FieldChange
	Place string
	Diff  []string
}

// GroupOverridden is an edit with no effect, with both places in words.
type GroupOverridden struct {
	Path, Value, Place string
	ByValue, ByPlace   string
}

// Title says what happens to the group, naming its service if it has only one.
func (g Group) Title(name func(string) string) string {
	if len(g.Services) > 1 {
		return actions[g.rank].verb + " " + phrase.Count(len(g.Services), "service")
	}
	title := actions[g.rank].verb + " " + name(g.Services[0].String())
	if g.Generation > 0 && (g.Action == Update || g.Action == Create) {
		title += fmt.Sprintf(" (generation %d)", g.Generation)
	}
	return title
}

// Groups gathers identical changes, those that most need a reviewer first.
func (p *Plan) Groups() []Group {
	var members [][]Service
	index := map[string]int{}
	for _, service := range p.Services {
		signature := service.signature()
		if _, ok := index[signature]; !ok {
			index[signature], members = len(members), append(members, nil)
		}
		members[index[signature]] = append(members[index[signature]], service)
	}
	groups := make([]Group, len(members))
	for i, services := range members {
		groups[i] = newGroup(services)
	}
	calm := func(g Group) int {
		if slices.ContainsFunc(g.Effects, Effect.Warns) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Or(a.rank-b.rank, calm(a)-calm(b)) })
	return groups
}

func (s Service) signature() string {
	signature := []byte(s.Action)
	for _, f := range s.Fields {
		signature = fmt.Appendf(signature, "f%q%q", f.FieldChange, ptr.Deref(f.Source, manifest.Source{}).Layer)
	}
	for _, e := range s.Effects {
		signature = fmt.Appendf(signature, "e%q%q", e.Kind, e.Detail)
	}
	for _, o := range s.Overridden {
		signature = fmt.Appendf(signature, "o%q", []string{o.Path, o.Edit.Value, o.Edit.Layer, o.By.Value, o.By.Layer})
	}
	return string(signature)
}

func newGroup(services []Service) Group {
	first := services[0]
	g := Group{Action: first.Action, Effects: slices.Clone(first.Effects)}
	for actions[g.rank].Action != g.Action {
		g.rank++
	}
	if len(services) == 1 {
		g.Generation = first.Generation
	}
	for i, service := range services {
		g.Services = append(g.Services, service.Key())
		for j := 0; i > 0 && j < len(g.Effects); j++ {
			g.Effects[j].Pods += service.Effects[j].Pods
		}
	}
	for i, f := range first.Fields {
		field := GroupField{FieldChange: f.FieldChange, Diff: f.Diff}
		if f.Source != nil {
			field.Place = place(services, func(s Service) manifest.Source { return *s.Fields[i].Source })
		} else if f.New != "" {
			field.Place = "the default"
		}
		g.Fields = append(g.Fields, field)
	}
	for i, o := range first.Overridden {
		g.Overridden = append(g.Overridden, GroupOverridden{
			Path: o.Path, Value: cmp.Or(o.Edit.Value, "(removed)"), ByValue: cmp.Or(o.By.Value, "(removed)"),
			Place:   place(services, func(s Service) manifest.Source { return s.Overridden[i].Edit }),
			ByPlace: place(services, func(s Service) manifest.Source { return s.Overridden[i].By }),
		})
	}
	return g
}

// place names the line, the file or the kind of file that the services' sources share.
func place(services []Service, sourceOf func(Service) manifest.Source) string {
	first, sameLine := sourceOf(services[0]), true
	for _, service := range services[1:] {
		source := sourceOf(service)
		if source.File != first.File {
			return "each " + first.Layer + " file"
		}
		sameLine = sameLine && source.Line == first.Line
	}
	if !sameLine {
		return first.File
	}
	return fmt.Sprintf("%s:%d", first.File, first.Line)
}
