// Package operate tests the day-to-day commands end to end: the built programs, a
// real Git server and a real API server.
package operate

import (
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

var (
	cluster *testbed.Cluster
	// operatorKeys is the operator's --age-key-file.
	operatorKeys string
)

func TestMain(m *testing.M) {
	testbed.Main(m, func(t testbed.T) {
		cluster = rig.StartCluster(t, testbed.ClusterOptions{})
		operatorKeys = filepath.Join(t.TempDir(), "keys.txt")
		key, err := age.GenerateX25519Identity()
		testbed.Must(t, err)
		writeKeys(t, operatorKeys, key) // The operator does not start without the file that it is given.
		rig.StartOperator(t, cluster, "--age-key-file", operatorKeys)
	})
}

// says runs sorsa in the plane's checkout, and checks its exit code and its words.
func says(t *testing.T, p *rig.Plane, wantCode int, commandLine string, words ...string) {
	t.Helper()
	args := strings.Fields(commandLine)
	if args[0] == "import" || strings.Contains(commandLine, "--now") {
		args = append(args, "--kubeconfig", cluster.Kubeconfig, "--namespace-prefix", p.Prefix)
	}
	output, code := p.Command(args...)
	for _, word := range words {
		if code != wantCode || !strings.Contains(output, word) {
			t.Fatalf("sorsa %s: want exit code %d and %q, got %d and:\n%s", commandLine, wantCode, word, code, output)
		}
	}
}
