package edit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
)

// Version is content that a service once had.
type Version struct {
	Service manifest.Service
	// Name says which it is, such as "generation 4".
	Name string
	// Risk, if there is one, is a clause that says why going back to it may do harm.
	Risk string
}

// Chooser picks the version to go back to, given the service as Git now has it.
type Chooser func(target Target, current *manifest.Manifest) (*Version, error)

// Rollback restores a version as far as the service's own files can, and notes each
// field that other files keep different. Its state stays as it is. Made again on a
// later commit, it restores the same version as the first time.
func Rollback(choose Chooser) Operation {
	versions := map[manifest.Key]*Version{}
	return func(e *editor) (err error) {
		if err := e.begin("Roll back"); err != nil {
			return err
		}
		if versions[e.Key] == nil {
			if versions[e.Key], err = choose(e.Target, e.intended); err != nil {
				return err
			}
		}
		version := versions[e.Key]
		e.subject += " to " + version.Name
		if len(manifest.Diff(&e.intended.Service, &version.Service)) == 0 {
			e.note("%s is already as it was at %s.", e.Key, version.Name)
			return nil
		}
		if version.Risk != "" {
			e.note("Going back to %s is a risk: %s.", e.qualify(version.Name), version.Risk)
		}
		r := restorer{editor: e, earlier: &version.Service, written: map[string]string{}}
		if err := r.restoreAll(); err != nil {
			return err
		}
		return e.reportRemainder(version)
	}
}

// A restorer writes every field that differs, and then takes out again each that the result does not
// need. So it need not know which values are defaults, follow from other fields, or come from a layer.
type restorer struct {
	*editor
	earlier *manifest.Service
	// written holds the layer in which each field was written.
	written map[string]string
}

func (r restorer) restoreAll() error {
	now := r.intended
	// Restoring one field can change another that follows from it, such as a probe's port. The second pass sees to those.
	for range 2 {
		for _, difference := range manifest.Diff(&now.Service, r.earlier) {
			if err := r.restore(difference, &now.Service); err != nil {
				return err
			}
		}
		result, err := r.result()
		if now = result.Manifest; err != nil || now == nil {
			return err // if the result is invalid, the check will say why
		}
	}
	for _, field := range slices.Sorted(maps.Keys(r.written)) {
		if err := r.dropIfNeedless(field, now.Digest); err != nil {
			return err
		}
	}
	return nil
}

func (r restorer) restore(difference manifest.FieldChange, now *manifest.Service) error {
	field := difference.Path
	path, value := Field(field, r.earlier)
	// A value in one of the pod's lists is restored with that whole list, which may exist although the value does not.
	if isInList := strings.HasPrefix(field, "pod.") && strings.Contains(field, "["); value == "" || difference.New == "" && !isInList {
		if err := r.unset(path); err != nil || !isWholeList(field) {
			return err
		}
		// A list that a shared file sets cannot be removed from there, but an empty one takes its place.
		value = "[]"
	}
	if mount, isFile := strings.CutPrefix(field, "files."); isFile {
		var err error
		if value, err = r.restoreFile(mount, now.Files[mount], value); err != nil || value == "" {
			return err
		}
	}
	layer, ok := r.layerFor(field)
	if !ok {
		return nil
	}
	at, err := r.place(layer)
	if err != nil {
		return err
	}
	r.written[field] = layer
	return at.set(path, value)
}

// isWholeList reports whether a field is one of the service's lists, which a higher layer replaces whole.
func isWholeList(field string) bool {
	member := manifest.ServiceShape.Field(field)
	return member != nil && member.Kind == shape.List
}

func (r restorer) dropIfNeedless(field, digest string) error {
	at, err := r.place(r.written[field])
	if err != nil {
		return err
	}
	path, _ := Field(field, r.earlier)
	with := *at.file.File
	_ = at.remove(path) // what cannot be removed stays
	without, err := r.result()
	if without.Manifest == nil || without.Manifest.Digest != digest {
		*at.file.File = with
	}
	return err
}

// reportRemainder says what could not be restored, and checks that the edit brought in no new difference.
func (e *editor) reportRemainder(version *Version) error {
	result, err := e.result()
	if err != nil || result.Manifest == nil {
		return err // the check will say why it is invalid
	}
	before := manifest.Diff(&e.intended.Service, &version.Service)
	var remainder []string
	for _, difference := range manifest.Diff(&result.Manifest.Service, &version.Service) {
		if !slices.Contains(before, difference) {
			return fmt.Errorf("restoring %s would give %s a value that neither version has: edit the files by hand", version.Name, difference.Path)
		}
		now, then := describe(difference)
		line := fmt.Sprintf("%s stays %s (it was %s)", difference.Path, now, then)
		if origin, ok := result.Provenance[difference.Path]; ok {
			line += fmt.Sprintf(", because of %s:%d", origin.File, origin.Line)
		}
		remainder = append(remainder, line)
	}
	if result.Manifest.Digest == e.intended.Digest {
		return fmt.Errorf("%s differs from %s only through files that it shares: %s", e.Key, version.Name, strings.Join(remainder, "; "))
	}
	for _, line := range remainder {
		e.note("The result differs from %s: %s.", e.qualify(version.Name), line)
	}
	e.intended.Service = result.Manifest.Service
	return nil
}
