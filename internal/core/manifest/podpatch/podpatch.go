// Package podpatch works on strategic merge patches of a pod template without applying
// them: it combines the patches of several layers, and lists the values that one sets.
//
// Kubernetes' own function for merging two patches carries out the directives of the second,
// such as $patch: delete, and so loses them. Here they stay, for the operator to apply.
package podpatch

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Object is a patch, or a map inside one, as encoding/json gives it. Numbers are json.Number.
type Object = map[string]any

// Directive is the key whose value, delete or replace, says how the map that holds it is merged.
const Directive = "$patch"

// Field is a place in a pod template. The zero value is a place of unknown type.
type Field struct {
	// Type is never a pointer.
	Type reflect.Type
	// MergeKey names the member by which the items of a list are merged. Other lists are replaced.
	MergeKey string
}

// Template is the field that a whole patch applies to.
var Template = Field{Type: reflect.TypeFor[corev1.PodTemplateSpec]()}

func fieldOf(t reflect.Type, mergeKey string) Field {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return Field{Type: t, MergeKey: mergeKey}
}

// membersByType caches Members: reflect.Type to map[string]Field.
var membersByType sync.Map

// Members returns the fields of a struct by their names in JSON, or nil for any other type.
func (f Field) Members() map[string]Field {
	if f.Type == nil || f.Type.Kind() != reflect.Struct {
		return nil
	}
	if cached, ok := membersByType.Load(f.Type); ok {
		return cached.(map[string]Field)
	}
	members := map[string]Field{}
	for member := range f.Type.Fields() {
		field := fieldOf(member.Type, member.Tag.Get("patchMergeKey"))
		if name, _, _ := strings.Cut(member.Tag.Get("json"), ","); name != "" {
			members[name] = field
		} else if member.Anonymous {
			maps.Copy(members, field.Members())
		}
	}
	membersByType.Store(f.Type, members)
	return members
}

// Elem returns the items of a list, or the values of a map.
func (f Field) Elem() Field { return fieldOf(f.Type.Elem(), "") }

// Combine returns one patch that says what both do, with high winning where they differ.
// Maps merge by key, and lists as Kubernetes merges them. Neither argument is modified.
func Combine(low, high Object) Object { return Template.combineObjects(low, high) }

func (f Field) combineObjects(low, high Object) Object {
	if low == nil || high[Directive] != nil || low[Directive] == "delete" {
		return high
	}
	combined := maps.Clone(low)
	for key, value := range high {
		combined[key] = f.Members()[key].combine(low[key], value)
	}
	return combined
}

func (f Field) combine(low, high any) any {
	switch high := high.(type) {
	case Object:
		low, _ := low.(Object)
		return f.combineObjects(low, high)
	case []any:
		low, _ := low.([]any)
		if f.MergeKey != "" && !slices.ContainsFunc(high, replacesList) {
			return f.combineItems(low, high)
		}
	}
	return high
}

func replacesList(item any) bool {
	object, _ := item.(Object)
	return object[Directive] == "replace"
}

func (f Field) combineItems(low, high []any) []any {
	combined, places := append([]any{}, low...), map[string]int{}
	for i, label := range f.labels(low) {
		places[label] = i
	}
	for i, label := range f.labels(high) {
		if at, found := places[label]; found {
			combined[at] = f.Elem().combine(low[at], high[i])
		} else {
			combined = append(combined, high[i])
		}
	}
	return combined
}

// labels names each item of a list by its merge key. Kubernetes lets some keys repeat,
// such as a port that is both TCP and UDP, so a repeat is numbered.
func (f Field) labels(items []any) []string {
	labels, seen := make([]string, len(items)), map[string]int{}
	for i, item := range items {
		object, _ := item.(Object)
		if key := object[f.MergeKey]; key != nil {
			labels[i] = fmt.Sprint(key)
		}
		if seen[labels[i]]++; seen[labels[i]] > 1 {
			labels[i] += fmt.Sprint("#", seen[labels[i]])
		}
	}
	return labels
}

// Leaf is one value that a patch sets: a scalar, null, or a list that is replaced whole.
type Leaf struct {
	// Path names an item by its merge key: spec.containers[web].env[MODE].value.
	Path  string
	Value any
}

// Leaves lists what a patch sets, with the keys of each map in order.
func Leaves(patch Object) []Leaf {
	if len(patch) == 0 {
		return nil
	}
	return Template.appendLeaves(nil, "", patch, "")
}

// appendLeaves leaves out the member named mergeKey, which is in the path already.
func (f Field) appendLeaves(leaves []Leaf, path string, value any, mergeKey string) []Leaf {
	before := len(leaves)
	switch value := value.(type) {
	case Object:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if mergeKey == "" || key != mergeKey {
				leaves = f.Members()[key].appendLeaves(leaves, strings.TrimPrefix(path+"."+key, "."), value[key], "")
			}
		}
	case []any:
		if f.MergeKey != "" {
			for i, label := range f.labels(value) {
				leaves = f.Elem().appendLeaves(leaves, path+"["+label+"]", value[i], f.MergeKey)
			}
		}
	}
	if len(leaves) == before {
		leaves = append(leaves, Leaf{Path: path, Value: value})
	}
	return leaves
}

// Decode returns a patch as an Object, which is nil if there is none.
func Decode(patch resource.PodPatch) (object Object) {
	decoder := json.NewDecoder(strings.NewReader(string(patch)))
	decoder.UseNumber()
	_ = decoder.Decode(&object) // a PodPatch is empty or holds an object
	return object
}

// Encode reverses Decode.
func Encode(patch Object) resource.PodPatch {
	if len(patch) == 0 {
		return ""
	}
	data, _ := json.Marshal(patch) // an Object holds only what JSON can
	return resource.PodPatch(data)
}
