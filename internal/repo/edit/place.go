package edit

import (
	"fmt"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit/splice"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// A place is the service's own object in a file: its descriptor, or its entry in an environment file.
type place struct {
	file     *openFile
	document int
	path     []splice.Step
}

func (p place) set(path []splice.Step, value string) error {
	return p.file.Set(p.document, slices.Concat(p.path, path), value)
}

func (p place) remove(path []splice.Step) error {
	return p.file.Remove(p.document, slices.Concat(p.path, path))
}

func (e *editor) entry(environment string) (place, error) {
	file, err := e.file(e.explanations[environment].EnvironmentFile)
	return place{file: file, path: splice.Keys("services", e.Key.Name)}, err
}

func (e *editor) descriptor() (place, error) {
	name := e.explanations[e.Environment].Declaration.File
	file, err := e.file(name)
	if err != nil {
		return place{}, err
	}
	document, ok := file.Find("name", e.Key.Name)
	if !ok {
		return place{}, fmt.Errorf("%s: the descriptor of %s cannot be found among the file's documents: edit the file by hand", name, e.Key)
	}
	return place{file: file, document: document}, nil
}

func (e *editor) place(layer string) (place, error) {
	if layer == resolve.DescriptorLayer {
		return e.descriptor()
	}
	return e.entry(e.Environment)
}

func (e *editor) setState(key, value string) error {
	entry, err := e.entry(e.Environment)
	if err != nil {
		return err
	}
	return entry.set(splice.Keys(key), value)
}

// owns reports whether a source can be edited with no effect on another service or environment.
func (e *editor) owns(source manifest.Source) bool {
	return source.Layer == resolve.EnvironmentLayer || (source.Layer == resolve.DescriptorLayer && !e.shared())
}

// layerFor chooses where to write a field so that it wins, here and nowhere else.
// It reports false if a higher layer decides the field.
func (e *editor) layerFor(field string) (layer string, ok bool) {
	switch winner := e.explanations[e.Environment].Provenance[field].Source; {
	case e.owns(winner):
		return winner.Layer, true
	case winner.Precedence < resolve.DescriptorPrecedence && !e.shared():
		return resolve.DescriptorLayer, true
	default:
		return resolve.EnvironmentLayer, winner.Precedence < resolve.EnvironmentPrecedence
	}
}

// setIntended writes one field as it is in the intended manifest. what names the field in an error.
func (e *editor) setIntended(field, what string) error {
	layer, ok := e.layerFor(field)
	if !ok {
		winner := e.explanations[e.Environment].Provenance[field]
		return fmt.Errorf("%s of %s is set by a layer, which overrides its own files: edit %s:%d", what, e.Key, winner.File, winner.Line)
	}
	at, err := e.place(layer)
	if err != nil {
		return err
	}
	return at.set(Field(field, &e.intended.Service))
}

// unset removes a path from each of the files that the service owns.
func (e *editor) unset(path []splice.Step) error {
	for _, layer := range []string{resolve.EnvironmentLayer, resolve.DescriptorLayer} {
		if !e.owns(manifest.Source{Layer: layer}) {
			continue
		}
		at, err := e.place(layer)
		if err == nil {
			err = at.remove(path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
