package testnode

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

const (
	gatewayAddress = HostIP + ":443"
	gatewayMetrics = HostIP + ":9100"
	gatewayClass   = `
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: traefik}
spec: {controllerName: traefik.io/gateway-controller}
`
)

// Traefik serves the Gateways of the class traefik whose listeners have port 443.
type Traefik struct {
	// Client sends every request to Traefik, whatever its hostname, and trusts
	// only what Certificate makes.
	Client *http.Client

	node    *Node
	trusted *x509.CertPool
}

// StartTraefik installs the Gateway API and runs Traefik until the test ends. Only one can run at a time.
func (n *Node) StartTraefik(t *testing.T) *Traefik {
	t.Helper()
	cmd := exec.Command(testenv.Program(t, "traefik"),
		"--entrypoints.websecure.address="+gatewayAddress, "--providers.kubernetesgateway=true",
		"--providers.providersthrottleduration=100ms", "--log.level=INFO", "--log.nocolor=true",
		"--entrypoints.metrics.address="+gatewayMetrics, "--metrics.prometheus.entrypoint=metrics",
		"--global.checknewversion=false", "--global.sendanonymoususage=false")
	cmd.Env = append(os.Environ(), "KUBECONFIG="+n.Kubeconfig)
	n.Install(t, testbed.GatewayAPIDefinitions(t))
	n.Apply(t, gatewayClass)
	testbed.StartCommand(t, cmd)

	trusted := x509.NewCertPool()
	return &Traefik{node: n, trusted: trusted, Client: &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{
		TLSClientConfig:   &tls.Config{RootCAs: trusted},
		ForceAttemptHTTP2: true,
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, gatewayAddress)
		},
	}}}
}

// Certificate makes a certificate that Client trusts, in PEM. The hostname may be a wildcard.
func (g *Traefik) Certificate(t testbed.T, hostname string) (chain, key []byte) {
	t.Helper()
	chain, key, err := cert.GenerateSelfSignedCertKey(hostname, nil, nil)
	testbed.Must(t, err)
	g.trusted.AppendCertsFromPEM(chain)
	return chain, key
}

// AddCertificate puts a new Certificate in a TLS Secret.
func (g *Traefik) AddCertificate(t testbed.T, namespace, name, hostname string) {
	t.Helper()
	chain, key := g.Certificate(t, hostname)
	testbed.Must(t, g.node.Client.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Type:       corev1.SecretTypeTLS,
		Data:       map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key},
	}))
}
