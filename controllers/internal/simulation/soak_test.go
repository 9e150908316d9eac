//go:build soak

package simulation

import "testing"

func TestSoakInvariantsHold(t *testing.T) { simulateMany(t, 1, 10_000) }
