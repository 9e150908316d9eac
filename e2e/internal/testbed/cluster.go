package testbed

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// UserAgent marks the requests of Cluster.Client and Cluster.Config.
const UserAgent = "testbed"

// ClusterOptions vary a cluster. The zero value suits tests.
type ClusterOptions struct {
	// Schemes add types to the client, which knows Kubernetes' own.
	Schemes []func(*runtime.Scheme) error
	// NoControllers leaves only etcd and the API server: no pod is ever made.
	NoControllers bool
	// NoAudit saves the cost of logging requests. Requests then fails.
	NoAudit bool
	// AutoscalerPeriod is how often autoscalers are evaluated. The default is 1s.
	AutoscalerPeriod time.Duration
	// Dir keeps the cluster's data and kubeconfig. The default is a temporary folder.
	Dir string
	// Address is the API server's host:port. The default is a free loopback port.
	Address string
}

// Cluster is real etcd, kube-apiserver and workload controllers, with a
// simulated node. A pod's fate follows from its image's tag:
//
//	missing  ErrImagePull, then ImagePullBackOff
//	crash    CrashLoopBackOff, with a restart count that rises
//	slow     running, never ready
//	manual   scheduled, and its status left for the test to write
//	others   Ready
type Cluster struct {
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string
	// Config and Client act as that administrator, with no cache or rate limit.
	Config *rest.Config
	Client client.WithWatch

	owner   T
	dir     string
	args    []string
	process *Process
	audit   auditLog
}

// StartCluster starts a cluster and waits until it serves.
func StartCluster(t T, options ClusterOptions) *Cluster {
	t.Helper()
	dir := cmp.Or(options.Dir, t.TempDir())
	c := &Cluster{
		Kubeconfig: filepath.Join(dir, "kubeconfig"),
		owner:      t,
		dir:        dir,
		args: []string{
			"--data-dir=" + dir,
			"--listen=" + cmp.Or(options.Address, FreeAddress(t)),
			fmt.Sprint("--controllers=", !options.NoControllers),
			fmt.Sprint("--audit=", !options.NoAudit),
			fmt.Sprint("--autoscaler-period=", cmp.Or(options.AutoscalerPeriod, time.Second)),
		},
	}
	c.Start(t)

	var err error
	c.Config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	Must(t, err)
	c.Config.QPS, c.Config.UserAgent, c.Config.WarningHandler = -1, UserAgent, rest.NoWarnings{}
	scheme := runtime.NewScheme()
	Must(t, clientgoscheme.AddToScheme(scheme))
	for _, add := range options.Schemes {
		Must(t, add(scheme))
	}
	log.SetLogger(logr.Discard()) // Left unset, it prints a stack trace.
	c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme})
	Must(t, err)
	return c
}

// Start starts a stopped cluster with the same address, data and credentials.
// It runs until the T that was given to StartCluster ends.
func (c *Cluster) Start(t T) {
	t.Helper()
	c.process = Start(c.owner, ClusterBinary(t), c.args...)
	c.process.AwaitOutput(t, "cluster ready")
}

// Stop kills the cluster, as an outage would.
func (c *Cluster) Stop() { c.process.Kill() }

// Process returns the cluster's current process.
func (c *Cluster) Process() *Process { return c.process }

// Namespace creates a namespace with a name that no other test has.
func (c *Cluster) Namespace(t T) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	Must(t, c.Client.Create(t.Context(), namespace))
	return namespace.Name
}
