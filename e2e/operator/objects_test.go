package operator

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// everything asks for every kind of object that a service can own.
func everything(spec *resource.Spec) {
	spec.Exposed, spec.GRPCPort = true, new(9090)
	spec.Init = []resource.InitStep{{Name: "migrate", Command: []string{"migrate"}, Timeout: "30s"}}
	spec.Scaling = &resource.Scaling{CPUPercent: 60, Metrics: []resource.Metric{{Name: "rps", Target: 0.5}}}
}

func TestAServiceOwnsItsObjectsAndTakesThemWithIt(t *testing.T) {
	s := cart(t).create(everything)
	s.awaitReady(1)
	owner := get[resource.AnkkaService](s, "cart")
	owned := []client.Object{
		s.deployment(), get[corev1.ServiceAccount](s, "cart"), get[rbacv1.Role](s, "cart-peers"), get[rbacv1.RoleBinding](s, "cart-peers"),
		get[corev1.Service](s, "cart"), get[corev1.Service](s, "cart-grpc-peers"),
		get[autoscalingv2.HorizontalPodAutoscaler](s, "cart"), get[gatewayv1.HTTPRoute](s, "cart"),
	}
	for _, object := range owned {
		if !metav1.IsControlledBy(object, owner) {
			t.Errorf("%T %s is not controlled by the resource", object, object.GetName())
		}
	}

	s.delete()
	for _, object := range owned {
		testbed.Eventually(t, fmt.Sprintf("%T to be gone", object), func() error {
			err := shared.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object)
			return differs(true, err != nil && client.IgnoreNotFound(err) == nil)
		})
	}
	s.awaitPods("1", 0)
}

func TestOrphanedObjectsServeOnAndAreAdopted(t *testing.T) {
	s := cart(t).create()
	s.awaitReady(1)
	serving := s.podNames()
	orphan := client.PropagationPolicy(metav1.DeletePropagationOrphan)
	testbed.Must(t, shared.Client.Delete(t.Context(), get[resource.AnkkaService](s, "cart"), orphan))
	awaitGone[resource.AnkkaService](s, "cart")
	expect(t, "the orphan's owners", nil, s.deployment().OwnerReferences)

	s.create().awaitReady(1)
	expect(t, "that it is adopted", true, metav1.IsControlledBy(s.deployment(), get[resource.AnkkaService](s, "cart")))
	expect(t, "pods", serving, s.podNames())
}

func TestEveryHostingRuns(t *testing.T) {
	t.Parallel()
	for hosting, want := range map[resource.Hosting][]string{
		resource.HostingEmbedded: {"cart example.com/cart:1 [http:9000 management:7626 remoting:17355]"},
		resource.HostingProcess:  {"cart example.com/sidecar:1 [http:9000 management:7626 remoting:17355]", "cart-app example.com/cart:1 []"},
		resource.HostingWeb:      {"cart example.com/cart:1 [http:8080]"},
	} {
		t.Run(string(hosting), func(t *testing.T) {
			s := cart(t).create(func(spec *resource.Spec) { spec.Hosting = hosting })
			s.awaitReady(1)
			var got []string
			for _, c := range s.pods()[0].Spec.Containers {
				var ports []string
				for _, port := range c.Ports {
					ports = append(ports, fmt.Sprint(port.Name, ":", port.ContainerPort))
				}
				got = append(got, fmt.Sprint(c.Name, " ", c.Image, " ", ports))
			}
			expect(t, "containers", want, got)
			expect(t, "the Service's port", 9000, get[corev1.Service](s, "cart").Spec.Ports[0].Port)
		})
	}
}

func TestTheServiceFollowsThePorts(t *testing.T) {
	s := cart(t).create(exposed(true), func(spec *resource.Spec) { spec.GRPCPort = new(9090) })
	s.awaitReady(1)
	ports := get[corev1.Service](s, "cart").Spec.Ports
	expect(t, "ports", "http 9000, grpc 9090", fmt.Sprintf("%s %d, %s %d", ports[0].Name, ports[0].Port, ports[1].Name, ports[1].Port))
	expect(t, "the peers' address", corev1.ClusterIPNone, get[corev1.Service](s, "cart-grpc-peers").Spec.ClusterIP)

	get[gatewayv1.HTTPRoute](s, "cart")
	s.apply(func(spec *resource.Spec) { spec.Port, spec.GRPCPort = nil, nil }).awaitRoute("rejected: the service has no port to route to")
	awaitGone[gatewayv1.HTTPRoute](s, "cart")
	awaitGone[corev1.Service](s, "cart")
	awaitGone[corev1.Service](s, "cart-grpc-peers")
}

func (s *service) awaitEndpoints(pods ...string) {
	s.t.Helper()
	testbed.Eventually(s.t, "the ready endpoints", func() error {
		var endpoints discoveryv1.EndpointSliceList
		testbed.Must(s.t, s.bed.Client.List(s.t.Context(), &endpoints, client.InNamespace(s.namespace)))
		var ready []string
		for _, slice := range endpoints.Items {
			for _, endpoint := range slice.Endpoints {
				if ptr.Deref(endpoint.Conditions.Ready, true) {
					ready = append(ready, endpoint.TargetRef.Name)
				}
			}
		}
		return differs(pods, ready)
	})
}

func TestEditsAreUndone(t *testing.T) {
	s := cart(t).create(instances(2), exposed(true))
	s.awaitReady(2)
	deployment, address := s.deployment(), get[corev1.Service](s, "cart")
	route, role := get[gatewayv1.HTTPRoute](s, "cart"), get[rbacv1.Role](s, "cart-peers")

	for name, edit := range map[string]func(*appsv1.Deployment){
		"scale": func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(5)) },
		"image": func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "example.com/other:1" },
		"added variable": func(d *appsv1.Deployment) {
			c := &d.Spec.Template.Spec.Containers[0]
			c.Env = append(c.Env, corev1.EnvVar{Name: "DEBUG", Value: "1"})
		},
		"label":     func(d *appsv1.Deployment) { delete(d.Labels, resource.LabelManagedBy) },
		"reference": func(d *appsv1.Deployment) { d.OwnerReferences = nil },
	} {
		change(s, "cart", edit)
		testbed.Eventually(t, "the undoing of: "+name, func() error {
			now := s.deployment()
			return differs([]any{deployment.Spec, deployment.Labels, deployment.OwnerReferences}, []any{now.Spec, now.Labels, now.OwnerReferences})
		})
	}
	change(s, "cart", func(a *corev1.Service) {
		a.Spec.Type, a.Spec.PublishNotReadyAddresses = corev1.ServiceTypeNodePort, true
	})
	change(s, "cart-peers", func(r *rbacv1.Role) { r.Rules[0].Resources = []string{"configmaps"} })
	change(s, "cart", func(r *gatewayv1.HTTPRoute) { r.Spec.Hostnames = []gatewayv1.Hostname{"other.example.com"} })
	testbed.Eventually(t, "the other objects", func() error {
		return differs([]any{address.Spec, role.Rules, route.Spec},
			[]any{get[corev1.Service](s, "cart").Spec, get[rbacv1.Role](s, "cart-peers").Rules, get[gatewayv1.HTTPRoute](s, "cart").Spec})
	})
	s.awaitReady(2)
	s.awaitEvent(corev1.EventTypeNormal, "Reconciled", "updated Deployment cart")
}

func TestDeletedObjectsComeBack(t *testing.T) {
	s := cart(t).create(everything)
	s.awaitReady(1)
	for _, object := range []client.Object{
		get[corev1.Service](s, "cart"), get[corev1.ServiceAccount](s, "cart"), get[rbacv1.Role](s, "cart-peers"),
		get[rbacv1.RoleBinding](s, "cart-peers"), get[gatewayv1.HTTPRoute](s, "cart"),
		get[autoscalingv2.HorizontalPodAutoscaler](s, "cart"), s.deployment(),
	} {
		deleted := object.GetUID()
		testbed.Must(t, shared.Client.Delete(t.Context(), object))
		testbed.Eventually(t, fmt.Sprintf("a new %T", object), func() error {
			if err := shared.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object); err != nil {
				return err
			}
			return differs(false, object.GetUID() == deleted)
		})
	}
	s.awaitReady(1)
}

func TestLabelsFollowTheSpecAndOthersStay(t *testing.T) {
	s := cart(t).create(func(spec *resource.Spec) {
		spec.Labels = map[string]string{"team": "a", resource.LabelName: "overruled"}
		spec.Annotations = map[string]string{"note": "a"}
	})
	s.awaitReady(1)
	pod := s.pods()[0]
	expect(t, "the pod's metadata", "a cart a", pod.Labels["team"]+" "+pod.Labels[resource.LabelName]+" "+pod.Annotations["note"])
	change(s, "cart", func(d *appsv1.Deployment) { d.Labels["cost-centre"] = "7" })

	s.apply(func(spec *resource.Spec) { spec.Labels, spec.Annotations = nil, nil }).awaitReady(1)
	d := s.deployment()
	expect(t, "what is left", []string{"", "", "7", "cart"},
		[]string{d.Labels["team"], d.Annotations["note"], d.Labels["cost-centre"], d.Labels[resource.LabelName]})
}

func TestOnlyARestartOrANewTemplateReplacesPods(t *testing.T) {
	s := cart(t).create()
	s.awaitReady(1)
	replicaSets := func() int {
		var list appsv1.ReplicaSetList
		testbed.Must(t, shared.Client.List(t.Context(), &list, client.InNamespace(s.namespace)))
		return len(list.Items)
	}
	first := s.podNames()

	s.apply().awaitReady(1)
	expect(t, "pods after a new generation", first, s.podNames())
	s.apply(instances(3)).awaitReady(3)
	expect(t, "templates after scaling up", 1, replicaSets())

	s.apply(func(spec *resource.Spec) { spec.Restarts++ }).awaitReady(3)
	expect(t, "templates after a restart", 2, replicaSets())
	if strings.Contains(strings.Join(s.podNames(), " "), first[0]) {
		t.Errorf("pod %s outlived a restart", first[0])
	}
	s.apply(instances(1)).awaitReady(1)
	expect(t, "templates after scaling down", 2, replicaSets())
}

func TestWhatCannotRunFailsAndSaysWhy(t *testing.T) {
	s := cart(t).create()
	s.awaitReady(1)
	serving, good := s.podNames(), get[resource.AnkkaService](s, "cart").Spec
	restore := func(spec *resource.Spec) { good.Generation = spec.Generation; *spec = *good.DeepCopy() }
	for detail, bad := range map[string]edit{
		"wasm hosting":       unrunnable,
		"object storage":     func(spec *resource.Spec) { spec.ProvisionObjectStorage = true },
		"mounts":             func(spec *resource.Spec) { spec.Mounts = []resource.Mount{{Path: "/api", Service: "api"}} },
		"not a label value!": func(spec *resource.Spec) { spec.Labels = map[string]string{"team": "not a label value!"} },
		`it is invalid: metadata.labels: Invalid value: "a!"`: func(spec *resource.Spec) {
			spec.Labels = map[string]string{"x": "c!", "y": "a!", "z": "b!"}
		},
	} {
		status := s.apply(restore, image("2"), bad).await(resource.LifecycleFailed, detail)
		expect(t, "Stalled", "True/CannotRun", condition(status, resource.ConditionStalled))
		expect(t, "pods that serve on", serving, s.podNames())
	}

	s.set(paused(true)).await(resource.LifecyclePaused)
	s.awaitPods("1", 0)
	s.set(paused(false)).await(resource.LifecycleFailed)
	s.awaitPods("1", 1)
	s.apply(restore).awaitReady(1)
}

func TestAnothersDeploymentIsLeftAlone(t *testing.T) {
	s := cart(t)
	shared.Apply(t, fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: %s}
spec:
  selector: {matchLabels: {app: theirs}}
  template:
    metadata: {labels: {app: theirs}}
    spec: {containers: [{name: theirs, image: example.com/theirs:1}]}
`, s.namespace))
	s.create(exposed(true)).await(resource.LifecycleFailed, "Deployment cart", "left alone")
	s.set(paused(true)).await(resource.LifecyclePaused)
	for _, write := range shared.writes(t, s.namespace) {
		expect(t, "what is written", "ankkaservices/status", write.Resource)
	}

	s.set(paused(false)).await(resource.LifecycleFailed)
	testbed.Must(t, shared.Client.Delete(t.Context(), s.deployment()))
	s.awaitReady(1)
}

func TestAwkwardNamesWork(t *testing.T) {
	t.Parallel()
	for _, name := range []string{strings.Repeat("long-", 12) + "end", "default", "migrate", "sorsa-runner"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := shared.service(t, name).create(everything, func(spec *resource.Spec) { spec.Hosting = resource.HostingProcess })
			status := s.awaitReady(1)
			expect(t, "init steps", []resource.InitStepStatus{{Name: "migrate", State: resource.StepComplete}}, status.Init)
			expect(t, "that the hostname is too long", len(name) == 63, strings.Contains(status.Route, "over 63 characters"))
		})
	}
}

func TestARecreatedServiceIsJudgedOnItsOwnPods(t *testing.T) {
	s := cart(t).create()
	s.awaitReady(1)
	s.delete()
	lifecycles := s.recordLifecycles()
	s.create(image("slow")).awaitPods("slow", 1)
	s.await(resource.LifecycleUpdateInProgress, "0 of 1")
	expect(t, "lifecycles", []resource.Lifecycle{resource.LifecycleUpdateInProgress}, lifecycles(1))
}

func TestWhatAdmissionAddsIsNotFoughtOver(t *testing.T) {
	s := cart(t)
	shared.Apply(t, strings.ReplaceAll(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: NAMESPACE}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAMESPACE}}
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]
  mutations:
    - patchType: JSONPatch
      jsonPatch: {expression: '[JSONPatch{op: "add", path: "/spec/template/spec/containers/0/workingDir", value: "/added"}]'}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: NAMESPACE}
spec: {policyName: NAMESPACE}
`, "NAMESPACE", s.namespace))
	s.create()
	testbed.Eventually(t, "the policy to act", func() error {
		s.apply().awaitReady(1)
		return differs("/added", s.deployment().Spec.Template.Spec.Containers[0].WorkingDir)
	})
	s.awaitRest()

	before := len(shared.writes(t, s.namespace))
	change(s, "cart", func(object *resource.AnkkaService) { object.Annotations = map[string]string{"poke": "1"} })
	s.awaitRest()
	expect(t, "writes in a pass with nothing to do", before, len(shared.writes(t, s.namespace)))

	change(s, "cart", func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Args = []string{"--debug"} })
	awaitObject(s, "cart", "a real edit undone", func(d *appsv1.Deployment) bool { return d.Spec.Template.Spec.Containers[0].Args == nil })
}
