package manifest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func TestSortEnv(t *testing.T) {
	for variables, want := range map[string]string{
		"b= B= A=":                   "A B b",
		"A=$(C) B= C= D=":            "B C A D",
		"A=$(B)$(B) B=x$(C)y C=":     "C B A",
		"A=$$(B) B=$(NONE) C=$(A":    "A B C",
		"A=$$$(B) B=":                "B A",
		"A=$(B) B=$(C) C=$(B) D=":    "variables cite each other in a cycle: B -> C -> B",
		"PATH=$(PATH):/opt/bin A=$$": "variables cite each other in a cycle: PATH -> PATH",
	} {
		var env []EnvVar
		for _, pair := range strings.Fields(variables) {
			name, value, _ := strings.Cut(pair, "=")
			env = append(env, EnvVar{Name: name, Value: value})
		}
		err := SortEnv(env)
		var names []string
		for _, v := range env {
			names = append(names, v.Name)
		}
		if err != nil {
			names = []string{err.Error()}
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s: got %q, want %q", variables, got, want)
		}
	}
}

func TestEachAmountIsWrittenOneWay(t *testing.T) {
	const refused = ""
	for unit, spellings := range map[*shape.Shape]map[string]string{
		shape.For[resource.Duration](): {"60s": "1m", "1m30s": "90s", "1.5h": "90m", "120m": "2h", "0": "0s", "30": refused, "1.5s": refused, "-1s": refused, "25h": refused},
		shape.For[Millicores]():        {"0.5": "500m", ".5": "500m", "2.007": "2007m", "0.0001": "1m", "8": "8000m", "8001m": refused, "0": refused, "1Gi": refused},
		shape.For[Mebibytes]():         {"1Gi": "1024Mi", "0.5Gi": "512Mi", "1025Ki": "2Mi", "0.01Ti": "10486Mi", "17Gi": refused, "512": refused, "999999999999Ti": refused},
	} {
		for text, want := range spellings {
			got := refused
			if value, err := unit.Parse(text); err == nil {
				got = fmt.Sprint(value.Interface())
			}
			if got != want {
				t.Errorf("%s %s: got %q, want %q", unit.Type, text, got, want)
			}
		}
	}
}

func TestAnAdditionAtItsDefaultIsNotInUse(t *testing.T) {
	for service, want := range map[string][4]bool{
		`{"init": [], "rollout": {"maxExtra": 1, "deadline": "1m", "autoRollback": false}, "scaling": {"stabilization": {"up": "60s", "down": "5m"}}}`: {},
		`{"readiness": {"port": 1}}`:      {0: true},
		`{"init": [{"name": "a"}]}`:       {1: true},
		`{"rollout": {"maxExtra": 0}}`:    {2: true},
		`{"scaling": {"cpuPercent": 50}}`: {3: true},
	} {
		s := parse(t, service)
		if got := [4]bool{s.Uses("readiness"), s.Uses("init"), s.UsesRollout(), s.UsesScaling()}; got != want {
			t.Errorf("%s: got %v, want %v", service, got, want)
		}
	}
}

func TestDerivedValues(t *testing.T) {
	for service, want := range map[string]string{
		`{}`: "500 512 0 0 true true",
		`{"resources": {"instanceType": "medium", "process": {"cpu": "2", "memory": "1Gi"}}}`: "1000 1024 2000 1024 true true",
		`{"resources": {"instanceType": "large"}, "hosting": "web"}`:                          "2000 2048 0 0 false false",
		`{"database": "none"}`:                    "500 512 0 0 false true",
		`{"env": [{"name": "ANKKA_DB_HOST"}]}`:    "500 512 0 0 false true",
		`{"env": [{"name": "ANKKA_KAFKA_HOST"}]}`: "500 512 0 0 true false",
	} {
		s := parse(t, service)
		if got := fmt.Sprint(s.CPUMillis(), s.MemoryMiB(), s.ProcessCPUMillis(), s.ProcessMemoryMiB(), s.ProvisionDatabase(), s.ProvisionBroker()); got != want {
			t.Errorf("%s: got %s, want %s", service, got, want)
		}
	}
	if with, without := Hostname(cart, "example.com"), Hostname(cart, ""); with != "cart-shop.example.com" || without != "" {
		t.Errorf("hostnames %q and %q", with, without)
	}
}

func TestDiffTellsApartValuesThatLookAlike(t *testing.T) {
	before := parse(t, `{"env": [{"name": "A", "value": "<secret s/k>"}, {"name": "B", "value": "x"}, {"name": "C"}], "labels": {"a": "\"\""}}`)
	after := parse(t, `{"env": [{"name": "B", "value": "x "}, {"name": "A", "secretKeyRef": {"name": "s", "key": "k"}}], "labels": {"a": ""}}`)
	want := []FieldChange{
		{Path: "env.A", Old: `"<secret s/k>"`, New: "<secret s/k>"},
		{Path: "env.B", Old: "x", New: `"x "`},
		{Path: "env.C", Old: `""`},
		{Path: "labels.a", Old: `"\"\""`, New: `""`},
	}
	if diff := cmp.Diff(want, Diff(&before, &after)); diff != "" {
		t.Error(diff)
	}
}

func TestReadRenderedRefusesWhatRenderDidNotWrite(t *testing.T) {
	service := parse(t, `{"image": "cart:1"}`)
	m := RenderedManifest{Manifest: Manifest{ProjectID: cart.Project, Name: cart.Name, Digest: Digest(cart, service), Service: service}}
	encode := func(manifests ...RenderedManifest) string {
		data, err := json.Marshal(NewRendered("prod", "example.com", manifests))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	good := encode(m)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(good)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{good, "\ufeff" + good, wide} {
		if got, err := ReadRendered(strings.NewReader(file)); err != nil || !cmp.Equal(got, NewRendered("prod", "example.com", []RenderedManifest{m})) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
	edited := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	for file, want := range map[string]string{
		edited("cart:1", "cart:2"):                 "shop/cart does not match its digest",
		edited(`"paused":false`, `"paused":true`):  "do not match its rootDigest",
		edited(`"manifests"`, `"other"`):           "do not match its rootDigest",
		edited(`"version":1`, `"version":2`):       "its format is version 2",
		encode(m, m):                               "lists shop/cart twice",
		good[:len(good)/2]:                         "not the output of sorsa render",
		`{"name": "cart", "service": {"port": 1}}`: "it has no rootDigest",
	} {
		if _, err := ReadRendered(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
