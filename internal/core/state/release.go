package state

import (
	"slices"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/canary"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// Where a release block applies, a commit does not change what the cluster is asked for. Its
// change becomes the service's Wanted, and package delivery decides when it is released. From
// then until it has baked, the service has a Bake. Reports, repairs and rollbacks always concern
// the released version.

// Wanted is a new version, a restart or a deletion that Git asks for and that has not been released. It is never modified.
type Wanted struct {
	// Kinds holds applied, restarted or both, or else deleted.
	Kinds []Kind `json:"kinds"`
	// Content is set with applied. Fields are the paths in which it differs from the released content.
	Content *Content `json:"content,omitempty"`
	Fields  []string `json:"fields,omitempty"`

	// The fold fills in the rest.
	Commit        string   `json:"commit,omitempty"`
	Author        string   `json:"author,omitempty"`
	MergedAuthors []string `json:"mergedAuthors,omitempty"`
	// Urgent is the value of urgent that lets the change through.
	Urgent string `json:"urgent,omitempty"`
	// Recovery says that the change is one of those that fill an empty cluster.
	Recovery bool `json:"recovery,omitempty"`
	// Proof is the service's digest upstream, at the newest commit that changed it both there and here.
	Proof string `json:"proof,omitempty"`
	Place Place  `json:"place,omitzero"`
	// Carries lists the earlier rollouts whose change this one includes. A halt of one of them holds it too.
	Carries []uint64 `json:"carries,omitempty"`
	// Blocked is set while the change waits for something that has failed.
	Blocked Wait `json:"blocked,omitzero"`
}

// Deletes reports whether the change, which may be nil, is a deletion.
func (w *Wanted) Deletes() bool { return w != nil && slices.Contains(w.Kinds, KindDeleted) }

// Restarts reports whether the change, which may be nil, includes a restart.
func (w *Wanted) Restarts() bool { return w != nil && slices.Contains(w.Kinds, KindRestarted) }

// Place is a position in a rollout. The zero value is none.
type Place struct {
	// Rollout is the sequence of the event that planned it.
	Rollout uint64 `json:"rollout"`
	// Wave counts from 1 to Waves.
	Wave  int `json:"wave"`
	Waves int `json:"waves"`
}

// Before reports whether a place is in an older rollout than another, or in an earlier wave of the same one.
func (p Place) Before(other Place) bool {
	return p.Rollout < other.Rollout || p.Rollout == other.Rollout && p.Wave < other.Wave
}

// Cause is the kind of thing that a change waits for.
type Cause string

// The causes.
const (
	ForNeeds    Cause = "needs"
	ForWave     Cause = "wave"
	ForHalt     Cause = "halt"
	ForWindow   Cause = "window"
	ForFreeze   Cause = "freeze"
	ForUpstream Cause = "upstream"
)

// Causes lists every cause, the one that most needs saying first.
func Causes() []Cause { return []Cause{ForHalt, ForFreeze, ForWindow, ForUpstream, ForNeeds, ForWave} }

// Wait is why a change has not been released. The zero value is no reason.
type Wait struct {
	For    Cause  `json:"for"`
	Reason string `json:"reason"`
}

// Bake is the time from a generation's release until it counts as good. It is never modified.
// A generation that was rolled back keeps its Bake, since that is what halts its rollout.
type Bake struct {
	// Length is how long the generation must be seen Ready.
	Length time.Duration `json:"length,omitempty"`
	// Exempt says that Ready is enough, since the change is urgent, is a return, or fills an empty cluster.
	Exempt bool `json:"exempt,omitempty"`
	// Return says that the change goes back to a version that had baked.
	Return bool `json:"return,omitempty"`
	// InWaves says that the generation is part of a rollout of several waves, which its failure halts.
	InWaves  bool `json:"inWaves,omitempty"`
	WasReady bool `json:"wasReady,omitempty"`

	// Phase has lasted from Since. Well and Ill are the sums of the earlier stretches of each phase.
	Phase Phase         `json:"phase,omitempty"`
	Since time.Time     `json:"since,omitzero"`
	Well  time.Duration `json:"well,omitempty"`
	Ill   time.Duration `json:"ill,omitempty"`
}

// Phase says which of a bake's two clocks is running. While it is empty, neither is.
type Phase string

// The phases.
const (
	PhaseWell Phase = "well"
	PhaseIll  Phase = "ill"
)

// Ends returns when the bake will be over if the service stays well, or zero if it is not well now.
func (b *Bake) Ends() time.Time {
	if b.Phase != PhaseWell {
		return time.Time{}
	}
	return b.Since.Add(b.Length - b.Well)
}

// Gated reports whether a release block applies to a service, so that its changes go through the gate.
func (s *Service) Gated(policy manifest.Policy) bool {
	return !policy.IsZero() || !s.Release.IsZero() || s.Wanted != nil || s.Unreleased && s.Deployed()
}

// Newest returns the last valid content in Git, whether or not it has been released.
func (s *Service) Newest() *Content {
	if s.Wanted != nil && s.Wanted.Content != nil {
		return s.Wanted.Content
	}
	return s.Asked
}

// Lacks returns what the released version lacks of some content and of a value of restartedAt, or nil if nothing.
func (s *Service) Lacks(content *Content, restartedAt string) *Wanted {
	var wanted Wanted
	if s.Unreleased || content.Digest != s.Asked.Digest {
		wanted.Kinds, wanted.Content = []Kind{KindApplied}, content
		if !s.Unreleased && !s.Asked.Recovered {
			wanted.Fields = ChangedPaths(s.Asked, content)
		}
	}
	if restartedAt != "" && restartedAt != s.RestartedAt {
		wanted.Kinds = append(wanted.Kinds, KindRestarted)
	}
	if wanted.Kinds == nil {
		return nil
	}
	return &wanted
}

// ChangedPaths lists the fields in which two versions differ, without their values.
func ChangedPaths(before, after *Content) (paths []string) {
	for _, field := range manifest.Diff(&before.Service, &after.Service) {
		paths = append(paths, field.Path)
	}
	return paths
}

// Returning reports whether the wanted change goes back to the last baked version, or to the one before the released one.
func (s *Service) Returning() bool {
	if s.Wanted == nil || s.Wanted.Content == nil || s.Unreleased {
		return false
	}
	digest := s.Wanted.Content.Digest
	return digest == s.LastReady.digest() || digest == s.Former
}

// SkipsWaves reports whether the wanted change belongs in no wave, and need not bake.
func (s *Service) SkipsWaves() bool {
	return s.Wanted.Urgent != "" || s.Wanted.Recovery || s.Returning()
}

// Baking reports whether the released generation has yet to bake, and still may.
func (s *Service) Baking() bool { return s.Bake != nil && s.Rollback == nil }

// FailedToBake reports whether the released generation failed before it had baked.
func (s *Service) FailedToBake() bool {
	return s.Bake != nil && (s.Rollback != nil || s.Outcome() == OutcomeFailed)
}

// Halts reports whether the service holds up its rollout: it failed, and Git still asks for what failed.
func (s *Service) Halts() bool {
	return s.FailedToBake() && s.Bake.InWaves && s.InGit() && s.Wanted == nil
}

// HaltReason says in a few words what became of a service that failed to bake.
func (s *Service) HaltReason() string {
	reason := s.Key.Name + " failed"
	if s.Bake.WasReady {
		reason = s.Key.Name + " crashed"
	} else if s.Canary != nil && s.Canary.Verdict == canary.Failed {
		reason += " its canary"
	}
	if s.Rollback != nil {
		reason += " and was rolled back"
	}
	return reason
}

// Unproven reports whether the service has a change that has not baked. Later ill health does not count.
func (s *Service) Unproven() bool {
	// A generation that was found in the cluster, with no mark to say otherwise, had baked.
	found := s.FirstEntry == nil || s.FirstEntry.Kind == KindAdopted
	return s.Wanted != nil || s.Bake != nil || s.Rollback != nil || !found && s.Outcome() != OutcomeReady
}

// editWanted and editBake change a private copy, since readers may hold the original.
func (s *Service) editWanted(change func(*Wanted)) {
	s.Wanted = new(*s.Wanted)
	change(s.Wanted)
}

func (s *Service) editBake(change func(*Bake)) {
	s.Bake = new(*s.Bake)
	change(s.Bake)
}
