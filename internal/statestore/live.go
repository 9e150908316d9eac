package statestore

import (
	"cmp"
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
	// FetchedAt is when Git last answered, and GitProblem why it has not since.
	FetchedAt  time.Time
	GitProblem string
	// Stalled is why commits that Git has are not being recorded.
	Stalled string
	// Backlog counts the fetched commits that have yet to be recorded.
	Backlog int
	// Watching says that the cluster is being watched, and every report has been compared with it.
	Watching bool
	// ClusterProblem is why the last attempt to watch it failed. The journal has only an outage's first reason.
	ClusterProblem string
	// ForgeProblem is why the last call to the forge failed.
	ForgeProblem string
}

// note is the live part of one revision of one service.
type note struct {
	revision uint64
	latest   *state.Report
	trouble  string
}

// Live returns what the process knows about the present.
func (l *Store) Live() Live {
	l.liveMu.RLock()
	defer l.liveMu.RUnlock()
	return l.live
}

// SetLive changes what the process knows about the present.
func (l *Store) SetLive(change func(*Live)) {
	l.liveMu.Lock()
	before := l.live
	change(&l.live)
	before.FetchedAt = l.live.FetchedAt // an idle poll is no news
	after := l.live
	l.liveMu.Unlock()
	if after != before {
		l.watchers.changed.fire()
	}
	if after.Fresh && !before.Fresh {
		l.watchers.levelled.fire()
	}
}

// Level reports whether a state, which the caller is reading, is known to be Git's latest.
func (l *Store) Level(s *state.State) bool { return !s.Behind && l.Live().Fresh }

// SetLatest shows a report that is too recent to be stored; nil shows the stored one again.
func (l *Store) SetLatest(service *state.Service, report *state.Report) {
	l.setNote(service, func(n *note) { n.latest = report })
}

// SetTrouble shows why a write failed that will be tried again; "" clears it.
func (l *Store) SetTrouble(service *state.Service, trouble string) {
	l.setNote(service, func(n *note) { n.trouble = trouble })
}

func (l *Store) setNote(service *state.Service, change func(*note)) {
	l.liveMu.Lock()
	before := l.noteOn(service)
	after := before
	change(&after)
	if after.latest == nil && after.trouble == "" {
		delete(l.notes, service.Key)
	} else {
		l.notes[service.Key] = after
	}
	l.liveMu.Unlock()
	if after != before {
		l.watchers.changed.fire()
	}
}

func (l *Store) noteOn(service *state.Service) note {
	if n := l.notes[service.Key]; n.revision == service.Revision {
		return n
	}
	return note{revision: service.Revision}
}

// ClusterProblem returns why the cluster is not being watched, or "" if it is.
func (l *Store) ClusterProblem() string {
	summary := l.Summary()
	return l.Live().clusterProblem(&summary)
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

// statuses describes services as they are now.
func (l *Store) statuses(summary *state.Summary, services []*state.Service) []state.Status {
	l.liveMu.RLock()
	defer l.liveMu.RUnlock()
	circumstances := state.Circumstances{BaseDomain: summary.Settings.BaseDomain, ClusterProblem: l.live.clusterProblem(summary)}
	statuses := make([]state.Status, len(services))
	for i, service := range services {
		n := l.noteOn(service)
		circumstances.Latest, circumstances.Trouble = n.latest, n.trouble
		statuses[i] = service.Status(circumstances)
	}
	return statuses
}

// Status describes one service, if it is listed.
func (l *Store) Status(key manifest.Key) (state.Status, bool) {
	service, summary := l.Service(key), l.Summary()
	if !service.Listed() {
		return state.Status{}, false
	}
	return l.statuses(&summary, []*state.Service{service})[0], true
}

// Statuses describes the listed services of a project, or of all with "", in key order.
func (l *Store) Statuses(project string) []state.Status {
	summary := l.Summary()
	return l.statuses(&summary, l.Services(func(service *state.Service) bool {
		return service.Listed() && (project == "" || service.Key.Project == project)
	}))
}
