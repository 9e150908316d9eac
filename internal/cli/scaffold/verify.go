package scaffold

import (
	"fmt"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// A verdict says where the files and the cluster disagree. It gives no values: they may be secret.
type verdict struct {
	changes, warnings []string
}

func (v *verdict) change(key manifest.Key, format string, args ...any) {
	v.changes = append(v.changes, key.String()+": "+fmt.Sprintf(format, args...))
}

// verify projects the files as a control plane would, and compares the result with each resource.
func (r *recovery) verify() (*verdict, error) {
	resolver, _, err := resolved(r.files(), r.environment)
	if err != nil {
		return nil, err
	}
	v := &verdict{}
	for _, f := range r.services {
		for _, field := range f.unknown {
			v.change(f.key, "its spec has an %v, which this sorsa would remove", field)
		}
		switch explanation, declared := resolver.Explain(f.key); {
		case !declared:
			v.change(f.key, "sorsa does not allow its name or its project's; see sorsa validate")
		case explanation.Fault != nil:
			v.change(f.key, "%s", explanation.Fault.Problems[0])
		case explanation.Manifest == nil:
			v.change(f.key, "it runs, but in these files %s", explanation.Absence)
		case explanation.Manifest.Refusal != "":
			v.change(f.key, "%s", explanation.Manifest.Refusal)
		default:
			if fields := r.differences(f, explanation.Manifest); len(fields) > 0 {
				v.change(f.key, "no descriptor here gives its %s", strings.Join(fields, ", "))
			}
		}
	}
	for _, warning := range resolver.Warnings() {
		if r.added[warning.File] != nil {
			v.warnings = append(v.warnings, warning.String())
		}
	}
	return v, r.findSpread(v)
}

func (r *recovery) differences(f found, m *manifest.Manifest) []string {
	spec := &f.live.Spec
	intent, lacking := r.target.Intent(&state.Service{
		Key: f.key, Asked: &state.Content{Digest: m.Digest, Service: m.Service}, Override: projection.OverrideOf(f.live),
		Desired: state.Desired{Generation: spec.Generation, Restarts: int64(spec.Restarts), State: m.State},
	}, f.live)
	if spec.Database == "" {
		intent.Spec.Database = "" // it only repeats provisionDatabase, and adoption ignores it too
	}
	return append(lacking, projection.Differences(intent, f.live)...)
}

// findSpread names the new descriptors that another environment would pick up.
func (r *recovery) findSpread(v *verdict) error {
	environments, _, err := resolve.Environments(r.files())
	for _, environment := range environments {
		if environment == r.environment {
			continue
		}
		resolver, _, err := resolved(r.files(), environment)
		if err != nil {
			return err
		}
		for _, f := range r.services {
			if explanation, declared := resolver.Explain(f.key); declared && explanation.Absence == "" && !r.wasDescribed(f.key) {
				v.change(f.key, "it would also start in %s: give it enabled: false in %s", environment, explanation.EnvironmentFile)
			}
		}
	}
	return err
}
