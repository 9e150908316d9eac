package edit

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit/splice"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// Delete takes a service out of one environment; out of its last, with its descriptor.
// With allow it adds the allowDelete entry that the deletion needs, or that an earlier one waits for.
func Delete(allow bool) Operation {
	return func(e *editor) error {
		e.describe("Delete")
		if explanation, declared := e.explanations[e.Environment]; !declared || explanation.Absence != "" {
			if _, err := e.valid(e.Environment); e.matched {
				return err // no consent is given by a pattern that only happens to match
			} else if !allow {
				return fmt.Errorf("%w; if its deletion is held, --allow-delete releases it", err)
			}
			e.describe("Allow the deletion of")
			e.note("%s is already gone from Git. This releases its deletion, if that is held.", e.Key)
			return e.allowDelete()
		}
		e.ifHeld = func() error {
			if allow {
				return e.allowDelete()
			}
			e.note("The deletion will be held, and %s will keep running. Name it to this command with --allow-delete to release it.", e.Key)
			return nil
		}
		return e.remove()
	}
}

// answerHolds tells each editor whose deletion a plan holds, and returns the plans after what they did about it.
func (d *draft) answerHolds(editors []*editor, first *plan.Plan) ([]*plan.Plan, error) {
	held := map[manifest.Key]bool{}
	for _, service := range first.Services {
		held[service.Key()] = service.Action == plan.Hold
	}
	for _, e := range editors {
		if held[e.Key] && e.ifHeld != nil {
			if err := e.ifHeld(); err != nil {
				return nil, err
			}
		}
	}
	return d.check(editors)
}

func (e *editor) remove() error {
	if e.shared() {
		return e.setState("enabled", "false")
	}
	descriptor, err := e.descriptor()
	if err != nil {
		return err
	}
	if descriptor.file.removed = descriptor.file.Documents() == 1; !descriptor.file.removed {
		if err := descriptor.file.RemoveDocument(descriptor.document); err != nil {
			return err
		}
	}
	// An entry for a service with no descriptor is a problem.
	for _, environment := range e.environments {
		entry, err := e.entry(environment)
		if err == nil {
			err = entry.remove(nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *editor) allowDelete() error {
	name := resolve.RootFile
	for _, file := range e.files {
		if strings.TrimSuffix(file.Path, path.Ext(file.Path)) == "sorsa" && !strings.EqualFold(path.Ext(file.Path), ".json") {
			name = file.Path
		}
	}
	root, err := e.file(name)
	if err != nil {
		return err
	}
	entry := []splice.Step{splice.Key("allowDelete"), splice.Item(e.Key.String())}
	if root.Has(0, entry) {
		return fmt.Errorf("%s already lists %s under allowDelete, and an entry counts only in the commit that adds it: if the deletion is still to come, remove the entry, commit, and try again", name, e.Key)
	}
	if others := slices.DeleteFunc(slices.Clone(e.environments), func(name string) bool { return name == e.Environment }); len(others) > 0 {
		e.note("The entry counts in every environment, so it also releases a held deletion of %s in %s.", e.Key, strings.Join(others, " or "))
	}
	return root.Set(0, entry, splice.Text(e.Key.String()))
}
