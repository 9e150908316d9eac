//go:build soak

package canary

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// TestSoakSimulation also checks that the manual has the figures that it gives.
func TestSoakSimulation(t *testing.T) {
	tables := table(t, fullRuns)
	manual, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "canaries.md"))
	for one := range strings.SplitSeq(tables, "\n\n") {
		if !strings.Contains(string(manual), one) {
			t.Errorf("docs/canaries.md (%v) lacks this table:\n%s", err, one)
		}
	}
}
