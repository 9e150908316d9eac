package view

import (
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/manifest"
)

// hidden stands in for a value that looks like a credential.
const hidden = "<hidden>"

// diff compares two versions for a screen that others may see. Where one is nil,
// it lists what the other sets, and not the defaults that it would displace.
func diff(before, after *manifest.Service) []manifest.FieldChange {
	changes := []manifest.FieldChange{}
	for _, change := range manifest.Diff(before, after) {
		if before == nil {
			change.Old = ""
		}
		if after == nil {
			change.New = ""
		}
		if name, isVariable := strings.CutPrefix(change.Path, "env."); isVariable && manifest.LooksSecret(name) {
			change.Old, change.New = hide(change.Old), hide(change.New)
		}
		changes = append(changes, change)
	}
	return changes
}

// hide keeps an absent value, and the name of a Secret. A literal that starts with < is always shown quoted.
func hide(value string) string {
	if value == "" || strings.HasPrefix(value, "<secret ") {
		return value
	}
	return hidden
}
