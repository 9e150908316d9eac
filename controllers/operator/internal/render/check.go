package render

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/schedule"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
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
		return s.checkPods()
	}
	return errors.New(strings.Join(found, "; "))
}

// checkPods keeps a push from giving its author a node. The operator may create any pod, so
// without this check so could everyone who can change a descriptor.
func (s Service) checkPods() error {
	pods, err := s.Pod().Pods()
	if err != nil || s.Platform.AllowPrivileged {
		return err
	}
	err = podtemplate.CheckBaseline(&pods.Main)
	if err == nil && pods.Once != nil {
		err = podtemplate.CheckBaseline(pods.Once)
	}
	if err != nil {
		return fmt.Errorf("the pod goes beyond Pod Security's baseline level, which needs the operator's --allow-privileged-pods: %w", err)
	}
	return nil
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

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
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
		found.addIf((v.SecretName == "") != (v.SecretKey == "") || count(v.Value != nil, v.SecretName != "", v.Sealed != "") > 1,
			"env[%d] (%s) needs either value, or sealed, or both secretName and secretKey", i, v.Name)
	}
	for _, at := range slices.Sorted(maps.Keys(spec.Files)) {
		file := spec.Files[at]
		_, hasContent := file.Bytes()
		found.addIf(count(hasContent, file.Sealed != "", file.Secret != "", file.Scratch) != 1,
			"files: %s needs exactly one of content, binary, sealed, secret and scratch", at)
	}
	for i, probe := range []*resource.Probe{spec.Readiness, spec.Liveness, spec.Startup} {
		found.addIf(probe != nil && len(probe.Command) == 0 && probe.Port == 0 && s.Pod().DefaultProbePort() == 0,
			"%s.port is needed, as the service has no port of its own", []string{"readiness", "liveness", "startup"}[i])
	}
	plain := spec.Hosting == resource.HostingContainer
	found.addIf(!plain && len(spec.Ports) > 0, "ports needs hosting: container")
	found.addIf(s.Scheduled() && (!plain || len(s.Pod().Ports()) > 0), "schedule needs hosting: container, and no port")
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
