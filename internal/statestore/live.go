package statestore

import (
	"cmp"
	"iter"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// Live is what this process knows about the present and does not store, because
// it would be stale after a restart, or would make a journal at rest grow.
type Live struct {
	// Standby says that the process waits for the Lease, and so does nothing.
	Standby bool
	// Fresh says that a fetch made by this process has been recorded in full. Until
	// then the journal may be old, and nothing is written to the cluster.
	Fresh bool
	// FetchedAt is when a fetch last succeeded, and GitProblem why the latest one failed.
	FetchedAt  time.Time
	GitProblem string
	// GitEmpty says that GitProblem is only that the repository has no commit yet.
	GitEmpty bool
	// Stalled is why commits that Git has are not being recorded.
	Stalled string
	// Backlog counts the fetched commits that have yet to be recorded.
	Backlog int
	// Watching says that the cluster is being watched, and every report has been compared with it.
	Watching bool
	// Compared says that the journal has learnt from every resource what is released. Until then, the gate lets nothing through.
	Compared bool
	// UpstreamProblem is why the environment that this one comes after could not be asked, when it last had to be.
	UpstreamProblem string
	// ClusterProblem is why the last attempt to watch it failed. The journal keeps only the first reason of each outage.
	ClusterProblem string
	// OperatorProblem says that sorsa's operator has stopped, for some services or all. SetOperatorProblem sets it.
	OperatorProblem string
	// ForgeProblem is why the last call to the forge failed.
	ForgeProblem string
	// PruneProblem is why old events could not be pruned when last tried.
	PruneProblem string
	// DiskProblem says that the disk is full. NoteDisk sets it.
	DiskProblem string
}

// unstored is what is known of one revision of one service, and is kept only in memory.
type unstored struct {
	revision uint64
	latest   *state.Report
	trouble  string
}

// Live returns what the process knows about the present.
func (s *Store) Live() Live {
	s.liveMu.RLock()
	defer s.liveMu.RUnlock()
	return s.live
}

// ClusterTried reports whether the cluster has answered, or is known not to.
func (live Live) ClusterTried() bool { return live.Watching || live.ClusterProblem != "" }

// SetLive changes what the process knows about the present.
func (s *Store) SetLive(change func(*Live)) {
	s.liveMu.Lock()
	before := s.live
	change(&s.live)
	before.FetchedAt = s.live.FetchedAt // a poll that found nothing wakes no reader
	after := s.live
	s.liveMu.Unlock()
	if after != before {
		s.watchers.changed.Fire()
	}
	if after.Fresh && !before.Fresh {
		s.watchers.caughtUp.Fire()
	}
}

// CaughtUp reports whether the journal holds every commit that this process has fetched.
// It takes the state from the caller, who is inside Read or Update.
func (s *Store) CaughtUp(current *state.State) bool { return !current.Behind && s.Live().Fresh }

// SetLatest shows a report that is too recent to be stored; nil shows the stored one again.
func (s *Store) SetLatest(service *state.Service, report *state.Report) {
	s.editUnstored(service, func(n *unstored) { n.latest = report })
}

// SetTrouble shows the obstacle that the projector last met; "" clears it.
func (s *Store) SetTrouble(service *state.Service, trouble string) {
	s.editUnstored(service, func(n *unstored) { n.trouble = trouble })
}

func (s *Store) editUnstored(service *state.Service, change func(*unstored)) {
	s.liveMu.Lock()
	before := s.unstoredOf(service)
	after := before
	change(&after)
	if after.latest == nil && after.trouble == "" {
		delete(s.unstored, service.Key)
	} else {
		s.unstored[service.Key] = after
	}
	s.liveMu.Unlock()
	if after != before {
		s.watchers.changed.Fire()
	}
}

func (s *Store) unstoredOf(service *state.Service) unstored {
	if n := s.unstored[service.Key]; n.revision == service.Revision {
		return n
	}
	return unstored{revision: service.Revision}
}

// ClusterProblem returns why the cluster is not being watched, or "" if it is.
func (s *Store) ClusterProblem() string {
	summary := s.Summary()
	return s.Live().clusterProblem(&summary)
}

func (live Live) clusterProblem(summary *state.Summary) string {
	switch {
	case live.Watching:
		return ""
	case live.Standby:
		return "this instance is on standby, and does not watch it"
	default:
		return cmp.Or(live.ClusterProblem, summary.ClusterProblem, "still connecting")
	}
}

// Basis is all that a service's status is derived from, so equal ones give equal statuses.
type Basis struct {
	Service       *state.Service
	Circumstances state.Circumstances
}

// Status describes the service.
func (b Basis) Status() state.Status { return b.Service.Status(b.Circumstances) }

// bases locks for one service at a time, because the loops that deploy wait for the same lock.
func (s *Store) bases(services []*state.Service) iter.Seq[Basis] {
	return func(yield func(Basis) bool) {
		summary, waits := s.Summary(), s.waits(services)
		for _, service := range services {
			circumstances := s.circumstances(&summary, service)
			if circumstances.Wait = waits[service.Key]; !yield(Basis{service, circumstances}) {
				return
			}
		}
	}
}

// Bases yields the basis of each listed service, in key order.
func (s *Store) Bases() iter.Seq[Basis] { return s.bases(s.Services((*state.Service).Listed)) }

// statuses describes services as they are now.
func (s *Store) statuses(services []*state.Service) []state.Status {
	statuses := make([]state.Status, 0, len(services))
	for basis := range s.bases(services) {
		statuses = append(statuses, basis.Status())
	}
	return statuses
}

func (s *Store) circumstances(summary *state.Summary, service *state.Service) state.Circumstances {
	s.liveMu.RLock()
	defer s.liveMu.RUnlock()
	n := s.unstoredOf(service)
	return state.Circumstances{
		BaseDomain: summary.Settings.BaseDomain, ClusterProblem: s.live.clusterProblem(summary),
		Latest: n.latest, Trouble: n.trouble, OperatorProblem: s.operatorProblems[service.Key],
	}
}

// Status describes one service, if it is listed.
func (s *Store) Status(key manifest.Key) (state.Status, bool) {
	service := s.Service(key)
	if !service.Listed() {
		return state.Status{}, false
	}
	return s.statuses([]*state.Service{service})[0], true
}

// Statuses describes the listed services of a project, or of all with "", in key order.
func (s *Store) Statuses(project string) []state.Status {
	return s.statuses(s.Services(func(service *state.Service) bool {
		return service.Listed() && (project == "" || service.Key.Project == project)
	}))
}
