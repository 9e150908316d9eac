package projection

import (
	"cmp"
	"time"

	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Recover rebuilds the service that a spec was made from, as far as it can: a spec
// carries no runtime, protocol or autoRollback. Projecting the result gives
// back any spec that was itself projected.
func Recover(spec *resource.Spec) manifest.Service {
	s := manifest.DefaultService()
	s.Image, s.Hosting = spec.Image, string(spec.Hosting)
	s.Env, s.Labels, s.Annotations = convert(spec.Env, recoverEnv), spec.Labels, spec.Annotations
	_ = manifest.SortEnv(s.Env) // variables that cite each other keep the order that they run in
	s.HTTP, s.Port = spec.Port != nil || len(spec.Ports) > 0, ptr.Deref(spec.Port, s.Port)
	s.GRPC, s.GRPCPort = spec.GRPCPort != nil, ptr.Deref(spec.GRPCPort, s.GRPCPort)
	s.ProcessPort, s.Callers = ptr.Deref(spec.ProcessPort, s.ProcessPort), spec.Callers
	s.Mounts = convert(spec.Mounts, func(m resource.Mount) manifest.Mount { return manifest.Mount(m) })
	recoverResources(&s.Resources, spec)
	switch provisioned := ptr.Deref(spec.ProvisionDatabase, s.Hosting != manifest.HostingContainer); {
	case provisioned && s.Hosting == manifest.HostingContainer:
		s.Database = manifest.DatabasePlatform
	case !provisioned && s.ProvisionDatabase():
		s.Database = manifest.DatabaseNone
	}

	s.ProvisionObjectStorage, s.ExposeObjectStorage = spec.ProvisionObjectStorage, spec.ExposeObjectStorage
	s.ObjectStorageOrigins, s.ObjectStorageVersionAgeDays = spec.ObjectStorageOrigins, spec.ObjectStorageVersionAgeDays
	s.ObjectStorageCredential = ptr.Deref(spec.ObjectStorageCredential, true)
	s.Buckets = convert(spec.Buckets, recoverBucket)

	s.Additions = *spec.Additions.DeepCopy()
	s.Init = convert(spec.Init, func(step resource.InitStep) manifest.InitStep { return manifest.InitStep(step) })
	if seconds := spec.ProgressDeadlineSeconds; seconds != 0 {
		s.Rollout.Deadline = resource.DurationOf(time.Duration(seconds) * time.Second)
	}
	if rollout := spec.Rollout; rollout != nil {
		s.Rollout.MaxUnavailable = ptr.Deref(rollout.MaxUnavailable, s.Rollout.MaxUnavailable)
		s.Rollout.MaxExtra = ptr.Deref(rollout.MaxExtra, s.Rollout.MaxExtra)
		s.Rollout.FailureThreshold = cmp.Or(rollout.FailureThreshold, s.Rollout.FailureThreshold)
	}
	s.FillDefaults()
	return s
}

func recoverEnv(v resource.EnvVar) manifest.EnvVar {
	if v.SecretName != "" {
		return manifest.EnvVar{Name: v.Name, SecretKeyRef: &manifest.SecretKeyRef{Name: v.SecretName, Key: v.SecretKey}}
	}
	return manifest.EnvVar{Name: v.Name, Value: ptr.Deref(v.Value, ""), Sealed: v.Sealed}
}

func recoverResources(r *manifest.Resources, spec *resource.Spec) {
	r.InstanceType, r.Compute = spec.InstanceType, ptr.Deref(spec.Resources, resource.Compute{})
	r.Autoscaling = manifest.Autoscaling{
		MinInstances:     cmp.Or(spec.Autoscaling.MinInstances, r.Autoscaling.MinInstances),
		MaxInstances:     cmp.Or(spec.Autoscaling.MaxInstances, r.Autoscaling.MaxInstances),
		TargetCPUPercent: cmp.Or(spec.Autoscaling.TargetCPUPercent, r.Autoscaling.TargetCPUPercent),
	}
	if spec.ProcessCPUMillis != 0 {
		r.Process = &manifest.Size{CPU: manifest.Millicores(spec.ProcessCPUMillis), Memory: manifest.Mebibytes(spec.ProcessMemoryMiB)}
	}
}

func recoverBucket(b resource.Bucket) manifest.Bucket {
	return manifest.Bucket{Name: b.Name, Exposure: b.Exposure, Origins: b.Origins, Supplied: (*manifest.SuppliedBucket)(b.Supplied)}
}
