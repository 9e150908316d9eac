//go:build node

// Package node tests sorsa with real pods, on a real kubelet and containerd.
package node

import (
	"flag"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testnode"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so the number of cores is no reason to limit them.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	testnode.Main(m, resource.AddToScheme)
}
