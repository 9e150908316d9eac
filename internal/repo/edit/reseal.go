package edit

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
	"github.com/sorsa-gitops/sorsa/internal/sealed"
)

// Reseal takes old keys out of use. Each value that they open, in one project or in all with "", is
// sealed again to the sealTo of the environments that use it. Other values stay as they are.
func Reseal(tree plan.Tree, project string, old sealed.Keys) (*Edit, error) {
	files, err := tree.Files(resolve.Descend)
	if err != nil {
		return nil, err
	}
	r := resealer{old: old, only: project, sealTo: map[string][]string{}, usedIn: map[string][]string{}, projects: map[string]bool{}}
	if err := r.survey(files); err != nil {
		return nil, err
	}
	d := newDraft(tree, "")
	for _, file := range files {
		if strings.HasPrefix(file.Path, resolve.FilesDir+"/") || file.Kind != resolve.Regular || file.Ignored() {
			continue
		}
		opened, err := d.openFile(file)
		if err == nil {
			err = opened.ReplaceValues("sealed", func(text string) (string, error) { return r.reseal(file.Path, text) })
		}
		if err != nil {
			return nil, err // a file that cannot be read may hold a value that needs the old key
		}
	}
	made := &Edit{Key: manifest.Key{Project: project}, Files: d.changes(), Subject: strings.TrimSuffix("Seal secrets to the current keys in "+project, " in ")}
	if len(made.Files) == 0 {
		made.Notes = []string{"These keys open no sealed value" + strings.TrimSuffix(" in "+project, " in ") + "."}
		return made, nil
	}
	plans, err := d.validPlans()
	made.Plans = slices.DeleteFunc(plans, func(p *plan.Plan) bool { return !p.Changes() })
	return made, err
}

type resealer struct {
	old  sealed.Keys
	only string
	// sealTo holds each environment's recipients, and usedIn the environments that use each sealed text.
	sealTo, usedIn map[string][]string
	projects       map[string]bool
}

// compact drops the white space that YAML may have folded into a long value.
func compact(text string) string { return strings.Join(strings.Fields(text), "") }

func (r resealer) survey(files []resolve.File) error {
	environments, problems, err := resolve.Environments(files)
	if len(problems) > 0 {
		return fixFirst(problems)
	}
	for _, environment := range environments {
		resolver := resolve.New(environment)
		resolution, err := resolver.Apply(files)
		if err != nil {
			return err
		}
		r.sealTo[environment] = resolver.SealTo()
		use := func(text string) {
			if text = compact(text); text != "" && !slices.Contains(r.usedIn[text], environment) {
				r.usedIn[text] = append(r.usedIn[text], environment)
			}
		}
		for _, key := range resolver.Declared() {
			r.projects[key.Project] = true
		}
		for _, outcome := range resolution.Services {
			if outcome.Manifest == nil {
				continue
			}
			for _, variable := range outcome.Manifest.Service.Env {
				use(variable.Sealed)
			}
			for _, file := range outcome.Manifest.Service.Files {
				use(file.Sealed)
			}
		}
	}
	if err == nil && r.only != "" && !r.projects[r.only] {
		return fmt.Errorf("no committed descriptor is in the project %s: check the name", r.only)
	}
	return err
}

// reseal returns the new text of a value in a file, or the same text if the old keys do not open it.
func (r resealer) reseal(file, text string) (string, error) {
	project, value := r.open(file, text)
	if project == "" || r.only != "" && project != r.only {
		return text, nil
	}
	environments, err := r.environmentsOf(file, text)
	if err != nil {
		return "", err
	}
	var recipients []string
	for _, environment := range environments {
		if len(r.sealTo[environment]) == 0 {
			return "", errNoRecipient(environment)
		}
		recipients = append(recipients, r.sealTo[environment]...)
	}
	if text, err = sealed.Seal(slices.Compact(slices.Sorted(slices.Values(recipients))), project, value); err != nil {
		return "", err
	}
	if _, err := r.old.Open(project, text); err == nil {
		return "", fmt.Errorf("sealTo for %s still lists a key that the key file holds: replace it in sorsa.yaml and commit that, and give only the old key here", strings.Join(environments, " or "))
	}
	return text, nil
}

// open returns the project that a value was sealed for, or "" if the old keys do not open it. A layer's may be any project's.
func (r resealer) open(file, text string) (project string, value []byte) {
	candidates := slices.Collect(maps.Keys(r.projects))
	if own := resolve.ProjectAt(file); own != "" {
		candidates = []string{own}
	}
	for _, project := range candidates {
		if value, err := r.old.Open(project, text); err == nil {
			return project, value
		} else if !errors.Is(err, sealed.ErrOtherProject) {
			break
		}
	}
	return "", nil
}

// environmentsOf says whose keys must open a value. A guess could give one environment's secret to another, so it makes none.
func (r resealer) environmentsOf(file, text string) ([]string, error) {
	if environments := r.usedIn[compact(text)]; environments != nil {
		return environments, nil
	}
	if path.Base(path.Dir(file)) == resolve.EnvironmentsDir {
		return []string{strings.TrimSuffix(path.Base(file), path.Ext(file))}, nil
	}
	all := slices.Sorted(maps.Keys(r.sealTo))
	if slices.ContainsFunc(all, func(environment string) bool { return !slices.Equal(r.sealTo[environment], r.sealTo[all[0]]) }) {
		return nil, errors.New("no environment uses this value, so its keys are unknown: remove it, or move it to an environment file")
	}
	return all, nil
}
