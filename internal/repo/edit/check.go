package edit

import (
	"fmt"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// check returns the edit's plans, in the order of Edit.Plans, if it gives what was intended and changes no other service.
func (e *editor) check() ([]*plan.Plan, error) {
	plans, err := e.validPlans()
	if err != nil {
		return nil, err
	}
	if err := e.sideEffect(plans); err != nil {
		return nil, err
	}
	result, err := e.result()
	if err != nil {
		return nil, err
	}
	if !e.isIntended(result) {
		return nil, fmt.Errorf("the edit to %s would not give %s what was asked: edit the file by hand", e.changes()[0].Path, e.Key)
	}
	var shown []*plan.Plan
	for _, p := range plans {
		if p.Environment == e.Environment {
			shown = slices.Insert(shown, 0, p)
		} else if p.Changes() {
			shown = append(shown, p)
		}
	}
	return shown, nil
}

// validPlans plans the edit in every environment, and fails if any would reject it.
func (e *editor) validPlans() ([]*plan.Plan, error) {
	plans, err := plan.Compute(e.tree, e.changes(), plan.Options{})
	if i := slices.IndexFunc(plans, (*plan.Plan).Invalid); i >= 0 {
		return nil, fmt.Errorf("the edit would be rejected: %s", plans[i].Problems[0])
	}
	return plans, err
}

// sideEffect returns an error if the plans change any service but the target.
func (e *editor) sideEffect(plans []*plan.Plan) error {
	for _, p := range plans {
		for _, service := range p.Services {
			if isTarget := p.Environment == e.Environment && service.Key() == e.Key; !isTarget && service.Action != plan.None {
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
	return explain(plan.Overlay(e.files, e.changes()), e.Target)
}

func explain(files []resolve.File, target Target) (resolve.Explanation, error) {
	resolver := resolve.New(target.Environment)
	if _, err := resolver.Apply(files); err != nil {
		return resolve.Explanation{}, err
	}
	explanation, _ := resolver.Explain(target.Key)
	return explanation, nil
}
