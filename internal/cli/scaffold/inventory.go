package scaffold

import (
	"context"
	"fmt"
	"slices"
	"time"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/kubeconfig"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// An inventory is what a cluster runs.
type inventory struct {
	target projection.Target
	// services is in key order.
	services []found
}

type found struct {
	key  manifest.Key
	live *resource.AnkkaService
	// unknown describes the fields of the spec that this version of sorsa has no place for.
	unknown []error
}

func (o *importOptions) readCluster(ctx context.Context) (*inventory, error) {
	config, _, err := kubeconfig.Load(o.kubeconfig)
	if err != nil {
		return nil, err
	}
	config.Timeout = time.Minute
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	in := &inventory{target: projection.Target{Prefix: o.prefix, Schema: installedSchema(ctx, client)}}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.Resource(resource.GroupVersionResource).List(ctx, options)
	})
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		return in.add(object.(*unstructured.Unstructured), o.projects)
	})
	switch {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%s has no AnkkaService CRD, so there is nothing to import: check --kubeconfig", config.Host)
	case err != nil:
		return nil, fmt.Errorf("list the services of %s: %w", config.Host, err)
	case len(in.services) == 0:
		return nil, fmt.Errorf("%s has no such service in a namespace named %s-PROJECT: check --kubeconfig, --namespace-prefix and --project", config.Host, o.prefix)
	}
	slices.SortFunc(in.services, func(a, b found) int { return a.key.Compare(b.key) })
	return in, nil
}

// installedSchema falls back on one that takes any spec, for a user who may not read CRDs.
func installedSchema(ctx context.Context, client dynamic.Interface) projection.Schema {
	var crd apiextensions.CustomResourceDefinition
	object, err := client.Resource(apiextensions.SchemeGroupVersion.WithResource("customresourcedefinitions")).Get(ctx, resource.CRDName, metav1.GetOptions{})
	if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd) != nil {
		return projection.Schema{}
	}
	return projection.SchemaOf(&crd)
}

func (in *inventory) add(object *unstructured.Unstructured, projects []string) error {
	f := found{live: &resource.AnkkaService{ObjectMeta: metav1.ObjectMeta{
		Namespace: object.GetNamespace(), Name: object.GetName(), Annotations: object.GetAnnotations(),
	}}}
	key, ours := in.target.Key(f.live.Namespace, f.live.Name)
	if !ours || object.GetDeletionTimestamp() != nil || projects != nil && !slices.Contains(projects, key.Project) {
		return nil
	}
	spec, _, err := unstructured.NestedMap(object.Object, "spec")
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(spec, &f.live.Spec, true)
	}
	if strict, ok := runtime.AsStrictDecodingError(err); ok {
		f.unknown = strict.Errors()
	} else if err != nil {
		return fmt.Errorf("read %s: %w", key, err)
	}
	f.key = key
	in.services = append(in.services, f)
	return nil
}
