package server

import (
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
	"github.com/sorsa-gitops/sorsa/internal/version"
)

const onStandby = "this instance is on standby: another one holds the Lease"

func (s *Server) status(*http.Request) (api.Status, error) {
	store, live := s.config.Store, s.config.Store.Live()
	cluster := store.ClusterProblem()
	status := api.Status{
		Version: version.String(), PublicURL: s.config.PublicURL, Peers: len(s.config.Peers),
		Git:     gitStatus(live),
		Cluster: api.Cluster{Reachable: cluster == "", Error: cluster},
		Forge:   api.Forge{Error: live.ForgeProblem},
		Disk:    api.Part{Error: store.DiskProblem()}, Operator: api.Part{Error: live.OperatorProblem},
		Pruning: api.Part{Error: live.PruneProblem}, Upstream: api.Part{Error: live.UpstreamProblem},
		Standby: live.Standby, Stalled: live.Stalled, Backlog: live.Backlog,
	}
	store.Read(func(now *state.State) {
		status.Source, status.Head, status.RootDigest = now.Source, now.Head, now.RootDigest
		status.Sequence, status.Commits = store.Journal().Sequence(), now.Commits
		status.Differing = now.Differing()
		for commit := range now.OpenCommits() {
			if commit.NeedsPosting() {
				status.Forge.Owed++
			}
		}
	})
	status.Problems, status.Receivers = store.Problems(), store.Receivers()
	pruned, err := store.PrunedUpTo()
	status.PrunedUpTo = timeOrNull(pruned)
	return status, err
}

func gitStatus(live statestore.Live) api.Git {
	git := api.Git{Error: live.GitProblem, Empty: live.GitEmpty, FetchedAt: timeOrNull(live.FetchedAt)}
	switch {
	case git.Error != "":
	case live.Standby:
		git.Error = "this instance is on standby, and does not fetch"
	case live.FetchedAt.IsZero():
		git.Error = api.Connecting
	default:
		git.Reachable = true
	}
	return git
}

func timeOrNull(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}

func (s *Server) sync(w http.ResponseWriter, _ *http.Request) error {
	if s.config.Store.Live().Standby {
		return refuse(http.StatusServiceUnavailable, onStandby)
	}
	change := s.change()
	if s.config.Sync != nil {
		s.config.Sync()
	}
	writeJSON(w, http.StatusAccepted, change)
	return nil
}

// serving is the probe that may get the process restarted. It passes on a full disk, which a
// restart would not mend, and would only hide the status that names it.
func serving(w http.ResponseWriter, _ *http.Request) error {
	_, _ = io.WriteString(w, "ok\n") // it fails only if the client has gone
	return nil
}

// alive does not take the journal's lock, so that a long write cannot make it time out.
func (s *Server) alive(w http.ResponseWriter, r *http.Request) error {
	if problem := s.config.Store.DiskProblem(); problem != "" {
		// Anyone may call a probe, so the paths and addresses in the problem are left to the status.
		const full = "the disk is full"
		if strings.HasPrefix(problem, full) {
			return refuse(http.StatusServiceUnavailable, full)
		}
		return refuse(http.StatusServiceUnavailable, "the journal cannot be written")
	}
	return serving(w, r)
}

// ready ignores Git and the cluster: an outage is when people most need to read the journal.
func (s *Server) ready(w http.ResponseWriter, r *http.Request) error {
	if s.config.Store.Live().Standby {
		return refuse(http.StatusServiceUnavailable, onStandby)
	}
	return s.alive(w, r)
}
