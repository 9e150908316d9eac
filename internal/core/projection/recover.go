package projection

import (
	"cmp"
	"time"

	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Recover rebuilds the service that a spec was made from, as far as a spec tells:
// it carries no runtime, protocol or autoRollback. Projecting the result gives
// back any spec that was itself projected.
func Recover(spec *resource.Spec) manifest.Service {
	s := manifest.DefaultService()
	s.Image, s.ImagePullSecret, s.Hosting = spec.Image, spec.ImagePullSecret, cmp.Or(string(spec.Hosting), s.Hosting)
	s.Env, s.Labels, s.Annotations = convert(spec.Env, recoverEnv), spec.Labels, spec.Annotations
	_ = manifest.SortEnv(s.Env) // variables that cite each other keep the order that they run in
	s.HTTP, s.Port = spec.Port != nil, ptr.Deref(spec.Port, s.Port)
	s.GRPC, s.GRPCPort = spec.GRPCPort != nil, ptr.Deref(spec.GRPCPort, s.GRPCPort)
	s.ProcessPort, s.Callers = ptr.Deref(spec.ProcessPort, s.ProcessPort), spec.Callers
	s.Mounts = convert(spec.Mounts, func(m resource.Mount) manifest.Mount { return manifest.Mount(m) })
	recoverResources(&s.Resources, spec)
	if !ptr.Deref(spec.ProvisionDatabase, true) && s.ProvisionDatabase() {
		s.Database = manifest.DatabaseNone
	}

	s.ProvisionObjectStorage, s.ExposeObjectStorage = spec.ProvisionObjectStorage, spec.ExposeObjectStorage
	s.ObjectStorageOrigins, s.ObjectStorageVersionAgeDays = spec.ObjectStorageOrigins, spec.ObjectStorageVersionAgeDays
	s.ObjectStorageCredential = ptr.Deref(spec.ObjectStorageCredential, true)
	s.Buckets = convert(spec.Buckets, recoverBucket)

	s.Readiness = (*manifest.Readiness)(spec.Readiness)
	s.Init = convert(spec.Init, func(step resource.InitStep) manifest.InitStep {
		return manifest.InitStep{Name: step.Name, Command: step.Command, Timeout: duration(step.Timeout, 0), Retries: step.Retries}
	})
	s.Rollout.Deadline = cmp.Or(manifest.Duration(time.Duration(spec.ProgressDeadlineSeconds)*time.Second), s.Rollout.Deadline)
	if rollout := spec.Rollout; rollout != nil {
		s.Rollout.MaxUnavailable = ptr.Deref(rollout.MaxUnavailable, s.Rollout.MaxUnavailable)
		s.Rollout.MaxExtra = ptr.Deref(rollout.MaxExtra, s.Rollout.MaxExtra)
		s.Rollout.FailureThreshold = cmp.Or(rollout.FailureThreshold, s.Rollout.FailureThreshold)
	}
	if spec.Scaling != nil {
		s.Scaling = recoverScaling(spec.Scaling)
	}
	return s
}

func recoverEnv(v resource.EnvVar) manifest.EnvVar {
	if v.SecretName != "" {
		return manifest.EnvVar{Name: v.Name, SecretKeyRef: &manifest.SecretKeyRef{Name: v.SecretName, Key: v.SecretKey}}
	}
	return manifest.EnvVar{Name: v.Name, Value: ptr.Deref(v.Value, "")}
}

func recoverResources(r *manifest.Resources, spec *resource.Spec) {
	r.InstanceType = cmp.Or(spec.InstanceType, r.InstanceType)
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
	bucket := defaults[manifest.Bucket]()
	bucket.Name, bucket.Exposure, bucket.Origins = b.Name, cmp.Or(b.Exposure, bucket.Exposure), b.Origins
	bucket.Supplied = (*manifest.SuppliedBucket)(b.Supplied)
	return bucket
}

func recoverScaling(s *resource.Scaling) *manifest.Scaling {
	stabilization, given := defaults[manifest.Stabilization](), ptr.Deref(s.Stabilization, resource.Stabilization{})
	return &manifest.Scaling{
		CPUPercent: s.CPUPercent, MemoryPercent: s.MemoryPercent,
		Metrics: convert(s.Metrics, func(m resource.Metric) manifest.Metric { return manifest.Metric(m) }),
		Queues:  convert(s.Queues, func(q resource.Queue) manifest.Queue { return manifest.Queue(q) }),
		Schedules: convert(s.Schedules, func(w resource.Schedule) manifest.Schedule {
			usual := defaults[manifest.Schedule]()
			w.Days, w.Timezone = cmp.Or(w.Days, usual.Days), cmp.Or(w.Timezone, usual.Timezone)
			return manifest.Schedule(w)
		}),
		Stabilization: manifest.Stabilization{Up: duration(given.Up, stabilization.Up), Down: duration(given.Down, stabilization.Down)},
	}
}

func defaults[T any]() T { return shape.For[T]().New().Interface().(T) }

func duration(text resource.Duration, otherwise manifest.Duration) manifest.Duration {
	parsed, err := time.ParseDuration(string(text))
	if err != nil {
		return otherwise
	}
	return manifest.Duration(parsed)
}
