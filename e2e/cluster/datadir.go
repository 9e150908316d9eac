package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	kubeconfigFile = "kubeconfig"
	certFile       = "serving.crt"
	keyFile        = "serving.key"
	signingKeyFile = "service-accounts.key"
	tokensFile     = "tokens.csv"

	// controllersUser is whom the controllers and the node act as.
	controllersUser = "system:local-cluster"
	contextName     = "sorsa-local"
)

// dataDir holds all that a cluster needs to come back as itself.
type dataDir string

func (d dataDir) path(name string) string { return filepath.Join(string(d), name) }

func (d dataDir) lock() (*os.File, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, err
	}
	file, err := os.Create(d.path("lock"))
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("%s is in use by another cluster: %w", d, err), file.Close())
	}
	return file, nil
}

func (d dataDir) listen(address string) (net.Listener, error) {
	var previous string
	if config, err := clientcmd.BuildConfigFromFlags("", d.path(kubeconfigFile)); err == nil {
		previous = strings.TrimPrefix(config.Host, "https://")
	}
	return net.Listen("tcp", cmp.Or(address, previous, "127.0.0.1:0"))
}

// credentials writes the administrator's kubeconfig, keeping the secrets of an
// earlier run, and returns the controllers' configuration.
func (d dataDir) credentials(address *net.TCPAddr) (*rest.Config, error) {
	adminToken := rand.Text()
	if config, err := clientcmd.BuildConfigFromFlags("", d.path(kubeconfigFile)); err == nil {
		adminToken = config.BearerToken
	} else if err := d.generateKeys(address.IP); err != nil {
		return nil, err
	}
	authority, err := os.ReadFile(d.path(certFile))
	if err != nil {
		return nil, err
	}
	controllers := &rest.Config{
		Host:            "https://" + address.String(),
		BearerToken:     rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAData: authority},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
	tokens := fmt.Sprintf("%s,admin,1,system:masters\n%s,%s,2,system:masters\n", adminToken, controllers.BearerToken, controllersUser)
	if err := os.WriteFile(d.path(tokensFile), []byte(tokens), 0o600); err != nil {
		return nil, err
	}
	return controllers, d.writeKubeconfig(controllers.Host, authority, adminToken)
}

func (d dataDir) generateKeys(ip net.IP) error {
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", []net.IP{ip}, []string{"kubernetes.default.svc"})
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	return errors.Join(
		cert.WriteCert(d.path(certFile), certificate),
		keyutil.WriteKey(d.path(keyFile), key),
		keyutil.WriteKey(d.path(signingKeyFile), signingKey))
}

func (d dataDir) writeKubeconfig(server string, authority []byte, token string) error {
	config := clientcmdapi.Config{
		CurrentContext: contextName,
		Contexts:       map[string]*clientcmdapi.Context{contextName: {Cluster: contextName, AuthInfo: contextName}},
		Clusters:       map[string]*clientcmdapi.Cluster{contextName: {Server: server, CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{contextName: {Token: token}},
	}
	// A client may be reading the file, so it is replaced whole.
	partial := d.path(kubeconfigFile + ".partial")
	if err := clientcmd.WriteToFile(config, partial); err != nil {
		return err
	}
	return os.Rename(partial, d.path(kubeconfigFile))
}
