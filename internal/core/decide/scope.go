package decide

import "github.com/sorsa-gitops/sorsa/internal/core/manifest"

// Scope says which projects are this instance's.
type Scope = manifest.Scope

// ParseScope reads the patterns of --projects.
func ParseScope(patterns []string) (Scope, error) { return manifest.ParseScope(patterns) }
