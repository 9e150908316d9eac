package testnode

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

const (
	// HostIP is the node's address. A test listens here to be reached from pods.
	HostIP = "10.200.0.1"
	// apiServerIP is the address of the Service named kubernetes. The API server
	// listens on it, so that Service needs no endpoints.
	apiServerIP = "10.96.0.1"

	nodeName = "node"
	// stateDir is on a private tmpfs.
	stateDir = "/var/lib/testnode"
	socket   = "/run/containerd/containerd.sock"
	volumes  = 8
)

// Node is a cluster of one real node. It has a few empty 100Gi volumes for
// claims that name no storage class. Its kubelet keeps real time: a crashed
// container waits 10s, then 20s. The cluster must not be stopped, and SetMetrics
// has no effect.
type Node struct {
	*testbed.Cluster
}

func start(t testbed.T, schemes []func(*runtime.Scheme) error) *Node {
	containerd := testbed.Start(t, "containerd", "--config="+writeContainerdConfig(t))
	n := &Node{testbed.StartCluster(t, testbed.ClusterOptions{NoControllers: true, Address: apiServerIP + ":443", Schemes: schemes})}
	containerd.Await(t, "containerd to answer", func() error { return ctr("version").Run() })
	n.loadBusybox(t)

	authority := writeState(t, "ca.crt", string(n.Config.CAData))
	common := []string{"--kubeconfig=" + n.Kubeconfig, "--leader-elect=false", "--secure-port=0"}
	testbed.Start(t, "kube-scheduler", common...)
	testbed.Start(t, "kube-controller-manager", append(common,
		"--root-ca-file="+authority, "--flex-volume-plugin-dir="+stateDir+"/plugins")...)
	kubelet := testbed.Start(t, "kubelet", "--kubeconfig="+n.Kubeconfig, "--config="+writeState(t, "kubelet.yaml", kubeletConfig),
		"--hostname-override="+nodeName, "--node-ip="+HostIP)

	n.startServiceNetwork(t)

	for i := range volumes {
		dir := fmt.Sprintf("%s/volumes/%d", stateDir, i)
		testbed.Must(t, os.MkdirAll(dir, 0o755))
		n.Apply(t, fmt.Sprintf(volume, i, dir))
	}
	kubelet.Await(t, "the node to be ready", func() error {
		var node corev1.Node
		if err := n.Client.Get(t.Context(), client.ObjectKey{Name: nodeName}, &node); err != nil {
			return err
		}
		if len(node.Spec.Taints) > 0 {
			return fmt.Errorf("it has taints %v and conditions %v", node.Spec.Taints, node.Status.Conditions)
		}
		return nil
	})
	return n
}

func writeState(t testbed.T, name, content string) (path string) {
	path = filepath.Join(stateDir, name)
	testbed.Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o600)))
	return path
}

func ctr(args ...string) *exec.Cmd {
	return exec.Command("ctr", append([]string{"--address=" + socket, "--namespace=k8s.io"}, args...)...)
}

// Kubectl runs kubectl as an administrator and returns its output.
func (n *Node) Kubectl(t testbed.T, args ...string) string {
	t.Helper()
	return run(t, n.kubectl(args...))
}

func (n *Node) kubectl(args ...string) *exec.Cmd {
	return exec.Command("kubectl", append([]string{"--kubeconfig=" + n.Kubeconfig, "--cache-dir=" + stateDir + "/kubectl"}, args...)...)
}

// describe lists a resource for a person, or says why it cannot.
func (n *Node) describe(resource, flag string) []byte {
	output, _ := n.kubectl("get", resource, "--all-namespaces", flag).CombinedOutput()
	return output
}

// ReadyEndpoints returns, in order, the pod IPs to which kube-proxy sends a
// Service's traffic.
func (n *Node) ReadyEndpoints(t testbed.T, namespace, service string) []string {
	t.Helper()
	var list discoveryv1.EndpointSliceList
	testbed.Must(t, n.Client.List(t.Context(), &list,
		client.InNamespace(namespace), client.MatchingLabels{discoveryv1.LabelServiceName: service}))
	var ips []string
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) {
				ips = append(ips, endpoint.Addresses...)
			}
		}
	}
	slices.Sort(ips)
	return slices.Compact(ips)
}
