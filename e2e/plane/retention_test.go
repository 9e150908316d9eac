package plane

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

func TestOldEventsAreArchivedAndPrunedWhileDeploymentsGoOn(t *testing.T) {
	t.Parallel()
	p := rig.NewUnoperated(t, cluster)
	archive := filepath.Join(t.TempDir(), "archive")
	testbed.Must(t, os.WriteFile(archive, nil, 0o600)) // a file, where a folder is wanted
	flags := []string{"--retain=1s", "--archive-dir=" + archive}
	release := func(image string, generation int64) string {
		p.Deploy("shop/cart", image)
		sha := p.Push("Release " + image)
		p.Report(p.Written("shop/cart", generation), "Ready", "")
		p.Verdict(sha, state.Succeeded)
		return sha
	}
	p.Deploy("shop/cart", "cart:1")
	first := p.Push("Add the cart")
	p.Start(flags...)
	p.Report(p.Written("shop/cart", 1), "Ready", "")
	p.Verdict(first, state.Succeeded)
	release("cart:2", 2)

	p.Status("to name the archive", func(s *api.Status) bool { return strings.Contains(s.Pruning.Error, "the archive cannot be written") })
	if output := p.MustCommand("journal", "verify"); strings.Contains(output, "pruned") {
		t.Fatalf("with no archive: %s", output)
	}
	testbed.Must(t, os.Remove(archive))
	p.Status("to prune the first commit", func(*api.Status) bool {
		output, _ := p.Command("commits", "get", first)
		return strings.Contains(output, "which is pruned up to")
	})

	p.Process.Kill()
	p.Start(flags...)
	release("cart:3", 3)
	if output := p.MustCommand("journal", "verify", "--archive-dir", archive); !strings.Contains(output, "the archive holds those from 1 on") {
		t.Errorf("verify says: %s", output)
	}
	if output, code := p.Command("run", "--repo=.", "--retain=ninety"); code != 2 || !strings.Contains(output, "--retain") {
		t.Errorf("a bad duration gave exit code %d: %s", code, output)
	}
}
