package operator

import (
	"context"
	"fmt"
	"maps"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
)

const (
	fallbackRunnerImage = "sorsa"
	// envPodName is set by the shipped Deployment.
	envPodName = "SORSA_POD_NAME"
)

// loadPlatform gathers, once, what the installation adds to every service.
func loadPlatform(ctx context.Context, cluster client.Reader, opts options, namespace string) (*render.Platform, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	platform := &render.Platform{
		Platform:         podtemplate.Platform{SidecarImage: opts.sidecarImage, RunnerImage: opts.runnerImage, SchemaImage: opts.schemaImage},
		BaseDomain:       opts.baseDomain,
		GatewayNamespace: opts.gateway.Namespace,
		GatewayName:      opts.gateway.Name,
		GatewayListener:  opts.gatewayListener,
		AllowPrivileged:  opts.allowPrivileged,
	}
	var err error
	if platform.RunnerImage == "" {
		if platform.RunnerImage, err = ownImage(ctx, cluster, namespace); err != nil {
			return nil, fmt.Errorf("find this pod's image, or pass --runner-image: %w", err)
		}
	}
	if opts.schemaConfigMap.Name != "" {
		if platform.Schema, err = loadSchema(ctx, cluster, client.ObjectKey(opts.schemaConfigMap)); err != nil {
			return nil, fmt.Errorf("--schema-configmap: %w", err)
		}
	}
	if path := opts.databaseTemplate; path != "" {
		if platform.DatabaseTemplate, err = os.ReadFile(path); err == nil {
			err = platform.DatabaseTemplate.Check()
		}
		if err != nil {
			return nil, fmt.Errorf("--database-template %s: %w", path, err)
		}
	}
	return platform, nil
}

// ownImage asks the cluster, because kustomize rewrites an image but not a flag that repeats it.
func ownImage(ctx context.Context, cluster client.Reader, namespace string) (string, error) {
	name := os.Getenv(envPodName)
	if name == "" {
		return fallbackRunnerImage, nil
	}
	var pod corev1.Pod
	if err := cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &pod); err != nil {
		return "", err
	}
	for _, container := range pod.Spec.Containers {
		if container.Name == programName {
			return container.Image, nil
		}
	}
	return "", fmt.Errorf("pod %s has no container named %s", name, programName)
}

func loadSchema(ctx context.Context, cluster client.Reader, key client.ObjectKey) (map[string]string, error) {
	var source corev1.ConfigMap
	if err := cluster.Get(ctx, key, &source); err != nil {
		return nil, err
	}
	maps.DeleteFunc(source.Data, func(name, _ string) bool { return !strings.HasSuffix(name, ".sql") })
	if len(source.Data) == 0 {
		return nil, fmt.Errorf("%s has no key that ends in .sql", key)
	}
	return source.Data, nil
}
