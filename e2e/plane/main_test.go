// Package plane tests the control plane end to end: the built programs, under their
// shipped RBAC, between a real Git server and a real API server.
package plane

import (
	"flag"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/api"
)

var cluster *testbed.Cluster

func TestMain(m *testing.M) {
	// The tests mostly wait, so more can run than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	testbed.Main(m, func(t testbed.T) {
		cluster = rig.StartCluster(t, testbed.ClusterOptions{})
		rig.StartOperator(t, cluster, "--base-domain", "apps.example.com")
	})
}

// running returns a plane whose services, each at image tag 1, are Ready.
func running(t *testing.T, services ...string) *rig.Plane {
	t.Helper()
	p := rig.New(t, cluster)
	deploy(p, "1", services...)
	first := p.Push("first")
	p.Start().Verdict(first, "succeeded")
	return p
}

func deploy(p *rig.Plane, tag string, services ...string) {
	for _, service := range services {
		p.Deploy(service, "registry.example.com/app:"+tag)
	}
}

const environmentFile = "projects/shop/environments/default.yaml"

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func mentions(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s does not mention %q:\n%s", what, part, text)
		}
	}
}

func problems(commit *api.Commit) string {
	var lines []string
	for _, problem := range commit.Problems {
		lines = append(lines, problem.String())
	}
	return strings.Join(lines, "\n")
}

// quietly fails the test if the plane writes to the cluster during act, or in the two polls after it.
func quietly(t *testing.T, p *rig.Plane, act func()) {
	t.Helper()
	before := len(p.Writes())
	act()
	p.Polls(2)
	if writes := p.Writes()[before:]; len(writes) > 0 {
		t.Errorf("unwanted writes: %v", writes)
	}
}
