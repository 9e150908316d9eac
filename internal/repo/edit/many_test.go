package edit

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan/plantest"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

func keys(names string) (keys []manifest.Key) {
	for name := range strings.FieldsSeq(names) {
		project, service, _ := strings.Cut(name, "/")
		keys = append(keys, manifest.Key{Project: project, Name: service})
	}
	return keys
}

func after(t *testing.T, files tree, environment string, services []manifest.Key, operation Operation) tree {
	t.Helper()
	made, err := Make(files, environment, services, operation)
	if err != nil {
		t.Fatal(err)
	}
	changes := tree{}
	for _, file := range made.Files {
		if changes[file.Path] = plantest.Gone; !file.Removed {
			data, _ := file.Read()
			changes[file.Path] = string(data)
		}
	}
	return files.With(changes)
}

// fleet has projects p0, p1… of services s0, s1…, the even ones in one shared file.
func fleet(projects, services int) tree {
	files := tree{"sorsa.yaml": "{deletionLimit: 1000, environments: {staging: {}, prod: {}}}"}
	for p := range projects {
		folder := fmt.Sprintf("projects/p%d/", p)
		files[folder+"environments/prod.yaml"], files[folder+"environments/staging.yaml"] = "# prod\n", "services:\n"
		for s := range services {
			file := map[bool]string{true: "even.yaml", false: fmt.Sprint(s, ".yaml")}[s%2 == 0]
			files[folder+file] += fmt.Sprintf("---\nname: s%d\nservice:\n  image: app:1 # why\n", s)
			files[folder+"environments/staging.yaml"] += fmt.Sprintf("  s%d: {service: {image: \"app:%d.%d\"}}\n", s, p, s)
		}
	}
	return files
}

func TestEditingManyEqualsEditingEachInTurn(t *testing.T) {
	operations := []Operation{Pause(), Expose(), Restart(time.Unix(0, 0)), SetTag("2"), Promote("staging", nil), Delete(false)}
	for seed := range uint64(12) {
		random, together := rand.New(rand.NewPCG(seed, 0)), fleet(2, 5)
		var chosen []manifest.Key
		for _, key := range keys("p0/s0 p0/s1 p0/s2 p0/s4 p1/s0 p1/s2 p1/s3") {
			if len(chosen) == 0 || random.IntN(3) > 0 {
				chosen = append(chosen, key)
			}
		}
		inTurn, operation := together, operations[int(seed)%len(operations)]
		// The second round deletes from the last environment, and so removes documents and files.
		for _, environment := range []string{"prod", "staging"} {
			for _, key := range chosen {
				inTurn = after(t, inTurn, environment, []manifest.Key{key}, operation)
			}
			together = after(t, together, environment, chosen, operation)
		}
		if diff := cmp.Diff(inTurn, together); diff != "" {
			t.Errorf("seed %d (-in turn +together):\n%s", seed, diff)
		}
	}
}

type countingTree struct {
	tree
	reads atomic.Int64
}

func (c *countingTree) Files(descend func(string) bool) ([]resolve.File, error) {
	files, err := c.tree.Files(descend)
	for i, file := range files {
		files[i].Read = func() ([]byte, error) {
			c.reads.Add(1)
			return file.Read()
		}
	}
	return files, err
}

func TestAProjectIsReadNoMoreOftenForAllItsServicesThanForOne(t *testing.T) {
	reads := func(names string) int64 {
		counted := &countingTree{tree: fleet(1, 40)}
		if _, err := Make(counted, "prod", keys(names), Pause()); err != nil {
			t.Fatal(err)
		}
		return counted.reads.Load()
	}
	if one, all := reads("p0/s1"), reads("p0/*"); all > one {
		t.Errorf("%d reads for one service, and %d for all", one, all)
	}
}
