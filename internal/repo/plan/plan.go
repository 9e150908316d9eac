// Package plan predicts what a change to a deployment repository would do. It
// decides nothing itself: it folds the base into a state, asks the planner that
// records commits, and puts the answer into words.
package plan

import (
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// Plan is what a change would do in one environment. Values that look secret are already masked.
type Plan struct {
	Environment string `json:"environment"`
	// Touched says that the change includes a deployment file.
	Touched bool `json:"touched"`
	// Halted says that a bad file stops all change.
	Halted bool `json:"halted"`
	// Settings are the changed repository-wide values.
	Settings []manifest.FieldChange `json:"settings"`
	// Rollout is nil unless a gate would hold some of the change.
	Rollout *Rollout `json:"rollout,omitempty"`
	// Services is in key order.
	Services []Service `json:"services"`
	// Problems are those that the change brings in, or that block its edits. They would fail its commit.
	Problems []manifest.Problem `json:"problems"`
	Warnings []manifest.Problem `json:"warnings"`
}

// Invalid reports whether the change has problems.
func (p *Plan) Invalid() bool { return len(p.Problems) > 0 }

// Changes reports whether the change would do anything to a service or a setting.
func (p *Plan) Changes() bool {
	return len(p.Settings) > 0 || slices.ContainsFunc(p.Services, func(s Service) bool { return s.Action != None })
}

// Count returns how many services have this action.
func (p *Plan) Count(action Action) int {
	n := 0
	for _, service := range p.Services {
		if service.Action == action {
			n++
		}
	}
	return n
}

// Action sums up what happens to a service.
type Action string

// The actions.
const (
	Reject Action = "reject"
	Hold   Action = "hold"
	Delete Action = "delete"
	Create Action = "create"
	Update Action = "update"
	// None is for a service that stays as it is, though an edit was meant for it.
	None Action = "none"
)

// Service is what a change would do to one service.
type Service struct {
	ProjectID string `json:"projectId"`
	Name      string `json:"name"`
	Action    Action `json:"action"`
	// Kinds are the entries that its history would gain.
	Kinds []state.Kind `json:"kinds"`
	// Generation is the one that it would have. Only a journal knows it.
	Generation     int64  `json:"generation,omitempty"`
	PreviousDigest string `json:"previousDigest,omitempty"`
	Digest         string `json:"digest,omitempty"`

	Fields     []Field      `json:"fields,omitempty"`
	Effects    []Effect     `json:"effects,omitempty"`
	Overridden []Overridden `json:"overridden,omitempty"`
}

// Key returns the service's identity.
func (s Service) Key() manifest.Key { return manifest.Key{Project: s.ProjectID, Name: s.Name} }

// Field is one changed value.
type Field struct {
	manifest.FieldChange
	// Source is where the new value, or the removal, is written. It is nil for a default.
	Source *manifest.Source `json:"source,omitempty"`
	// Diff holds the lines of a unified diff, without its two headers, for a mounted file that is text.
	Diff []string `json:"diff,omitempty"`
}

// Overridden is an edit that has no effect, because a higher layer sets the same field.
type Overridden struct {
	Path string          `json:"path"`
	Edit manifest.Source `json:"edit"`
	By   manifest.Source `json:"by"`
}

// Effect is one consequence of a change for a service.
type Effect struct {
	Kind EffectKind `json:"kind"`
	// Pods counts the pods that start, stop or are replaced. Without a journal it is the configured minimum.
	Pods int `json:"pods,omitempty"`
	// Detail may hold text from the repository or the cluster.
	Detail string `json:"detail,omitempty"`
}
