// Package metrics tells Prometheus about the control plane. Counters follow the
// state store's batches and gauges are worked out at each scrape, so nothing runs at rest.
package metrics

import (
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// Metrics is safe for concurrent use.
type Metrics struct {
	registry *prometheus.Registry
	gauges   *gauges

	commits, fetchErrors, forgeErrors prometheus.Counter
	verdicts, changes                 *prometheus.CounterVec
	notices                           *prometheus.CounterVec
	toReady                           prometheus.Histogram
}

// interventions are the changes that sorsa makes, or meets, outside Git.
var interventions = []state.Kind{state.KindRolledBack, state.KindDriftRepaired, state.KindOverridden, state.KindAdopted}

// New starts counting what the state store records from now on.
func New(store *statestore.Store) *Metrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	m := &Metrics{
		registry: registry,
		gauges:   &gauges{store: store, queues: map[string]func() int{}},
		commits: with.NewCounter(prometheus.CounterOpts{
			Name: "sorsa_commits_total", Help: "Commits recorded.",
		}),
		verdicts: with.NewCounterVec(prometheus.CounterOpts{
			Name: "sorsa_commit_verdicts_total", Help: "Verdicts given on commits. A failure that turns into a success counts as both.",
		}, []string{"verdict"}),
		changes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "sorsa_interventions_total", Help: "Changes to services that did not come from Git.",
		}, []string{"kind"}),
		toReady: with.NewHistogram(prometheus.HistogramOpts{
			Name: "sorsa_commit_to_ready_seconds", Help: "Time from recording a commit until the cluster confirmed every service that it changed.",
			Buckets: []float64{0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 3600},
		}),
		notices: with.NewCounterVec(prometheus.CounterOpts{
			Name: "sorsa_notice_attempts_total", Help: "Attempts to send a notice to a receiver.",
		}, []string{"receiver", "result"}),
		fetchErrors: with.NewCounter(prometheus.CounterOpts{
			Name: "sorsa_fetch_errors_total", Help: "Fetches from Git that failed.",
		}),
		forgeErrors: with.NewCounter(prometheus.CounterOpts{
			Name: "sorsa_forge_errors_total", Help: "Calls to the forge that failed.",
		}),
	}
	registry.MustRegister(m.gauges, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// increase() misses the first step of a series that did not start at zero.
	for _, verdict := range []state.Verdict{state.Succeeded, state.Failure, state.Superseded} {
		m.verdicts.WithLabelValues(string(verdict))
	}
	for _, kind := range interventions {
		m.changes.WithLabelValues(string(kind))
	}
	store.Watch(m.count)
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8, Timeout: 30 * time.Second})
}

// FetchFailed counts a fetch that failed.
func (m *Metrics) FetchFailed() { m.fetchErrors.Inc() }

// ForgeFailed counts a call to the forge that failed.
func (m *Metrics) ForgeFailed() { m.forgeErrors.Inc() }

// Queue reports a queue's depth at each scrape. A name given again replaces the earlier queue.
func (m *Metrics) Queue(name string, depth func() int) {
	m.gauges.mu.Lock()
	defer m.gauges.mu.Unlock()
	m.gauges.queues[name] = depth
}

func (m *Metrics) count(effects *state.Effects) {
	m.commits.Add(float64(len(effects.Recorded)))
	for _, commit := range effects.Decided {
		if commit.Imported {
			continue // old history must not set off alerts
		}
		m.verdicts.WithLabelValues(string(commit.Verdict())).Inc()
		if commit.Verdict() == state.Succeeded && commit.Tally.Total() > commit.Stored && !commit.Gated {
			m.toReady.Observe(commit.AnsweredAt.Sub(commit.RecordedAt).Seconds())
		}
	}
	for _, entry := range effects.History {
		// An entry comes again, with an outcome, when its generation has one.
		if kind := entry.Record.Kind; entry.Record.Outcome == "" && slices.Contains(interventions, kind) {
			m.changes.WithLabelValues(string(kind)).Inc()
		}
	}
}
