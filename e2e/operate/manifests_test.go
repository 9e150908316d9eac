package operate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/e2e/internal/rig"
	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
	"github.com/sorsa-gitops/sorsa/internal/testenv"
)

func TestOnlineBoutiqueImportsWithNoEditAndRunsRestricted(t *testing.T) {
	t.Parallel()
	file := testenv.Data(t, "boutique/kubernetes-manifests.yaml")
	p := rig.New(t, cluster)
	cluster.Apply(t, fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s-shop, labels: {pod-security.kubernetes.io/enforce: restricted}}}`, p.Prefix))

	output, code := p.Command("import", "-f", file, "--project", "shop")
	_, left, _ := strings.Cut(output, "Left behind:\n")
	if code != 1 || strings.Count(left, "\n") != 1 || !strings.Contains(left, "Service frontend-external: sorsa makes no LoadBalancer") {
		t.Fatalf("want only the LoadBalancer left behind, got exit code %d and:\n%s", code, output)
	}
	sha := p.Push("Import the shop")
	p.Start().Verdict(sha, "succeeded")
	if pods := p.Pods("shop"); len(pods) != 12 {
		t.Errorf("%d pods were admitted, want 12", len(pods))
	}
	was := applied(t, file)
	for name, deployment := range was.deployments {
		was.compare(t, p, name, deployment.Spec.Template, deployment.Spec.Template.Spec.Containers[0].Name)
	}
	if len(was.deployments) != 12 || len(was.services) != 12 {
		t.Errorf("compared %d Deployments and %d Services", len(was.deployments), len(was.services))
	}
}

func TestAnImportedChartSaysWhatItsManifestsSaid(t *testing.T) {
	t.Parallel()
	file := testbed.Path("internal/cli/scaffold/testdata/chart.yaml")
	p := rig.New(t, cluster)
	p.Command("import", "-f", file, "--project", "shop")
	p.Repo.Remove("projects/shop/loans.yaml") // its init container became a step, which runs under sorsa's runner
	p.Repo.Remove("projects/shop/environments/default.yaml")
	sha := p.Push("Import the library")
	p.Start().Verdict(sha, "succeeded")

	was := applied(t, file)
	catalog := was.deployments["library-catalog"].Spec.Template
	// The differences that the import names.
	catalog.Labels["app.kubernetes.io/name"] = "catalog"
	catalog.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector.MatchLabels["app.kubernetes.io/name"] = "catalog"
	delete(catalog.Annotations, "checksum/config")
	was.compare(t, p, "catalog", catalog, "catalog")
	was.compare(t, p, "overdue", was.cronJobs["overdue"].Spec.JobTemplate.Spec.Template, "overdue")
}

// originals are a file's objects as the API server would store them, with its defaults.
type originals struct {
	deployments map[string]*appsv1.Deployment
	cronJobs    map[string]*batchv1.CronJob
	services    map[string]*corev1.Service
	configMaps  map[string]*corev1.ConfigMap
}

func applied(t *testing.T, file string) *originals {
	data, err := os.ReadFile(file)
	testbed.Must(t, err)
	o := &originals{}
	for decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(data), 4096); ; {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return o
		} else if testbed.Must(t, err); object.Object == nil {
			continue
		}
		object.SetNamespace("default")
		testbed.Must(t, cluster.Client.Create(t.Context(), &object, client.DryRunAll))
		keep(t, &object, "Deployment", &o.deployments)
		keep(t, &object, "CronJob", &o.cronJobs)
		keep(t, &object, "Service", &o.services)
		keep(t, &object, "ConfigMap", &o.configMaps)
	}
}

func keep[T any](t *testing.T, object *unstructured.Unstructured, kind string, in *map[string]*T) {
	if object.GetKind() != kind {
		return
	}
	if *in == nil {
		*in = map[string]*T{}
	}
	(*in)[object.GetName()] = new(T)
	testbed.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, (*in)[object.GetName()]))
}

// compare checks that a service's pods and Service have every setting of the original, whose main container is named.
func (o *originals) compare(t *testing.T, p *rig.Plane, name string, was corev1.PodTemplateSpec, main string) {
	t.Helper()
	key := p.Object("shop/" + name)
	get := func(name string, object client.Object) error {
		return cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: key.Namespace, Name: name}, object)
	}
	var deployment appsv1.Deployment
	is := &deployment.Spec.Template
	if o.cronJobs[name] != nil {
		var cronJob batchv1.CronJob
		testbed.Must(t, get(name, &cronJob))
		is = &cronJob.Spec.JobTemplate.Spec.Template
	} else {
		testbed.Must(t, get(name, &deployment))
	}
	for i, c := range was.Spec.Containers {
		if c.Name == main {
			was.Spec.Containers[i].Name = name
		}
	}
	was.Spec.ServiceAccountName, was.Spec.DeprecatedServiceAccount = name, name
	want := facts(t, was, o.services[name], func(name string) *corev1.ConfigMap { return o.configMaps[name] })

	var service *corev1.Service
	if o.services[name] != nil {
		service = &corev1.Service{}
		testbed.Must(t, get(name, service))
	}
	got := facts(t, *is, service, func(name string) *corev1.ConfigMap {
		var configMap corev1.ConfigMap
		testbed.Must(t, get(name, &configMap))
		return &configMap
	})
	for _, fact := range slices.Sorted(maps.Keys(want)) {
		if got[fact] != want[fact] {
			t.Errorf("%s: %s was %s, and is %s", name, fact, want[fact], got[fact])
		}
	}
}

// facts flattens what a pod and its Service do to paths and values. It follows names to what they
// stand for, so that two ways of writing one setting give the same fact.
func facts(t *testing.T, pod corev1.PodTemplateSpec, service *corev1.Service, configMap func(string) *corev1.ConfigMap) map[string]string {
	all := map[string]string{}
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	number := func(port *intstr.IntOrString) {
		for _, c := range containers {
			if i := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.Name == port.String() }); i >= 0 {
				*port = intstr.FromInt32(c.Ports[i].ContainerPort)
			}
		}
	}
	for i, c := range containers {
		at := "container " + c.Name
		if i < len(pod.Spec.InitContainers) {
			all[at+" init"] = fmt.Sprint(i)
		}
		for _, probe := range []*corev1.Probe{c.ReadinessProbe, c.LivenessProbe, c.StartupProbe} {
			if probe != nil && probe.HTTPGet != nil {
				number(&probe.HTTPGet.Port)
			} else if probe != nil && probe.TCPSocket != nil {
				number(&probe.TCPSocket.Port)
			}
		}
		for _, port := range c.Ports {
			flatten(t, all, fmt.Sprint(at, " port ", port.ContainerPort, port.Protocol), port)
		}
		variableFacts(t, all, at, c, configMap)
		for _, mount := range c.VolumeMounts {
			volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
			mountFacts(t, all, at+" mount "+path.Clean(mount.MountPath), mount.SubPath, volume.VolumeSource, configMap)
		}
		if security := c.SecurityContext; security != nil && !ptr.Deref(security.Privileged, false) {
			security.Privileged = nil
		}
		c.Ports, c.Env, c.EnvFrom, c.VolumeMounts = nil, nil, nil, nil
		flatten(t, all, at, c)
	}
	pod.Spec.InitContainers, pod.Spec.Containers, pod.Spec.Volumes = nil, nil, nil
	flatten(t, all, "pod", pod)
	for _, port := range ptr.Deref(service, corev1.Service{}).Spec.Ports {
		number(&port.TargetPort)
		if strings.HasSuffix(ptr.Deref(port.AppProtocol, ""), "h2c") {
			port.AppProtocol = new("grpc")
		}
		flatten(t, all, fmt.Sprint("service port ", port.Port), port)
	}
	return all
}

func variableFacts(t *testing.T, all map[string]string, at string, c corev1.Container, configMap func(string) *corev1.ConfigMap) {
	for _, source := range c.EnvFrom {
		if source.SecretRef != nil {
			flatten(t, all, at+" envFrom "+source.SecretRef.Name, source)
			continue
		}
		for key, value := range configMap(source.ConfigMapRef.Name).Data {
			all[at+" env "+source.Prefix+key] = value
		}
	}
	for i, v := range c.Env {
		switch key := at + " env " + v.Name; {
		case v.ValueFrom == nil:
			for _, earlier := range c.Env[:i] {
				v.Value = strings.ReplaceAll(v.Value, "$("+earlier.Name+")", "<"+earlier.Name+">")
			}
			all[key] = strings.ReplaceAll(v.Value, "$$", "$")
		case v.ValueFrom.ConfigMapKeyRef != nil:
			all[key] = configMap(v.ValueFrom.ConfigMapKeyRef.Name).Data[v.ValueFrom.ConfigMapKeyRef.Key]
		default:
			flatten(t, all, key, v.ValueFrom)
		}
	}
}

func mountFacts(t *testing.T, all map[string]string, at, subPath string, volume corev1.VolumeSource, configMap func(string) *corev1.ConfigMap) {
	switch {
	case volume.ConfigMap != nil:
		source := configMap(volume.ConfigMap.Name)
		for _, item := range volume.ConfigMap.Items {
			if name := strings.TrimPrefix(item.Path, subPath); subPath == "" || name == "" {
				all[path.Join(at, name)] = fmt.Sprintf("%o %q", ptr.Deref(item.Mode, *volume.ConfigMap.DefaultMode), source.Data[item.Key]+string(source.BinaryData[item.Key]))
			}
		}
	case volume.Secret != nil && subPath != "":
		if items := volume.Secret.Items; len(items) == 1 && items[0].Path == subPath {
			subPath = items[0].Key
		}
		all[at] = volume.Secret.SecretName + " key " + subPath
	default:
		flatten(t, all, at, volume)
		all[at] = fmt.Sprint("emptyDir: ", volume.EmptyDir != nil)
	}
}

// flatten adds each leaf of a value's JSON form. A list is one leaf.
func flatten[T any](t *testing.T, all map[string]string, at string, value T) {
	data, err := json.Marshal(value)
	testbed.Must(t, err)
	var members map[string]json.RawMessage
	if json.Unmarshal(data, &members) != nil {
		all[at] = string(data)
	}
	for name, member := range members {
		flatten(t, all, at+"."+name, member)
	}
}
