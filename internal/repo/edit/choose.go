package edit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
)

// IsPattern reports whether a key's project or name has a wildcard.
func IsPattern(key manifest.Key) bool { return strings.ContainsAny(key.String(), "*?[") }

// choose returns an editor for each service that is named or matched, once each and in order.
func (d *draft) choose(services []manifest.Key) ([]*editor, error) {
	named := map[manifest.Key]bool{}
	for _, service := range services {
		if !IsPattern(service) {
			named[service] = true
			continue
		}
		keys, err := d.expand(service)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			named[key] = slices.Contains(services, key)
		}
	}
	d.several = len(named) > 1
	var editors []*editor
	for _, key := range slices.SortedFunc(maps.Keys(named), manifest.Key.Compare) {
		e, err := d.editor(key)
		if err != nil {
			return nil, err
		}
		e.matched, editors = !named[key], append(editors, e)
	}
	return editors, nil
}

// expand fails if a file that cannot be read may describe one more match, which the edit would silently miss.
func (d *draft) expand(pattern manifest.Key) (keys []manifest.Key, err error) {
	projects, err := plan.Projects(d.tree)
	if err != nil {
		return nil, err
	}
	for _, name := range projects {
		if !manifest.MatchesAny([]string{pattern.Project}, name) {
			continue
		}
		p, err := d.open(name)
		if err != nil {
			return nil, err
		}
		if problems := p.hiding[d.environment]; problems != nil {
			return nil, fixFirst(problems)
		}
		for _, key := range p.resolvers[d.environment].Declared() {
			if key.Project == name && manifest.MatchesAny([]string{pattern.Name}, key.Name) {
				keys = append(keys, key)
			}
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("no committed descriptor matches %s: check it, and that this folder is the deployment root", pattern)
	}
	return keys, nil
}
