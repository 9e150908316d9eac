package testbed_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

// TestCluster holds all that needs a cluster, so that one is started.
func TestCluster(t *testing.T) {
	c := testbed.StartCluster(t, testbed.ClusterOptions{})
	t.Run("running", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T, space){
			"a Deployment rolls and its Service follows":  testRollout,
			"a pod's fate follows its tag":                testTags,
			"a custom resource's dependents go with it":   testGarbageCollection,
			"the autoscaler follows each kind of metric":  testAutoscaling,
			"requests are authorized and counted by user": testRequests,
			"a deleted namespace goes":                    testNamespaceDeletion,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, space{c, c.Namespace(t)})
			})
		}
	})
	t.Run("it comes back from a kill as itself", func(t *testing.T) { testRestart(t, space{c, c.Namespace(t)}) })
	t.Run("it stops cleanly, having said that the node is simulated", func(t *testing.T) {
		c.Process().Stop(t)
		if output := c.Process().Output(); !strings.Contains(output, "node is simulated") || strings.Count(output, "\n") > 3 {
			t.Errorf("output:\n%s", output)
		}
	})
}

// space is one test's namespace.
type space struct {
	*testbed.Cluster
	name string
}

func (s space) deploy(t *testing.T, name, tag, morePodSpec string) {
	t.Helper()
	s.Apply(t, fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: %s, name: %s}
spec:
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec:
      containers: [{name: app, image: "registry.example.com:5000/app:%s", resources: {requests: {cpu: 100m}}}]
      %s`, s.name, name, tag, morePodSpec))
}

// awaitPods waits until describe says the wanted things of an app's pods.
func (s space) awaitPods(t *testing.T, app string, describe func(corev1.Pod) string, want ...string) (pods []corev1.Pod) {
	t.Helper()
	testbed.Eventually(t, "the pods of "+app, func() error {
		var list corev1.PodList
		testbed.Must(t, s.Client.List(t.Context(), &list, client.InNamespace(s.name), client.MatchingLabels{"app": app}))
		pods = list.Items
		var got []string
		for _, pod := range pods {
			got = append(got, describe(pod))
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	})
	return pods
}

func (s space) awaitGone(t *testing.T, object client.Object) {
	t.Helper()
	testbed.Eventually(t, object.GetName()+" to go", func() error {
		err := s.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object)
		if err == nil {
			return errors.New("it is still there")
		}
		return client.IgnoreNotFound(err)
	})
}

// summary gives a pod's phase, then each container's tag and state.
func summary(pod corev1.Pod) string {
	words := []string{string(pod.Status.Phase)}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		state := fmt.Sprint("ready=", c.Ready)
		if c.State.Waiting != nil {
			state = c.State.Waiting.Reason
		} else if c.State.Terminated != nil {
			state = c.State.Terminated.Reason
		}
		if c.RestartCount >= 2 {
			state += "+restarts"
		}
		words = append(words, c.Image[strings.LastIndex(c.Image, ":")+1:]+":"+state)
	}
	return strings.Join(words, " ")
}

func testRollout(t *testing.T, s space) {
	s.Apply(t, `
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: `+s.name+`}
spec: {selector: {app: cart}, ports: [{port: 80}]}`)
	s.deploy(t, "cart", "1", "")
	s.awaitPods(t, "cart", summary, "Running 1:ready=true")
	s.deploy(t, "cart", "2", "")
	pod := s.awaitPods(t, "cart", summary, "Running 2:ready=true")[0]
	testbed.Eventually(t, "the new pod to be the only endpoint", func() error {
		var list discoveryv1.EndpointSliceList
		testbed.Must(t, s.Client.List(t.Context(), &list, client.InNamespace(s.name)))
		var got []string
		for _, slice := range list.Items {
			for _, endpoint := range slice.Endpoints {
				got = append(got, endpoint.Addresses...)
			}
		}
		if !slices.Equal(got, []string{pod.Status.PodIP}) {
			return fmt.Errorf("got %v, want %s", got, pod.Status.PodIP)
		}
		return nil
	})
}

func testTags(t *testing.T, s space) {
	cases := []struct{ app, tag, init, want string }{
		{"missing", "missing", "", "Pending missing:ImagePullBackOff"},
		{"crash", "crash", "", "Running crash:CrashLoopBackOff+restarts"},
		{"slow", "slow", `{name: a, image: "a:slow"}`, "Running slow:Completed slow:ready=false"},
		{"sidecar", "1", `{name: a, image: "a:1", restartPolicy: Always}`, "Running 1:ready=true 1:ready=true"},
		{"init", "1", `{name: a, image: "a:1"}, {name: b, image: "b:crash"}, {name: c, image: "c:1"}`,
			"Pending 1:Completed crash:CrashLoopBackOff+restarts 1:PodInitializing 1:PodInitializing"},
		{"manual", "manual", "", "Pending"},
	}
	for _, c := range cases {
		s.deploy(t, c.app, c.tag, "initContainers: ["+c.init+"]")
	}
	for _, c := range cases {
		s.awaitPods(t, c.app, summary, c.want)
	}
}

func testGarbageCollection(t *testing.T, s space) {
	s.Install(t, "testdata")
	owner := &unstructured.Unstructured{}
	owner.SetAPIVersion("example.com/v1")
	owner.SetKind("Pond")
	owner.SetNamespace(s.name)
	owner.SetName("pond")
	testbed.Must(t, s.Client.Create(t.Context(), owner))
	dependent := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: "duck",
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}}}
	testbed.Must(t, s.Client.Create(t.Context(), dependent))
	testbed.Consistently(t, 2*time.Second, "the dependent stays while its owner does", func() error {
		return s.Client.Get(t.Context(), client.ObjectKeyFromObject(dependent), dependent)
	})
	testbed.Must(t, s.Client.Delete(t.Context(), owner))
	s.awaitGone(t, dependent)
}

func testAutoscaling(t *testing.T, s space) {
	s.SetMetrics(t, s.name, testbed.Metrics{
		Resource: map[string]string{"cpu": "90m"},
		Custom:   map[string]string{"requests": "20"},
		External: map[string]string{"queue": "20"},
	})
	metrics := map[string]string{
		"cpu":      "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}",
		"requests": "{type: Pods, pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: 10}}}",
		"queue":    "{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: 10}}}",
	}
	for app, metric := range metrics {
		s.deploy(t, app, "1", "")
		s.Apply(t, fmt.Sprintf(`
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {namespace: %s, name: %s}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[2]s}, maxReplicas: 2, metrics: [%s]}`, s.name, app, metric))
	}
	for app := range metrics {
		s.awaitPods(t, app, summary, "Running 1:ready=true", "Running 1:ready=true")
	}
}

func testRequests(t *testing.T, s space) {
	user := s.NewUser(t, "system:aggregate-to-view")
	config, err := clientcmd.BuildConfigFromFlags("", user.Kubeconfig)
	testbed.Must(t, err)
	config.UserAgent = "viewer/1.0"
	viewer, err := client.New(config, client.Options{})
	testbed.Must(t, err)
	testbed.Must(t, viewer.List(t.Context(), &corev1.PodList{}, client.InNamespace(s.name)))
	err = viewer.Delete(t.Context(), &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: "cart"}})
	if !apierrors.IsForbidden(err) {
		t.Errorf("a viewer's delete: got %v, want Forbidden", err)
	}

	if got := s.Requests(t, testbed.RequestFilter{User: user.User}); len(got) != 2 {
		t.Errorf("got requests %v, want a list and a delete", got)
	}
	want := []testbed.Request{{
		User: user.User, UserAgent: "viewer/1.0", Verb: "delete", Resource: "deployments",
		Namespace: s.name, Name: "cart", Code: http.StatusForbidden,
	}}
	testbed.Eventually(t, "the refusal to be logged", func() error {
		if diff := cmp.Diff(want, s.Requests(t, testbed.RequestFilter{Program: "viewer", WritesOnly: true})); diff != "" {
			return fmt.Errorf("writes (-want +got):\n%s", diff)
		}
		return nil
	})
}

func testNamespaceDeletion(t *testing.T, s space) {
	s.deploy(t, "cart", "1", "")
	s.awaitPods(t, "cart", summary, "Running 1:ready=true")
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}}
	testbed.Must(t, s.Client.Delete(t.Context(), namespace))
	s.awaitGone(t, namespace)
}

func testRestart(t *testing.T, s space) {
	s.deploy(t, "cart", "1", "")
	before := s.awaitPods(t, "cart", summary, "Running 1:ready=true")
	s.Stop()
	if err := s.Client.List(t.Context(), &corev1.PodList{}); err == nil {
		t.Fatal("the stopped cluster answered")
	}
	s.Start(t)
	s.deploy(t, "search", "1", "")
	s.awaitPods(t, "search", summary, "Running 1:ready=true")
	if diff := cmp.Diff(before, s.awaitPods(t, "cart", summary, "Running 1:ready=true")); diff != "" {
		t.Errorf("the restart changed a pod (-before +after):\n%s", diff)
	}
}
