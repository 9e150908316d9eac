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
		service.trackHealth(e.Report.Lifecycle)
		if e.Report.Lifecycle == Ready {
			f.setOutcome(service, OutcomeReady, "")
		}
		f.succeed(service, e.Report)
		for i := range service.Awaited {
			if e.Report.WrongHostname && service.Awaited[i].Goal.Routed {
				f.obstruct(&service.Awaited[i], "route "+e.Report.Route)
			}
		}
	})
}

// succeed finishes the results whose goal a report meets.
func (f *fold) succeed(service *Service, report *Report) {
	// A stopped service runs nothing, so its report proves no change but the stop itself.
	unproven := func(kind Kind) bool { return kind != KindPaused && kind != KindSuspended }
	f.finish(service, func(a Awaited) bool {
		return a.Goal.metBy(report) && a.Goal.Stopped && slices.ContainsFunc(a.Kinds, unproven)
	}, Succeeded, storedNotRun)
	detail := ""
	if service.Rollback != nil {
		detail = "still rolled back"
	} else if service.Asked.Service.Scheduled() && report.Lifecycle == Ready {
		detail = scheduledNotRun
	}
	f.finish(service, func(a Awaited) bool { return a.Goal.metBy(report) }, Succeeded, detail)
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

// failing reports whether a generation is the current one, and is reported Failed.
func (s *Service) failing(generation int64) bool {
	return s.InGit() && s.Generation == generation && s.Current && s.Report.Lifecycle == Failed
}

func (r *Report) failure() string { return cmp.Or(r.Detail, string(Failed)) }

func (e FailureConfirmed) fold(f *fold) {
	if !f.state.Service(e.Key).failing(e.Generation) {
		return
	}
	f.edit(e.Key, func(service *Service) {
		reason := service.Report.failure()
		if e.Risk != "" {
			reason += "; the last Ready version is not safe to return to: " + e.Risk
		}
		f.setOutcome(service, OutcomeFailed, reason)
		for i := range service.Awaited {
			f.setBack(&service.Awaited[i], reason)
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
	if !failed.failing(e.Generation) || to == nil {
		return
	}
	f.edit(e.Key, func(service *Service) {
		f.rollBack(service, &Rollback{To: to, Reason: service.Report.failure()})
		service.Generation++
		f.revise(service)
		detail := fmt.Sprintf("generation %d failed: %s", e.Generation, service.Rollback.Reason)
		service.FirstEntry = f.addHistory(service, KindRolledBack, service.Commit, selfActor, detail)
	})
}

func (f *fold) rollBack(service *Service, rollback *Rollback) {
	f.setOutcome(service, OutcomeRolledBack, rollback.Reason)
	f.finish(service, every, Failure, rollback.failure())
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
		if e.Image != "" && e.Image != cmp.Or(service.HandsOffImage, service.Content().Service.Image) {
			detail += ": the image is now " + e.Image
		}
		if service.Override == OverrideHandsOff && e.Override != OverrideHandsOff {
			f.unobstruct(service)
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
		before := service.Content().digest()
		if e.Kept != nil {
			f.finish(service, every, Superseded, "the live resource is newer")
			service.Presence, service.Asked, service.State = e.Kept.Presence, e.Kept.Asked, e.Kept.State
			service.Fault, service.Refusal, service.Gone, service.Report = e.Kept.Fault, "", false, nil
		}
		if e.Rollback != nil && service.Rollback == nil {
			f.rollBack(service, e.Rollback)
		}
		service.Rollback = e.Rollback
		service.Generation, service.Restarts, service.RestartedAt = e.Generation, e.Restarts, e.RestartedAt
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
		if service.FirstEntry == nil || service.Content().digest() != before {
			service.FirstEntry = entry
		}
	})
	if e.Kept != nil {
		f.summary().RootDigest = f.state.root.Digest()
	}
}
