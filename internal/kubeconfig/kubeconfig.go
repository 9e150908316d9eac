// Package kubeconfig finds the cluster as kubectl does.
package kubeconfig

import (
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sorsa-gitops/sorsa/internal/version"
)

// Usage describes the --kubeconfig flag.
const Usage = "kubeconfig file (default: $KUBECONFIG, ~/.kube/config, or the pod's service account)"

// Load reads a kubeconfig file or, with "", the usual ones. It also returns the
// namespace of the current context, or of the pod.
func Load(file string) (config *rest.Config, namespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = file
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil)
	config, err = loader.ClientConfig()
	if err == nil {
		namespace, _, err = loader.Namespace()
	}
	if err == nil {
		_, err = rest.TLSConfigFor(config)
	}
	switch {
	case clientcmd.IsEmptyConfig(err) && file == "":
		return nil, "", errors.New("no cluster is configured: give --kubeconfig FILE")
	case clientcmd.IsEmptyConfig(err):
		return nil, "", fmt.Errorf("no cluster is configured: kubeconfig %s names no cluster", file)
	case err != nil:
		return nil, "", fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	config.QPS = -1 // the API server's own priority and fairness does the throttling
	config.UserAgent = "sorsa/" + version.String()
	return config, namespace, nil
}
