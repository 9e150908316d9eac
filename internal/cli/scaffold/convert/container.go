package convert

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

func (w *workload) takeProcess() {
	s, main := &w.Service, w.main
	// Kubernetes pulls a tag such as latest at every start, and sorsa does so only if the pod says it.
	defaulted := corev1.PodSpec{Containers: []corev1.Container{{Image: main.Image, ImagePullPolicy: main.ImagePullPolicy}}}
	podtemplate.SetDefaults(&defaulted)
	main.ImagePullPolicy = defaulted.Containers[0].ImagePullPolicy
	s.Image, s.Command, s.Args = take(&main.Image), take(&main.Command), take(&main.Args)
	dropIf(&main.ImagePullPolicy, corev1.PullIfNotPresent)
	dropPointerIf(&w.pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	if grace := take(&w.pod.Spec.TerminationGracePeriodSeconds); grace != nil {
		s.StopTimeout = seconds(*grace)
	}
}

func (w *workload) takeResources() {
	quantities := func(list corev1.ResourceList) (all map[string]resource.Quantity) {
		for name, quantity := range list {
			if all == nil {
				all = map[string]resource.Quantity{}
			}
			all[string(name)] = resource.Quantity(quantity.String())
		}
		return all
	}
	from, to := &w.main.Resources, &w.Service.Resources
	to.Requests, to.Limits = quantities(take(&from.Requests)), quantities(take(&from.Limits))
}

func (w *workload) takeProbes() {
	s, main := &w.Service, w.main
	if port := w.probedPort(); main.ReadinessProbe == nil && port != 0 {
		// A worker may have a Service, and listen on nothing. With a probe it would never be ready.
		if w.unprobed = !w.listsPort(port); !w.unprobed {
			w.note("had no readiness probe, and is now ready once its port accepts connections")
		}
	}
	s.Readiness, s.Liveness, s.Startup = takeProbe(&main.ReadinessProbe), takeProbe(&main.LivenessProbe), takeProbe(&main.StartupProbe)
}

// takeProbe leaves what the short form lacks, such as a host, for the pod patch to add to it.
func takeProbe(field **corev1.Probe) *resource.Probe {
	from, probe := *field, &resource.Probe{}
	switch {
	case from == nil:
		return nil
	case from.Exec != nil:
		probe.Command = take(&from.Exec).Command
	case from.GRPC != nil:
		check := take(&from.GRPC)
		probe.GRPC, probe.Port, probe.GRPCService = true, int(check.Port), ptr.Deref(check.Service, "")
	case from.HTTPGet != nil && from.HTTPGet.Port.Type == intstr.Int:
		takeHTTPGet(probe, from.HTTPGet)
	case from.TCPSocket != nil && from.TCPSocket.Port.Type == intstr.Int:
		probe.Port = int(take(&from.TCPSocket.Port).IntVal)
	default:
		return nil
	}
	length := func(field *int32, usual int32) resource.Duration {
		if dropIf(field, usual); *field == 0 {
			return ""
		}
		return seconds(take(field))
	}
	probe.InitialDelay, probe.Period, probe.Timeout = length(&from.InitialDelaySeconds, 0), length(&from.PeriodSeconds, 10), length(&from.TimeoutSeconds, 1)
	dropIf(&from.FailureThreshold, 3)
	dropIf(&from.SuccessThreshold, 1)
	probe.FailureThreshold, probe.SuccessThreshold = int(take(&from.FailureThreshold)), int(take(&from.SuccessThreshold))
	return probe
}

func takeHTTPGet(probe *resource.Probe, get *corev1.HTTPGetAction) {
	probe.Path = "/" + strings.TrimPrefix(take(&get.Path), "/")
	probe.Port, probe.HTTPS = int(take(&get.Port).IntVal), take(&get.Scheme) == corev1.URISchemeHTTPS
	headers := map[string]string{}
	for _, header := range get.HTTPHeaders {
		headers[header.Name] = header.Value
	}
	if noneRepeated := len(headers) == len(get.HTTPHeaders); noneRepeated && len(headers) > 0 {
		probe.Headers, get.HTTPHeaders = headers, nil
	}
}

// takeInitSteps turns the init containers into init steps if each is the main container with another
// command, as a migration is. sorsa then knows not to roll back over them. Any others stay as they are.
func (w *workload) takeInitSteps() {
	main := w.main
	unlikeMain := func(c corev1.Container) bool {
		twin := corev1.Container{
			Name: c.Name, Command: c.Command, Args: c.Args, Image: main.Image, ImagePullPolicy: main.ImagePullPolicy,
			Env: main.Env, EnvFrom: main.EnvFrom, VolumeMounts: main.VolumeMounts, SecurityContext: main.SecurityContext,
			TerminationMessagePath: main.TerminationMessagePath, TerminationMessagePolicy: main.TerminationMessagePolicy,
		}
		if !reflect.ValueOf(c.Resources).IsZero() {
			twin.Resources = main.Resources
		}
		return len(c.Command) == 0 || !reflect.DeepEqual(c, twin)
	}
	if slices.ContainsFunc(w.pod.Spec.InitContainers, unlikeMain) || !w.mainFitsShortFields() {
		return
	}
	for _, c := range take(&w.pod.Spec.InitContainers) {
		w.Service.Init = append(w.Service.Init, manifest.InitStep{Name: c.Name, Command: slices.Concat(c.Command, c.Args)})
	}
}

// mainFitsShortFields reports whether an init step would get all that the main container has.
// It gets none of what the pod patch adds to that container.
func (w *workload) mainFitsShortFields() bool {
	main := w.main
	security := main.SecurityContext.DeepCopy()
	takeContainerSecurity(&resource.Security{Restricted: w.canBeRestricted()}, security)
	return main.WorkingDir == "" && len(main.VolumeMounts) == 0 && isEmpty(security) &&
		!slices.ContainsFunc(main.Env, needsPatch) && !slices.ContainsFunc(main.EnvFrom, isOptional)
}
