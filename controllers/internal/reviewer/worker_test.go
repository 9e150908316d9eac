package reviewer

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
	"github.com/sorsa-gitops/sorsa/internal/repo/resolve"
)

func TestMain(m *testing.M) {
	if slices.Equal(os.Args[1:], []string{WorkerCommand}) {
		Work()
		return
	}
	m.Run()
}

type emptyTree struct{}

func (emptyTree) Files(func(string) bool) ([]resolve.File, error) { return nil, nil }

// fleet is a change of some services, each of which gets some variables from one layer.
func fleet(services, variables int) []resolve.File {
	var descriptors, layer strings.Builder
	for i := range services {
		descriptors.WriteString("---\n" + descriptor(fmt.Sprint("s", i), "1"))
	}
	layer.WriteString("precedence: 10\nservice:\n  env:\n")
	for i := range variables {
		fmt.Fprintf(&layer, "    - {name: V%d, value: x}\n", i)
	}
	return []resolve.File{plan.Content("layers/all.yaml", []byte(layer.String())), plan.Content("projects/shop/all.yaml", []byte(descriptors.String()))}
}

func TestAWorkerPlansAsItsParentWould(t *testing.T) {
	t.Parallel()
	config := Config{Store: newStore(t), Source: state.Source{Environment: "default"}}
	got, err := config.planInWorker(t.Context(), emptyTree{}, fleet(30, 3), workerAllowance)
	must(t, err)
	plans, err := plan.Compute(emptyTree{}, fleet(30, 3), plan.Options{Environment: "default", Live: &plan.Live{Services: plan.Listing()}})
	must(t, err)
	if want := planned(plans[0]); got != want || got.Description != "30 to create" {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestASmallChangeThatMultipliesStopsOnlyItsWorker(t *testing.T) {
	t.Parallel()
	config := Config{Store: newStore(t), Source: state.Source{Environment: "default"}}
	for want, limit := range map[string]allowance{
		"more than 16 MiB": {memory: 16 << 20, time: 10 * time.Minute},
		"more than 100ms":  {memory: workerAllowance.memory, time: 100 * time.Millisecond},
	} {
		_, err := config.planInWorker(t.Context(), emptyTree{}, fleet(2000, 1000), limit)
		if !errors.Is(err, errTooLarge) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFileThatCannotBeReadFailsThePlan(t *testing.T) {
	t.Parallel()
	damaged, changes := errors.New("the clone is damaged"), fleet(1, 1)
	changes[1].Read = func() ([]byte, error) { return nil, damaged }
	config := Config{Store: newStore(t), Source: state.Source{Environment: "default"}}
	if _, err := config.planInWorker(t.Context(), emptyTree{}, changes, workerAllowance); !errors.Is(err, damaged) {
		t.Errorf("got %v", err)
	}
}
