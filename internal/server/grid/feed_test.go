package grid_test

import (
	"fmt"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/server/grid"
	"github.com/sorsa-gitops/sorsa/internal/server/servertest"
)

// Describing a service allocates, so allocations count the services that are described.
func TestOneChangeDescribesOneService(t *testing.T) {
	const size = 2000
	plane, services := servertest.New(t), make([]string, size)
	for i := range services {
		services[i] = fmt.Sprintf("shop/s%d=app:1", i)
	}
	plane.Push("a1", "Start", services...)
	view, service := grid.New(plane.Store, nil, nil), plane.Service(servertest.Key("shop/s7"))
	header, _ := view.Own(api.Cursor{})
	allocations := testing.AllocsPerRun(5, func() {
		plane.SetTrouble(service, fmt.Sprint("denied at ", header.Version))
		var changed []*api.Entry
		if header, changed = view.Own(header.Cursor); !header.Partial || len(changed) != 1 || changed[0].Name != "s7" {
			t.Errorf("%+v, with %d entries", header, len(changed))
		}
	})
	if allocations > size/10 {
		t.Errorf("one change among %d services took %.0f allocations", size, allocations)
	}
}
