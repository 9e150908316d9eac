// Package edit works out the file changes that operate on one service: a pause, a
// new image, a deletion. It resolves the result before handing it over, and refuses
// any edit that would do more or less than was intended. It writes nothing.
package edit

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit/splice"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// ErrChooseEnvironment means that a repository has several environments, and none was named.
var ErrChooseEnvironment = errors.New("the repository has several environments")

// Target is one service in one environment. Environment may be empty if there is only one.
type Target struct {
	Key         manifest.Key
	Environment string
}

// Operation is one thing that can be done to a service.
type Operation func(*editor) error

// Edit is an operation made ready to commit.
type Edit struct {
	Target
	// Files is empty if there is nothing to do, and Notes then says why.
	Files   []resolve.File
	Subject string
	Notes   []string
	// Plans has the target environment's first, and then one for each other that the edit changes.
	Plans []*plan.Plan
}

// Make applies an operation to a tree.
func Make(tree plan.Tree, target Target, operation Operation) (*Edit, error) {
	e, err := open(tree, target)
	if err != nil {
		return nil, err
	}
	if err := operation(e); err != nil {
		return nil, err
	}
	edit := &Edit{Target: e.Target, Files: e.changes(), Subject: e.subject, Notes: e.notes}
	if len(edit.Files) == 0 {
		return edit, nil
	}
	if len(e.environments) > 1 {
		edit.Subject += " in " + e.Environment
	}
	if edit.Plans, err = e.check(); err != nil {
		return nil, err
	}
	return edit, nil
}

// An editor holds one service's project, and the files that have been opened for editing.
type editor struct {
	Target
	tree         plan.Tree
	files        []resolve.File
	environments []string
	// explanations lacks the environments in which the service is not declared.
	explanations map[string]resolve.Explanation
	// near is the service that an undeclared key may be a misspelling of, or nil.
	near *manifest.Key
	// sealTo holds the environment's public keys.
	sealTo []string

	// opened holds the JSON and YAML files being edited, and replaced the new content of files under files/.
	opened   map[string]*openFile
	replaced map[string][]byte
	// intended is the manifest that the edit must give. It is nil for a deletion.
	intended *manifest.Manifest
	subject  string
	notes    []string
}

type openFile struct {
	*splice.File
	before  []byte
	removed bool
}

func loadProject(tree plan.Tree, key manifest.Key) ([]resolve.File, error) {
	part, err := plan.Load(tree, []string{path.Join("projects", key.Project, "project.yaml")}, "")
	return part.Files, err
}

func open(tree plan.Tree, target Target) (*editor, error) {
	files, err := loadProject(tree, target.Key)
	if err != nil {
		return nil, err
	}
	e := &editor{Target: target, tree: tree, files: files, explanations: map[string]resolve.Explanation{}, opened: map[string]*openFile{}, replaced: map[string][]byte{}}
	var problems []manifest.Problem
	switch e.environments, problems, err = resolve.Environments(e.files); {
	case err != nil:
		return nil, err
	case len(problems) > 0:
		return nil, fixFirst(problems)
	case e.Environment == "" && len(e.environments) > 1:
		return nil, fmt.Errorf("%w: add --environment with one of %s", ErrChooseEnvironment, strings.Join(e.environments, ", "))
	case e.Environment == "":
		e.Environment = e.environments[0]
	}
	if err := e.known(e.Environment); err != nil {
		return nil, err
	}
	for _, environment := range e.environments {
		resolver := resolve.New(environment)
		resolution, err := resolver.Apply(e.files)
		if err != nil {
			return nil, err
		}
		if environment == e.Environment {
			e.sealTo = resolver.SealTo()
		}
		explanation, declared := resolver.Explain(e.Key)
		if declared {
			e.explanations[environment] = explanation
			continue
		}
		if near, ok := resolver.Nearest(e.Key); ok {
			e.near = &near
		}
		for _, fault := range resolution.Faults {
			stopsAllProjects := resolution.Halted && fault.Project == ""
			if fault.Project == e.Key.Project || stopsAllProjects {
				return nil, fixFirst(fault.Problems)
			}
		}
	}
	return e, nil
}

func (e *editor) known(environment string) error {
	if !slices.Contains(e.environments, environment) {
		return fmt.Errorf("%w %q: choose one of %s", plan.ErrNoEnvironment, environment, strings.Join(e.environments, ", "))
	}
	return nil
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
	case !declared && e.near != nil:
		return nil, fmt.Errorf("no committed descriptor declares %s: did you mean %s?", e.Key, e.near)
	case !declared:
		return nil, fmt.Errorf("no committed descriptor declares %s: check the name, and that this folder is the deployment root", e.Key)
	case explanation.Fault != nil:
		return nil, fmt.Errorf("%s is invalid, so no change to it would be deployed; %w", e.Key, fixFirst(explanation.Fault.Problems))
	case explanation.Manifest == nil:
		return nil, fmt.Errorf("%s is not in the environment %s: %s", e.Key, environment, explanation.Absence)
	default:
		return explanation.Manifest, nil
	}
}

// begin starts an operation on a valid service, with nothing yet intended to change.
func (e *editor) begin(verb string) error {
	current, err := e.valid(e.Environment)
	if err == nil {
		e.intended, e.subject = new(*current), verb+" "+e.Key.String()
	}
	return err
}

func (e *editor) note(format string, args ...any) {
	e.notes = append(e.notes, fmt.Sprintf(format, args...))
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
func (e *editor) file(name string) (file *openFile, err error) {
	if file = e.opened[name]; file != nil {
		return file, nil
	}
	file = &openFile{}
	if i := slices.IndexFunc(e.files, func(f resolve.File) bool { return f.Path == name }); i >= 0 {
		if file.before, err = e.files[i].Read(); err != nil {
			return nil, err
		}
	}
	if file.File, err = splice.Open(name, file.before); err == nil {
		e.opened[name] = file
	}
	return file, err
}

func (e *editor) changes() []resolve.File {
	var changes []resolve.File
	for _, name := range slices.Sorted(maps.Keys(e.opened)) {
		switch file := e.opened[name]; {
		case file.removed:
			changes = append(changes, resolve.File{Path: name, Removed: true})
		case !bytes.Equal(file.before, file.Bytes()):
			changes = append(changes, plan.Content(name, file.Bytes()))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.replaced)) {
		changes = append(changes, plan.Content(name, e.replaced[name]))
	}
	return changes
}
