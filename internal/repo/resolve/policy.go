package resolve

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
	"github.com/sorsa-gitops/sorsa/internal/wallclock"
)

// A mistake in a release block of sorsa.yaml does not halt the repository as others in that file do.
// It closes the gate of the environments that the block serves, so a pause or a rollback still goes through.

// A policy is what the release blocks of sorsa.yaml say for one environment.
type policy struct {
	gates manifest.Gates
	// places holds where each key that is in force is written.
	places map[string]document.Position
	// bad holds the problems of the blocks.
	bad parsed
}

// over returns the policy with the keys of the release block in an object laid over it.
func (p policy) over(object *document.Node) policy {
	block, ok := object.Get("release")
	if !ok {
		return p
	}
	places, d := map[string]document.Position{}, decoder{file: p.bad.path, inRelease: true}
	maps.Copy(places, p.places)
	d.members(block.Value, GatesShape, "release", func(field *shape.Field, entry document.Entry) {
		v, _ := d.field(entry.Value, field, "release."+field.Name)
		field.Reach(reflect.ValueOf(&p.gates).Elem()).Set(v)
		places[field.Name] = entry.Position
	})
	if p.gates.Bake.Length() == 0 {
		p.gates.Bake = ""
	}
	p.places, p.bad.problems = places, slices.Clip(p.bad.problems)
	p.bad.reject(block.Value.Sum(), d.problems...)
	return p
}

func (r *root) readPolicies(node *document.Node) {
	shared := policy{bad: parsed{path: r.path}}.over(node)
	r.policies = map[string]*policy{}
	for _, name := range r.environments() {
		r.policies[name] = new(shared)
	}
	if environments, ok := node.Get("environments"); ok {
		for _, entry := range environments.Value.Entries {
			r.policies[entry.Key] = new(shared.over(entry.Value))
		}
	}
	after := map[string][]string{}
	for name, p := range r.policies {
		p.bad.problems = slices.Clip(p.bad.problems)
		switch upstream, at := p.gates.After, p.places["after"]; {
		case upstream == "":
		case upstream == name && at == shared.places["after"]:
			p.gates.After = "" // the top-level block names the environment that goes first
		case upstream == name:
			p.bad.refuseAt(at, "%s cannot come after itself: name another environment, or remove after", name)
		case r.policies[upstream] == nil:
			p.bad.refuseAt(at, "%s", r.unknownEnvironment(upstream))
		default:
			after[name] = []string{upstream}
		}
	}
	for _, members := range stronglyConnected(r.listed, after) {
		slices.Sort(members)
		for _, name := range members {
			p := r.policies[name]
			p.bad.refuseAt(p.places["after"], "%s comes after %s, which leads back to it, so none of %s could ever release: remove after from the one that goes first",
				name, p.gates.After, phrase.Some(members, 5))
		}
	}
}

// resolved gives no gates at all for a bad block, so that none can be taken for all that its author meant.
func (p *policy) resolved() manifest.Policy {
	switch {
	case p == nil:
		return manifest.Policy{}
	case isBroken(&p.bad):
		return manifest.Policy{Unreadable: tidy(p.bad.problems)[0].String()}
	}
	return manifest.Policy{Gates: p.gates}
}

// PolicyPlace returns the file:line that gives a key of the environment's release block as of the last Apply, or "".
func (r *Resolver) PolicyPlace(key string) string {
	if p := r.context.policy; p != nil && p.places[key].Line > 0 {
		return fmt.Sprintf("%s:%d", p.bad.path, p.places[key].Line)
	}
	return ""
}

// checkWaves compares counts with counts and percentages with percentages. Between the two,
// which is more depends on the rollout, except that none is below 1 or above 100%.
func checkWaves(d *decoder, node *document.Node, list reflect.Value) {
	waves := list.Interface().(manifest.Waves)
	last := map[bool]manifest.Wave{}
	for i, wave := range waves {
		before := last[wave.Percent]
		if i > 0 && (wave == manifest.Wave{Amount: 1} || waves[i-1] == manifest.Wave{Amount: 100, Percent: true}) {
			before = waves[i-1]
		} else if wave.Amount > before.Amount {
			last[wave.Percent] = wave
			continue
		}
		d.fail(node.Items[i].Position, "waves are running totals, so each must be more than the last, and %s follows %s: write them as in [1, 10%%, 50%%]", wave, before)
	}
}

func checkFreezes(d *decoder, node *document.Node, list reflect.Value) {
	for i, freeze := range list.Interface().(manifest.Freezes) {
		// Dates in one layout compare as text.
		if freeze.To <= freeze.From {
			d.fail(node.Items[i].Position, "this freeze ends at %s, which is not after it begins at %s: correct one of them", freeze.To, freeze.From)
		}
	}
}

func date(text string) string {
	if parsed, err := time.Parse(wallclock.DateLayout, text); err != nil || parsed.Format(wallclock.DateLayout) != text {
		return "cannot be " + quote(text) + ": write a date and a time such as 2027-01-04T09:00, with the zone under timezone"
	}
	return ""
}
