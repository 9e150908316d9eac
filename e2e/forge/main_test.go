// Package forge tests statuses, plans and webhooks end to end: the built programs
// with a real Gitea, and with stand-ins for GitHub and GitLab.
package forge

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

const (
	verdictStatus = "sorsa/default"
	planStatus    = "sorsa/default/plan"
	hookSecret    = "hook-secret-0123456789"
)

var (
	cluster *testbed.Cluster
	// suite owns what several tests share and only some need.
	suite testbed.T
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more can run than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	testbed.Main(m, func(t testbed.T) {
		suite = t
		cluster = rig.StartCluster(t, testbed.ClusterOptions{NoAudit: true})
		rig.StartOperator(t, cluster, "--base-domain", "apps.example.com")
	})
}

func secretFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	testbed.Must(t, os.WriteFile(path, []byte(content+"\n"), 0o600))
	return path
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// has checks that a text holds each part, and none of those that start with "!".
func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if part, unwanted := strings.CutPrefix(part, "!"); strings.Contains(text, part) == unwanted {
			t.Errorf("the presence of %q is %t in:\n%.3000s", part, unwanted, text)
		}
	}
}
