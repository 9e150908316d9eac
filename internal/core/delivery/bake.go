package delivery

import (
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// crashLoop is in the detail of a report, from sorsa's operator and from ankka's, while an instance keeps crashing.
const crashLoop = "CrashLoopBackOff"

// Time returns the event that makes a bake's clocks follow the service's report, or nil if they do.
// Without watched, the report may be out of date, and no time counts.
func Time(service *state.Service, watched bool) state.Event {
	if !service.Baking() {
		return nil
	}
	var phase state.Phase
	if watched && service.Current && !service.Stopped() && !service.CanaryRuns() {
		phase = phaseOf(service.Report, service.Bake.WasReady)
	}
	if phase == state.PhaseIll && (service.FailedToBake() || !service.InGit()) {
		phase = "" // there is nothing more for ill health to decide
	}
	if phase == service.Bake.Phase {
		return nil
	}
	return state.BakeTimed{Key: service.Key, Generation: service.Generation, Phase: phase}
}

// phaseOf is neither well nor ill for a service that only lacks some instances, as
// it does while an autoscaler adds one or a node is drained.
func phaseOf(report *state.Report, wasReady bool) state.Phase {
	down, _ := report.Lifecycle.Health()
	// Until a version has been Ready, its operator is the judge of it, and reports Failed. But the moment at
	// which it was Ready may have been missed, and an operator that has seen that moment never will.
	rolledOut := wasReady || report.Lifecycle == state.Unavailable || report.Lifecycle == state.PartiallyReady
	switch {
	case report.Lifecycle == state.Ready:
		return state.PhaseWell
	case wasReady && down, rolledOut && strings.Contains(report.Detail, crashLoop):
		return state.PhaseIll
	default:
		return ""
	}
}

// Forget returns the event that discards a stretch of a bake whose end nobody saw, or nil if there is none.
func Forget(service *state.Service) state.Event {
	if !service.Baking() || service.Bake.Phase == "" {
		return nil
	}
	return state.BakeTimed{Key: service.Key, Generation: service.Generation, Unwatched: true}
}

// Finish returns the event that ends a bake which has lasted long enough. Until then it
// gives the time at which to ask again. The caller must have just recorded what Time returned.
func Finish(current *state.State, service *state.Service, now time.Time) (event state.Event, again time.Time) {
	if !service.Baking() || service.Bake.Phase != state.PhaseWell || lengthUnknown(current, service) {
		return nil, time.Time{}
	}
	if ends := service.Bake.Ends(); now.Before(ends) {
		return nil, ends
	}
	return state.Baked{Key: service.Key, Generation: service.Generation}, time.Time{}
}

// lengthUnknown reports whether a release block that cannot be read may ask for a bake that this journal has never seen.
func lengthUnknown(current *state.State, service *state.Service) bool {
	adopted := service.FirstEntry != nil && service.FirstEntry.Kind == state.KindAdopted
	return adopted && !service.Bake.Exempt && (current.Faults.Halted || current.Settings.Release.Unreadable != "")
}
