package testbed

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Install applies YAML files in order, and returns when their CRDs serve. A
// folder stands for its .yaml files, less kustomization.yaml.
func (c *Cluster) Install(t T, paths ...string) {
	t.Helper()
	for _, path := range paths {
		files := []string{path}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			files, err = filepath.Glob(filepath.Join(path, "*.yaml"))
			Must(t, err)
			files = slices.DeleteFunc(files, func(f string) bool { return filepath.Base(f) == "kustomization.yaml" })
		}
		for _, file := range files {
			content, err := os.ReadFile(file)
			Must(t, err)
			c.Apply(t, string(content))
		}
	}
}

// Apply applies YAML documents in order, and returns when their CRDs serve.
func (c *Cluster) Apply(t T, documents string) {
	t.Helper()
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(documents), 4096)
	for {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return
		}
		Must(t, err)
		if len(object.Object) == 0 {
			continue
		}
		err = c.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object),
			client.FieldOwner(UserAgent), client.ForceOwnership)
		if err != nil {
			t.Fatalf("apply %s %s: %v", object.GetKind(), object.GetName(), err)
		}
		if object.GetKind() == "CustomResourceDefinition" {
			c.awaitServed(t, storedResource(object))
		}
	}
}

func storedResource(crd *unstructured.Unstructured) schema.GroupVersionResource {
	plural, group, _ := strings.Cut(crd.GetName(), ".")
	resource := schema.GroupVersionResource{Group: group, Resource: plural}
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, entry := range versions {
		if version, ok := entry.(map[string]any); ok && version["storage"] == true {
			resource.Version, _ = version["name"].(string)
		}
	}
	return resource
}

// awaitServed waits for what a controller needs. A CRD is Established before it
// is in discovery, and before its watches stop being refused.
func (c *Cluster) awaitServed(t T, resource schema.GroupVersionResource) {
	t.Helper()
	discover, err := discovery.NewDiscoveryClientForConfig(c.Config)
	Must(t, err)
	objects, err := dynamic.NewForConfig(c.Config)
	Must(t, err)
	Eventually(t, resource.GroupResource().String()+" to be served", func() error {
		_, lists, err := discover.ServerGroupsAndResources()
		if err != nil {
			return err
		}
		discovered, err := discovery.GroupVersionResources(lists)
		if _, ok := discovered[resource]; !ok {
			return errors.Join(err, fmt.Errorf("%s is not in discovery", resource))
		}
		watch, err := objects.Resource(resource).Watch(t.Context(), metav1.ListOptions{})
		if err == nil {
			watch.Stop()
		}
		return err
	})
}
