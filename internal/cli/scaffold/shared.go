package scaffold

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
)

var (
	// ownFields say what a service is, and so stay in its descriptor even if all agree on them.
	ownFields = regexp.MustCompile(`^service\.(image|command|args|http|port|ports|readiness|liveness|startup|init|schedule|scaling|` +
		`resources\.autoscaling|pod\.spec\.(containers|initContainers|volumes))$`)
	// mergedFields are the mappings that layers merge by key, and whose keys make sense apart.
	mergedFields = regexp.MustCompile(`^service\.(labels|annotations|files|security|resources|pod|pod\.spec)$`)
)

// takeShared removes from some mappings, all at one path, what every one of them has, and returns that.
func takeShared(path string, all []mapping) mapping {
	shared := mapping{}
	for _, key := range slices.Collect(maps.Keys(all[0])) {
		at, first := path+"."+key, all[0][key]
		if ownFields.MatchString(at) || slices.ContainsFunc(all, func(m mapping) bool { return m[key] == nil }) {
			continue
		}
		switch {
		case at == "service.env":
			shared[key] = takeSharedItems(key, all)
		case mergedFields.MatchString(at):
			inner := make([]mapping, len(all))
			for i, m := range all {
				inner[i] = m[key].(mapping)
			}
			shared[key] = takeShared(at, inner)
		case !slices.ContainsFunc(all, func(m mapping) bool { return !reflect.DeepEqual(m[key], first) }):
			shared[key] = first
			for _, m := range all {
				delete(m, key)
			}
			continue
		default:
			continue
		}
		for _, m := range append(all, shared) {
			if reflect.ValueOf(m[key]).Len() == 0 {
				delete(m, key)
			}
		}
	}
	return shared
}

// takeSharedItems is takeShared for the items of a list.
func takeSharedItems(key string, all []mapping) (shared []any) {
	for _, item := range slices.Clone(all[0][key].([]any)) {
		same := func(other any) bool { return reflect.DeepEqual(item, other) }
		if slices.ContainsFunc(all, func(m mapping) bool { return !slices.ContainsFunc(m[key].([]any), same) }) {
			continue
		}
		shared = append(shared, item)
		for _, m := range all {
			m[key] = slices.DeleteFunc(m[key].([]any), same)
		}
	}
	return shared
}
