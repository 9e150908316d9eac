package resolve

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
)

// A contender is one of the settings that compete for a field, with the fragment that it comes from.
type contender struct {
	*setting
	from *fragment
}

func compareFields(a, b contender) int {
	return cmp.Or(cmp.Compare(a.slot.order, b.slot.order), strings.Compare(a.key, b.key))
}

func compareRank(a, b contender) int {
	return cmp.Or(cmp.Compare(b.from.precedence, a.from.precedence), strings.Compare(a.from.file, b.from.file),
		cmp.Compare(a.at.Line, b.at.Line), cmp.Compare(a.at.Column, b.at.Column))
}

// merge builds the service. It does not fold one layer into the next: it lines up
// all that is said about each field, so that no order can hide a conflict.
func (d *draft) merge() {
	count := 0
	for _, f := range d.fragments {
		count += len(f.settings)
	}
	all := make([]contender, 0, count)
	for _, f := range d.fragments {
		for i := range f.settings {
			all = append(all, contender{&f.settings[i], f})
		}
	}
	slices.SortStableFunc(all, func(a, b contender) int {
		if order := compareFields(a, b); order != 0 {
			return order
		}
		return compareRank(a, b)
	})
	d.service = manifest.DefaultService()
	for len(all) > 0 {
		n := 1
		for n < len(all) && compareFields(all[0], all[n]) == 0 {
			n++
		}
		d.stacks = append(d.stacks, all[:n])
		d.checkConflicts(all[:n])
		d.assign(all[0].setting)
		all = all[n:]
	}
	d.complete()
}

// checkConflicts looks at every precedence, not only the highest: a conflict that
// is hidden today would surface when the layer above it goes.
func (d *draft) checkConflicts(stack []contender) {
	first := stack[0]
	for _, c := range stack[1:] {
		switch {
		case c.from.precedence != first.from.precedence:
			first = c
		case !reflect.DeepEqual(c.value, first.value):
			d.fail(c.from.file, c.at, "%s differs here and at %s:%d, both at precedence %d: make them agree, or change one's precedence",
				shorten(c.path()), first.from.file, first.at.Line, c.from.precedence)
		}
	}
}

func (d *draft) assign(s *setting) {
	if s.value == nil {
		return
	}
	switch target := s.slot.reach(reflect.ValueOf(&d.service).Elem()); {
	case s.slot.Kind == shape.Object:
		// Reaching the block has made it.
	case s.slot.Field == envField:
		d.service.Env = append(d.service.Env, s.value.(manifest.EnvVar))
	case s.slot.Kind == shape.Map:
		if target.IsNil() {
			target.Set(reflect.MakeMap(target.Type()))
		}
		target.SetMapIndex(reflect.ValueOf(s.key), reflect.ValueOf(s.value))
	default:
		target.Set(reflect.ValueOf(s.value))
	}
}

// A spec always spells out stabilization, so a service that scales is given the defaults.
var stabilizationSlot = slots[serviceField("scaling.stabilization")]

// complete fills in the defaults that depend on other fields, and orders env.
func (d *draft) complete() {
	s := &d.service
	s.Rollout.AutoRollback = new(s.AutoRollback())
	if !s.UsesScaling() {
		s.Scaling = nil
	} else {
		stabilizationSlot.reach(reflect.ValueOf(s).Elem())
	}
	if s.Readiness != nil && s.Readiness.Port == 0 && s.HTTP {
		s.Readiness.Port = s.Port
		if s.Hosting == manifest.HostingWeb {
			s.Readiness.Port = s.ProcessPort
		}
	}
	if cycle, ok := errors.AsType[*manifest.CycleError](manifest.SortEnv(s.Env)); ok {
		d.require(false, "env."+cycle.Names[0], "%s: break it, or write $$(NAME) for the text $(NAME)", shorten(cycle.Error()))
	}
}
