package manifest

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gowebpki/jcs"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

var cart = Key{Project: "shop", Name: "cart"}

func parse(t *testing.T, text string) (s Service) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		t.Fatal(err)
	}
	return s
}

// everyField gives each field a value other than its default. No real service could.
const everyField = `{
	"image": "cart:1", "runtime": "0.14.0", "hosting": "web", "protocol": "1.22", "http": false, "port": 1,
	"env": [{"name": "B", "secretKeyRef": {"name": "s", "key": "k"}}, {"name": "A", "value": "$(B) <\"é\"> \n\u001f\u2028🦆"}, {"name": "C", "value": ""}],
	"labels": {"b": "", "a": "1"}, "annotations": {"a": "b"},
	"resources": {"instanceType": "large", "autoscaling": {"minInstances": 2, "maxInstances": 3, "targetCpuPercent": 4}, "process": {"cpu": "500m", "memory": "1024Mi"}},
	"database": "none", "grpc": true, "grpcPort": 2, "mounts": [{"path": "/a", "service": "a"}], "callers": ["b", "a"], "processPort": 3,
	"provisionObjectStorage": true, "exposeObjectStorage": true, "objectStorageOrigins": ["*"], "objectStorageCredential": false, "objectStorageVersionAgeDays": 4,
	"buckets": [{"name": "a", "exposure": "signed", "origins": ["*"], "supplied": {"endpoint": "https://e", "region": "r", "bucket": "b", "credential": "c"}}],
	"imagePullSecret": "registry", "readiness": {"path": "/up", "port": 5},
	"init": [{"name": "a", "command": ["a", ""], "timeout": "90s", "retries": 1}],
	"rollout": {"maxUnavailable": 1, "maxExtra": 0, "failureThreshold": 1, "deadline": "1h", "autoRollback": true},
	"scaling": {
		"cpuPercent": 1, "memoryPercent": 2, "metrics": [{"name": "m", "target": 0.25}], "queues": [{"name": "q", "perInstance": 3}],
		"schedules": [{"days": "weekdays", "from": "08:00", "to": "18:00", "timezone": "Europe/Helsinki", "minimum": 4}],
		"stabilization": {"up": "0s", "down": "2m"}
	}
}`

// laterFields does the same for the fields that came after everyField's digest was fixed.
var laterFields = strings.ReplaceAll(`{
	"image": "cart:1", "hosting": "container", "command": ["a"], "args": ["b"], "env": [{"name": "A", "sealed": "YQ=="}],
	"resources": {"instanceType": "large", "requests": {"cpu": "100m"}, "limits": {"memory": "1Gi"}},
	"ports": [{"name": "a", "port": 1, "targetPort": 2, "protocol": "udp"}], "envFrom": [{"secret": "a", "configMap": "b", "prefix": "C"}],
	"files": {"/a": {"content": ""}, "/b": {"binary": "AA==", "executable": true}, "/c": {"secret": "a", "key": "b"}, "/d": {"sealed": "YQ=="}, "/e": {"scratch": true}},
	"readiness": PROBE, "liveness": PROBE, "startup": PROBE, "stopTimeout": "0s", "serviceAccount": {"annotations": {"a": "b"}},
	"security": {"restricted": true, "user": 0, "readOnly": true, "capabilities": ["A"]}, "pod": {"spec": {"priority": 1, "nodeSelector": null}},
	"schedule": {"cron": "@daily", "timezone": "Asia/Tokyo", "retries": 1, "timeout": "1h"},
	"init": [{"name": "a", "command": ["a"], "image": "a:1", "once": true}],
	"scaling": {"metrics": [{"name": "m", "target": 1, "selector": {"a": "b"}}], "queues": [{"name": "q", "perInstance": 1, "selector": {"a": "b"}}]}
}`, "PROBE", `{"path": "/", "port": 1, "https": true, "headers": {"a": "b"}, "grpc": true, "grpcService": "a", "command": ["a"],
	"initialDelay": "1s", "period": "2s", "timeout": "3s", "failureThreshold": 4, "successThreshold": 5}`)

// These digests are in people's journals and clusters. If this test fails, the code
// is wrong: a release that moved them would roll every service.
func TestDigestsNeverChange(t *testing.T) {
	for service, want := range map[string]string{
		`{"image": "registry.example.com/cart:1.4.2"}`:            "sha256:183df1dca3aee690121c4265f47a88a68e5315cc2b99811d32404e15195647f3",
		`{"image": "cart:1", "rollout": {"autoRollback": false}}`: "sha256:0c868fbe9c07a93dad66a6ad9dee21e56f0bd91267c32ddf880003c15756b5e0",
		everyDefault: "sha256:b2ec4bf69a9a89fb0ec8655189d302d82f994bef7ad616885293a1a68fca31e5",
		laterFields:  "sha256:cf28190d132d96d71c2df192dc54b2e7f24739de52ff94d6d2fd52d857755e32",
		everyField:   "sha256:b391e4303749120cbb75c7b7b52501a4b7855bd549e4c0f00d305e71fd8921c1",
	} {
		if got := Digest(cart, parse(t, service)); got != want {
			t.Errorf("%s has the digest %s, want %s", Canonical(cart, parse(t, service)), got, want)
		}
	}

	var root Root
	if got, want := root.Digest(), "sha256:0e89e7ed74c9a5944c886585d634e3c68f4dccd0a31968fe52d6df0873ccdec6"; got != want {
		t.Errorf("the empty root is %s, want %s", got, want)
	}
	for i := range 1000 {
		root.Set(Key{"shop", fmt.Sprint("s", i)}, Sum(nil), State{Paused: i%2 == 0, Exposed: i%3 == 0, Suspended: i%5 == 0, RestartedAt: strings.Repeat("t", i%4)})
	}
	if got, want := root.Digest(), "sha256:0f51e98359a5362d1c205062c17d7c6008f0b6d0da0b195c042458fd414dafe4"; got != want {
		t.Errorf("the root is %s, want %s", got, want)
	}
}

const everyDefault = `{
	"image": "cart:1", "hosting": "embedded", "http": true, "port": 9000, "env": [], "labels": {}, "grpcPort": 9090, "processPort": 8080,
	"resources": {"instanceType": "small", "autoscaling": {"minInstances": 1, "maxInstances": 10, "targetCpuPercent": 80}},
	"objectStorageCredential": true, "buckets": [{"name": "a", "exposure": "private"}], "init": [{"name": "a", "command": ["a"], "retries": 0}],
	"rollout": {"maxUnavailable": 0, "maxExtra": 1, "failureThreshold": 3, "deadline": "10m", "autoRollback": false},
	"scaling": {"schedules": [{"days": "daily", "from": "08:00", "to": "18:00", "timezone": "UTC", "minimum": 4}], "stabilization": {"up": "1m", "down": "5m"}}
}`

// eachLeaf visits every field that is not an object, in the first item of each list.
func eachLeaf(s *shape.Shape, v reflect.Value, prefix string, visit func(path string, f *shape.Field, parent reflect.Value)) {
	for _, f := range s.Fields {
		switch member := f.Get(v); {
		case f.Kind == shape.Object:
			eachLeaf(f.Shape, member, prefix+f.Name+".", visit)
		case f.Kind == shape.List && f.Elem.Kind == shape.Object && member.Len() > 0:
			eachLeaf(f.Elem, member.Index(0), prefix+f.Name+".", visit)
		case f.Kind == shape.List && f.Elem.Kind == shape.Object:
			eachLeaf(f.Elem, f.Elem.New(), prefix+f.Name+".", visit)
		default:
			visit(prefix+f.Name, f, v)
		}
	}
}

func TestEveryFieldReachesTheDigestAndTheDiff(t *testing.T) {
	shows := map[string]bool{}
	for _, text := range []string{everyField, laterFields} {
		before, after := parse(t, text), parse(t, text)
		eachLeaf(ServiceShape, reflect.ValueOf(&after).Elem(), "", func(path string, f *shape.Field, parent reflect.Value) {
			if path == "env.value" && text == everyField {
				// The first variable has a secret; the second stands in for it.
				parent = reflect.ValueOf(&after.Env[1]).Elem()
			}
			if _, seen := shows[path]; !seen {
				shows[path] = false
			}
			if f.IsDefault(parent) {
				return
			}
			member := parent.FieldByIndex(f.Index)
			kept := reflect.ValueOf(member.Interface())
			if member.Kind() == reflect.Pointer {
				member.SetZero()
			} else {
				member.Set(f.Default)
			}
			if Digest(cart, after) != Digest(cart, before) && len(Diff(&before, &after)) > 0 {
				shows[path] = true
			}
			member.Set(kept)
		})
	}
	for path, shown := range shows {
		if !shown {
			t.Errorf("resetting %s does not show", path)
		}
	}
}

func TestTheManualListsEveryDefault(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "reference", "digests.md"))
	if err != nil {
		t.Fatal(err)
	}
	expectRow := func(path string, f *shape.Field, _ reflect.Value) {
		if row := fmt.Sprintf("| `%s` | `%s` |", path, f.AppendJSON(nil, f.Default)); !f.Default.IsZero() && !strings.Contains(string(page), row) {
			t.Errorf("the page lacks the row %s", row)
		}
	}
	eachLeaf(ServiceShape, reflect.ValueOf(parse(t, everyField)), "", expectRow)
	eachLeaf(ServiceShape, reflect.ValueOf(parse(t, laterFields)), "", expectRow)
}

func TestAServiceSurvivesStorage(t *testing.T) {
	for _, service := range []Service{DefaultService(), DefaultContainer(), parse(t, everyField), parse(t, laterFields)} {
		data, err := json.Marshal(service)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(service, parse(t, string(data))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestCanonicalFormMatchesTheReferenceVectors(t *testing.T) {
	dir := testenv.Data(t, "jcs")
	read := func(parts ...string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, filepath.Join(parts...)))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	for _, name := range []string{"arrays", "french", "structures", "unicode", "values", "weird"} {
		input, want := read("input", name+".json"), string(read("output", name+".json"))
		if got, err := jcs.Transform(input); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
		// Those that are maps of text can also take the way that a service takes.
		if texts := map[string]string{}; json.Unmarshal(input, &texts) == nil {
			if got := CanonicalOf(shape.For[map[string]string](), texts); string(got) != want {
				t.Errorf("%s, from a Go value: got %s", name, got)
			}
		}
	}
	for _, line := range strings.Fields(string(read("numbers-sample.csv"))) {
		hex, want, _ := strings.Cut(line, ",")
		bits, err := strconv.ParseUint(hex, 16, 64)
		if got := CanonicalOf(shape.For[[]float64](), []float64{math.Float64frombits(bits)}); err != nil || string(got) != "["+want+"]" {
			t.Errorf("%s: got %s, %v", line, got, err)
		}
	}
}

func TestTheRootDependsOnContentAndRehashesOneBucket(t *testing.T) {
	var direct, winding Root
	for i := range 600 {
		direct.Set(Key{"p", fmt.Sprint(i)}, "a", State{})
		winding.Set(Key{"p", fmt.Sprint(599 - i)}, "a", State{})
	}
	want := direct.Digest()
	for _, change := range []func(){
		func() { winding.Set(Key{"p", "7"}, "b", State{}) },
		func() { winding.Set(Key{"p", "7"}, "a", State{Paused: true}) },
		func() { winding.Delete(Key{"p", "7"}) },
	} {
		if winding.Digest() != want {
			t.Fatal("the same content has another root")
		}
		change()
		dirty := 0
		for i := range winding.buckets {
			if !winding.buckets[i].clean {
				dirty++
			}
		}
		if dirty != 1 || winding.Digest() == want {
			t.Errorf("%d buckets are to be hashed, and the root is %s", dirty, winding.Digest())
		}
		winding.Set(Key{"p", "7"}, "a", State{})
	}
}
