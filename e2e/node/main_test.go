//go:build node

// Package node tests sorsa with real pods, on a real kubelet and containerd.
package node

import (
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }
