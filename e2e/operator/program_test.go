package operator

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func TestTheOperatorCannotWriteASpecOrHarmData(t *testing.T) {
	s := cart(t).create()
	s.awaitReady(1)
	config, err := clientcmd.BuildConfigFromFlags("", shared.identity.Kubeconfig)
	testbed.Must(t, err)
	operator, err := client.New(config, client.Options{Scheme: shared.Client.Scheme()})
	testbed.Must(t, err)
	object, secret := get[resource.AnkkaService](s, "cart"), &corev1.Secret{}
	secret.Namespace, secret.Name = s.namespace, "cart-db"
	for action, err := range map[string]error{
		"create a resource": operator.Create(t.Context(), newResource(s.namespace, "other")),
		"update a resource": operator.Update(t.Context(), object),
		"patch a resource":  operator.Patch(t.Context(), object, client.Merge),
		"delete a resource": operator.Delete(t.Context(), object),
		"list Secrets":      operator.List(t.Context(), &corev1.SecretList{}),
		"update a Secret":   operator.Update(t.Context(), secret),
		"delete a Secret":   operator.Delete(t.Context(), secret),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("%s: got %v, want it forbidden", action, err)
		}
	}
}

// TestLifeOfTheProcess shares one cluster between stages that each need it to themselves.
func TestLifeOfTheProcess(t *testing.T) {
	t.Parallel()
	b := newBed(t, testbed.ClusterOptions{})
	b.installGatewayAPI(t)
	s := b.service(t, "cart").create(everything, func(spec *resource.Spec) { spec.Hosting = resource.HostingProcess })
	flags := []string{"--base-domain=apps.example.com", "--namespace-prefix=test"}

	first := b.start(t, flags...)
	s.await(resource.LifecycleReady, "scaling is on hold")
	expectNoListener(t, first)
	s.awaitRest()
	first.Kill()

	// A second service shows when the new process has made its passes.
	before := len(b.writes(t, s.namespace))
	second := b.start(t, flags...)
	outside := &service{t: t, bed: b, namespace: "default", name: "outside"}
	outside.create()
	b.service(t, "witness").create().awaitReady(1)
	s.awaitRest()
	expect(t, "writes after a restart", nil, append([]testbed.Request(nil), b.writes(t, s.namespace)[before:]...))
	expect(t, "writes outside the prefix", nil, b.writes(t, "default"))

	b.Stop()
	b.Start(t)
	s.apply(image("2")).awaitReady(1)
	second.Stop(t)

	testLeaderElection(t, s, flags)
	testTheShippedPod(t, s)
}

// testTheShippedPod has the pod admitted to a namespace that enforces the restricted profile,
// and then runs the program as if it were in that pod.
func testTheShippedPod(t *testing.T, s *service) {
	s.bed.Install(t, testbed.Path("manifests/operator/deployment.yaml"))
	own := &service{t: t, bed: s.bed, namespace: home, name: program}
	change(own, program, func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "example.com/sorsa:7" })
	var pods corev1.PodList
	testbed.Eventually(t, "an admitted pod", func() error {
		testbed.Must(t, s.bed.Client.List(t.Context(), &pods, client.InNamespace(home)))
		return differs(true, len(pods.Items) == 1 && pods.Items[0].Spec.Containers[0].Image == "example.com/sorsa:7")
	})

	config, err := clientcmd.LoadFromFile(s.bed.identity.Kubeconfig)
	testbed.Must(t, err)
	config.Contexts[config.CurrentContext].Namespace = home
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	testbed.Must(t, clientcmd.WriteToFile(*config, kubeconfig))
	cmd := exec.Command(testbed.Binary(t, program), "--kubeconfig", kubeconfig)
	cmd.Env = append(os.Environ(), pods.Items[0].Spec.Containers[0].Env[0].Name+"="+pods.Items[0].Name)
	route := get[gatewayv1.HTTPRoute](s, s.name)
	testbed.StartCommand(t, cmd)
	awaitObject(s, s.name, "the pod's image as the runner", func(d *appsv1.Deployment) bool {
		return d.Spec.Template.Spec.InitContainers[0].Image == "example.com/sorsa:7"
	})

	// Unlike the processes before it, this one has no base domain.
	s.awaitStatus("advice on the route", func(status resource.Status) bool { return strings.Contains(status.Route, "--base-domain") })
	expect(t, "the hostnames that stay public", route.Spec.Hostnames, get[gatewayv1.HTTPRoute](s, s.name).Spec.Hostnames)
}

func testLeaderElection(t *testing.T, s *service, flags []string) {
	elected := func() (*testbed.Process, string) {
		address := testbed.FreeAddress(t)
		return s.bed.start(t, append(flags, "--leader-elect", "--leader-elect-namespace="+home, "--listen="+address)...), address
	}
	leader, address := elected()
	s.apply(image("3")).awaitReady(1)
	awaitPage(t, address, "/metrics", "controller_runtime_reconcile_total")
	standby, address := elected()
	awaitPage(t, address, "/healthz", "")
	awaitPage(t, address, "/readyz", "")

	s.apply(image("4")).awaitReady(1)
	expect(t, "that the standby has acted", false, strings.Contains(standby.Output(), "Deployment cart"))
	leader.Stop(t)
	s.apply(image("5")).awaitReady(1)
	standby.AwaitOutput(t, "updated Deployment cart")
	standby.Stop(t)
}

func awaitPage(t *testing.T, address, path, text string) {
	t.Helper()
	testbed.Eventually(t, path, func() error {
		response, err := http.Get("http://" + address + path)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err == nil && (response.StatusCode != http.StatusOK || !strings.Contains(string(body), text)) {
			return fmt.Errorf("%s: %s", response.Status, body)
		}
		return err
	})
}

// expectNoListener looks for the process's sockets among those that listen. Only Linux lists them so.
func expectNoListener(t *testing.T, process *testbed.Process) {
	t.Helper()
	if runtime.GOOS != "linux" {
		return
	}
	const listening = "0A"
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", process.PID()))
	testbed.Must(t, err)
	own := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // It may have been closed since.
		own[target] = true
	}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		content, _ := os.ReadFile(table) // A machine may have no IPv6.
		for line := range strings.Lines(string(content)) {
			if fields := strings.Fields(line); fields[3] == listening && own["socket:["+fields[9]+"]"] {
				t.Errorf("the operator listens at %s", fields[1])
			}
		}
	}
}
