package resolve

import (
	"cmp"
	"iter"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// The rules here are about the fields that shape a pod. Like those in check.go, they are applied after layering.

// probes yields the probes that the service has, by field.
func probes(s *manifest.Service) iter.Seq2[string, *resource.Probe] {
	return func(yield func(string, *resource.Probe) bool) {
		names := [...]string{"readiness", "liveness", "startup"}
		for i, probe := range [...]*resource.Probe{s.Readiness, s.Liveness, s.Startup} {
			if probe != nil && !yield(names[i], probe) {
				return
			}
		}
	}
}

// completeWorkload fills in the defaults that depend on other fields, and clears the
// values that only spell out a default, so that they move no digest.
func (d *draft) completeWorkload(s *manifest.Service) {
	isContainer := s.Hosting == manifest.HostingContainer
	if isContainer && !d.isSet("resources.instanceType") {
		s.Resources.InstanceType = ""
	}
	if isContainer {
		clearIf(&s.Database, manifest.DatabaseNone)
	} else if s.ProvisionDatabase() {
		clearIf(&s.Database, manifest.DatabasePlatform)
	}
	clearIf(&s.StopTimeout, "30s")
	for name, probe := range probes(s) {
		if probe.Port == 0 && len(probe.Command) == 0 {
			probe.Port = defaultProbePort(s, probe)
		}
		clearIf(&probe.InitialDelay, "0s")
		clearIf(&probe.Timeout, "1s")
		clearIf(&probe.FailureThreshold, 3)
		clearIf(&probe.SuccessThreshold, 1)
		if name == "readiness" && !isContainer {
			clearIf(&probe.Period, "5s")
		} else {
			clearIf(&probe.Period, "10s")
		}
	}
	if s.Schedule != nil {
		clearIf(&s.Schedule.Timeout, "0s")
	}
	if !s.Uses("security") {
		s.Security = nil
	}
}

func clearIf[T comparable](value *T, usual T) {
	if *value == usual {
		*value = *new(T)
	}
}

// defaultProbePort returns the port that the image serves on, or 0 if there is none.
// Of several, it prefers the first that speaks the probe's protocol.
func defaultProbePort(s *manifest.Service, probe *resource.Probe) int {
	first, fitting := 0, 0
	for _, port := range slices.Backward(s.Ports) {
		if port.Protocol != resource.ProtocolUDP {
			first = port.Target()
		}
		if probe.GRPC && port.Protocol == resource.ProtocolGRPC || probe.Path != "" && port.Protocol == resource.ProtocolHTTP {
			fitting = port.Target()
		}
	}
	switch {
	case probe.GRPC && s.GRPC:
		return s.GRPCPort
	case s.Hosting == manifest.HostingWeb:
		return s.ProcessPort
	case s.UsesPort():
		return s.Port
	}
	return cmp.Or(fitting, first)
}

func (d *draft) checkContainer(s *manifest.Service) {
	if len(s.Ports) > 0 { // an empty list only takes back a lower layer's
		d.requireApart("port", "ports")
	}
	d.requireApart("resources.instanceType", "resources.requests", "resources.limits")
	if s.Hosting != manifest.HostingContainer {
		const message = "%s is only for container hosting: remove it, or set hosting: container"
		d.require(len(s.Ports) == 0, "ports hosting", message, "ports")
		d.require(!s.Scheduled(), "schedule hosting", message, "schedule")
		for _, f := range d.fragments {
			d.problems = append(d.problems, f.ankkaProblems...)
		}
		return
	}
	d.require(s.Runtime == "", "runtime hosting", "a container service has no ankka runtime: remove runtime")
	if s.Scheduled() {
		d.require(s.Schedule.Cron != "", "schedule", "the schedule does not say when to run: set schedule.cron, such as \"0 3 * * *\"")
		d.require(len(s.Ports) == 0, "ports schedule", "a scheduled service takes no requests: remove ports, or schedule")
		d.require(s.Scaling == nil, "scaling schedule", "a scheduled service runs one pod at a time: remove scaling, or schedule")
	}
}

// requireApart refuses a field beside one that takes its place. If they come from
// different layers, the first is only displaced, and gets a warning.
func (d *draft) requireApart(field string, replacements ...string) {
	for _, replacement := range replacements {
		if a, b := d.winner(field), d.winner(replacement); a != nil && b != nil {
			d.require(a.from != b.from, field, "%s takes the place of %s: keep one", replacement, field)
		}
	}
}

func (d *draft) checkProbes(s *manifest.Service) {
	for name, p := range probes(s) {
		isGet, isExec := p.Path != "", len(p.Command) > 0
		fields := strings.ReplaceAll("@.command @.grpc @.path", "@", name)
		d.require(countTrue(isGet, isExec, p.GRPC) < 2, fields, "%s takes one of path, grpc and command: keep one", name)
		d.require(isExec || p.Port != 0, name+" http", "the service has no HTTP port for %s to probe: set %[1]s.port", name)
		d.require(!isExec || p.Command[0] != "", name+".command", "%s.command has no program: write [program, argument]", name)
		d.require(isGet || len(p.Headers) == 0 && !p.HTTPS, name+".headers "+name+".https", "headers and https are about a GET: set %s.path, or remove them", name)
		d.require(p.GRPC || p.GRPCService == "", name+".grpcService", "grpcService is about a gRPC probe: set %s.grpc: true, or remove it", name)
		d.require(p.Period != "0s", name+".period", "%s.period cannot be 0s: write 1s or more", name)
		d.require(p.Timeout != "0s", name+".timeout", "%s.timeout cannot be 0s: write 1s or more", name)
		d.require(name == "readiness" || p.SuccessThreshold == 0, name+".successThreshold", "Kubernetes takes only 1 for %s.successThreshold: remove it", name)
	}
}

func countTrue(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

func (d *draft) checkCompute(s *manifest.Service) {
	if !s.HasCompute() {
		return
	}
	list := func(amounts map[string]resource.Quantity) corev1.ResourceList {
		parsed := corev1.ResourceList{}
		for name, amount := range amounts {
			parsed[corev1.ResourceName(name)], _ = amount.Parse() // the reader has checked it
		}
		return parsed
	}
	for name, complaint := range judgeResources(corev1.ResourceRequirements{Requests: list(s.Resources.Requests), Limits: list(s.Resources.Limits)}) {
		d.require(false, "resources.requests."+name+" resources.limits."+name, "%s %s", name, complaint)
	}
}

func (d *draft) checkSecurity(s *manifest.Service) {
	if s.Security == nil || !s.Security.Restricted {
		return
	}
	d.require(s.Security.User == nil || *s.Security.User != 0, "security.user security.restricted", "a restricted pod cannot run as root: choose a user other than 0")
	for _, name := range s.Security.Capabilities {
		d.require(name == "NET_BIND_SERVICE", "security.capabilities security.restricted", "a restricted pod may add only NET_BIND_SERVICE: remove %s, or restricted", name)
	}
}

// checkFiles refuses a mount inside another that is a file or is read-only, with which no container could start.
func (d *draft) checkFiles(s *manifest.Service) {
	for inner := range s.Files {
		for outer := path.Dir(inner); outer != "/"; outer = path.Dir(outer) {
			around, mounted := s.Files[outer]
			if !mounted {
				continue
			}
			message := shorten(inner) + " is inside " + shorten(outer) + ", and only a scratch folder can hold another mount: move one of them"
			if problem, ok := d.place([]string{"files." + inner, "files." + outer}, message); ok && !around.Scratch {
				d.problems = append(d.problems, problem)
			}
			break
		}
	}
}

// ownLabels returns the labels that the operator gives the service's pods.
func (d *draft) ownLabels() map[string]string {
	labels := podtemplate.Service{Name: d.key.Name, Spec: &resource.Spec{ProjectID: d.key.Project}}.Selector()
	labels[resource.Group+"/formation"] = "bootstrap"
	return labels
}

// isPlatformKey reports whether the operator or Kubernetes gives a label or an annotation a value of its own.
func isPlatformKey(key string) bool {
	return strings.HasPrefix(key, "sorsa/") || slices.Contains([]string{
		resource.Group + "/generation", resource.Group + "/restarts",
		"pod-template-hash", "deployment.kubernetes.io/revision", corev1.MirrorPodAnnotationKey,
	}, key)
}

// checkCollisions refuses what the operator would overwrite, or what ankka's runtime uses.
func (d *draft) checkCollisions(s *manifest.Service) {
	for key, value := range s.Labels {
		if !strings.Contains(key, "/") && !isPlatformKey(key) {
			continue // each of ours has a prefix
		}
		ours, isOurs := d.ownLabels()[key]
		d.require(!isOurs || value == ours, "labels."+key, "sorsa sets the label %s to %s, and finds the service's pods by it: remove it", key, ours)
		d.require(!isPlatformKey(key), "labels."+key, "the platform sets the label %s, or keeps its prefix: remove or rename it", key)
	}
	for key := range s.Annotations {
		d.require(!isPlatformKey(key), "annotations."+key, "the platform sets the annotation %s, or keeps its prefix: remove or rename it", key)
	}
	const message = "ankka's runtime uses port %d: choose another, or for a plain image set hosting: container"
	taken := runtimePorts[s.Hosting]
	d.require(!s.HTTP || !slices.Contains(taken, s.Port), "port hosting", message, s.Port)
	d.require(!s.GRPC || !slices.Contains(taken, s.GRPCPort), "grpcPort hosting", message, s.GRPCPort)
}

var runtimePorts = map[string][]int{
	manifest.HostingEmbedded: {7626, 17355},
	manifest.HostingWasm:     {7626, 17355},
	manifest.HostingProcess:  {7626, 17355, 9010, 9011},
}
