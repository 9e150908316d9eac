// Package operator tests the built sorsa-operator, under the RBAC that is shipped for it,
// against a real API server and Kubernetes' own controllers. The node is simulated, and
// tests stand in for CloudNativePG and the gateway by writing their statuses.
package operator

import (
	"flag"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

const (
	home    = "sorsa-system"
	program = "sorsa-operator"
)

// bed is a cluster that is ready for the operator.
type bed struct {
	*testbed.Cluster
	identity testbed.Identity
}

// shared has a running operator and the Gateway API. Each test has a namespace in it.
var (
	shared         *bed
	sharedOperator *testbed.Process
	sharedKeyFile  string
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so the number of cores is no reason to limit them.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	testbed.Main(m, func(t testbed.T) {
		shared = newBed(t, testbed.ClusterOptions{})
		shared.installGatewayAPI(t)
		sharedKeyFile = filepath.Join(t.TempDir(), "keys.txt")
		writeKeys(t, sharedKeyFile, newKey(t))
		sharedOperator = shared.start(t, "--age-key-file="+sharedKeyFile,
			"--base-domain=apps.example.com", "--sidecar-image=example.com/sidecar:1", "--runner-image=example.com/sorsa:1")
	})
}

func newBed(t testbed.T, options testbed.ClusterOptions) *bed {
	t.Helper()
	options.Schemes = []func(*runtime.Scheme) error{resource.AddToScheme, gatewayv1.Install}
	cluster := testbed.StartCluster(t, options)
	testbed.Must(t, cluster.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:   home,
		Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}))
	cluster.Install(t, testbed.Path("manifests/operator/rbac.yaml"), testbed.Path("manifests/crd"))
	return &bed{Cluster: cluster, identity: cluster.ServiceAccount(t, home, program)}
}

func (b *bed) start(t testbed.T, args ...string) *testbed.Process {
	t.Helper()
	process := testbed.Start(t, testbed.Binary(t, program), append(args, "--kubeconfig="+b.identity.Kubeconfig)...)
	process.AwaitOutput(t, "operator started")
	return process
}

// installGatewayAPI defines routes, and any more kinds. Without Gateways the operator goes by the routes' statuses alone.
func (b *bed) installGatewayAPI(t testbed.T, more ...string) {
	t.Helper()
	for _, kind := range append(more, "httproutes") {
		b.Install(t, testbed.GatewayAPIDefinitions(t)+"/gateway.networking.k8s.io_"+kind+".yaml")
	}
}

func (b *bed) installCloudNativePG(t *testing.T) {
	t.Helper()
	folder := testbed.CloudNativePGSource(t) + "/config/crd/bases"
	for _, kind := range []string{"clusters", "databaseroles", "databases", "scheduledbackups"} {
		b.Install(t, folder+"/postgresql.cnpg.io_"+kind+".yaml")
	}
}

// writes returns the operator's requests for a change in a namespace, or in all if it is
// empty. Events are left out, since they are sent some time after what they tell of, and
// so is the heartbeat.
func (b *bed) writes(t testbed.T, namespace string) (writes []testbed.Request) {
	t.Helper()
	for _, request := range b.Requests(t, testbed.RequestFilter{User: b.identity.User, Namespace: namespace, WritesOnly: true}) {
		if request.Resource != "events" && request.Resource != "leases" {
			writes = append(writes, request)
		}
	}
	return writes
}
