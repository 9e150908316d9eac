package resolve

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// A choice is one field with several meanings. Each meaning has one or more
// spellings, as JSON; the first meaning is the default, and "" spells its absence.
type choice struct {
	path     string
	meanings [][]string
}

// Any combination of these is a valid service.
var choices = []choice{
	{"image", [][]string{{`"a:1"`}, {`"a:2"`}}},
	{"runtime", [][]string{{"", `""`}, {`"0.14.0"`}, {`"0.14.1"`}}},
	{"hosting", [][]string{{"", `"embedded"`}}},
	{"http", [][]string{{"", "true"}, {"false"}}},
	{"port", [][]string{{"", "9000", "9000.0"}, {"81"}}},
	{"grpc", [][]string{{"", "false"}, {"true"}}},
	{"grpcPort", [][]string{{"", "9090"}, {"82"}}},
	{"database", [][]string{{""}, {`"none"`}}},
	{"mounts", [][]string{{"", "[]"}}},
	{"env A", [][]string{{""}, {`{"name":"A","value":""}`}, {`{"name":"A","value":"$(B) <é>"}`}, {`{"name":"A","secretKeyRef":{"key":"k","name":"s"}}`}}},
	{"env B", [][]string{{""}, {`{"name":"B","value":"1.10"}`, `{"value":1.10,"name":"B"}`}, {`{"name":"B","value":1.1}`}}},
	{"labels a", [][]string{{""}, {`""`}, {`"true"`, "true"}}},
	{"annotations a", [][]string{{""}, {`""`}, {`"true"`}, {`"true\n"`}}},
	{"resources instanceType", [][]string{{"", `"small"`}, {`"large"`}}},
	{"resources autoscaling minInstances", [][]string{{"", "1"}, {"2"}}},
	{"resources autoscaling maxInstances", [][]string{{"", "10"}, {"2"}}},
	{"resources process", [][]string{{"", "{}"}, {`{"cpu":0.5,"memory":"1Gi"}`, `{"cpu":"500m","memory":"1024Mi"}`}, {`{"cpu":1,"memory":"1Gi"}`}}},
	{"buckets", [][]string{{"", "[]"}, {`[{"name":"a"}]`, `[{"name":"a","exposure":"private","origins":[]}]`}, {`[{"name":"a","exposure":"public"}]`}}},
	{"readiness", [][]string{{""}, {`{"port":83}`, `{"port":83,"path":""}`}, {`{"port":83,"path":"/"}`}}},
	{"init", [][]string{{"", "[]"}, {`[{"name":"a","command":["x","y"]}]`, `[{"name":"a","command":["x","y"],"retries":0}]`}, {`[{"name":"a","command":["y","x"]}]`}}},
	{"rollout maxUnavailable", [][]string{{"", "0"}, {"1"}}},
	{"rollout deadline", [][]string{{"", `"10m"`, `"600s"`}, {`"90s"`, `"1m30s"`}}},
	{"scaling", [][]string{
		{"", "{}", `{"stabilization":{"up":"1m","down":"300s"}}`},
		{`{"metrics":[{"name":"m","target":0.5}]}`, `{"metrics":[{"name":"m","target":5e-1}],"queues":[]}`},
		{`{"schedules":[{"from":"08:00","to":"09:00","minimum":2}]}`, `{"schedules":[{"from":"08:00","to":"09:00","minimum":2,"days":"daily","timezone":"UTC"}]}`},
	}},
}

// An object's values are JSON text, objects, or for env a list of JSON text.
type object map[string]any

func (o object) put(path []string, value string) {
	switch {
	case path[0] == "env":
		list, _ := o["env"].([]string)
		o["env"] = append(list, value)
	case len(path) == 1:
		o[path[0]] = value
	default:
		if o[path[0]] == nil {
			o[path[0]] = object{}
		}
		o[path[0]].(object).put(path[1:], value)
	}
}

// A writer spells one meaning in a random way.
type writer struct{ *rand.Rand }

func shuffled[T any](w writer, items []T) []T {
	w.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

// write gives JSON if indent is "", and otherwise YAML in block style.
func (w writer) write(value any, indent string) string {
	space := []string{"", " ", "\n\t "}[w.IntN(3)]
	switch value := value.(type) {
	case []string:
		return "[" + strings.Join(shuffled(w, value), ", ") + "]"
	case object:
		var members []string
		deeper := indent + strings.Repeat(" ", 1+w.IntN(3))
		for _, key := range shuffled(w, slices.Sorted(maps.Keys(value))) {
			if indent == "" {
				members = append(members, fmt.Sprintf("%s%q:%[1]s%[3]s", space, key, w.write(value[key], "")))
			} else {
				members = append(members, fmt.Sprintf("%s%s: %s", indent, key, w.write(value[key], deeper)))
			}
		}
		if indent == "" || len(members) == 0 {
			return "{" + strings.Join(members, ",") + "}"
		}
		return strings.Join(members, " # a comment")
	}
	return value.(string)
}

// repository spreads a service over the layers, with other values beneath some of its fields.
func (w writer) repository(meanings []int) tree {
	blocks := []object{{}, {}, {}, {}, {}}
	for i, c := range choices {
		spellings, path, level := c.meanings[meanings[i]], strings.Fields(c.path), w.IntN(len(blocks))
		spelling := spellings[w.IntN(len(spellings))]
		if spelling == "" {
			continue
		}
		blocks[level].put(path, spelling)
		isMerged := spelling[0] == '{' && path[0] != "env"
		if loser := c.meanings[len(c.meanings)-1][0]; level > 0 && loser != "" && !isMerged && w.IntN(2) == 0 {
			blocks[w.IntN(level)].put(path, loser)
		}
	}
	document := func(o object) string { return w.write(o, "\n") + "\n" }
	names := shuffled(w, []string{"layers/a.yaml", "layers/z/b.yml"})
	files := tree{
		names[0]:    document(object{"precedence": "1", "service": blocks[0]}),
		projectFile: document(object{"service": blocks[1]}),
		stateFile:   document(object{"services": object{"cart": object{"service": blocks[3]}}}),
		names[1]:    document(object{"precedence": "999", "service": blocks[4]}),
	}
	if descriptor := (object{"name": `"cart"`, "service": blocks[2]}); w.IntN(2) == 0 {
		files[cartFile] = document(descriptor)
	} else {
		files["projects/shop/any/where.json"] = w.write(descriptor, "")
	}
	return files
}

func TestTheDigestFollowsMeaningAndNothingElse(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := writer{rand.New(rand.NewPCG(seed, 2))}
			// The files arrive one at a time, in any order.
			resolve := func(meanings []int) (m *manifest.Manifest) {
				r := New(DefaultEnvironment)
				for _, file := range shuffled(w, w.repository(meanings).files()) {
					if _, err := r.Apply([]File{file}); err != nil {
						t.Fatal(err)
					}
				}
				explanation, _ := r.Explain(cart)
				return only(t, manifest.Resolution{Services: []manifest.Outcome{explanation.Outcome}, Faults: r.faults()})
			}
			meanings := make([]int, len(choices))
			for i, c := range choices {
				meanings[i] = w.IntN(len(c.meanings))
			}
			first := resolve(meanings)
			checkRoundTrip(t, first)
			for range 8 {
				if again := resolve(meanings); again.Digest != first.Digest {
					t.Fatalf("one meaning, two digests:\n%s", cmp.Diff(first, again))
				}
			}
			for i, c := range choices {
				other := slices.Clone(meanings)
				if other[i] = (other[i] + 1) % len(c.meanings); other[i] != meanings[i] && resolve(other).Digest == first.Digest {
					t.Errorf("changing %s left the digest alone", c.path)
				}
			}
		})
	}
}

// checkRoundTrip checks that a manifest comes back from storage exactly, with the digest that it states.
func checkRoundTrip(t testing.TB, m *manifest.Manifest) {
	t.Helper()
	data, err := json.Marshal(m)
	var back manifest.Manifest
	if err == nil {
		err = json.Unmarshal(data, &back)
	}
	if err != nil || !reflect.DeepEqual(m, &back) || manifest.Digest(back.Key(), back.Service) != m.Digest {
		t.Fatalf("%s does not come back: %v\n%s", data, err, cmp.Diff(m, &back))
	}
}
