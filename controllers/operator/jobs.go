package operator

import (
	"context"
	"errors"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/render"
	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/report"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
)

// runOnce holds the wanted version back until its steps that run once have succeeded.
func (p *pass) runOnce(ctx context.Context) error {
	if !p.found.OncePending(p.service) {
		return nil
	}
	waiting := func(message string) error {
		return &report.Obstacle{Reason: report.ReasonWaitingForOnce, Message: message}
	}
	if p.service.Spec.Paused {
		return waiting("the steps that run once wait for the service to resume")
	}
	want := p.service.OnceJob()
	// Two migrations must never overlap, and one that is at work must not be broken off.
	for i := range p.found.Jobs {
		other := &p.found.Jobs[i]
		if render.OnceVersion(other) == "" || other.Name == want.Name || report.Finished(other) {
			continue
		}
		if !p.found.Busy(other) {
			if err := p.discard(ctx, other.DeepCopy()); err != nil {
				return err
			}
		}
		return waiting("waiting for an earlier version's Job " + other.Name + " to end, or to be deleted")
	}
	if err := p.keepOnceJob(ctx, want); err != nil {
		return err
	}
	return waiting("waiting for Job " + want.Name)
}

// keepOnceJob makes the Job, and never changes it. A new generation, as from a restart, replaces
// one that has failed.
func (p *pass) keepOnceJob(ctx context.Context, want *batchv1.Job) error {
	live, err := p.findOwn(ctx, want)
	if err != nil {
		return err
	}
	if live == nil {
		return p.create(ctx, want)
	}
	if job := live.(*batchv1.Job); report.Finished(job) && !report.Succeeded(job) && !p.service.OfThisGeneration(job) {
		// The old failure must not be reported for this generation.
		p.found.Jobs = slices.DeleteFunc(p.found.Jobs, func(other batchv1.Job) bool { return other.UID == job.UID })
		return p.discard(ctx, job)
	}
	return nil
}

// collectOnceJobs deletes the finished Jobs of other versions. One that succeeded stays until
// the status remembers that.
func (p *pass) collectOnceJobs(ctx context.Context) (err error) {
	for i := range p.found.Jobs {
		job := &p.found.Jobs[i]
		version := render.OnceVersion(job)
		if version == "" || version == p.found.OnceVersion {
			continue
		}
		failed := report.Finished(job) && !report.Succeeded(job)
		blocked := !report.Finished(job) && p.found.Blocked(job) != ""
		if failed || blocked || slices.Contains(p.service.Status.RanOnce, version) {
			err = errors.Join(err, p.discard(ctx, job.DeepCopy()))
		}
	}
	return err
}

// keepSchedule writes the CronJob, and only then deletes the Deployment that it replaces.
func (p *pass) keepSchedule(ctx context.Context) error {
	if err := writeOver(ctx, p, &p.found.CronJob, p.service.CronJob()); err != nil {
		return err
	}
	if d := p.found.Deployment; d != nil {
		if err := p.discard(ctx, d); err != nil {
			return err
		}
		p.found.Deployment = nil
	}
	return p.dropBlockedRuns(ctx)
}

// dropBlockedRuns deletes an older version's run that cannot start. Runs never overlap, so it
// would keep the version that corrects it from ever running.
func (p *pass) dropBlockedRuns(ctx context.Context) (err error) {
	for _, run := range p.found.Runs() {
		if podtemplate.ID(&run.Spec.Template) != p.found.Template && !report.Finished(run) && p.found.Blocked(run) != "" {
			err = errors.Join(err, p.delete(ctx, run.DeepCopy()))
		}
	}
	return err
}

// retireSchedule removes the CronJob of a service that now has a Deployment. It stays until
// the instances are ready, and then until its last run ends, since its runs are deleted with it.
func (p *pass) retireSchedule(ctx context.Context) error {
	if p.found.CronJob == nil {
		return nil
	}
	up := p.found.Up()
	if err := p.suspendSchedule(ctx, up); err != nil || !up {
		return err
	}
	if slices.ContainsFunc(p.found.Runs(), func(run *batchv1.Job) bool { return !report.Finished(run) }) {
		return p.dropBlockedRuns(ctx)
	}
	return p.discard(ctx, p.found.CronJob)
}

func (p *pass) suspendSchedule(ctx context.Context, suspend bool) error {
	if p.found.CronJob == nil || ptr.Deref(p.found.CronJob.Spec.Suspend, false) == suspend {
		return nil
	}
	next := p.found.CronJob.DeepCopy()
	next.Spec.Suspend = &suspend
	return writeOver(ctx, p, &p.found.CronJob, next)
}
