// Package edit works out the file changes that operate on services: a pause, a
// new image, a deletion. It resolves the result before handing it over, and refuses
// any edit that would do more or less than was intended. It writes nothing.
package edit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/phrase"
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
	// Key is the service. With several it has only their project, if they share one.
	Key manifest.Key
	// Files is empty if there is nothing to do, and Notes then says why.
	Files []resolve.File
	// Body is empty for one service. With several, it says what is done to each.
	Subject, Body string
	Notes         []string
	// Plans has the target environment's first, and then one for each other that the edit changes.
	Plans []*plan.Plan
}

// inapplicable marks an error for which a pattern passes over a service. One that was named fails with it.
type inapplicable struct{ error }

// Make applies an operation to services in one environment: to all of them, or to none.
// A key may be a pattern. The environment may be empty if there is only one.
func Make(tree plan.Tree, environment string, services []manifest.Key, operation Operation) (*Edit, error) {
	d := newDraft(tree, environment)
	editors, err := d.choose(services)
	if err != nil {
		return nil, err
	}
	var passedOver []error
	for _, e := range editors {
		err := operation(e)
		if _, pass := errors.AsType[inapplicable](err); pass && e.matched {
			d.note("Skipped: %v.", err)
			passedOver = append(passedOver, err)
		} else if err != nil {
			return nil, err
		}
	}
	if len(passedOver) == len(editors) {
		return nil, fmt.Errorf("the command applies to no service that matches: %w", passedOver[0])
	}
	if len(d.changes()) == 0 {
		return &Edit{Notes: d.notes}, nil
	}
	editors = slices.DeleteFunc(editors, func(e *editor) bool { return !e.touched })
	plans, err := d.check(editors)
	if err == nil && plans[0].Count(plan.Hold) > 0 {
		plans, err = d.answerHolds(editors, plans[0])
	}
	if err != nil {
		return nil, err
	}
	edit := summarise(editors)
	edit.Files, edit.Notes, edit.Plans = d.changes(), d.notes, plans
	return edit, nil
}

// maxListed bounds a commit's body, which is an argument of git.
const maxListed = 100

// summarise words the commit of the editors that changed something.
func summarise(editors []*editor) *Edit {
	first := editors[0]
	edit := &Edit{Key: first.Key, Subject: first.subject}
	if len(editors) > 1 {
		edit.Key = manifest.Key{Project: first.Key.Project}
		var lines []string
		for _, e := range editors {
			if lines = append(lines, "- "+e.subject); e.Key.Project != edit.Key.Project {
				edit.Key.Project = ""
			}
		}
		edit.Body = strings.Join(lines[:min(len(lines), maxListed)], "\n") + phrase.AndMore(len(lines)-maxListed)
		who := strings.TrimSuffix(fmt.Sprintf("%d services of %s", len(editors), edit.Key.Project), " of ")
		if len(editors) == 2 {
			who = fmt.Sprintf("%s and %s", first.Key, editors[1].Key)
		}
		edit.Subject = first.verb + " " + who
	}
	if len(first.environments) > 1 {
		edit.Subject += " in " + first.Environment
	}
	return edit
}
