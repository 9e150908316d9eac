package scaffold

import (
	"fmt"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// findings say where the files and what was imported disagree. They give no values, which may be secret.
type findings struct {
	changes, warnings []string
}

func (f *findings) change(key manifest.Key, format string, args ...any) {
	f.changes = append(f.changes, key.String()+": "+fmt.Sprintf(format, args...))
}

// verify resolves the files as a control plane would, and has compare look at each valid manifest.
func (c *composition) verify(services []imported, compare func(*findings, int, *manifest.Manifest)) (*findings, error) {
	resolver, _, err := resolved(c.files(), c.environment)
	if err != nil {
		return nil, err
	}
	f := &findings{}
	for i, s := range services {
		switch explanation, declared := resolver.Explain(s.key); {
		case !declared:
			f.change(s.key, "sorsa does not allow its name or its project's; see sorsa validate")
		case explanation.Fault != nil:
			for _, problem := range explanation.Fault.Problems {
				f.change(s.key, "%s", problem)
			}
		case explanation.Manifest == nil:
			f.change(s.key, "it runs, but in these files %s", explanation.Absence)
		case explanation.Manifest.Refusal != "":
			f.change(s.key, "%s", explanation.Manifest.Refusal)
		default:
			compare(f, i, explanation.Manifest)
		}
	}
	for _, warning := range resolver.Warnings() {
		if c.added[warning.File] != nil {
			f.warnings = append(f.warnings, warning.String())
		}
	}
	return f, c.findSpread(f, services)
}

// findSpread names the new descriptors that another environment would pick up.
func (c *composition) findSpread(f *findings, services []imported) error {
	environments, _, err := resolve.Environments(c.files())
	for _, environment := range environments {
		if environment == c.environment {
			continue
		}
		resolver, _, err := resolved(c.files(), environment)
		if err != nil {
			return err
		}
		for _, s := range services {
			if explanation, declared := resolver.Explain(s.key); declared && explanation.Absence == "" && !c.wasDescribed(s.key) {
				f.change(s.key, "it would also start in %s: give it enabled: false in %s", environment, explanation.EnvironmentFile)
			}
		}
	}
	return err
}
