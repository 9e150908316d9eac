package plan

import (
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// MaskChange is Mask for both values of a change. A plain value that a sealed one
// replaces is masked whatever its name: it may be the very value that was sealed.
func MaskChange(change manifest.FieldChange) manifest.FieldChange {
	mask := func(value, other string) string {
		// Only descriptions, such as that of a sealed value or a file, start with <.
		if isPlain := value != "" && value[0] != '<'; isPlain && strings.HasPrefix(other, "<sealed ") {
			return masked
		}
		return Mask(change.Path, value)
	}
	return manifest.FieldChange{Path: change.Path, Old: mask(change.Old, change.New), New: mask(change.New, change.Old)}
}

// MaskedDiff compares two versions for a screen that others may see. Where one is nil,
// it lists what the other sets, and not the defaults that those values displace.
func MaskedDiff(before, after *manifest.Service) []manifest.FieldChange {
	changes := []manifest.FieldChange{}
	for _, change := range manifest.Diff(before, after) {
		if before == nil {
			change.Old = ""
		}
		if after == nil {
			change.New = ""
		}
		changes = append(changes, MaskChange(change))
	}
	return changes
}
