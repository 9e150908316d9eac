package plane

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

func TestTheOperatorsConditionsAndInitStepsAreShown(t *testing.T) {
	t.Parallel()
	const steps = "init: [{name: migrate, command: [migrate]}, {name: seed, command: [seed]}]"
	p := rig.New(t, cluster)
	p.Deploy("shop/cart", "registry.example.com/app:1", steps)
	first := p.Push("first")
	p.Start().Verdict(first, "succeeded")
	awaitRows(t, p, "Ready True Ready", "Reconciling False", "Stalled False", "Initialized True Complete", "migrate complete", "seed complete")

	p.Deploy("shop/cart", "registry.example.com/app:crash", steps)
	p.Push("a release whose first step fails")
	awaitRows(t, p, "Ready False InitStepFailed", "Stalled True InitStepFailed init step migrate failed",
		"Initialized False InitStepFailed", "migrate failed", "seed pending")
}

// awaitRows waits until the view of shop/cart has lines that start with some words.
func awaitRows(t *testing.T, p *rig.Plane, rows ...string) {
	t.Helper()
	testbed.Eventually(t, "the service's conditions and steps", func() error {
		output := p.MustCommand("services", "get", "shop/cart")
		lines := strings.Split(output, "\n")
		for _, row := range rows {
			starts := func(line string) bool { return strings.HasPrefix(strings.Join(strings.Fields(line), " "), row) }
			if !slices.ContainsFunc(lines, starts) {
				return fmt.Errorf("no row %q in:\n%s", row, output)
			}
		}
		return nil
	})
}
