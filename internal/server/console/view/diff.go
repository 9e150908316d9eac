package view

import (
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
)

// diff compares two versions for a screen that others may see, masking what a plan would.
// Where one is nil, it lists what the other sets, and not the defaults that it displaces.
func diff(before, after *manifest.Service) []manifest.FieldChange {
	changes := []manifest.FieldChange{}
	for _, change := range manifest.Diff(before, after) {
		shown := manifest.FieldChange{Path: change.Path}
		if before != nil {
			shown.Old = plan.Mask(change.Path, change.Old)
		}
		if after != nil {
			shown.New = plan.Mask(change.Path, change.New)
		}
		changes = append(changes, shown)
	}
	return changes
}
