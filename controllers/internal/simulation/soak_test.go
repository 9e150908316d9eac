//go:build soak

package simulation

import "testing"

func TestSoakInvariantsHold(t *testing.T) { simulateMany(t, 1, 10_000) }

func TestSoakInstancesNeverWaitForEachOther(t *testing.T) { tangleMany(t, 1, 5_000) }
