package operator

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

type options struct {
	kubeconfig       string
	namespacePrefix  string
	baseDomain       string
	gateway          objectName
	gatewayListener  string
	databaseTemplate string
	sidecarImage     string
	runnerImage      string
	schemaConfigMap  objectName
	schemaImage      string
	keyFile          string
	allowPrivileged  bool
	listen           string
	leaderElect      bool
	leaseNamespace   string
	logFormat        string
	logLevel         string
}

func (o *options) bind(cmd *cobra.Command) {
	o.gateway = objectName{Namespace: "ankka-gateway", Name: "ankka"}
	flags := cmd.Flags()
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "kubeconfig `FILE` (default: $KUBECONFIG, ~/.kube/config, or the pod's own account)")
	flags.StringVar(&o.namespacePrefix, "namespace-prefix", "", "serve only the namespaces named `PREFIX`-* (default: all)")
	flags.StringVar(&o.baseDomain, "base-domain", "", "exposed services answer at <service>-<project>.`DOMAIN`")
	flags.Var(&o.gateway, "gateway", "the Gateway that routes attach to")
	flags.StringVar(&o.gatewayListener, "gateway-listener", "https", "`NAME` of the Gateway's listener for the base domain")
	flags.StringVar(&o.databaseTemplate, "database-template", "", "YAML `FILE` with the Cluster, and perhaps a ScheduledBackup, that a project's database starts with")
	flags.StringVar(&o.sidecarImage, "sidecar-image", "ankka-sidecar:latest", "`IMAGE` of ankka's sidecar, for process hosting")
	flags.StringVar(&o.runnerImage, "runner-image", "", "sorsa's `IMAGE`, for init steps (default: the one this pod runs, or else "+fallbackRunnerImage+")")
	flags.Var(&o.schemaConfigMap, "schema-configmap", "a ConfigMap of .sql files to apply to each provisioned database")
	flags.StringVar(&o.schemaImage, "schema-image", "postgres:17-alpine", "an `IMAGE` with psql, to apply them")
	flags.StringVar(&o.keyFile, "age-key-file", defaultKeyFile, "`FILE` of age private keys that open sealed values; read at each use")
	flags.BoolVar(&o.allowPrivileged, "allow-privileged-pods", false, "run pods that go beyond Pod Security's baseline level, which lets a push take over a node")
	flags.StringVar(&o.listen, "listen", "", "serve /healthz, /readyz and /metrics at `HOST:PORT` (default: no port)")
	flags.BoolVar(&o.leaderElect, "leader-elect", false, "act only while holding a Lease")
	flags.StringVar(&o.leaseNamespace, "leader-elect-namespace", "", "`NAMESPACE` of the operator's Leases (default: the pod's, or the kubeconfig's)")
	flags.StringVar(&o.logFormat, "log-format", "text", "text or json")
	flags.StringVar(&o.logLevel, "log-level", "info", "debug, info, warn or error")
}

func (o *options) check() error {
	if o.baseDomain != "" && len(validation.IsDNS1123Subdomain(o.baseDomain)) > 0 {
		return fmt.Errorf("--base-domain %q must be a lower-case domain name, such as apps.example.com", o.baseDomain)
	}
	if len(validation.IsDNS1123Subdomain(o.gatewayListener)) > 0 {
		return fmt.Errorf("--gateway-listener %q must be the name of a listener, such as https", o.gatewayListener)
	}
	if o.namespacePrefix != "" && len(validation.IsDNS1123Label(o.namespacePrefix)) > 0 {
		return fmt.Errorf("--namespace-prefix %q must be a DNS label, such as ankka", o.namespacePrefix)
	}
	if _, _, err := net.SplitHostPort(o.listen); o.listen != "" && err != nil {
		return fmt.Errorf("--listen %q must be HOST:PORT, such as :8080", o.listen)
	}
	if o.sidecarImage == "" || o.schemaImage == "" {
		return errors.New("--sidecar-image and --schema-image cannot be empty")
	}
	return nil
}

// objectName is a flag's value that names an object in a namespace.
type objectName types.NamespacedName

func (n *objectName) Type() string { return "NAMESPACE/NAME" }

func (n *objectName) String() string {
	if n.Name == "" {
		return ""
	}
	return types.NamespacedName(*n).String()
}

func (n *objectName) Set(text string) error {
	n.Namespace, n.Name, _ = strings.Cut(text, "/")
	if len(validation.IsDNS1123Label(n.Namespace))+len(validation.IsDNS1123Subdomain(n.Name)) > 0 {
		return errors.New("write it as NAMESPACE/NAME")
	}
	return nil
}
