package remote

import (
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/server/health"
)

func TestARowOfTheGridShortensImagesOnlyWhereThatHidesNothing(t *testing.T) {
	ready := func(image string) *api.Cell {
		return &api.Cell{Summary: health.Summary{Tone: health.Healthy, Word: "ready"}, Image: image, AskedImage: image}
	}
	waiting := ready("cart:1")
	waiting.AskedImage, waiting.Qualifiers = "cart:2", []string{"frozen"}
	unknown := &api.Cell{Summary: health.Summary{Tone: api.Unknown, Word: "unknown"}}
	for want, cells := range map[string][]*api.Cell{
		"2 ready|1 ready|-|unknown":     {ready("host:5000/cart:2"), ready("host:5000/cart:1"), nil, unknown},
		"a/cart:1 ready|b/cart:1 ready": {ready("a/cart:1"), ready("b/cart:1")},
		"host:5000/cart ready":          {ready("host:5000/cart")},
		"cart@sha256:ab ready":          {ready("cart@sha256:ab")},
		"1 -> 2 ready, frozen":          {waiting},
	} {
		var got []string
		for i, cell := range gridRow(&api.GridRow{Cells: cells})[1 : len(cells)+1] {
			if got = append(got, cell.Text); cells[i] == unknown && cell.Colour == term.Green {
				t.Error("an unknown cell is green")
			}
		}
		if strings.Join(got, "|") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}
