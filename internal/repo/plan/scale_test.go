package plan_test

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan/plantest"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

// dimensions holds repositories that grow in one way each. Each adds the ith part to a tree.
var dimensions = map[string]func(files tree, i, n int){
	"a layer for each service": func(files tree, i, _ int) {
		addService(files, "shop", i, "")
		files[fmt.Sprintf("layers/%d.yaml", i)] = fmt.Sprintf("precedence: 200\nmatch: {service: s%d}\nservice: {port: 80}", i)
	},
	"a layer for each project": func(files tree, i, _ int) {
		addService(files, fmt.Sprint("p", i), i, "")
		files[fmt.Sprintf("layers/%d.yaml", i)] = fmt.Sprintf("precedence: 200\nmatch: {project: p%d}\nservice: {port: 80}", i)
	},
	"an environment for each project": func(files tree, i, _ int) {
		addService(files, fmt.Sprint("p", i), i, "")
		addEnvironment(files, fmt.Sprint("p", i), i)
	},
	"a layer for each environment": func(files tree, i, _ int) {
		addService(files, "shop", 0, "")
		addEnvironment(files, "shop", i)
		files[fmt.Sprintf("layers/%d.yaml", i)] = fmt.Sprintf("precedence: 200\nmatch: {environment: e%d}\nservice: {port: 80}", i)
	},
	"a chain of needs through projects": func(files tree, i, _ int) {
		addService(files, fmt.Sprint("p", i), i, strings.Repeat(fmt.Sprintf("p%d/s%[1]d", i-1), min(i, 1)))
	},
	"one service that all need": func(files tree, i, _ int) { addService(files, "shop", i, strings.Repeat("s0", min(i, 1))) },
	"one service that needs all": func(files tree, i, n int) {
		var needs []string
		for other := 1; i == 0 && other < n; other++ {
			needs = append(needs, fmt.Sprint("s", other))
		}
		addService(files, "shop", i, strings.Join(needs, ", "))
	},
	"waves": func(files tree, i, _ int) {
		addService(files, "shop", i, "")
		files[resolve.RootFile] = "release: {waves: [1, 10%, 50%], bake: 10m}"
	},
}

func addService(files tree, project string, i int, needs string) {
	files[fmt.Sprintf("projects/%s/s%d.yaml", project, i)] = fmt.Sprintf("name: s%d\nservice: {image: app:1}\nrelease: {needs: [%s]}", i, needs)
}

func addEnvironment(files tree, project string, i int) {
	if i == 0 {
		files[resolve.RootFile] = "environments:\n"
	}
	files[resolve.RootFile] += fmt.Sprintf("  e%d: {}\n", i)
	files[fmt.Sprintf("projects/%s/environments/e%d.yaml", project, i)] = ""
}

// commands returns validate, and the plan of a layer that changes every service, on a repository of size n.
func commands(t testing.TB, dimension string, n int) map[string]func() {
	base := tree{}
	for i := range n {
		dimensions[dimension](base, i, n)
	}
	files, changes := base.Since(nil), tree{"layers/all.yaml": "precedence: 10\nservice: {labels: {a: b}}"}.Since(nil)
	return map[string]func(){
		"validate": func() {
			if report, err := resolve.Validate(files, ""); err != nil || len(report.Problems)+len(report.Warnings) > 0 {
				t.Fatal(report, err)
			}
		},
		"plan": func() {
			plans, err := plan.Compute(base, changes, plan.Options{})
			updated := 0
			for _, p := range plans {
				updated += p.Count(plan.Update)
			}
			if err != nil || updated != n {
				t.Fatalf("%d of %d services are updated (error %v)", updated, n, err)
			}
		},
	}
}

// Memory that is allocated stands in for work, since it is the same on a busy machine.
func TestEightTimesTheInputCostsAtMostTenTimesTheWork(t *testing.T) {
	allocated := func(do func()) (counts [2]float64) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		do()
		runtime.ReadMemStats(&after)
		return [2]float64{float64(after.Mallocs - before.Mallocs), float64(after.TotalAlloc - before.TotalAlloc)}
	}
	for dimension := range dimensions {
		large := commands(t, dimension, 320)
		for name, small := range commands(t, dimension, 40) {
			few, many := allocated(small), allocated(large[name])
			if objects, bytes := many[0]/few[0], many[1]/few[1]; max(objects, bytes) > 10 {
				t.Errorf("%s with %s: %.1f times the objects and %.1f times the bytes", name, dimension, objects, bytes)
			}
		}
	}
}

func BenchmarkGrowth(b *testing.B) {
	for _, dimension := range slices.Sorted(maps.Keys(dimensions)) {
		for _, name := range []string{"validate", "plan"} {
			for _, n := range []int{500, 4000} {
				b.Run(fmt.Sprint(dimension, "/", name, "/", n), func(b *testing.B) {
					do := commands(b, dimension, n)[name]
					for b.Loop() {
						do()
					}
				})
			}
		}
	}
}

func TestAPlanAsksTheServerOnlyForTheProjectsThatItConcerns(t *testing.T) {
	base := tree{}
	for i := range 20 {
		addService(base, fmt.Sprint("p", i), i, "")
	}
	addService(base, "p3", 3, "p4/s4")
	for want, change := range map[string]tree{
		`["p3" "p4"]`: {"projects/p3/s3.yaml": "name: s3\nservice: {image: app:2}\nrelease: {needs: [p4/s4]}"},
		`["p4" "p3"]`: {"projects/p4/s4.yaml": plantest.Gone}, // the plan widens to the project that needs it
		`[""]`:        {"layers/all.yaml": "precedence: 10\nservice: {labels: {a: b}}"},
	} {
		var asked []string
		compute(t, base, base.With(change), plan.Options{Environment: "default", Live: &plan.Live{Services: func(project string) ([]state.Status, error) {
			asked = append(asked, project)
			return nil, nil
		}}})
		if got := fmt.Sprintf("%q", asked); got != want {
			t.Errorf("asked for %s, want %s", got, want)
		}
	}
}
