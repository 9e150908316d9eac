package remote

import (
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

func TestAnExposedServiceIsGreenOnlyOnceItIsRouted(t *testing.T) {
	for route, want := range map[string]term.Cell{
		state.RouteAccepted: {Text: "Ready", Colour: term.Green},
		"":                  {Text: "Ready, not routed", Colour: term.Yellow},
	} {
		if got := statusCell(&api.Service{Lifecycle: state.Ready, Confirmed: true, Exposed: true, Route: route}); got != want {
			t.Errorf("with the route %q: got %v, want %v", route, got, want)
		}
	}
}
