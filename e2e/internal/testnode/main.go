// Package testnode runs tests on a real Kubernetes node: the kubelet, containerd,
// kube-scheduler, kube-controller-manager, kube-proxy and CoreDNS, around the local
// cluster's API server. A test can add Traefik and CloudNativePG. It needs root on Linux.
//
// The test binary runs again inside private network, mount and process
// namespaces, together with the node. So a test, and any program it starts, can
// dial the IP of a pod or a Service; pods can dial [HostIP] and look Services up by
// name; nothing can reach the outside; and all of it ends with the tests.
package testnode

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	k8sruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

// addressesVariable is read by isolate.sh, and is set only inside the namespaces.
const addressesVariable = "SORSA_NODE_ADDRESSES"

//go:embed isolate.sh
var isolateScript string

// shared is the package's node. Main sets it before any test runs.
var shared *Node

// Main is the body of a TestMain. The schemes add types to the node's client.
func Main(m *testing.M, schemes ...func(*k8sruntime.Scheme) error) {
	switch {
	case os.Getenv(addressesVariable) != "":
		testbed.Main(m, func(t testbed.T) { shared = start(t, schemes) })
	case missing() != "":
		os.Exit(m.Run()) // Get skips each test.
	}
	code := 1
	if err := testbed.Run(context.Background(), func(t testbed.T) { code = runIsolated(t) }); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// Get returns the node that all of the package's tests share, or skips the test
// where there can be none. If the test fails, it logs every pod and warning.
func Get(t *testing.T) *Node {
	t.Helper()
	if shared == nil {
		testenv.Missing(t, missing())
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("pods:\n%s\nwarnings:\n%s", shared.describe("pods", "--output=wide"),
				shared.describe("events", "--field-selector=type=Warning"))
		}
	})
	return shared
}

// missing names the first thing that a node needs and this machine lacks.
func missing() string {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return "root on Linux"
	}
	for _, program := range []string{
		"unshare", "busybox", "containerd", "ctr", "runc", "kubelet", "kube-scheduler", "kube-controller-manager", "kubectl",
		"kube-proxy", "iptables", "coredns",
	} {
		if _, err := exec.LookPath(program); err != nil {
			return "the program " + program + " on PATH"
		}
	}
	if cniPlugins() == "" {
		return "the CNI plugins"
	}
	return ""
}

func cniPlugins() string {
	for _, dir := range []string{"/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"} {
		if _, err := os.Stat(filepath.Join(dir, "bridge")); err == nil {
			return dir
		}
	}
	return ""
}

// runIsolated runs this test binary in new namespaces and returns its exit code.
func runIsolated(t testbed.T) int {
	// Whatever needs the network must happen out here.
	testbed.ClusterBinary(t)
	if postgreSQLPrograms() != "" {
		cloudNativePGManager(t)
	}
	for _, module := range []string{".", "hack/release", "e2e/cloudnativepg"} {
		run(t, exec.CommandContext(t.Context(), "go", "-C", testbed.Path(module), "mod", "download"))
	}

	cmd := exec.Command("unshare", slices.Concat([]string{
		"--net", "--mount", "--pid", "--ipc", "--uts", "--fork", "--kill-child", "--mount-proc",
		"sh", "-c", isolateScript, "isolate",
	}, os.Args)...)
	cmd.Env = append(os.Environ(), addressesVariable+"="+HostIP+" "+apiServerIP, "TMPDIR="+t.TempDir(), "NO_PROXY=*", "no_proxy=*")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	t.Cleanup(removeCgroups)
	tests := testbed.StartCommand(t, cmd)
	select {
	case <-tests.Done():
	case <-t.Context().Done():
		testbed.Must(t, t.Context().Err())
	}
	return tests.Wait(t)
}

// removeCgroups removes the containers' control groups, the one thing that
// outlives the namespaces. The kernel refuses while a group has processes: ours
// may take a moment to die, and another node's are left alone.
func removeCgroups() {
	for range 20 {
		var busy error
		for _, pattern := range []string{"k8s.io/*", "k8s.io", "*/k8s.io/*", "*/k8s.io"} {
			paths, _ := filepath.Glob(filepath.Join("/sys/fs/cgroup", pattern))
			for _, path := range paths {
				if info, err := os.Stat(path); err == nil && info.IsDir() {
					if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
						busy = errors.Join(busy, err)
					}
				}
			}
		}
		if busy == nil {
			return
		}
		time.Sleep(250 * time.Millisecond)
	}
}

// run runs a command to its end and returns its standard output.
func run(t testbed.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, exit.Stderr)
	}
	testbed.Must(t, err)
	return string(output)
}
