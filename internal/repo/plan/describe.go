package plan

import (
	"maps"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// describe puts transitions into words, and leaves out those of which there is nothing to say.
func (c *computation) describe(transitions []*transition) ([]Service, error) {
	services := make([]Service, len(transitions))
	diffs := fileDiffs{}
	contested := map[int]manifest.Provenance{}
	for i, t := range transitions {
		explanation, _ := c.resolver.Explain(t.Key)
		services[i] = t.describe(explanation.Provenance, diffs)
		maps.DeleteFunc(explanation.Provenance, func(_ string, origin manifest.Origin) bool { return len(origin.Displaced) == 0 })
		if explanation.Manifest != nil && t.before.InGit() && !t.unknown && len(explanation.Provenance) > 0 {
			contested[i] = explanation.Provenance
		}
	}
	if len(contested) > 0 {
		// Going back costs only the changed files, where keeping the base's provenance would cost every service's.
		if _, err := c.resolver.Apply(c.part.undo(c.changes)); err != nil {
			return nil, err
		}
	}
	for i, after := range contested {
		before, _ := c.resolver.Explain(transitions[i].Key)
		services[i].Overridden = overridden(before.Provenance, after)
	}
	return slices.DeleteFunc(services, func(s Service) bool { return s.Action == None && len(s.Effects)+len(s.Overridden) == 0 }), nil
}

func (t *transition) describe(provenance manifest.Provenance, diffs fileDiffs) Service {
	service := Service{
		ProjectID: t.Key.Project, Name: t.Key.Name,
		Action: t.action(), Kinds: append([]state.Kind{}, t.Kinds...), Effects: t.effects(),
	}
	if t.live != nil {
		service.Generation = t.after.Generation
	}
	if t.before.Deployed() {
		service.PreviousDigest = t.before.Newest().Digest
	}
	if t.after.InGit() {
		service.Digest = t.after.Newest().Digest
	}
	for _, changed := range t.fields() {
		field := Field{FieldChange: MaskChange(changed)}
		field.Diff = diffs.of(t, changed)
		if origin, ok := provenance[changed.Path]; ok {
			field.Source = new(maskSource(changed.Path, origin.Source))
		}
		service.Fields = append(service.Fields, field)
	}
	return service
}

// overridden lists the values that a change writes and that lose to a different one.
func overridden(before, after manifest.Provenance) []Overridden {
	var found []Overridden
	for _, path := range slices.Sorted(maps.Keys(after)) {
		winner, earlier := after[path].Source, before[path].Displaced
		if origin, ok := before[path]; ok {
			earlier = append(earlier, origin.Source)
		}
		for _, loser := range after[path].Displaced {
			// Precedence and not the layer's name, so that renaming a layer is no edit.
			existed := func(s manifest.Source) bool { return s.Precedence == loser.Precedence && s.Value == loser.Value }
			// A mounted file shows its content while it wins, and only its source once it loses.
			wonBefore := manifest.IsUnreadFile(loser.Value) && before[path].File == loser.File
			if loser.Value != winner.Value && !wonBefore && !slices.ContainsFunc(earlier, existed) {
				found = append(found, Overridden{Path: path, Edit: maskSource(path, loser), By: maskSource(path, winner)})
			}
		}
	}
	return found
}
