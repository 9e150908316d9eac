package main

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

// The test binary is also the demo, so that it can be run and interrupted as a person would.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_DEMO") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestTheDemoDeploysAChangeAndLeavesNothingBehind(t *testing.T) {
	testbed.Binary(t, "sorsa")
	testbed.Binary(t, "sorsa-operator")
	address, temp := testbed.FreeAddress(t), t.TempDir()
	cmd := exec.Command(os.Args[0], "-listen", address)
	cmd.Env = append(os.Environ(), "RUN_DEMO=1", "TMPDIR="+temp)
	demo := testbed.StartCommand(t, cmd)
	demo.AwaitOutput(t, "Ctrl-C stops everything")
	for _, want := range []string{`shop/cart +Ready`, `succeeded .*Release cart 2\.0\.0`, `halted in wave 1: \w+ failed and was rolled back\. 0 changed, 3 untouched`, `KUBECONFIG=/`, `node is simulated`} {
		if !regexp.MustCompile(want).MatchString(demo.Output()) {
			t.Errorf("the output has nothing like %q", want)
		}
	}

	demo.Signal(t, os.Interrupt)
	if code := demo.Wait(t); code != 0 {
		t.Errorf("exit code %d", code)
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v (error %v)", left, err)
	}
	if connection, err := net.Dial("tcp", address); err == nil {
		connection.Close()
		t.Error("sorsa still serves")
	}
}
