package simulation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// rules is what the author of a commit means by the environment's release block.
type rules struct {
	waves, bake, frozen, window, after, unreadable bool
}

const (
	bakeLength = 30 * time.Second
	// A window is open in the first half of each day. Upstream rolls back failsUpstream, and bakes every other image.
	windowCloses  = 12
	failsUpstream = "app:v3"
)

func (r rules) text() string {
	var keys []string
	for text, set := range map[string]bool{
		"waves: [1, 50%]": r.waves, "bake: 30s": r.bake, "after: staging": r.after, "bakes: 1": r.unreadable,
		`freezes: [{from: "2025-01-01T00:00", to: "2030-01-01T00:00"}]`: r.frozen, `windows: [{from: "00:00", to: "12:00"}]`: r.window,
	} {
		if set {
			keys = append(keys, text)
		}
	}
	slices.Sort(keys)
	return fmt.Sprintf("environments: {staging: {}, default: {release: {%s}}}\n", strings.Join(keys, ", "))
}

// closed reports whether a commit lets nothing ordinary start at present.
func (w *world) closed(c *commit) bool {
	return c.halted || c.rules.unreadable || c.rules.frozen || c.rules.window && w.now.Add(w.skew).Hour() >= windowCloses
}

// pushGate commits one random edit of what the gate goes by, or a change to every service as a layer would make.
func (w *world) pushGate(key manifest.Key) {
	if !w.gated {
		return
	}
	next := w.child(w.git.tip)
	service, exists := next.services[key]
	switch edit, chance := w.random.IntN(8), func(n int) bool { return w.random.IntN(n) == 0 }; {
	case edit < 2 || !exists:
		next.rules = rules{waves: !chance(4), bake: chance(2), frozen: chance(5), window: chance(5), after: chance(4), unreadable: chance(12)}
	case edit < 3:
		service.urgent = fmt.Sprint("INC-", len(w.trace))
		next.services[key] = service
	case edit < 5:
		service.needs = pick(w, append(slices.Clone(keys), manifest.Key{})...)
		next.services[key] = service
	default:
		image := "app:" + pick(w, "v1", "v2", "v3", "v4", "v5", "bad1")
		for key, service := range next.services {
			service.image, service.damage = image, sound
			next.services[key] = service
		}
	}
	w.moveTip(next)
}

// staging is a control plane upstream that is done with every version at once.
type staging struct{ *world }

func (s staging) Status(context.Context) (*api.Status, error) {
	if s.stagingDown {
		return nil, errRefused
	}
	return &api.Status{Source: state.Source{Environment: "staging"}, Sequence: s.journal.Sequence()}, nil
}

func (s staging) Services(_ context.Context, project string) (statuses []api.Service, _ error) {
	for _, service := range s.store.Services(func(s *state.Service) bool { return s.InGit() && s.Key.Project == project }) {
		statuses = append(statuses, api.Service{Name: service.Key.Name, Digest: service.Upstream.Version(), AskedImage: service.Newest().Service.Image})
	}
	return statuses, nil
}

func (s staging) History(_ context.Context, key manifest.Key, _ int) ([]api.HistoryEntry, error) {
	service := s.store.Service(key)
	entry := api.HistoryEntry{Digest: service.Upstream.Version(), Image: service.Newest().Service.Image, Outcome: state.OutcomeReady}
	if entry.Image == failsUpstream {
		entry.Outcome = state.OutcomeRolledBack
	}
	return []api.HistoryEntry{entry}, nil
}

// compared reports whether the cluster is watched, and the projector has looked at every resource that the watch began with.
func (w *world) compared() bool {
	return w.cache != nil && !slices.ContainsFunc(keys, func(key manifest.Key) bool { return w.unseen[key] && !w.memory[key].Looked })
}

// release gives the releaser its turn, if it may have one, and checks that it leaves nothing undone.
func (w *world) release() {
	w.asker.Ask(context.Background())
	if w.cache == nil || !w.compared() && !w.sabotage.releaseBlind || !w.store.Live().Fresh {
		return
	}
	if w.sabotage.missWakes {
		w.gate.Wake = func(manifest.Key) {}
	}
	w.releasing = true
	w.must(w.gate.run(w.now))
	w.releasing = false
	// The releaser sees a step of the clock only at its next look at the calendar.
	if w.now.Sub(w.steppedAt) < time.Minute {
		return
	}
	w.store.Read(func(current *state.State) {
		gate := w.store.Gate(current, w.store.Now())
		for _, service := range current.Members(state.Waiting) {
			if event := gate.Decide(service); event != nil {
				w.violate("%s waits without a true reason: the releaser missed %#v", service.Key, event)
			}
		}
	})
}

// auditGate checks each release and each bake that a batch holds, against what the author of the head meant.
func (w *world) auditGate(effects *state.Effects) {
	for _, commit := range effects.Recorded {
		w.audit.head = w.git.commits[commit.SHA]
	}
	for key, after := range effects.Services {
		before := w.audit.services[key]
		if before == nil {
			continue
		}
		recovers := after.Wanted != nil && after.Wanted.Recovery && (before.Wanted == nil || !before.Wanted.Recovery)
		// A resource that is being deleted is no service, and a journal that does not know it never takes it in.
		stays := func(key manifest.Key) bool {
			return w.unseen[key] && w.cache[key] != nil && (w.cache[key].DeletionTimestamp == nil || w.audit.services[key].Deployed())
		}
		if recovers && slices.ContainsFunc(keys, stays) {
			w.violate("%s is released against the gate: the cluster is not empty", key)
		}
		if before.Baking() && after.Bake == nil && after.Generation == before.Generation && after.Outcome() == state.OutcomeReady {
			w.auditBaked(before)
		}
	}
	for _, h := range effects.History {
		entry, after := h.Record, effects.Services[h.Key]
		gated := after.Gated(manifest.Policy{}) || w.audit.head != nil && w.audit.head.rules != rules{}
		if slices.Contains([]state.Kind{state.KindApplied, state.KindRestarted, state.KindRefused, state.KindRolledBack}, entry.Kind) || !gated {
			if ran := (ran{key: h.Key, generation: entry.Generation, image: build(entry.Image)}); w.audit.released[ran].IsZero() {
				w.audit.released[ran] = w.now
			}
		}
	}
	for key, after := range effects.Services {
		before := w.audit.services[key]
		began := before != nil && before.Wanted != nil && after.Wanted == nil && (after.Generation > before.Generation || after.Presence == state.Deleted)
		if began && w.releasing {
			w.auditRelease(before, after, effects)
		}
	}
	for key, after := range effects.Services {
		w.audit.services[key] = after
	}
}

func (w *world) auditRelease(before, after *state.Service, effects *state.Effects) {
	key, head, wanted := before.Key, w.audit.head, before.Wanted
	against := func(broken bool, rule string) {
		if broken {
			w.violate("%s is released against the gate: %s", key, rule)
		}
	}
	image := after.Asked.Service.Image
	switch {
	case head == nil: // a force-push took it away
		return
	case before.Returning():
		w.audit.met["a return"]++
		// A new journal cannot tell an edit by hand from the version whose digest the resource has.
		against(!w.audit.wasReady[ran{key: key, image: image}] && !w.audit.readyByHand[wanted.Content.Digest], "it returns to an image that was never Ready")
		return
	}
	if need := head.services[key].needs; need != (manifest.Key{}) && need != key && !wanted.Deletes() && before.Fault == nil && !head.halted {
		w.audit.met["a need"]++
		dependency := w.audit.services[need]
		_, declared := head.services[need]
		against(!declared, "what it needs is not known")
		adopted := dependency.FirstEntry != nil && dependency.FirstEntry.Kind == state.KindAdopted
		against(!adopted && !w.audit.wasReady[ran{key: need, image: head.services[need].image}], "what it needs has never been Ready")
	}
	if wanted.Urgent != "" {
		w.audit.met["an urgent release"]++
		return
	}
	if after.Bake != nil && after.Bake.Exempt {
		return // the cluster was empty
	}
	against(w.closed(head), "the gate is closed")
	against(head.rules.after && wanted.Content != nil && image == failsUpstream, "it failed upstream")
	for otherKey, other := range w.audit.services {
		if changed := effects.Services[otherKey]; changed != nil {
			other = changed
		}
		if place := after.Place; head.rules.waves && place.Rollout != 0 && other.Listed() {
			earlier := func(p state.Place) bool { return p.Rollout == place.Rollout && p.Wave < place.Wave }
			against(earlier(other.Place) && other.Bake != nil || other.Wanted != nil && earlier(other.Wanted.Place), "an earlier wave has not baked")
			against(other.Place.Rollout == place.Rollout && other.Halts(), "its rollout has halted")
			if earlier(other.Place) {
				w.audit.met["a later wave"]++
			}
		}
	}
}

func (w *world) auditBaked(before *state.Service) {
	began := w.audit.released[ran{key: before.Key, generation: before.Generation, image: before.Asked.Service.Image}]
	if head := w.audit.head; head != nil && head.rules.bake && !head.rules.unreadable && !head.halted && !before.Bake.Exempt {
		if w.audit.met["a bake"]++; w.now.Sub(began) < bakeLength {
			w.violate("%s has baked after only %s", before.Key, w.now.Sub(began))
		}
	}
}

// auditGatedWrite checks that only a release or a rollback rolls the pods of a service that goes through the gate.
func (w *world) auditGatedWrite(key manifest.Key, before, after *resource.AnkkaService) {
	if before == nil || template(before.Spec) == template(after.Spec) || byHand(before.Spec) || byHand(after.Spec) {
		return
	}
	if w.audit.released[ran{key: key, generation: after.Spec.Generation, image: build(after.Spec.Image)}].IsZero() {
		w.violate("%s is released against the gate: no journal released generation %d", key, after.Spec.Generation)
	}
}

// auditWait checks, in a world at rest, that a service waits for what it says, and that no circle of services waits for itself.
func (w *world) auditWait(key manifest.Key, path ...manifest.Key) {
	service, tip := w.store.Service(key), w.git.tip
	status, _ := w.store.Status(key)
	if slices.Contains(path, key) {
		w.violate("%s waits without a true reason: %v wait for each other", key, path)
	}
	someOther := func(holds func(*state.Service) bool) (found bool) {
		for _, other := range w.store.Services(func(s *state.Service) bool { return s.Key != key && holds(s) }) {
			if found = true; other.Wanted != nil && other.Fault == nil {
				w.auditWait(other.Key, append(slices.Clip(path), key)...)
			}
		}
		return found
	}
	unwell := func(s *state.Service) bool {
		live := w.cluster.resources[s.Key]
		return s.Wanted != nil || s.Fault != nil || s.Rollback != nil || live == nil || live.Status.Lifecycle != resource.LifecycleReady || !s.InGit()
	}
	var truthful bool
	switch wanted := service.Wanted; status.WaitingFor {
	case state.ForFreeze, state.ForWindow:
		truthful = w.closed(tip)
	case state.ForUpstream:
		truthful = tip.rules.after && (service.Newest().Service.Image == failsUpstream || service.Upstream.Version() == "")
	case state.ForHalt:
		truthful = tip.rules.waves && someOther(func(s *state.Service) bool { return s.Wanted == nil && s.Bake != nil && unwell(s) })
	case state.ForWave:
		earlier := func(p state.Place) bool { return p.Rollout == wanted.Place.Rollout && p.Wave < wanted.Place.Wave }
		truthful = someOther(func(s *state.Service) bool {
			return s.Wanted != nil && earlier(s.Wanted.Place) || s.Wanted == nil && earlier(s.Place) && s.Bake != nil && unwell(s)
		}) || len(w.store.Services(func(s *state.Service) bool { return s.Wanted != nil && earlier(s.Place) && s.Bake != nil })) > 0
	case state.ForNeeds:
		if backwards := wanted.Deletes() || service.Returning(); backwards {
			truthful = service.Handover != nil || len(w.store.Services(func(s *state.Service) bool { return s.Listed() && slices.Contains(s.Release.Needs, key) })) > 0
		} else {
			truthful = someOther(func(s *state.Service) bool { return slices.Contains(service.Release.Needs, s.Key) && unwell(s) }) ||
				slices.ContainsFunc(service.Release.Needs, func(need manifest.Key) bool { return tip.unreadableIn(need.Project) })
		}
	}
	if w.audit.met["a wait for "+string(status.WaitingFor)]++; !truthful {
		w.violate("%s waits without a true reason: %q, %s", key, status.WaitingFor, status.Detail)
	}
}
