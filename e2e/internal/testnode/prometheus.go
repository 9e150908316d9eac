package testnode

import (
	"fmt"
	"testing"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

const prometheusAddress = HostIP + ":9090"

// The job pods is the usual scrape of annotated pods.
const prometheusConfig = `
global: {scrape_interval: 1s}
scrape_configs:
  - job_name: traefik
    static_configs: [{targets: ["` + gatewayMetrics + `"]}]
  - job_name: pods
    kubernetes_sd_configs: [{role: pod, kubeconfig_file: %q}]
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_scrape], regex: "true", action: keep}
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
`

// StartPrometheus runs Prometheus until the test ends, and returns its URL. Every second it scrapes
// Traefik, and the ports of each pod with the annotation prometheus.io/scrape. Only one can run at a time.
func (n *Node) StartPrometheus(t *testing.T) (url string) {
	t.Helper()
	config := writeState(t, "prometheus.yaml", fmt.Sprintf(prometheusConfig, n.Kubeconfig))
	testbed.Start(t, testenv.Program(t, "prometheus"), "--config.file="+config, "--storage.tsdb.path="+t.TempDir(),
		"--web.listen-address="+prometheusAddress).AwaitOutput(t, "Server is ready")
	return "http://" + prometheusAddress
}
