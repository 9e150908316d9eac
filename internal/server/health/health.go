// Package health sums a service up in a few words and a tone. The console, the
// badges and the commands all ask it, so that they cannot disagree about what is green.
package health

import (
	"cmp"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// Tone is how much a service should worry its reader.
type Tone string

// The tones. Only Healthy is ever drawn green.
const (
	Failing     Tone = "failing"
	Attention   Tone = "attention"
	Unconfirmed Tone = "unconfirmed"
	Updating    Tone = "updating"
	Stopped     Tone = "stopped"
	Healthy     Tone = "healthy"
)

var tones = []Tone{Failing, Attention, Unconfirmed, Updating, Stopped, Healthy}

// Tones lists every tone, the most troubling first.
func Tones() []Tone { return slices.Clone(tones) }

// Rank is the tone's place in Tones, or -1 if it is not one.
func (t Tone) Rank() int { return slices.Index(tones, t) }

// The qualifiers: what a lifecycle alone would hide.
const (
	NotConfirmed = "unconfirmed"
	RolledBack   = "rolled back"
	DeletionHeld = "deletion held"
	Overridden   = "overridden"
	Rejected     = "change rejected"
	Blocked      = "change blocked"
	RunFailed    = "last run failed"
	NotRouted    = "not routed"
	Baking       = "baking"
)

// waits holds the qualifier for each thing that a change can wait for.
var waits = map[state.Cause]string{
	state.ForNeeds: "waits for a dependency", state.ForWave: "waits for its wave", state.ForHalt: "halted",
	state.ForWindow: "waits for a window", state.ForFreeze: "frozen", state.ForUpstream: "waits for upstream",
}

// Summary is a service at a glance.
type Summary struct {
	Tone Tone `json:"tone"`
	// Word is the lifecycle in plain words.
	Word string `json:"word"`
	// Qualifiers are in order of importance.
	Qualifiers []string `json:"qualifiers"`
}

var lifecycles = map[state.Lifecycle]Summary{
	state.Failed:           {Tone: Failing, Word: "failed"},
	state.Unavailable:      {Tone: Failing, Word: "unavailable"},
	state.PartiallyReady:   {Tone: Attention, Word: "partly ready"},
	state.UpdateInProgress: {Tone: Updating, Word: "updating"},
	state.NotDeployed:      {Tone: Updating, Word: "not deployed"},
	state.Suspended:        {Tone: Stopped, Word: "suspended"},
	state.Paused:           {Tone: Stopped, Word: "paused"},
	state.Ready:            {Tone: Healthy, Word: "ready"},
}

// Of sums up a status. It is Healthy only if the cluster confirms that exactly what Git asks for is Ready.
func Of(status *state.Status) Summary {
	s, known := lifecycles[status.Lifecycle]
	if !known {
		s = Summary{Tone: Attention, Word: string(status.Lifecycle)}
	}
	if status.Deleting {
		s.Word = "deleting"
	}
	s.Qualifiers = []string{}
	// A service that is updating always waits for a report, so it is not also called unconfirmed.
	s.qualify(!status.Confirmed && s.Tone != Updating, NotConfirmed, Unconfirmed)
	s.qualify(status.RolledBack, RolledBack, Attention)
	s.qualify(status.DeletionHeld, DeletionHeld, Attention)
	s.qualify(status.Override != "", Overridden, Attention)
	s.qualify(len(status.Problems) > 0, Rejected, Attention)
	s.qualify(status.BlockedChange != nil, Blocked, Attention)
	s.qualify(status.LastRun != nil && status.LastRun.State == "failed", RunFailed, Attention)
	s.qualify(status.Lifecycle == state.Ready && status.Exposed && status.Route != state.RouteAccepted, NotRouted, Attention)
	s.qualify(status.Bake != nil && status.Bake.Until != nil, Baking, Updating)
	waiting := cmp.Or(waits[status.WaitingFor], "waiting")
	s.qualify(status.Waiting != nil && status.Waiting.Blocked, waiting, Attention)
	s.qualify(status.Waiting != nil && !status.Waiting.Blocked, waiting, Updating)
	return s
}

func (s *Summary) qualify(applies bool, qualifier string, atLeast Tone) {
	if !applies {
		return
	}
	s.Qualifiers = append(s.Qualifiers, qualifier)
	if atLeast.Rank() < s.Tone.Rank() {
		s.Tone = atLeast
	}
}
