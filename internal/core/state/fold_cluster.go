package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

func (e Observed) fold(f *fold) {
	if service := f.state.Service(e.Key); !service.Deployed() || service.Generation != e.Generation {
		return
	}
	f.edit(e.Key, func(service *Service) {
		if e.Report == nil {
			withdrawReport(service)
			return
		}
		if e.Report.Lifecycle != Failed {
			service.FailedSince = time.Time{}
		} else if service.FailedSince.IsZero() {
			service.FailedSince = f.stamp.Time
		}
		service.Report, service.ReportedOn, service.ReportedAt, service.Current = e.Report, e.Generation, f.stamp.Time, true
		f.takeReport(service, e.Report)
		if e.Report.WrongHostname {
			f.obstructAll(service, func(a Awaited) bool { return released(a) && a.Goal.Routed }, "route "+e.Report.Route)
		}
	})
}

// takeReport draws the conclusions from a report on the current revision. Ready counts only once the generation has baked.
func (f *fold) takeReport(service *Service, report *Report) {
	if report.Lifecycle != Ready || !service.Baking() {
		service.trackHealth(report.Lifecycle)
	}
	if report.Lifecycle == Ready && !service.Baking() {
		f.setOutcome(service, OutcomeReady, "")
	}
	f.succeed(service, report)
}

// succeed finishes the results whose goal a report meets.
func (f *fold) succeed(service *Service, report *Report) {
	// A stopped service runs nothing, so its report proves no change but the stop itself.
	unproven := func(kind Kind) bool { return kind != KindPaused && kind != KindSuspended }
	f.finish(service, func(a Awaited) bool {
		return service.meets(a, report) && a.Goal.Stopped && slices.ContainsFunc(a.Kinds, unproven)
	}, Succeeded, storedNotRun)
	detail := service.caveat()
	if service.Rollback != nil {
		detail = "still rolled back"
	} else if service.Asked.Service.Scheduled() && report.Lifecycle == Ready {
		detail = scheduledNotRun
	}
	f.finish(service, func(a Awaited) bool { return service.meets(a, report) }, Succeeded, detail)
}

func (e Removed) fold(f *fold) {
	if f.state.Service(e.Key).Presence != Deleted {
		return
	}
	f.edit(e.Key, func(service *Service) {
		service.Gone, service.Report, service.Override, service.HandsOffImage = true, nil, "", ""
		service.resetLastReady(nil) // if it comes back, that is a first deployment
		f.finish(service, every, Succeeded, "")
	})
}

// failure says why a generation fails: for the reason that its bake gives, or else because it is
// reported Failed. It is "" if neither is so, or the generation is not the current one.
func (s *Service) failure(generation int64, ofBake string) string {
	switch {
	case !s.InGit() || s.Generation != generation:
		return ""
	case ofBake == "" && s.Current && s.Report.Lifecycle == Failed:
		return cmp.Or(s.Report.Detail, string(Failed))
	default:
		return ofBake
	}
}

func (e FailureConfirmed) fold(f *fold) {
	reason := f.state.Service(e.Key).failure(e.Generation, e.Reason)
	if reason == "" {
		return
	}
	f.edit(e.Key, func(service *Service) {
		if e.Risk != "" {
			reason += "; the last Ready version is not safe to return to: " + e.Risk
		}
		f.setOutcome(service, OutcomeFailed, reason)
		for i, awaited := range service.Awaited {
			if released(awaited) {
				f.setBack(&service.Awaited[i], reason)
			}
		}
	})
}

func (e DeadlineExpired) fold(f *fold) {
	i := slices.IndexFunc(f.state.Service(e.Key).Awaited, func(a Awaited) bool { return a.Commit == e.Commit })
	if i < 0 {
		return
	}
	f.edit(e.Key, func(service *Service) {
		status := service.Status(Circumstances{ClusterProblem: f.state.ClusterProblem})
		awaited := &service.Awaited[i]
		reason := fmt.Sprintf("timed out after %s: %s", awaited.Timeout, cmp.Or(e.Obstacle, status.Detail, string(status.Lifecycle)))
		if e.Obstacle != "" {
			f.obstruct(awaited, reason)
		} else {
			f.setBack(awaited, reason)
		}
	})
}

func (e RolledBack) fold(f *fold) {
	failed := f.state.Service(e.Key)
	to := failed.LastReady
	if e.Earlier {
		to = failed.EarlierReady
	}
	reason := failed.failure(e.Generation, e.Reason)
	if reason == "" || to == nil {
		return
	}
	f.edit(e.Key, func(service *Service) { f.returnTo(service, &Rollback{To: to, Reason: reason}) })
}

// returnTo replaces a failed generation with a new one that has earlier content.
func (f *fold) returnTo(service *Service, rollback *Rollback) {
	detail := fmt.Sprintf("generation %d failed: %s", service.Generation, rollback.Reason)
	f.rollBack(service, rollback)
	service.Generation++
	f.revise(service)
	service.FirstEntry = f.addHistory(service, KindRolledBack, service.Commit, selfActor, detail)
}

func (f *fold) rollBack(service *Service, rollback *Rollback) {
	f.setOutcome(service, OutcomeRolledBack, rollback.Reason)
	f.finish(service, released, Failure, rollback.failure())
	service.Rollback = rollback
}

func (r *Rollback) failure() string { return r.Reason + "; rolled back" }

func (e LastReadyRevised) fold(f *fold) {
	f.edit(e.Key, func(service *Service) { service.resetLastReady(e.Content) })
}

func (e DriftRepaired) fold(f *fold) {
	f.edit(e.Key, func(service *Service) {
		f.addHistory(service, KindDriftRepaired, service.Commit, cmp.Or(e.By, "unknown"), e.Detail)
	})
}

func (e Overridden) fold(f *fold) {
	f.edit(e.Key, func(service *Service) {
		detail := cmp.Or(string(e.Override), "override removed")
		if content := service.Content(); e.Image != "" && (content == nil || e.Image != cmp.Or(service.HandsOffImage, content.Service.Image)) {
			detail += ": the image is now " + e.Image
		}
		if service.Override == OverrideHandsOff && e.Override != OverrideHandsOff {
			f.unobstruct(service, released)
		}
		service.Override, service.HandsOffImage = e.Override, e.Image
		f.revise(service)
		f.addEntry(service, HistoryEntry{Kind: KindOverridden, Commit: service.Commit, Actor: cmp.Or(e.By, "unknown"), Image: e.Image, Detail: detail})
	})
}

func (e WriteBlocked) fold(f *fold) {
	if f.state.Service(e.Key).Revision != e.Revision {
		return
	}
	f.edit(e.Key, func(service *Service) {
		service.Blocked = e.Reason
		if e.Reason != "" {
			f.finish(service, every, Failure, e.Reason)
		}
	})
}

func (e Adopted) fold(f *fold) {
	f.edit(e.Key, func(service *Service) {
		before := *service
		if e.Kept != nil {
			if !e.Kept.Found.Wanted {
				service.Refusal = ""
				f.finish(service, func(a Awaited) bool { return released(a) || !before.Wanted.Deletes() }, Superseded, "the live resource is newer")
			}
			service.Presence, service.Asked, service.State = e.Kept.Presence, e.Kept.Asked, e.Kept.State
			service.Fault, service.Gone, service.Report = e.Kept.Fault, false, nil
		}
		service.Generation, service.Restarts, service.RestartedAt = e.Generation, e.Restarts, e.RestartedAt
		if e.Kept != nil {
			f.adoptRelease(service, &before, e.Kept.Found)
		}
		if e.Rollback != nil && (service.Rollback == nil || before.Wanted != nil) {
			f.rollBack(service, e.Rollback)
		}
		if e.Kept != nil || e.Rollback != nil && service.CanaryRuns() {
			service.Canary, service.Stable = nil, nil
		}
		service.Rollback = e.Rollback
		service.Commit = cmp.Or(e.Commit, service.Commit)
		if e.Ready != nil {
			service.resetLastReady(e.Ready)
		}
		f.revise(service)
		for i := range service.Awaited {
			awaited := &service.Awaited[i]
			awaited.Generation = e.Generation
			f.effects.Results = append(f.effects.Results, CommitResult{awaited.Commit, awaited.Result})
		}
		entry := f.addHistory(service, KindAdopted, service.Commit, selfActor, e.Detail)
		if service.FirstEntry == nil || service.Content().digest() != before.Content().digest() || e.Kept != nil && e.Kept.Found.Unbaked {
			service.FirstEntry = entry
		}
	})
	if e.Kept != nil {
		f.summary().RootDigest = f.state.root.Digest()
	}
}
