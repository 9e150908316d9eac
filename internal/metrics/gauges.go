package metrics

import (
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sorsa-gitops/sorsa/internal/core/canary"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/internal/version"
)

// gauges reads the present from the state store. No label names a service or a project,
// so the number of series does not grow with the fleet.
type gauges struct {
	store *statestore.Store

	mu     sync.Mutex
	queues map[string]func() int
}

// scrape is one collection in progress.
type scrape chan<- prometheus.Metric

func (s scrape) gauge(name, help string, value float64, labels prometheus.Labels) {
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
}

func (s scrape) flag(name, help string, set bool) {
	value := 0.0
	if set {
		value = 1
	}
	s.gauge(name, help, value, nil)
}

// Describe sends nothing, which is how a collector says that its series can change.
func (g *gauges) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (g *gauges) Collect(out chan<- prometheus.Metric) {
	g.process(out)
	g.services(out)
	g.commits(out)
	g.receivers(out)

	g.mu.Lock()
	queues := maps.Clone(g.queues)
	g.mu.Unlock()
	for name, depth := range queues {
		scrape(out).gauge("sorsa_queue_depth", "Items waiting in one of the control plane's queues.", float64(depth()), prometheus.Labels{"queue": name})
	}
}

func (g *gauges) process(s scrape) {
	live, store := g.store.Live(), g.store.Journal()
	fetched := 0.0
	if !live.FetchedAt.IsZero() {
		fetched = float64(live.FetchedAt.UnixMilli()) / 1000
	}
	s.gauge("sorsa_build_info", "Always 1, labelled with the version.", 1, prometheus.Labels{"version": version.String()})
	s.flag("sorsa_standby", "1 while this instance waits for the Lease.", live.Standby)
	s.flag("sorsa_git_reachable", "1 if the last fetch worked.", fetched > 0 && live.GitProblem == "")
	s.gauge("sorsa_last_fetch_timestamp_seconds", "When Git last answered, or 0.", fetched, nil)
	s.flag("sorsa_stalled", "1 while commits that Git has are not being recorded.", live.Stalled != "")
	s.flag("sorsa_cluster_reachable", "1 while the cluster is being watched.", g.store.ClusterProblem() == "")
	s.flag("sorsa_pruning_failed", "1 while old events cannot be pruned or archived.", live.PruneProblem != "")
	s.flag("sorsa_upstream_failed", "1 while a change waits for an upstream that cannot be asked.", live.UpstreamProblem != "")
	s.flag("sorsa_operator_stopped", "1 while sorsa's operator has stopped renewing its Lease.", live.OperatorProblem != "")
	s.gauge("sorsa_commits_backlog", "Commits fetched and not yet recorded.", float64(live.Backlog), nil)
	s.gauge("sorsa_problems", "Problems in the repository at its head.", float64(len(g.store.Problems())), nil)
	s.gauge("sorsa_journal_size_bytes", "The journal's size on disk.", float64(store.Size()), nil)
	s.gauge("sorsa_journal_sequence", "The number of the journal's last event.", float64(store.Sequence()), nil)
}

func (g *gauges) services(s scrape) {
	statuses := g.store.Statuses("")
	count := func(counts func(*state.Status) bool) (n float64) {
		for i := range statuses {
			if counts(&statuses[i]) {
				n++
			}
		}
		return n
	}
	for _, lifecycle := range state.Lifecycles() {
		n := count(func(status *state.Status) bool { return status.Lifecycle == lifecycle })
		s.gauge("sorsa_services", "Services, by lifecycle.", n, prometheus.Labels{"lifecycle": string(lifecycle)})
	}
	for _, cause := range state.Causes()[1:] { // a halt always blocks
		n := count(func(status *state.Status) bool { return status.WaitingFor == cause && !blocked(status) })
		s.gauge("sorsa_services_waiting", "Services whose change waits its turn at the gate, by what for.", n, prometheus.Labels{"for": string(cause)})
	}
	baking := count(func(status *state.Status) bool {
		return status.Bake != nil && (status.Bake.Until != nil || status.Canary != nil && status.Canary.Verdict == canary.Running)
	})
	s.gauge("sorsa_services_baking", "Services whose new version is baking, or runs as a canary.", baking, nil)
	for flag, set := range map[string]func(*state.Status) bool{
		"unconfirmed":   func(status *state.Status) bool { return !status.Confirmed && status.Generation > 0 },
		"blocked":       blocked,
		"obstructed":    func(status *state.Status) bool { return status.Obstacle != "" },
		"rolled-back":   func(status *state.Status) bool { return status.RolledBack },
		"deletion-held": func(status *state.Status) bool { return status.DeletionHeld },
		"overridden":    func(status *state.Status) bool { return status.Override != "" },
		"rejected":      func(status *state.Status) bool { return len(status.Problems) > 0 },
	} {
		s.gauge("sorsa_services_flagged", "Services that may not run what Git says, by reason.", count(set), prometheus.Labels{"flag": flag})
	}
}

func blocked(status *state.Status) bool { return status.Waiting != nil && status.Waiting.Blocked }

func (g *gauges) commits(s scrape) {
	var pending, owed float64
	var longest time.Duration
	now := g.store.Now()
	g.store.Read(func(current *state.State) {
		for commit := range current.OpenCommits() {
			if commit.Verdict() == state.Pending {
				pending++
				longest = max(longest, now.Sub(commit.RecordedAt))
			}
			if commit.NeedsPosting() {
				owed++
			}
		}
	})
	s.gauge("sorsa_commits_pending", "Commits that have no verdict yet.", pending, nil)
	s.gauge("sorsa_oldest_pending_commit_seconds", "How long the oldest pending commit has waited, or 0.", longest.Seconds(), nil)
	s.gauge("sorsa_statuses_owed", "Commits whose verdict has yet to be posted to the forge.", owed, nil)
}
