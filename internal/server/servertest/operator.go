package servertest

import (
	"fmt"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/decide"
	"github.com/sorsa-gitops/sorsa/internal/core/delivery"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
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

// RunGate records all that the gate decides at present, and ends each bake that has lasted long enough.
func (p *Plane) RunGate() {
	p.check(p.Update(func(tx *statestore.Tx) {
		record := func(event state.Event) {
			if event != nil {
				tx.Record(event)
			}
		}
		for service := range tx.State.Services() {
			record(delivery.Time(service, true))
			baked, _ := delivery.Finish(tx.State, tx.State.Service(service.Key), tx.Now)
			record(baked)
		}
		gate := p.Gate(tx.State, tx.Now)
		record(gate.Plan())
		for _, service := range tx.State.Members(state.Waiting) {
			record(gate.Decide(service))
		}
	}))
}

// RollOut deploys n services of the project shop, and then begins to give them a new image in waves
// of 1, 10% and 50%. It stops as the second wave is released, and returns the commit's SHA.
func (p *Plane) RollOut(n int) string {
	all := func(image string) (services []manifest.Outcome) {
		for i := range n {
			services = append(services, Service(fmt.Sprintf("shop/s%02d", i), image))
		}
		return services
	}
	p.Commit("Start", all("app:1")...)
	p.Settle()
	p.Release.Waves = manifest.Waves{{Amount: 1}, {Amount: 10, Percent: true}, {Amount: 50, Percent: true}}
	sha := p.Commit("Release 2", all("app:2")...)
	p.RunGate()
	p.Settle()
	p.RunGate()
	return sha
}
