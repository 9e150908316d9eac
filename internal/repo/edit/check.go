package edit

import (
	"fmt"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// check plans the edit in every environment, and returns the target's plan if
// the edit gives what was intended and changes nothing else.
func (e *editor) check() (*plan.Plan, error) {
	plans, err := plan.Compute(e.tree, e.changes(), plan.Options{})
	if err != nil {
		return nil, err
	}
	var own *plan.Plan
	for _, p := range plans {
		if p.Invalid() {
			return nil, fmt.Errorf("the edit would be rejected: %s", p.Problems[0])
		}
		if p.Environment == e.Environment {
			own = p
		}
		for _, service := range p.Services {
			if service.Action != plan.None && (p != own || service.Key() != e.Key) {
				return nil, fmt.Errorf("the edit would also change %s in the environment %s: edit the files by hand", service.Key(), p.Environment)
			}
		}
	}
	result, err := e.result()
	if err != nil {
		return nil, err
	}
	if !e.isIntended(result) {
		return nil, fmt.Errorf("the edit to %s would not give %s what was asked: edit the file by hand", e.changes()[0].Path, e.Key)
	}
	return own, nil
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
