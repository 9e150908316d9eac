package render

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/schedule"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// longestStabilization is the most that a HorizontalPodAutoscaler accepts.
const longestStabilization = time.Hour

// Check returns, in one error, every reason why the service cannot be run as asked.
// What the API server checks in the rendered objects is left to it.
func (s Service) Check() error {
	var found problems
	s.checkSupport(&found)
	s.checkWorkload(&found)
	s.checkInit(&found)
	s.checkScaling(&found)
	if len(found) == 0 {
		return nil
	}
	return errors.New(strings.Join(found, "; "))
}

// CheckSelector returns why a live Deployment cannot become the service's. The API server
// would refuse it too, but only after the Service had been turned away from the serving pods.
func (s Service) CheckSelector(live *appsv1.Deployment) error {
	if live == nil || live.Spec.Selector == nil || maps.Equal(live.Spec.Selector.MatchLabels, s.Selector()) {
		return nil
	}
	return fmt.Errorf("the Deployment selects %s, which cannot change: restore projectId, or delete the Deployment",
		labels.Set(live.Spec.Selector.MatchLabels))
}

type problems []string

func (p *problems) addIf(wrong bool, format string, args ...any) {
	if wrong {
		*p = append(*p, fmt.Sprintf(format, args...))
	}
}

func (s Service) checkSupport(found *problems) {
	spec := &s.Spec
	var unsupported problems
	unsupported.addIf(spec.Hosting == resource.HostingWasm, "wasm hosting")
	unsupported.addIf(spec.ProvisionObjectStorage || spec.ExposeObjectStorage || spec.ObjectStorageMove != nil,
		"object storage (provisionObjectStorage)")
	unsupported.addIf(len(spec.Buckets) > 0, "object storage (buckets)")
	unsupported.addIf(len(spec.Mounts) > 0, "mounts")
	unsupported.addIf(len(spec.Callers) > 0, "callers")
	unsupported.addIf(len(spec.CustomHostnames) > 0, "customHostnames")
	unsupported.addIf(spec.DatabaseCluster != "", "databaseCluster")
	found.addIf(len(unsupported) > 0,
		"sorsa-operator does not support %s: remove that from the service, or run ankka's operator",
		strings.Join(unsupported, ", "))
}

func (s Service) checkWorkload(found *problems) {
	spec := &s.Spec
	found.addIf(spec.ServiceName != s.Name, "serviceName %q must equal the resource's name", spec.ServiceName)
	found.addIf(len(validation.IsDNS1035Label(s.Name)) > 0,
		"the name must be a DNS label of at most 63 characters that starts with a letter")
	found.addIf(strings.TrimSpace(spec.Image) != spec.Image || spec.Image == "",
		"image %q must not be empty, nor start or end with a space", spec.Image)
	for i, v := range spec.Env {
		found.addIf((v.SecretName == "") != (v.SecretKey == "") || v.SecretName != "" && v.Value != nil,
			"env[%d] (%s) needs either value, or both secretName and secretKey", i, v.Name)
	}
	found.addIf(spec.Readiness != nil && s.Pod().ReadinessPort() == 0,
		"readiness.port is needed, as the service has no port of its own")
	unavailable, extra := s.pace()
	found.addIf(unavailable == 0 && extra == 0,
		"rollout.maxUnavailable and rollout.maxExtra are both 0, so no instance could be replaced: raise one")
}

func (s Service) checkInit(found *problems) {
	seen := map[string]bool{}
	for i, step := range s.Spec.Init {
		found.addIf(len(validation.IsDNS1123Label(step.Name)) > 0,
			"init[%d].name %q must be a DNS label: lower-case letters, digits and hyphens", i, step.Name)
		found.addIf(seen[step.Name], "init[%d].name %q is used twice", i, step.Name)
		seen[step.Name] = true
		_, err := duration(step.Timeout, 0)
		found.addIf(err != nil, "init[%d].timeout: %v", i, err)
	}
}

func (s Service) checkScaling(found *problems) {
	if s.Spec.Scaling == nil {
		return
	}
	_, err := schedule.Parse(s.Spec.Scaling.Schedules)
	found.addIf(err != nil, "%v", err)
	up, down, err := s.stabilization()
	found.addIf(err != nil, "scaling.stabilization: %v", err)
	found.addIf(max(up, down) > longestStabilization, "scaling.stabilization must be at most 1h")
	bounds := s.Spec.Autoscaling
	found.addIf(bounds.MaxInstances != 0 && bounds.MaxInstances < s.minInstances(),
		"autoscaling.maxInstances (%d) must be at least minInstances (%d)", bounds.MaxInstances, s.minInstances())
}

func duration(text resource.Duration, absent time.Duration) (time.Duration, error) {
	if text == "" {
		return absent, nil
	}
	return time.ParseDuration(string(text))
}
