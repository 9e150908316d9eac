package plan

import (
	"reflect"
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/delivery"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// The rollouts that a baseline can hold: one for all that waited before the change, and the change's own.
const earlierRollout, plannedRollout = 1, 2

// learnRelease tells the baseline which versions a service has baked, and which it runs while the base's waits.
func (c *computation) learnRelease(service *state.Service, status *state.Status) {
	service.Former = status.FormerDigest
	if status.Bake == nil && status.RunningDigest != "" {
		service.LastReady = &state.Content{Digest: status.RunningDigest}
	}
	waiting, head := status.Waiting, manifestOf(c.head, service.Key)
	if waiting == nil || head == nil || status.RolledBack || waiting.ReleasedDigest == "" || waiting.ReleasedDigest == service.Asked.Digest {
		return
	}
	service.Wanted = &state.Wanted{Kinds: []state.Kind{state.KindApplied}, Content: service.Asked, Place: state.Place{Rollout: earlierRollout, Wave: 1, Waves: 1}}
	// Only an urgent change is shown against the released version: it ships, unreviewed, whatever waits.
	service.Asked = &state.Content{Digest: waiting.ReleasedDigest, Service: service.Asked.Service, Recovered: true}
	if urgent := head.Urgent != "" && head.Urgent != service.Urgent; !urgent {
		return
	}
	service.Asked.Service.Image = status.Image // all that is known of a version that the journal found in the cluster
	if c.Live.Content != nil {
		if released := c.Live.Content(waiting.ReleasedDigest); released != nil {
			service.Asked.Service, service.Asked.Recovered = *released, false
		}
	}
}

// nowhere is all that a plan knows of other control planes.
type nowhere struct{}

func (nowhere) Answer(manifest.Key) delivery.Answer               { return delivery.Answer{} }
func (nowhere) Neighbour(manifest.Key) (delivery.Neighbour, bool) { return delivery.Neighbour{}, false }
func (nowhere) HasNeighbours() bool                               { return false }
func (nowhere) NeighboursNeeds() []manifest.Key                   { return nil }

// release asks the gate what it would do with the changes that wait. It then releases
// them all, so that each transition ends where its service would in the end.
func (c *computation) release(b *baseline, transitions []*transition, oldPolicy manifest.Policy) *Rollout {
	gate := delivery.New(b.state, c.Now, nowhere{})
	plan := gate.Plan
	if len(c.part.skipped) > 0 {
		plan = gate.PlanWaves // the projects that were left out have services too
	}
	if event := plan(); event != nil {
		b.apply(event)
		gate = delivery.New(b.state, c.Now, nowhere{})
	}

	var waiting []*transition
	for _, t := range transitions {
		if t.after = b.state.Service(t.Key); t.after.Wanted != nil && (t.Wanted != nil || t.after.Urgent != t.before.Urgent) {
			waiting = append(waiting, t)
		}
		t.gate = c.gateEffects(b.state, gate, t)
	}
	rollout := c.rollout(b.state.Settings.Release, gate, waiting)
	changes := func(t *transition) bool { return len(t.Kinds) > 0 }
	rollout.NewRules = !reflect.DeepEqual(oldPolicy, b.state.Settings.Release) && !c.isNew && slices.ContainsFunc(transitions, changes)

	for _, t := range waiting {
		if len(t.Kinds) == 0 {
			t.Kinds = t.after.Wanted.Kinds
		}
		if t.after.Handover == nil {
			b.apply(state.ReleaseBegan{Key: t.Key})
			t.after = b.state.Service(t.Key)
		}
	}
	if reflect.ValueOf(rollout).IsZero() {
		return nil
	}
	return &rollout
}

func (c *computation) rollout(policy manifest.Policy, gate *delivery.Gate, waiting []*transition) (r Rollout) {
	var bakes []time.Duration
	for _, t := range waiting {
		service := t.after
		if service.Refused() || service.Returning() || service.Wanted.Urgent != "" {
			continue
		}
		if _, asks := delivery.QuestionOf(policy, service); asks {
			r.After, r.AfterBake = policy.After, string(c.resolver.UpstreamPolicy().Bake)
		}
		if service.Wanted.Recovery {
			continue
		}
		if closed := gate.Closed(); !c.Now.IsZero() && !closed.IsZero() && !closed.Blocked {
			r.NotBefore, r.Closed = policy.NextStart(c.Now), closed.Reason
		}
		wave := max(service.Wanted.Place.Wave, 1)
		for len(r.Waves) < wave {
			r.Waves, bakes = append(r.Waves, nil), append(bakes, 0)
		}
		if r.Waves[wave-1] = append(r.Waves[wave-1], t.Key); !service.Stopped() && !service.Wanted.Deletes() {
			bakes[wave-1] = max(bakes[wave-1], policy.BakeOf(service.Release))
		}
	}
	var total time.Duration
	for _, bake := range bakes {
		total += bake
	}
	if total > 0 {
		r.AtLeast = phrase.Duration(total)
	}
	if len(r.Waves) == 1 {
		r.Waves = nil
	}
	return r
}

// gateEffects is called before anything is released.
func (c *computation) gateEffects(current *state.State, gate *delivery.Gate, t *transition) (effects []Effect) {
	when := func(applies bool, kind EffectKind, detail string) {
		if applies {
			effects = append(effects, Effect{Kind: kind, Detail: maskText(detail)})
		}
	}
	wanted, urgent := t.after.Wanted, t.after.InGit() && t.after.Urgent != t.before.Urgent
	when(t.Withdraws, Withdraws, "")
	when(urgent, Urgent, t.after.Urgent)
	if t.live != nil && t.live.Waiting != nil && (t.Wanted != nil || urgent) && !wanted.Deletes() && !t.after.Returning() {
		detail := "from " + state.Short(t.live.Waiting.Commit)
		if urgent && t.before.Deployed() && t.before.Asked.Recovered {
			detail += "; of what runs, only the image could be compared"
		}
		when(true, Carries, detail)
	}
	switch {
	case t.Wanted == nil:
	case wanted.Deletes():
		when(gate.Needs(t.after).Blocked, StillNeeded, "")
	case t.after.Returning():
		when(true, Returns, "")
	default:
		changing := slices.DeleteFunc(slices.Clone(t.after.Release.Needs), func(key manifest.Key) bool { return !c.changesVersion(current, key) })
		when(len(changing) > 0, Follows, phrase.Some(changing, 3))
		untested := c.untested(t)
		when(len(untested) > 0 && !urgent, Untested, phrase.Some(untested, 3))
	}
	return effects
}

// changesVersion reports whether the change gives a service a new digest.
func (c *computation) changesVersion(current *state.State, key manifest.Key) bool {
	before, after := manifestOf(c.base, key), manifestOf(c.head, key)
	return current.Service(key).InGit() && after != nil && (before == nil || before.Digest != after.Digest)
}

// untested lists the fields that the change gives a value which the environment before this one does not have.
func (c *computation) untested(t *transition) (paths []string) {
	upstream := c.resolver.UpstreamManifest(t.Key)
	if upstream == nil || !t.before.Deployed() {
		return nil
	}
	differing := manifest.Diff(&upstream.Service, &t.after.Newest().Service)
	for _, field := range manifest.Diff(&t.before.Asked.Service, &t.after.Newest().Service) {
		if slices.ContainsFunc(differing, func(d manifest.FieldChange) bool { return d.Path == field.Path }) {
			paths = append(paths, field.Path)
		}
	}
	return paths
}

// releaseFields lists what differs in the service's release block and urgent.
func (t *transition) releaseFields() []manifest.FieldChange {
	if !t.after.InGit() || t.unknown {
		return nil
	}
	return manifest.DiffRelease(&manifest.Manifest{Release: t.before.Release, Urgent: t.before.Urgent}, &manifest.Manifest{Release: t.after.Release, Urgent: t.after.Urgent})
}
