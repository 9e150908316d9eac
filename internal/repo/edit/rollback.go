package edit

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
)

// Version is content that a service once had.
type Version struct {
	Service manifest.Service
	// Name says which it is, such as "generation 4".
	Name string
}

// Chooser picks the version to go back to, given the service as Git now has it.
type Chooser func(target Target, current *manifest.Manifest) (*Version, error)

// Rollback restores a version as far as the service's own files can, and notes each
// field that other files keep different. Its state stays as it is. Made again on a
// later commit, it restores the same version as the first time.
func Rollback(choose Chooser) Operation {
	var version *Version
	return func(e *editor) (err error) {
		if err := e.begin("Roll back"); err != nil {
			return err
		}
		if version == nil {
			if version, err = choose(e.Target, e.intended); err != nil {
				return err
			}
		}
		e.subject += " to " + version.Name
		differences := manifest.Diff(&e.intended.Service, &version.Service)
		if len(differences) == 0 {
			e.note("%s is already as it was at %s.", e.Key, version.Name)
			return nil
		}
		for _, difference := range differences {
			if err := e.restore(difference, &version.Service); err != nil {
				return err
			}
		}
		return e.reportRemainder(version)
	}
}

var defaultValues = func() map[string]string {
	service, values := manifest.DefaultService(), map[string]string{}
	for _, field := range service.Fields() {
		values[field.Path] = field.Value
	}
	return values
}()

// restore gives one field its earlier value: by removing the service's own settings
// if what lies beneath them is right, or else by writing it.
func (e *editor) restore(difference manifest.FieldChange, earlier *manifest.Service) error {
	field, wanted, beneath := difference.Path, difference.New, defaultValues[difference.Path]
	if field == "rollout.autoRollback" {
		// Its default follows init, which is being restored too.
		if beneath = ""; earlier.AutoRollback() == (len(earlier.Init) == 0) {
			wanted = ""
		}
	}
	var sources []manifest.Source
	if origin, ok := e.explanations[e.Environment].Provenance[field]; ok {
		sources = append([]manifest.Source{origin.Source}, origin.Displaced...)
	}
	sources = append(sources, manifest.Source{Value: beneath})
	for i, source := range sources {
		if source.Value == wanted && (i > 0 || wanted == "") {
			return e.unset(field, sources[:i])
		}
		if !e.owns(source) {
			break
		}
	}
	if layer, ok := e.layerFor(field); ok && wanted != "" {
		return e.setField(layer, field, earlier)
	}
	return nil
}

func (e *editor) unset(field string, sources []manifest.Source) error {
	for _, source := range sources {
		at, err := e.place(source.Layer)
		if err == nil {
			err = at.remove(stepsTo(field))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reportRemainder says what could not be restored, and checks that the edit brought in no new difference.
func (e *editor) reportRemainder(version *Version) error {
	result, err := e.result()
	if err != nil || result.Manifest == nil {
		return err // the check will say why it is invalid
	}
	differedBefore := map[manifest.FieldChange]bool{}
	for _, difference := range manifest.Diff(&e.intended.Service, &version.Service) {
		differedBefore[difference] = true
	}
	var remainder []string
	for _, difference := range manifest.Diff(&result.Manifest.Service, &version.Service) {
		if !differedBefore[difference] {
			return fmt.Errorf("restoring %s would give %s a value that neither version has: edit the files by hand", version.Name, difference.Path)
		}
		origin := result.Provenance[difference.Path]
		remainder = append(remainder, fmt.Sprintf("%s stays %s (it was %s), because of %s:%d", difference.Path,
			cmp.Or(plan.Mask(difference.Path, difference.Old), "absent"), cmp.Or(plan.Mask(difference.Path, difference.New), "absent"), origin.File, origin.Line))
	}
	if len(e.changes()) == 0 {
		return fmt.Errorf("%s differs from %s only through files that it shares: %s", e.Key, version.Name, strings.Join(remainder, "; "))
	}
	for _, line := range remainder {
		e.note("The result differs from %s: %s.", version.Name, line)
	}
	e.intended.Service = result.Manifest.Service
	return nil
}
