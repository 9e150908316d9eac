package projection

import (
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// SpecOf returns the part of a spec that follows from a service's content.
func SpecOf(key manifest.Key, s *manifest.Service) resource.Spec {
	scale := s.Resources.Autoscaling
	spec := resource.Spec{
		ProjectID: key.Project, ServiceName: key.Name,
		Image: s.Image, Hosting: resource.Hosting(s.Hosting),
		Env: convert(s.Env, envOf), Labels: s.Labels, Annotations: s.Annotations,
		ProcessCPUMillis: s.ProcessCPUMillis(), ProcessMemoryMiB: s.ProcessMemoryMiB(),
		Autoscaling:             resource.Autoscaling(scale),
		ProgressDeadlineSeconds: s.Rollout.Deadline.Seconds(),

		Port:        onlyIf(s.UsesPort(), s.Port),
		GRPCPort:    onlyIf(s.GRPC, s.GRPCPort),
		ProcessPort: onlyIf(s.Hosting == manifest.HostingWeb, s.ProcessPort),
		Mounts:      convert(s.Mounts, func(m manifest.Mount) resource.Mount { return resource.Mount(m) }),
		Callers:     s.Callers,

		ProvisionDatabase: new(s.ProvisionDatabase()), Database: databaseOf(s),
		ProvisionBroker: onlyIf(!s.ProvisionBroker(), false),

		ProvisionObjectStorage: s.ProvisionObjectStorage, ExposeObjectStorage: s.ExposeObjectStorage,
		ObjectStorageOrigins: s.ObjectStorageOrigins, ObjectStorageVersionAgeDays: s.ObjectStorageVersionAgeDays,
		ObjectStorageCredential: onlyIf(!s.ObjectStorageCredential, false),
		Buckets:                 convert(s.Buckets, bucketOf),

		Additions: *s.DeepCopy(),
		Init:      convert(s.Init, func(step manifest.InitStep) resource.InitStep { return resource.InitStep(step) }),
	}
	if s.UsesInstanceType() {
		spec.InstanceType, spec.CPUMillis, spec.MemoryMiB = s.Resources.InstanceType, s.CPUMillis(), s.MemoryMiB()
	}
	if s.HasCompute() {
		spec.Resources = new(s.Resources.Compute)
	}
	if s.UsesRollout() {
		spec.Rollout = &resource.Rollout{
			MaxUnavailable: new(s.Rollout.MaxUnavailable), MaxExtra: new(s.Rollout.MaxExtra), FailureThreshold: s.Rollout.FailureThreshold,
		}
	}
	return spec
}

func envOf(v manifest.EnvVar) resource.EnvVar {
	if v.SecretKeyRef != nil {
		return resource.EnvVar{Name: v.Name, SecretName: v.SecretKeyRef.Name, SecretKey: v.SecretKeyRef.Key}
	}
	if v.Sealed != "" {
		return resource.EnvVar{Name: v.Name, Sealed: v.Sealed}
	}
	return resource.EnvVar{Name: v.Name, Value: new(v.Value)}
}

func databaseOf(s *manifest.Service) resource.DatabaseSource {
	switch {
	case s.ProvisionDatabase():
		return resource.DatabasePlatform
	case s.SuppliesDatabase():
		return resource.DatabaseSupplied
	default:
		return resource.DatabaseNone
	}
}

func bucketOf(b manifest.Bucket) resource.Bucket {
	if b.Supplied != nil {
		return resource.Bucket{Name: b.Name, Supplied: new(resource.SuppliedBucket(*b.Supplied))}
	}
	return resource.Bucket{Name: b.Name, Exposure: b.Exposure, Origins: b.Origins}
}

func onlyIf[T any](wanted bool, value T) *T {
	if !wanted {
		return nil
	}
	return &value
}

// convert maps a list, and gives nil for an empty one.
func convert[From, To any](list []From, each func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	out := make([]To, len(list))
	for i, item := range list {
		out[i] = each(item)
	}
	return out
}
