package resolve

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

func TestAnEnvironmentsShareResolvesAsTheWholeRepositoryDoes(t *testing.T) {
	environments, divided := []string{"dev", "prod", "qa", "staging"}, 0
	for seed := range uint64(150) {
		e := editor{rand.New(rand.NewPCG(seed, 2)), int(seed % 2 * 3)}
		random := func(n int) tree {
			files := tree{}
			for range n {
				path, content := e.edit()
				files[strings.Replace(path, "prod.yaml", e.pick(environments...)+".yaml", 1)] = strings.Replace(content, "{prod: ", "{dev: {}, qa: {}, prod: ", 1)
			}
			return files
		}
		base := random(16).with(tree{RootFile: "environments: {dev: {}, qa: {}, staging: {}, prod: {release: {after: staging}}}"})
		versions := [2][]File{base.files(), random(3).files()}
		var err error
		for i := range versions {
			if versions[i], err = Parse(versions[i], ""); err != nil {
				t.Fatal(err)
			}
		}
		split, err := NewSplit(versions[0], versions[1], environments)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range environments {
			var share [2][]File
			if share[0], share[1] = split.For(name); len(share[0]) < len(split.base) {
				divided++
			}
			if diff := cmp.Diff(resolveVersions(t, name, versions), resolveVersions(t, name, share), cmpopts.EquateEmpty()); diff != "" {
				t.Fatalf("seed %d, %s (-whole +share):\n%s", seed, name, diff)
			}
		}
	}
	if divided < 200 {
		t.Errorf("only %d shares were less than the whole", divided)
	}
}

// resolveVersions returns every outcome and problem that a resolver knows of after each set of changes.
func resolveVersions(t *testing.T, environment string, versions [2][]File) (known []map[string]any) {
	r, outcomes := New(environment), map[manifest.Key]manifest.Outcome{}
	for _, files := range versions {
		resolution, err := r.Apply(files)
		if err != nil {
			t.Fatal(err)
		}
		for _, outcome := range resolution.Services {
			outcomes[outcome.Key] = outcome
		}
		now := map[string]any{"faults": resolution.Faults, "settings": resolution.Settings}
		for key, outcome := range outcomes {
			if outcome.Manifest != nil || outcome.Fault != nil {
				now[key.String()] = outcome
			}
		}
		known = append(known, now)
	}
	return known
}

func TestAServiceIsComparedOnlyWithTheLayersThatNameIt(t *testing.T) {
	const n = 64
	for _, match := range []string{"service: s%d", "project: p%d", "projectLabels: {team: t%d}", "service: [s%d, other]", "project: [p%d, other], service: api"} {
		files := tree{}
		for i := range n {
			files[fmt.Sprintf("layers/%d.yaml", i)] = fmt.Sprintf("precedence: 10\nmatch: {"+match+"}", i)
			files[fmt.Sprintf("projects/p%d/project.yaml", i)] = fmt.Sprintf("labels: {team: t%d}", i)
			files[fmt.Sprintf("projects/p%d/all.yaml", i)] = released(fmt.Sprint("s", i), "") + "---\n" + released("api", "")
		}
		r, tried := New(DefaultEnvironment), 0
		apply(t, r, files)
		for _, key := range r.Declared() {
			tried += len(r.layers.candidates(r.projects[key.Project], key.Name))
		}
		if tried < n || tried > 2*n || len(r.Warnings()) > 0 {
			t.Errorf("%s: %d layers were tried on %d services, with warnings %v", match, tried, 2*n, r.Warnings())
		}
	}
}
