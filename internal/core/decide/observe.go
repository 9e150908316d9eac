package decide

import (
	"cmp"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// flapInterval is the least time between two stored reports that decide no result.
const flapInterval = time.Minute

// Observe decides what to store of the operator's report on a service's
// current revision; nil means that there is none. A report that differs from the stored
// one but comes too soon gives no event, and the time at which to ask again.
func Observe(service *state.Service, report *state.Report, now time.Time) (event state.Event, again time.Time) {
	observed := state.Observed{Key: service.Key, Generation: service.Generation, Report: report}
	switch {
	case !service.Deployed(), report == nil && !service.Current:
		return nil, time.Time{}
	case report == nil, !service.Current:
		return observed, time.Time{}
	case report.Equal(service.Report) && !service.WouldDecide(report):
		return nil, time.Time{}
	}
	// A result that is awaited and not pending has failed or timed out.
	rolloutOver := !service.Undecided() && (service.Outcome() != "" || len(service.Awaited) > 0)
	if service.Baking() && (service.Outcome() == "" || service.Bake.Phase == state.PhaseWell) {
		rolloutOver = false // a bake must miss no crash
	}
	due := service.ReportedAt.Add(flapInterval)
	sameResource := report.UID == service.Report.UID
	tooSoon := now.Before(due) && !now.Before(service.ReportedAt) // the clock may have stepped back
	if rolloutOver && sameResource && tooSoon && !service.WouldDecide(report) {
		return nil, due
	}
	return observed, time.Time{}
}

// Judge decides what a Failed report, or ill health in a bake, leads to once it has lasted for the grace
// period. Until then it gives no event, and the time at which to ask again. The
// caller must have just seen the report in the cluster: nothing is decided during an outage.
func Judge(service *state.Service, grace time.Duration, now time.Time) (event state.Event, again time.Time) {
	if !service.InGit() || !service.Current {
		return nil, time.Time{}
	}
	since, reason := service.FailedSince, ""
	if service.Baking() && service.Bake.Phase == state.PhaseIll {
		since = service.Bake.Since.Add(-service.Bake.Ill)
		reason = "crashed before it had baked: " + cmp.Or(service.Report.Detail, string(service.Report.Lifecycle))
	} else if service.Report.Lifecycle != state.Failed {
		return nil, time.Time{}
	}
	var safe *state.Content
	var risk string
	if service.Rollback == nil && service.Override == "" && service.Asked.Service.AutoRollback() {
		safe, risk = service.SafeVersion()
	}
	switch {
	case safe != nil:
		event = state.RolledBack{Key: service.Key, Generation: service.Generation, Earlier: safe != service.LastReady, Reason: reason}
	case service.Pending(), service.FirstEntry != nil && service.Outcome() == "":
		event = state.FailureConfirmed{Key: service.Key, Generation: service.Generation, Risk: risk, Reason: reason}
	default:
		return nil, time.Time{}
	}
	if due := since.Add(grace); now.Before(due) {
		return nil, due
	}
	return event, time.Time{}
}

// ClockStep returns the event that keeps a step of the wall clock from stopping or firing
// a deadline or a grace period; or nil if none is running.
func ClockStep(current *state.State, step time.Duration) state.Event {
	if step == 0 {
		return nil
	}
	for service := range current.Services() {
		// A run of Failed reports that seems to start in the future would delay any later decision.
		if service.Timed() || step < 0 && !service.FailedSince.IsZero() {
			return state.ClockStepped{By: step}
		}
	}
	return nil
}

// Expire returns an event for each commit that has waited too long for a service,
// and the time at which the next one will have. Obstacle is what is in the service's way, or "".
func Expire(service *state.Service, obstacle string, now time.Time) (events []state.Event, again time.Time) {
	for _, awaited := range service.Awaited {
		switch {
		case awaited.State != state.Pending, awaited.Waiting:
		case service.Baking() && service.Bake.Phase == state.PhaseWell && obstacle == "":
		case service.DeletionWaits(): // the deadlines of the new services bound that wait
		case !now.Before(awaited.Deadline):
			events = append(events, state.DeadlineExpired{Key: service.Key, Commit: awaited.Commit, Obstacle: obstacle})
		case again.IsZero() || awaited.Deadline.Before(again):
			again = awaited.Deadline
		}
	}
	return events, again
}
