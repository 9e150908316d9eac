package edit

import (
	"fmt"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// An editor makes one service's part of a draft.
type editor struct {
	*draft
	*project
	Target
	// matched says that a pattern chose the service, and nobody named it.
	matched bool
	// explanations is of the service before any edit. It lacks the environments in which it is not declared.
	explanations map[string]resolve.Explanation

	// touched says that the operation has opened or replaced a file.
	touched bool
	// intended is the manifest that the edit must give. It is nil for a deletion.
	intended *manifest.Manifest
	// subject describes this service's edit, and verb begins the description of several.
	subject, verb string
	// ifHeld, if set, is called when the whole edit would have the service's deletion held.
	ifHeld func() error
}

func (d *draft) editor(key manifest.Key) (*editor, error) {
	p, err := d.open(key.Project)
	if err != nil {
		return nil, err
	}
	e := &editor{draft: d, project: p, Target: Target{key, d.environment}, explanations: map[string]resolve.Explanation{}}
	for _, environment := range p.environments {
		if explanation, declared := p.resolvers[environment].Explain(key); declared {
			e.explanations[environment] = explanation
		} else if problems := p.hiding[environment]; problems != nil {
			return nil, fixFirst(problems)
		}
	}
	return e, nil
}

func fixFirst(problems []manifest.Problem) error {
	return fmt.Errorf("mend this first (sorsa validate shows every problem): %s", problems[0])
}

// valid returns the service as it is in an environment, where it must exist and be valid.
func (e *editor) valid(environment string) (*manifest.Manifest, error) {
	if err := e.known(environment); err != nil {
		return nil, err
	}
	switch explanation, declared := e.explanations[environment]; {
	case !declared:
		if near, ok := e.resolvers[environment].Nearest(e.Key); ok {
			return nil, inapplicable{fmt.Errorf("no committed descriptor declares %s: did you mean %s?", e.Key, near)}
		}
		return nil, inapplicable{fmt.Errorf("no committed descriptor declares %s: check the name, and that this folder is the deployment root", e.Key)}
	case explanation.Fault != nil:
		return nil, fmt.Errorf("%s is invalid, so no change to it would be deployed; %w", e.Key, fixFirst(explanation.Fault.Problems))
	case explanation.Manifest == nil:
		return nil, inapplicable{fmt.Errorf("%s is not in the environment %s: %s", e.Key, environment, explanation.Absence)}
	default:
		return explanation.Manifest, nil
	}
}

// begin starts an operation on a valid service, with nothing yet intended to change.
func (e *editor) begin(verb string) error {
	current, err := e.valid(e.Environment)
	if err == nil {
		e.intended = new(*current)
		e.describe(verb)
	}
	return err
}

func (e *editor) describe(verb string) { e.verb, e.subject = verb, verb+" "+e.Key.String() }

// qualify says whose something is, in a note on an edit of several services.
func (e *editor) qualify(thing string) string {
	if e.several {
		return thing + " of " + e.Key.String()
	}
	return thing
}

// shared reports whether the descriptor also feeds another environment.
func (e *editor) shared() bool {
	for environment, explanation := range e.explanations {
		if environment != e.Environment && explanation.Absence == "" {
			return true
		}
	}
	return false
}

// file opens a file for editing. One that does not exist starts empty.
func (e *editor) file(name string) (*openFile, error) {
	e.touched = true
	i := slices.IndexFunc(e.files, func(f resolve.File) bool { return f.Path == name })
	if i < 0 {
		return e.openFile(plan.Content(name, nil))
	}
	return e.openFile(e.files[i])
}

// replace gives a file under files/ new content.
func (e *editor) replace(name string, content []byte) { e.touched, e.replaced[name] = true, content }
