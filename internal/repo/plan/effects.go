package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// EffectKind names a consequence.
type EffectKind string

// The consequences.
const (
	Starts      EffectKind = "starts"
	Rolls       EffectKind = "rolls"
	Scales      EffectKind = "scales"
	KeepsPods   EffectKind = "keeps-pods"
	Stops       EffectKind = "stops"
	Stored      EffectKind = "stored"
	GoesPublic  EffectKind = "goes-public"
	GoesPrivate EffectKind = "goes-private"
	Moves       EffectKind = "moves"
	Removes     EffectKind = "removes"
	Held        EffectKind = "held"
	Unheld      EffectKind = "unheld"
	Rejected    EffectKind = "rejected"
	Refused     EffectKind = "refused"
	Retries     EffectKind = "retries"
	Emergency   EffectKind = "emergency-override"
	Mends       EffectKind = "mends"
	Uncertain   EffectKind = "uncertain"
	Diverged    EffectKind = "diverged"
)

// wordings hold no text from a repository, so they need no escaping. PODS is replaced by the count.
var wordings = map[EffectKind]struct {
	text  string
	warns bool
}{
	Starts:      {"starts PODS", false},
	Rolls:       {"rolls PODS", false},
	Scales:      {"scales only, and replaces no pod", false},
	KeepsPods:   {"replaces no pod", false},
	Stops:       {"stops PODS", true},
	Stored:      {"is stored and not run, since the service is paused or suspended", false},
	GoesPublic:  {"goes public", true},
	GoesPrivate: {"stops being public", true},
	Moves:       {"moves to a new hostname", true},
	Removes:     {"removes PODS, and keeps any database", true},
	Held:        {"keeps running, and fails the commit", true},
	Unheld:      {"ends the hold on its deletion", false},
	Rejected:    {"is rejected, and fails the commit", true},
	Refused:     {"cannot run on this platform, and fails the commit", true},
	Retries:     {"retries an image that was rolled back", true},
	Emergency:   {"is under an emergency override", true},
	Mends:       {"mends an invalid service", false},
	Uncertain:   {"is invalid in the base, so only the journal knows what runs; the plan assumes some other version", true},
	Diverged:    {"has another version on the server than in the base", true},
}

// Text describes the effect, without its detail.
func (e Effect) Text() string {
	return strings.Replace(wordings[e.Kind].text, "PODS", count(e.Pods, "pod"), 1)
}

// Warns reports whether a reviewer should look twice.
func (e Effect) Warns() bool { return wordings[e.Kind].warns }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// A transition is one service before and after the planner's decision.
type transition struct {
	state.Change
	before, after *state.Service
	// live is nil without a journal, or where it does not list the service.
	live *state.Status
	// unknown says that the service is invalid or unreadable in the base.
	unknown              bool
	oldDomain, newDomain string
}

func (t *transition) has(kind state.Kind) bool { return slices.Contains(t.Kinds, kind) }

func (t *transition) action() Action {
	switch {
	case t.has(state.KindRejected), t.has(state.KindRefused):
		return Reject
	case t.has(state.KindDeletionHeld):
		return Hold
	case t.has(state.KindDeleted):
		return Delete
	case t.after.Deployed() && !t.before.Deployed():
		return Create
	case len(t.Kinds) > 0, t.unheld(), t.moves():
		return Update
	default:
		return None
	}
}

func (t *transition) unheld() bool { return t.before.Presence == state.Held && t.after.InGit() }

func (t *transition) moves() bool {
	return t.oldDomain != t.newDomain && t.before.Deployed() && t.after.Deployed() && t.before.State.Exposed && t.after.State.Exposed
}

// fields lists what differs between the versions that Git asks for.
func (t *transition) fields() []manifest.FieldChange {
	switch {
	case !t.after.InGit():
		return nil
	case !t.before.Deployed():
		return append(manifest.Diff(nil, &t.after.Asked.Service), manifest.DiffState(manifest.State{}, t.after.State)...)
	}
	return append(manifest.Diff(&t.before.Asked.Service, &t.after.Asked.Service), manifest.DiffState(t.before.State, t.after.State)...)
}

func (t *transition) effects() []Effect {
	effects := t.podEffects()
	when := func(applies bool, kind EffectKind, detail string) {
		if applies {
			effects = append(effects, Effect{Kind: kind, Detail: maskText(detail)})
		}
	}
	hostname := manifest.Hostname(t.Key, t.newDomain)
	when(t.has(state.KindExposed), GoesPublic, hostname)
	when(t.has(state.KindUnexposed) || t.has(state.KindDeleted) && t.before.State.Exposed, GoesPrivate, manifest.Hostname(t.Key, t.oldDomain))
	when(t.moves(), Moves, hostname)
	when(t.has(state.KindDeletionHeld), Held, t.Failure)
	when(t.unheld(), Unheld, "")
	when(t.has(state.KindRejected), Rejected, rejection(t))
	when(t.has(state.KindRefused), Refused, t.Refusal)
	when(t.before.Fault != nil && t.after.Fault == nil && t.after.InGit(), Mends, "")
	if len(t.Kinds) == 0 {
		return effects
	}
	when(t.unknown && t.live == nil && t.before.Deployed() && t.after.Fault == nil, Uncertain, "")
	when(t.before.Override != "", Emergency, string(t.before.Override))
	if t.live != nil && !t.unknown {
		when(t.live.Digest != t.before.Asked.Digest, Diverged, "last changed by "+state.Short(t.live.Commit))
		if t.before.Rollback != nil && t.after.Rollback == nil {
			// Where the same image ran well before, something else was to blame.
			image := t.after.Asked.Service.Image
			when(image == t.before.Asked.Service.Image && image != t.live.Image, Retries, image)
		}
	}
	return effects
}

// rejection is empty where a file is to blame: the plan's problems list those once.
func rejection(t *transition) string {
	if t.Fault != nil {
		return ""
	}
	return t.Failure
}

// podEffects says what happens to the service's pods.
func (t *transition) podEffects() []Effect {
	runs := func(s *state.Service) bool { return s.Deployed() && !s.Stopped() }
	renewed := t.has(state.KindApplied) || t.has(state.KindRestarted)
	switch {
	case t.has(state.KindDeleted):
		return []Effect{{Kind: Removes, Pods: t.pods()}}
	case t.after.Refusal != "", t.before.Override == state.OverrideHandsOff:
		return nil // nothing is written
	case runs(t.before) && !runs(t.after):
		return []Effect{{Kind: Stops, Pods: t.pods()}}
	case !runs(t.before) && runs(t.after):
		return []Effect{{Kind: Starts, Pods: minimum(t.after)}}
	case !renewed:
		return nil
	case !runs(t.after):
		return []Effect{{Kind: Stored}}
	}
	rolls, scales := t.has(state.KindRestarted) || t.unknown || t.before.Rollback != nil || t.before.Refusal != "", false
	for _, field := range manifest.Diff(&t.before.Asked.Service, &t.after.Asked.Service) {
		scales = scales || under(field.Path, scalingFields)
		rolls = rolls || !under(field.Path, scalingFields) && !under(field.Path, fieldsOutsidePods)
	}
	switch {
	case rolls:
		return []Effect{{Kind: Rolls, Pods: t.pods()}}
	case scales:
		return []Effect{{Kind: Scales}}
	default:
		return []Effect{{Kind: KeepsPods}}
	}
}

// Any field that is not listed here is taken to be part of the pod template.
var (
	scalingFields     = []string{"resources.autoscaling.minInstances", "scaling"}
	fieldsOutsidePods = []string{"resources.autoscaling.maxInstances", "resources.autoscaling.targetCpuPercent", "rollout", "runtime", "protocol"}
)

func under(path string, parents []string) bool {
	return slices.ContainsFunc(parents, func(parent string) bool { return path == parent || strings.HasPrefix(path, parent+".") })
}

// pods counts what the service runs now.
func (t *transition) pods() int {
	switch {
	case t.before.Stopped():
		return 0
	case t.live != nil:
		return cmp.Or(t.live.DesiredInstances, minimum(t.before))
	default:
		return minimum(t.before)
	}
}

func minimum(s *state.Service) int { return s.Asked.Service.Resources.Autoscaling.MinInstances }
