package server

import (
	"errors"
	"math"
	"net/http"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

func (s *Server) commits(r *http.Request) ([]api.Commit, error) {
	limit, err := number(r, "limit", api.DefaultLimit, api.MaxLimit)
	if err != nil {
		return nil, err
	}
	before, err := number(r, "before", 0, math.MaxInt)
	if err != nil {
		return nil, err
	}
	commits, err := s.config.Store.Commits(uint64(before), limit)
	if err != nil {
		return nil, err
	}
	list := make([]api.Commit, len(commits))
	for i, commit := range commits {
		// Read after the verdict, these can be newer than it but never older.
		results, err := s.config.Store.Results(commit.Number, api.Excerpt)
		if err != nil {
			return nil, err
		}
		list[i] = s.describe(commit, results, commit.Problems[:min(len(commit.Problems), api.Excerpt)])
	}
	return list, nil
}

func (s *Server) commit(r *http.Request) (api.Commit, error) {
	// The head is read first, or a commit that is recorded in between would count as passed.
	head, sha := s.config.Store.Summary().Head, r.PathValue("sha")
	commit, results, err := s.config.Store.CommitWithResults(sha)
	if errors.Is(err, statestore.ErrNotFound) && s.config.Contains != nil && s.config.Contains(head, sha) {
		return api.Commit{}, &api.Error{Code: http.StatusNotFound, Message: err.Error(), Passed: true}
	} else if err != nil {
		return api.Commit{}, err
	}
	return s.describe(commit, results, commit.Problems), nil
}

// describe shows a commit with some or all of its results and problems.
func (s *Server) describe(commit *state.Commit, results []api.Result, problems []manifest.Problem) api.Commit {
	described := api.Commit{
		Number: commit.Number, CommitInfo: commit.CommitInfo, Actor: commit.Author,
		State: commit.Verdict(), Reason: commit.Reason(), RootDigest: commit.RootDigest,
		Overall:    api.Overall{State: commit.Overall(), Reason: commit.OverallReason(), Culprit: commit.Culprit(), First: commit.Number},
		RecordedAt: commit.RecordedAt, AnsweredAt: timeOrNull(commit.AnsweredAt),
		Imported: commit.Imported, Rewrote: commit.Rewrote, SupersededBy: commit.SupersededBy,
		Delivery:  api.Delivery{Delivered: commit.Delivered, Owed: commit.NeedsPosting(), Error: commit.Undeliverable},
		Counts:    api.Counts{Services: commit.Tally.Total(), Tally: commit.Tally, Problems: len(commit.Problems)},
		Truncated: len(results) < commit.Tally.Total() || len(problems) < len(commit.Problems),
		Waves:     []api.Wave{}, Services: results, Problems: append([]manifest.Problem{}, problems...),
	}
	if commit.Fetch != nil {
		described.Overall.First = commit.Fetch.First
	}
	if line := s.config.Store.Line(commit); line.Text != "" {
		described.Overall.Reason, described.WaitingFor = line.Text, line.For
		if described.State == state.Pending {
			described.Reason = line.Text
		}
	}
	if !described.Truncated {
		described.Waves = api.WavesOf(results)
	}
	if described.State == state.Pending {
		described.AnsweredAt = nil // it may still hold the time of a failure that has since cleared
		s.config.Store.NameWaits(described.Services)
		if obstacle := s.config.Store.NameObstacles(described.Services); obstacle != "" {
			described.Reason += "; " + obstacle
			described.Overall.Reason += "; " + obstacle
		}
	}
	if commit.NeedsPosting() {
		described.Delivery.Error = s.config.Store.Live().ForgeProblem
	}
	return described
}
