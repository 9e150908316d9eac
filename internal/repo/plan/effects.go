package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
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
	Scheduled   EffectKind = "scheduled"
	RunsOnce    EffectKind = "runs-once"
	NewDatabase EffectKind = "new-database"
	Waits       EffectKind = "waits"
	StillNamed  EffectKind = "still-named"
	StillNeeded EffectKind = "still-needed"
	Follows     EffectKind = "follows"
	Urgent      EffectKind = "urgent"
	Returns     EffectKind = "returns"
	Carries     EffectKind = "carries"
	Withdraws   EffectKind = "withdraws"
	Canaried    EffectKind = "canary"
	Untested    EffectKind = "untested"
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
	Scheduled:   {"is scheduled, and does not run until its next time", false},
	RunsOnce:    {"first runs these steps once, as a Job", false},
	NewDatabase: {"wants a database, and gets an empty one unless a service of this name had one", false},
	Waits:       {"is deleted only once the change's new services are Ready, and is held if one fails", false},
	StillNamed:  {"is still named in another service's env", true},
	StillNeeded: {"is held, and fails the commit, while a service that stays needs it", true},
	Follows:     {"starts only once what it needs has baked", false},
	Urgent:      {"is urgent, so all that waits for it goes now, past freezes, windows, waves, bakes and other environments", true},
	Returns:     {"goes back to a version that has baked, so it does not wait", false},
	Carries:     {"also carries a change that waits", true},
	Withdraws:   {"withdraws the change that waits, and stays as it runs", false},
	Canaried:    {"is first tried as a canary, on these percentages of the traffic", false},
	Untested:    {"has values that the environment before this one lacks, and so does not test", true},
}

// Text describes the effect, without its detail.
func (e Effect) Text() string {
	return strings.Replace(wordings[e.Kind].text, "PODS", phrase.Count(e.Pods, "pod"), 1)
}

// Warns reports whether a reviewer should look twice.
func (e Effect) Warns() bool { return wordings[e.Kind].warns }

// A transition is one service before and after the planner's decision.
type transition struct {
	state.Change
	before, after *state.Service
	// live is nil without a journal, or where it does not list the service.
	live *state.Status
	// unknown says that the service is invalid or unreadable in the base.
	unknown              bool
	oldDomain, newDomain string
	// callers are the variables of other services that name this one, if it is deleted.
	callers []string
	// gate holds the effects that come from release blocks.
	gate []Effect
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
	case len(t.Kinds) > 0, t.unheld(), t.moves(), t.Withdraws, len(t.releaseFields()) > 0:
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
		return slices.Concat(manifest.Diff(nil, &t.after.Asked.Service), manifest.DiffState(manifest.State{}, t.after.State), t.releaseFields())
	}
	return slices.Concat(manifest.Diff(&t.before.Asked.Service, &t.after.Asked.Service), manifest.DiffState(t.before.State, t.after.State), t.releaseFields())
}

func (t *transition) effects() []Effect {
	effects := append(t.podEffects(), t.gate...)
	when := func(applies bool, kind EffectKind, detail string) {
		if applies {
			effects = append(effects, Effect{Kind: kind, Detail: maskText(detail)})
		}
	}
	if t.after.CanaryRuns() {
		when(slices.ContainsFunc(effects, func(e Effect) bool { return e.Kind == Rolls }), Canaried, fmt.Sprint(t.after.Canary.Steps))
	}
	hostname := manifest.Hostname(t.Key, t.newDomain)
	newHostnames := t.newHostnames()
	if t.has(state.KindExposed) && hostname != "" {
		newHostnames = slices.Insert(newHostnames, 0, hostname)
	}
	when(t.has(state.KindExposed) || len(newHostnames) > 0, GoesPublic, strings.Join(newHostnames, ", "))
	when(t.has(state.KindUnexposed) || t.has(state.KindDeleted) && t.before.State.Exposed, GoesPrivate, manifest.Hostname(t.Key, t.oldDomain))
	when(t.moves(), Moves, hostname)
	when(t.has(state.KindDeletionHeld), Held, t.Failure)
	when(t.has(state.KindDeleted) && t.after.DeletionWaits() && t.after.Handover != nil, Waits, "")
	when(len(t.callers) > 0, StillNamed, listCallers(t.callers))
	when(t.wantsDatabase(), NewDatabase, "")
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
		when(t.live.Digest != t.before.Newest().Digest, Diverged, "last changed by "+state.Short(t.live.Commit))
		if t.before.Rollback != nil && t.after.Rollback == nil {
			// Where the same image ran well before, something else was to blame.
			image := t.after.Asked.Service.Image
			when(image == t.before.Asked.Service.Image && image != t.live.Image, Retries, image)
		}
	}
	return effects
}

// newHostnames returns those of the entry's hostnames at which the service did not answer before.
func (t *transition) newHostnames() []string {
	if !t.after.InGit() || !t.after.State.Exposed {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.after.State.Hostnames), func(hostname string) bool {
		return t.before.Deployed() && t.before.State.Exposed && slices.Contains(t.before.State.Hostnames, hostname)
	})
}

// wantsDatabase matters most when a service is renamed or moved: its data stays behind.
func (t *transition) wantsDatabase() bool {
	hadOne := t.before.Deployed() && t.before.Asked.Service.ProvisionDatabase()
	return t.has(state.KindApplied) && t.after.Refusal == "" && !hadOne && t.after.Asked.Service.ProvisionDatabase()
}

// rejection is empty where a file is to blame: the plan's problems list those once.
func rejection(t *transition) string {
	if t.Fault != nil {
		return ""
	}
	return t.Failure
}
