package resolve

import (
	"maps"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/document"
)

// edited returns, in order, the services whose files say something else after a set
// of changes than before. It needs no service resolved, so it works during a halt.
// Breaking or mending a file that several services share is an edit of none of them.
func (r *Resolver) edited(before, after []*parsed) []manifest.Key {
	broken := map[string]bool{}
	for _, file := range slices.Concat(before, after) {
		broken[file.path] = broken[file.path] || !isSound(file)
	}
	// Each part that feeds a service counts -1 before and +1 after, so those that only moved cancel out.
	type part struct {
		key manifest.Key
		sum document.Sum
	}
	counts := map[part]int{}
	for sign, files := range map[int][]*parsed{-1: before, +1: after} {
		count := func(key manifest.Key, sum document.Sum) { counts[part{key, sum}] += sign }
		var layers layerIndex
		for _, file := range files {
			for _, d := range file.descriptors {
				count(manifest.Key{Project: file.project, Name: d.name}, d.sum)
			}
			if !broken[file.path] {
				r.eachSharedPart(file, count)
			}
			for _, l := range file.layers {
				if !broken[file.path] && l.match.Environment.admits(r.environment) {
					layers.add(l)
				}
			}
		}
		layers.eachMatch(r.projects, func(l *layer, p *project, name string) { count(p.key(name), l.sum) })
	}
	keys := map[manifest.Key]bool{}
	for part, count := range counts {
		if count != 0 {
			keys[part.key] = true
		}
	}
	return slices.SortedFunc(maps.Keys(keys), manifest.Key.Compare)
}

func isSound(file *parsed) bool {
	badLayer := slices.ContainsFunc(file.layers, func(l *layer) bool { return len(l.problems) > 0 })
	return !isBroken(file) && !badLayer && (file.config == nil || len(file.config.problems) == 0)
}

// eachSharedPart visits what an environment file, a project file or a mounted file gives to each service.
func (r *Resolver) eachSharedPart(file *parsed, visit func(manifest.Key, document.Sum)) {
	if file.source != nil {
		for key := range r.sources.users[file.path] {
			visit(key, file.source.sum)
		}
	}
	for name, e := range file.entries {
		visit(manifest.Key{Project: file.project, Name: name}, e.sum)
	}
	if p := r.projects[file.project]; p != nil && file.config != nil {
		for name := range p.declared {
			visit(p.key(name), file.config.sum)
		}
	}
}
