package plane

import (
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
)

// docs/contributing.md shows this test.
func TestAnImageChangeRollsOut(t *testing.T) {
	t.Parallel()
	p := rig.New(t, cluster).Start()
	p.Deploy("shop/cart", "registry.example.com/cart:1")
	p.Succeed("Deploy the cart")
	p.Ready("shop/cart", 1)
}
