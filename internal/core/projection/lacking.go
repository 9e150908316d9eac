package projection

// Undeclared lists the fields of a spec that this release can write and the CRD has no room for.
func (s Schema) Undeclared() []string { return undeclared(nil, s.rules) }

func undeclared(paths []string, rules []rule) []string {
	for _, r := range rules {
		if r.undeclared {
			paths = append(paths, r.path)
		}
		// A canary's spec repeats the fields of the spec, but for a canary of its own.
		if r.path != "spec.canary.spec" {
			paths = undeclared(paths, r.inner)
		}
	}
	return paths
}
