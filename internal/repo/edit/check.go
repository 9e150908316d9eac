package edit

import (
	"fmt"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// check returns the edit's plans, in the order of Edit.Plans, if it gives each editor what it intended and changes no other service.
func (d *draft) check(editors []*editor) ([]*plan.Plan, error) {
	plans, err := d.validPlans()
	if err != nil {
		return nil, err
	}
	if err := sideEffect(plans, editors...); err != nil {
		return nil, err
	}
	after := map[*project]*resolve.Resolver{}
	for _, e := range editors {
		if after[e.project] == nil {
			if after[e.project], err = e.resolved(); err != nil {
				return nil, err
			}
		}
		if result, _ := after[e.project].Explain(e.Key); !e.isIntended(result) {
			return nil, fmt.Errorf("the edit to %s would not give %s what was asked: edit the file by hand", d.changes()[0].Path, e.Key)
		}
	}
	var shown []*plan.Plan
	for _, p := range plans {
		if p.Environment == d.environment {
			shown = slices.Insert(shown, 0, p)
		} else if p.Changes() {
			shown = append(shown, p)
		}
	}
	return shown, nil
}

// validPlans plans the edit in every environment, and fails if any would reject it.
func (d *draft) validPlans() ([]*plan.Plan, error) {
	plans, err := plan.Compute(d.tree, d.changes(), plan.Options{})
	if i := slices.IndexFunc(plans, (*plan.Plan).Invalid); i >= 0 {
		return nil, fmt.Errorf("the edit would be rejected: %s", plans[i].Problems[0])
	}
	return plans, err
}

// sideEffect returns an error if the plans change any service but the editors' own.
func sideEffect(plans []*plan.Plan, editors ...*editor) error {
	targets := map[Target]bool{}
	for _, e := range editors {
		targets[e.Target] = true
	}
	for _, p := range plans {
		for _, service := range p.Services {
			if !targets[Target{service.Key(), p.Environment}] && service.Action != plan.None {
				return fmt.Errorf("the edit would also change %s in the environment %s: edit the files by hand", service.Key(), p.Environment)
			}
		}
	}
	return nil
}

func (e *editor) isIntended(result resolve.Explanation) bool {
	if e.intended == nil || result.Manifest == nil {
		return e.intended == result.Manifest && result.Fault == nil
	}
	return result.Manifest.State.Equal(e.intended.State) && result.Manifest.Digest == manifest.Digest(e.Key, e.intended.Service)
}

// result resolves the service with the edits so far.
func (e *editor) result() (resolve.Explanation, error) {
	resolver, err := e.resolved()
	if err != nil {
		return resolve.Explanation{}, err
	}
	explanation, _ := resolver.Explain(e.Key)
	return explanation, nil
}

// resolved resolves the service's project with the edits so far. Edits to other projects cannot change its manifests.
func (e *editor) resolved() (*resolve.Resolver, error) {
	changes := slices.DeleteFunc(e.changes(), func(file resolve.File) bool {
		project := resolve.ProjectAt(file.Path)
		return project != "" && project != e.Key.Project
	})
	resolver := resolve.New(e.Environment)
	_, err := resolver.Apply(plan.Overlay(e.files, changes))
	return resolver, err
}
