package plan

import (
	"fmt"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
)

// Rollout is the order in which a change would go out, and how soon.
type Rollout struct {
	// NewRules says that the change alters the environment's release block, and that its own services go by the new one.
	NewRules bool `json:"newRules,omitempty"`
	// After is the environment in which each change must have baked first, for at least AfterBake.
	After     string `json:"after,omitempty"`
	AfterBake string `json:"afterBake,omitempty"`
	// NotBefore is set if a freeze or the windows hold the change at present. Closed then says which.
	NotBefore time.Time `json:"notBefore,omitzero"`
	Closed    string    `json:"closed,omitempty"`
	// Waves is empty unless there are several.
	Waves [][]manifest.Key `json:"waves,omitempty"`
	// AtLeast is how long the bakes here take.
	AtLeast string `json:"atLeast,omitempty"`
}

// Step is one line of a rollout's description. One that warns has no label, and no text from the repository.
type Step struct {
	Label, Text string
	Warns       bool
}

// maxWavesShown bounds the lines of a rollout's description.
const maxWavesShown = 20

// Steps describes the rollout, which may be nil.
func (r *Rollout) Steps() (steps []Step) {
	if r == nil {
		return nil
	}
	if r.NewRules {
		steps = append(steps, Step{Text: "this change alters the release rules, and its own services go by the new ones", Warns: true})
	}
	if r.Closed != "" {
		steps = append(steps, Step{Label: "wait", Text: r.Closed})
	}
	if r.After != "" {
		text := "each has baked in " + r.After
		if r.AfterBake != "" {
			text += " (" + r.AfterBake + ")"
		}
		steps = append(steps, Step{Label: "after", Text: text})
	}
	for i, wave := range r.Waves[:min(len(r.Waves), maxWavesShown)] {
		steps = append(steps, Step{Label: fmt.Sprint("wave ", i+1), Text: phrase.Some(wave, 3)})
	}
	if more := len(r.Waves) - maxWavesShown; more > 0 {
		steps = append(steps, Step{Label: "then", Text: phrase.Count(more, "more wave")})
	}
	return steps
}

// timing is what follows a plan's summary.
func (r *Rollout) timing() string {
	switch {
	case r == nil || r.NotBefore.IsZero() && r.AtLeast == "":
		return ""
	case r.NotBefore.IsZero():
		return ". At least " + r.AtLeast
	case r.AtLeast == "":
		return ". Not before " + phrase.Moment(r.NotBefore)
	default:
		return ". Not before " + phrase.Moment(r.NotBefore) + ", then at least " + r.AtLeast
	}
}
