package testnode

import (
	"fmt"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

// kube-proxy's rules stay in the private network. The zeros keep it from
// setting limits of connection tracking, which are the whole machine's.
const proxyConfig = `
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: %q}
hostnameOverride: ` + nodeName + `
mode: iptables
iptables: {masqueradeAll: true, minSyncPeriod: 100ms}
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
oomScoreAdj: 0
`

const corefile = `.:53 {
	bind ` + HostIP + `
	errors
	kubernetes cluster.local {
		kubeconfig %s
	}
}
`

// startServiceNetwork makes the addresses and the names of Services work.
func (n *Node) startServiceNetwork(t testbed.T) {
	// Without the label, kube-proxy would refuse connections to the API server for its lack of endpoints.
	testbed.Eventually(t, "the API server's Service", func() error {
		return n.kubectl("label", "--namespace=default", "service/kubernetes", "service.kubernetes.io/service-proxy-name=none").Run()
	})
	proxy := testbed.Start(t, "kube-proxy", "--config="+writeState(t, "proxy.yaml", fmt.Sprintf(proxyConfig, n.Kubeconfig)))
	dns := testbed.Start(t, "coredns", "-conf", writeState(t, "Corefile", fmt.Sprintf(corefile, n.Kubeconfig)))
	proxy.AwaitOutput(t, "Caches are synced")
	dns.AwaitOutput(t, "CoreDNS-")
}
