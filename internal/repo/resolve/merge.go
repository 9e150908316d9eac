package resolve

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/podpatch"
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
func (d *draft) merge(sources map[string]*source) {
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
		all[0].setting = d.readSource(all[0], sources)
		d.assign(all[0].setting)
		all = all[n:]
	}
	d.mergePod()
	d.complete()
	d.completeRelease()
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
			d.failConflict(c, first)
		}
	}
}

func (d *draft) failConflict(c, other contender) {
	d.fail(c.from.file, c.at, "%s differs here and at %s:%d, both at precedence %d: make them agree, or change one's precedence",
		shorten(c.path()), other.from.file, other.at.Line, c.from.precedence)
}

func (d *draft) assign(s *setting) {
	if s.value == nil || s.slot == podSlot {
		return
	}
	root := reflect.ValueOf(&d.service)
	if isWithin(s.slot.path, "release") {
		root = reflect.ValueOf(&d.written)
	}
	switch target := s.slot.reach(root.Elem()); {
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

// mergePod combines the layers' patches from the lowest up. Their values are in the stacks
// already, which is where two that differ at one precedence are found.
func (d *draft) mergePod() {
	var patched []*fragment
	for _, f := range d.fragments {
		if len(f.pod) > 0 {
			patched = append(patched, f)
		}
	}
	if len(patched) == 0 {
		return
	}
	slices.SortStableFunc(patched, func(a, b *fragment) int { return cmp.Compare(a.precedence, b.precedence) })
	var patch podpatch.Object
	for _, f := range patched {
		patch = podpatch.Combine(patch, f.pod)
	}
	d.service.Pod = podpatch.Encode(patch)

	// A value is lost where another layer removes or replaces the map that holds it.
	kept := map[string]bool{}
	for _, leaf := range podpatch.Leaves(patch) {
		kept[leaf.Path] = true
	}
	isLost := func(stack []contender) bool { return stack[0].slot == podSlot && !kept[stack[0].key] }
	for _, stack := range d.stacks {
		if isLost(stack) && len(d.problems) <= maxProblems {
			d.checkLostValue(stack[0])
		}
	}
	d.stacks = slices.DeleteFunc(d.stacks, isLost)
}

// checkLostValue reports a value of a patch that was lost to a layer of the same precedence.
func (d *draft) checkLostValue(lost contender) {
	if lost.value == podValue("{}") || lost.value == podValue("[]") {
		return // an empty map or list only gained members
	}
	for _, stack := range d.stacks {
		other := stack[0]
		holder := strings.TrimSuffix(other.key, "."+podpatch.Directive)
		overlaps := other.slot == podSlot && (isWithin(lost.key, holder) || isWithin(other.key, strings.TrimSuffix(lost.key, "."+podpatch.Directive)))
		if overlaps && other.from != lost.from && other.from.precedence == lost.from.precedence {
			d.failConflict(lost, other)
			return
		}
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
	d.completeWorkload(s)
	if cycle, ok := errors.AsType[*manifest.CycleError](manifest.SortEnv(s.Env)); ok {
		d.require(false, "env."+cycle.Names[0], "%s: break it, or write $$(NAME) for the text $(NAME)", shorten(cycle.Error()))
	}
}
