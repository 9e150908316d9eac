package resolve

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// The rules here are about several fields at once, so they are applied after layering.

const (
	// Kubernetes allows an object 256 KiB of annotations, and the operator adds a few.
	maxAnnotationsSize = 250 << 10
	// The resource also holds a record of who set each field, within etcd's 1.5 MiB.
	maxServiceSize = 512 << 10
)

// require reports a problem unless the rule holds. fields lists the paths that the rule
// is about, with spaces between them. The problem is placed at the first that a file sets,
// and names the other files. It is dropped if one of the values could not be read.
func (d *draft) require(holds bool, fields, format string, args ...any) {
	if holds {
		return
	}
	if problem, ok := d.place(strings.Fields(fields), fmt.Sprintf(format, args...)); ok {
		d.problems = append(d.problems, problem)
	}
}

// advise is require for a warning.
func (d *draft) advise(holds bool, fields, format string, args ...any) {
	if holds {
		return
	}
	if warning, ok := d.place(strings.Fields(fields), fmt.Sprintf(format, args...)); ok {
		d.warnings = append(d.warnings, warning)
	}
}

func (d *draft) place(paths []string, message string) (problem manifest.Problem, ok bool) {
	var places []*contender
	for _, path := range paths {
		if d.isUnread(path) {
			return problem, false
		}
		if winner := d.winner(path); winner != nil {
			places = append(places, winner)
		}
	}
	if len(places) == 0 {
		return problemAt(d.descriptor.file, d.descriptor.at, "%s", message), true
	}
	for _, other := range places[1:] {
		if other.from != places[0].from {
			message += fmt.Sprintf(" (%s is set at %s:%d)", other.path(), other.from.file, other.at.Line)
		}
	}
	if places[0].from != &d.descriptor.fragment {
		message = "for " + d.key.String() + ", " + message
	}
	return problemAt(places[0].from.file, places[0].at, "%s", message), true
}

// winner returns the first setting in force at or below a path, or nil.
func (d *draft) winner(path string) *contender {
	for _, stack := range d.stacks {
		// Comparing the slot's path first spares making the whole path of most settings.
		slot := stack[0].slot.path
		if stack[0].value != nil && (isWithin(slot, path) || isWithin(path, slot) && isWithin(stack[0].path(), path)) {
			return &stack[0]
		}
	}
	return nil
}

func (d *draft) isSet(path string) bool { return d.winner(path) != nil }

func isWithin(path, outer string) bool {
	rest, ok := strings.CutPrefix(path, outer)
	return ok && (outer == "" || rest == "" || rest[0] == '.' || rest[0] == '[')
}

func (d *draft) isUnread(path string) bool {
	return slices.ContainsFunc(d.fragments, func(f *fragment) bool {
		return slices.ContainsFunc(f.unread, func(unread string) bool { return isWithin(path, unread) || isWithin(unread, path) })
	})
}

func (d *draft) check() {
	s := &d.service
	d.require(s.Image != "", "image", "the service has no image: set service.image")
	d.checkHosting(s)
	d.checkWeb(s)
	d.checkVariables(s)
	d.checkGRPC(s)
	d.checkStorage(s)
	d.checkResources(s)
	d.checkAdditions(s)
	d.checkContainer(s)
	d.checkProbes(s)
	d.checkCompute(s)
	d.checkSecurity(s)
	d.checkFiles(s)
	d.checkCollisions(s)
	d.checkSizes(s)
	d.checkPod()
}

func (d *draft) checkSizes(s *manifest.Service) {
	size := 0
	for key, value := range s.Annotations {
		size += len(key) + len(value)
	}
	d.require(size <= maxAnnotationsSize, "annotations", "the annotations come to %d bytes: keep them under %d KiB", size, maxAnnotationsSize>>10)
	size = len(s.AppendJSON(make([]byte, 0, 512)))
	d.require(size <= maxServiceSize, "files", "the service comes to %d bytes, too many to store in Kubernetes: keep it under %d KiB", size, maxServiceSize>>10)
}

func (d *draft) checkHosting(s *manifest.Service) {
	speaks := s.Hosting == manifest.HostingProcess || s.Hosting == manifest.HostingWasm
	d.require(!speaks || s.Protocol != "", "hosting protocol", "%s hosting needs the protocol that the image speaks: set protocol, such as %q", s.Hosting, defaultPlatform.Protocol)
	d.require(speaks || s.Protocol == "", "protocol hosting", "protocol is only for process and wasm hosting, and this is %s: remove it, or set hosting", s.Hosting)
	alwaysHTTP := s.Hosting == manifest.HostingWasm || s.Hosting == manifest.HostingWeb
	d.require(s.HTTP || !alwaysHTTP, "http hosting", "%s hosting always serves HTTP: remove http: false", s.Hosting)
}

func (d *draft) checkWeb(s *manifest.Service) {
	if s.Hosting != manifest.HostingWeb {
		const message = "%s is only for web hosting: remove it, or set hosting: web"
		d.require(len(s.Mounts) == 0, "mounts hosting", message, "mounts")
		d.require(len(s.Callers) == 0, "callers hosting", message, "callers")
		d.require(s.ProcessPort == manifest.DefaultService().ProcessPort, "processPort hosting", message, "processPort")
		return
	}
	d.require(s.Database != manifest.DatabasePlatform, "database hosting", "a web service has no database: remove database")
	d.require(s.Runtime == "", "runtime hosting", "a web service has no ankka runtime: remove runtime")
	d.require(s.Port != 7627 && s.Port != 7630, "port hosting", "the platform's proxy uses port %d: choose another", s.Port)
	d.require(s.ProcessPort != s.Port, "processPort port hosting", "port and processPort are both %d, and the proxy listens on the first: change one", s.Port)
	d.require(!slices.Contains([]int{7626, 7627, 7628, 7630, 17355}, s.ProcessPort), "processPort hosting", "the platform uses port %d: choose another processPort", s.ProcessPort)
	for _, mount := range s.Mounts {
		d.require(mount.Service != d.key.Name, "mounts", "the service mounts itself at %s: name another service", shorten(mount.Path))
	}
}

func (d *draft) checkVariables(s *manifest.Service) {
	for _, v := range s.Env {
		database := strings.HasPrefix(v.Name, manifest.DatabasePrefix)
		switch {
		case len(d.problems) > maxProblems:
			return
		case s.Hosting == manifest.HostingWeb && (database || v.Name == "PORT" || v.Name == "ANKKA_SERVICES_URL"):
			d.require(false, "env."+v.Name+" hosting", "a web service cannot set %s: remove the variable", v.Name)
		case database && s.Database != "":
			d.require(false, "env."+v.Name+" database", "%s supplies a database, and database is %s: remove one of them", v.Name, s.Database)
		case s.ProvisionObjectStorage && strings.HasPrefix(v.Name, manifest.ObjectStorePrefix):
			d.require(false, "env."+v.Name+" provisionObjectStorage", "%s supplies an object store, and provisionObjectStorage asks for one: remove one of them", v.Name)
		}
	}
}

func (d *draft) checkGRPC(s *manifest.Service) {
	if !s.GRPC {
		return
	}
	d.require(s.Hosting == manifest.HostingEmbedded, "grpc hosting", "grpc is only for embedded hosting, and this is %s: remove it", s.Hosting)
	d.require(len(d.key.Name) <= 52, "grpc", "a service that serves gRPC has a name of at most 52 characters: shorten it")
	d.require(s.GRPCPort != s.Port, "grpcPort port grpc", "port and grpcPort are both %d: change one", s.Port)
	if s.Runtime != "" {
		v := parseVersion(s.Runtime)
		d.require(v.major > 0 || v.minor >= 10, "runtime grpc", "runtime %s has no gRPC: build with 0.10.0 or later", s.Runtime)
	}
}

func (d *draft) checkStorage(s *manifest.Service) {
	if s.ProvisionObjectStorage {
		return
	}
	const message = "%s is about the service's bucket, and it has none: remove it, or set provisionObjectStorage: true"
	d.require(!s.ExposeObjectStorage, "exposeObjectStorage provisionObjectStorage", message, "exposeObjectStorage")
	d.require(len(s.ObjectStorageOrigins) == 0, "objectStorageOrigins provisionObjectStorage", message, "objectStorageOrigins")
	d.require(s.ObjectStorageCredential, "objectStorageCredential provisionObjectStorage", message, "objectStorageCredential")
	d.require(s.ObjectStorageVersionAgeDays == 0, "objectStorageVersionAgeDays provisionObjectStorage", message, "objectStorageVersionAgeDays")
}

func (d *draft) checkResources(s *manifest.Service) {
	count := s.Resources.Autoscaling
	d.require(count.MinInstances <= count.MaxInstances, "resources.autoscaling.minInstances resources.autoscaling.maxInstances",
		"minInstances is %d, above maxInstances, which is %d: raise maxInstances", count.MinInstances, count.MaxInstances)
	if size := s.Resources.Process; size != nil {
		d.require(size.CPU != 0 && size.Memory != 0, "resources.process", "resources.process needs both cpu and memory: add the other")
	}
}

func (d *draft) checkAdditions(s *manifest.Service) {
	d.require(len(s.Command) == 0 || s.Command[0] != "", "command", "command has no program: write [program, argument]")
	d.require(s.Rollout.MaxUnavailable > 0 || s.Rollout.MaxExtra > 0, "rollout.maxExtra rollout.maxUnavailable", "with maxExtra and maxUnavailable both 0, no instance can be replaced: raise one")
	d.require(s.RolloutDeadline() > 0, "rollout.deadline", "a deadline of 0s fails every rollout: raise it")
	scaling := s.Scaling
	if scaling == nil {
		return
	}
	d.require(scaling.CPUPercent+scaling.MemoryPercent+len(scaling.Metrics)+len(scaling.Queues)+len(scaling.Schedules) > 0,
		"scaling", "scaling has nothing to follow: set cpuPercent, memoryPercent, metrics, queues or schedules")
	const message = "Kubernetes stabilizes for at most 1h: shorten it"
	d.require(scaling.Stabilization.Up.Length() <= time.Hour, "scaling.stabilization.up", message)
	d.require(scaling.Stabilization.Down.Length() <= time.Hour, "scaling.stabilization.down", message)
}

func (d *draft) checkExposure() {
	file, at := d.entry.file, d.entry.exposedAt
	isRouted := func(port resource.Port) bool {
		return port.Protocol == resource.ProtocolHTTP || port.Protocol == resource.ProtocolGRPC
	}
	switch s := &d.service; {
	case s.UsesPort() || slices.ContainsFunc(s.Ports, isRouted) || d.isUnread("http") || d.isUnread("ports"):
	case s.Scheduled():
		d.fail(file, at, "%s runs on a schedule and takes no requests, so it cannot be exposed: remove exposed", d.key)
	case len(s.Ports) > 0:
		d.fail(file, at, "%s has no http or grpc port, so it cannot be exposed: remove exposed, or add such a port", d.key)
	default:
		d.fail(file, at, "%s serves no HTTP, so it cannot be exposed: remove exposed, or http: false", d.key)
	}
	if label := manifest.HostLabel(d.key); len(label) > 63 {
		d.fail(file, at, "the hostname of %s would start with %d characters, and DNS allows 63: shorten the name of the service or its project", d.key, len(label))
	}
}
