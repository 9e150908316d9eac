package servertest

import (
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// Observe records the operator's word on a service's present generation.
func (p *Plane) Observe(key string, report state.Report) {
	p.Record(state.Observed{Key: Key(key), Generation: p.Service(Key(key)).Generation, Report: &report})
}

// Settle has the operator report each service that awaits a report as having reached its goal.
func (p *Plane) Settle() {
	var events []state.Event
	for _, service := range p.Services(func(s *state.Service) bool { return s.Listed() && !s.Current }) {
		instances := service.Content().Service.Resources.Autoscaling.MinInstances
		report := &state.Report{Lifecycle: state.Ready, Ready: instances, Desired: instances}
		if service.Stopped() {
			report = &state.Report{Lifecycle: state.Paused}
		} else if service.State.Exposed {
			report.Route = state.RouteAccepted
		}
		events = append(events, state.Observed{Key: service.Key, Generation: service.Generation, Report: report})
		if service.Presence == state.Deleted {
			events = append(events, state.Removed{Key: service.Key})
		}
	}
	p.Record(events...)
}

// Fail has a service's generation fail for good.
func (p *Plane) Fail(key, detail string) {
	service := p.Service(Key(key))
	p.Observe(key, state.Report{Lifecycle: state.Failed, Desired: service.Asked.Service.Resources.Autoscaling.MinInstances, Detail: detail})
	p.Record(state.FailureConfirmed{Key: service.Key, Generation: service.Generation})
}

// RollBack has a service's generation fail, and be replaced by the last that was Ready.
func (p *Plane) RollBack(key, detail string) {
	p.Fail(key, detail)
	p.Record(state.RolledBack{Key: Key(key), Generation: p.Service(Key(key)).Generation})
}

// Report records an operator's word on a service's current generation, and what a
// failure leads to once its grace is over.
func (p *Plane) Report(name string, lifecycle state.Lifecycle, detail string) {
	key, report := Key(name), &state.Report{UID: name, Lifecycle: lifecycle, Desired: 1, Detail: detail}
	if lifecycle == state.Ready {
		report.Ready = 1
	}
	p.elapsed.Add(int64(time.Minute))
	p.check(p.Update(func(tx *statestore.Tx) {
		tx.Record(state.Observed{Key: key, Generation: tx.State.Service(key).Generation, Report: report})
		if event, _ := decide.Judge(tx.State.Service(key), 0, tx.Now); event != nil {
			tx.Record(event)
		}
	}))
}
