package edit

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit/splice"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// A draft is an edit in the making. The editors of all its services share it, so that each project is read once.
type draft struct {
	tree plan.Tree
	// environment may be empty until the first project is opened.
	environment string
	projects    map[string]*project
	// several says that more than one service was chosen.
	several bool

	// opened holds the JSON and YAML files being edited, and replaced the new content of files under files/.
	opened   map[string]*openFile
	replaced map[string][]byte
	notes    []string
}

type openFile struct {
	*splice.File
	before  []byte
	removed bool
}

// A project is as it was before any edit, with the files that it depends on.
type project struct {
	files        []resolve.File
	environments []string
	resolvers    map[string]*resolve.Resolver
	// hiding holds, by environment, the problems of a file so broken that it may describe any of the project's services.
	hiding map[string][]manifest.Problem
}

func newDraft(tree plan.Tree, environment string) *draft {
	return &draft{tree: tree, environment: environment, projects: map[string]*project{}, opened: map[string]*openFile{}, replaced: map[string][]byte{}}
}

func loadProject(tree plan.Tree, name string) ([]resolve.File, error) {
	part, err := plan.Load(tree, []string{resolve.ProjectFile(name)}, "")
	return part.Files, err
}

func (d *draft) open(name string) (p *project, err error) {
	if p = d.projects[name]; p != nil {
		return p, nil
	}
	p = &project{resolvers: map[string]*resolve.Resolver{}, hiding: map[string][]manifest.Problem{}}
	if p.files, err = loadProject(d.tree, name); err != nil {
		return nil, err
	}
	var problems []manifest.Problem
	switch p.environments, problems, err = resolve.Environments(p.files); {
	case err != nil:
		return nil, err
	case len(problems) > 0:
		return nil, fixFirst(problems)
	case d.environment == "" && len(p.environments) > 1:
		return nil, fmt.Errorf("%w: add --environment with one of %s", ErrChooseEnvironment, strings.Join(p.environments, ", "))
	case d.environment == "":
		d.environment = p.environments[0]
	}
	if err := p.known(d.environment); err != nil {
		return nil, err
	}
	for _, environment := range p.environments {
		p.resolvers[environment] = resolve.New(environment)
		resolution, err := p.resolvers[environment].Apply(p.files)
		if err != nil {
			return nil, err
		}
		for _, fault := range slices.Backward(resolution.Faults) {
			if stopsAllProjects := resolution.Halted && fault.Project == ""; fault.Project == name || stopsAllProjects {
				p.hiding[environment] = fault.Problems
			}
		}
	}
	d.projects[name] = p
	return p, nil
}

func (p *project) known(environment string) error {
	if !slices.Contains(p.environments, environment) {
		return fmt.Errorf("%w %q: choose one of %s", plan.ErrNoEnvironment, environment, strings.Join(p.environments, ", "))
	}
	return nil
}

func (d *draft) note(format string, args ...any) {
	d.notes = append(d.notes, fmt.Sprintf(format, args...))
}

func (d *draft) openFile(source resolve.File) (file *openFile, err error) {
	if file = d.opened[source.Path]; file != nil {
		return file, nil
	}
	file = &openFile{}
	if file.before, err = source.Read(); err != nil {
		return nil, err
	}
	if file.File, err = splice.Open(source.Path, file.before); err == nil {
		d.opened[source.Path] = file
	}
	return file, err
}

func (d *draft) changes() []resolve.File {
	var changes []resolve.File
	for _, name := range slices.Sorted(maps.Keys(d.opened)) {
		switch file := d.opened[name]; {
		case file.removed:
			changes = append(changes, resolve.File{Path: name, Removed: true})
		case !bytes.Equal(file.before, file.Bytes()):
			changes = append(changes, plan.Content(name, file.Bytes()))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.replaced)) {
		changes = append(changes, plan.Content(name, d.replaced[name]))
	}
	return changes
}
