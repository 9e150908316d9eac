package plane

import (
	"bytes"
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

	if output, code := p.Command("wait", first, "--timeout=20s"); code != 1 || !strings.Contains(output, "will get no verdict") {
		t.Errorf("a wait for a pruned commit gave exit code %d: %s", code, output)
	}
	if output, _ := p.Command("wait", strings.Repeat("a", 40), "--timeout=1s"); !strings.Contains(output, "not recorded yet") {
		t.Errorf("a wait for a commit that is yet to come: %s", output)
	}

	p.Process.Kill()
	p.Start(flags...)
	release("cart:3", 3)
	if output := p.MustCommand("journal", "verify", "--archive-dir", archive); !strings.Contains(output, "the archive holds those from 1 on") {
		t.Errorf("verify says: %s", output)
	}
	if output, code := p.Command("run", "--repo=.", "--retain=ninety"); code != 2 || !strings.Contains(output, "such as 36h, 90d") {
		t.Errorf("a bad duration gave exit code %d: %s", code, output)
	}
	if output, code := p.Command("run", "--retain=6m"); code != 2 || !strings.Contains(output, "m means minutes") {
		t.Errorf("six months gave exit code %d: %s", code, output)
	}
}

func TestEventsLostFromTheEndOfTheJournalAreSaidAndMadeUpFor(t *testing.T) {
	t.Parallel()
	p := running(t, "shop/cart")
	deploy(p, "2", "shop/cart")
	second := p.Succeed("second")
	p.Process.Kill()
	logs, err := filepath.Glob(filepath.Join(p.DataDir, "journal", "*.log"))
	testbed.Must(t, err)
	log, err := os.ReadFile(logs[len(logs)-1])
	testbed.Must(t, err)
	testbed.Must(t, os.Truncate(logs[len(logs)-1], int64(bytes.Index(log, []byte(second)))))

	output, code := p.Command("journal", "verify", "--data-dir", p.DataDir)
	same(t, "verify's exit code", code, 1)
	mentions(t, "verify", output, "journal is damaged: it ends at event", "sorsa will start from it")

	quietly(t, p, func() { p.Start().Verdict(second, state.Succeeded) })
	p.Ready("shop/cart", 2)
	mentions(t, "the log", p.Process.Output(), "its last events are lost")
	mentions(t, "verify", p.MustCommand("journal", "verify"), "intact", "to damage in the past")
}
