package state

import (
	"fmt"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/canary"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// A canary is the first stage of a released generation. While it runs, the resource keeps the spec
// that it had, the stable, and the generation's own spec goes beside it. So the generation is not
// Ready, and all that waits for it goes on waiting, until the canary has ended.

// Canary is the canary of a service's latest release. It is never modified.
type Canary struct {
	canary.Summary
	// Began is the sequence of the event that started it, and tells it from every other.
	Began uint64           `json:"began"`
	Rules *manifest.Canary `json:"rules,omitempty"`
	// Beside has the counters of the stable, whose content is the service's Stable.
	Beside Beside `json:"beside,omitzero"`
	// Until is how long it may serve. It is zero until a judge has taken it on, and the cluster is not asked for it before.
	Until time.Time `json:"until,omitzero"`

	// Looks counts its looks, and Stalled the latest of them that did not move the step on.
	Looks   int `json:"looks,omitempty"`
	Stalled int `json:"stalled,omitempty"`
	// Moving says that a look has moved this step on.
	Moving bool `json:"moving,omitempty"`
}

// Beside describes the generation that a canary runs beside.
type Beside struct {
	Generation  int64  `json:"generation"`
	Restarts    int64  `json:"restarts,omitempty"`
	RestartedAt string `json:"restartedAt,omitempty"`
	Unbaked     bool   `json:"unbaked,omitempty"`
}

// CanaryLook is a look of the service's latest canary. Index counts from 0, so the next canary's looks replace these.
type CanaryLook struct {
	Index int
	canary.Look
}

// CanaryRuns reports whether the released generation is still being tried beside the stable.
func (s *Service) CanaryRuns() bool { return s.Stable != nil }

// CanaryIsJudged reports whether a canary runs, and nothing keeps it from the cluster. Otherwise its time is left to run out.
func (s *Service) CanaryIsJudged() bool {
	return s.CanaryRuns() && s.InGit() && !s.Refused() && !s.Stopped() && s.Override == ""
}

// AsStable returns the service as the top of its resource describes it: as the stable while a canary runs, and otherwise as it is.
func (s *Service) AsStable() *Service {
	if !s.CanaryRuns() {
		return s
	}
	stable, beside := *s, s.Canary.Beside
	stable.Asked, stable.Stable, stable.Bake = s.Stable, nil, nil
	stable.Generation, stable.Restarts, stable.RestartedAt = beside.Generation, beside.Restarts, beside.RestartedAt
	if beside.Unbaked {
		stable.Bake = &Bake{}
	}
	return &stable
}

// A canary may serve for leaseLooks intervals and leaseMargin. The margin covers a restart of the control plane, and clocks that differ.
const (
	leaseLooks  = 4
	leaseMargin = 2 * time.Minute
)

// ExtendCanary returns the event that lets a canary serve for longer, or nil while it has half of its time left.
func (s *Service) ExtendCanary(now time.Time) Event {
	if !s.CanaryRuns() {
		return nil
	}
	lease := leaseLooks*s.Canary.Rules.Interval.Length() + leaseMargin
	// More than a lease is left only if the clock has stepped back.
	if left := s.Canary.Until.Sub(now); left > lease/2 && left <= lease {
		return nil
	}
	return CanaryExtended{Key: s.Key, Began: s.Canary.Began, Until: now.Add(lease).Truncate(time.Second).UTC()}
}

// stalledLooks is how many looks in a row must fail to move a step on before that is news.
const stalledLooks = 3

// Topic changes when there is news of the canary, and not with every count.
func (c *Canary) Topic() string {
	return fmt.Sprint(c.Began, c.Verdict, c.Step, c.Moving, c.Stalled >= stalledLooks)
}

// progress words a running canary, after a look or, with the zero look, before any.
func (c *Canary) progress(look canary.Look) string {
	parts := []string{fmt.Sprintf("canary at %d%%", c.Weight)}
	if c.Canary.Requests > 0 {
		parts = append(parts, c.Rates())
	}
	if look.Note != "" {
		parts = append(parts, look.Note)
	} else if look.Share != 0 && look.Share != c.Weight {
		parts = append(parts, fmt.Sprintf("with no route to split by, it has %d%% of the pods", look.Share))
	}
	return strings.Join(parts, "; ")
}

const noCanary = "released with no canary: "

// conclusion words the outcome that ends a canary.
func (c *Canary) conclusion(outcome canary.Outcome) string {
	switch {
	case outcome.Verdict == canary.Passed:
		return "canary passed: " + outcome.Reason
	case outcome.Verdict == canary.Unproven:
		return "released unproven by its canary, after " + outcome.Reason
	case outcome.Verdict == canary.Skipped:
		return noCanary + outcome.Reason
	case c.Until.IsZero():
		return "canary failed: " + outcome.Reason
	default:
		return fmt.Sprintf("canary failed at %d%%: %s", c.Weight, outcome.Reason)
	}
}

// inconclusive reports whether the canary ran and let its version through, on too few requests or with no sure count of errors.
func (c *Canary) inconclusive() bool {
	return c.Verdict == canary.Unproven || c.Verdict == canary.Passed && c.Outcomes[len(c.Outcomes)-1].Doubted
}

// caveat says that the generation was let through without proof from its canary, or is "".
func (s *Service) caveat() string {
	if c := s.Canary; c != nil && c.Generation == s.Generation && (c.inconclusive() || c.Verdict == canary.Skipped) {
		return c.Reason
	}
	return ""
}

// canaryDetail is the canary's part in a status's detail. A failure is there already, as the reason for the rollback.
func (s *Service) canaryDetail() string {
	switch {
	case s.CanaryRuns() && s.Stopped():
		return "its canary waits for it to resume"
	case s.CanaryRuns():
		return s.Canary.Reason
	case s.caveat() != "" && (s.Baking() || s.Canary.inconclusive()):
		return s.caveat()
	default:
		return ""
	}
}
