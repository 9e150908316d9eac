package statestore

import (
	"log/slog"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// LogFailures logs a warning for each commit that fails, each rollback and each held deletion, until stop is called.
func (s *Store) LogFailures(logger *slog.Logger) (stop func()) {
	// A batch also holds older history entries whose outcome it changed. Only those after this one are new.
	last := state.HistoryEntry{Sequence: s.journal.Sequence() + 1, Index: -1}
	return s.Watch(func(effects *state.Effects) {
		imported := map[string]bool{}
		for _, commit := range effects.Recorded {
			imported[commit.SHA] = commit.Imported
		}
		for _, h := range effects.History {
			entry := h.Record
			if entry.Sequence < last.Sequence || entry.Sequence == last.Sequence && entry.Index <= last.Index {
				continue
			}
			last = entry
			if message := warningFor(entry.Kind, effects.Services[h.Key]); message != "" && !imported[entry.Commit] {
				logger.Warn(message, "service", h.Key.String(), "commit", entry.Commit, "reason", entry.Detail)
			}
		}
		logFailedCommits(logger, effects)
	})
}

func warningFor(kind state.Kind, service *state.Service) string {
	switch {
	case kind == state.KindRolledBack:
		return "rolled back"
	case kind == state.KindDeletionHeld, kind == state.KindAdopted && service.DeletionHeld():
		return "deletion held"
	default:
		return ""
	}
}

func logFailedCommits(logger *slog.Logger, effects *state.Effects) {
	firstFailed := map[uint64]string{}
	for _, r := range effects.Results {
		if r.Result.State == state.Failure && firstFailed[r.Commit] == "" {
			firstFailed[r.Commit] = r.Result.Key().String()
		}
	}
	for _, commit := range effects.Decided {
		if commit.Verdict() == state.Failure && !commit.Imported {
			logger.Warn("the commit failed", "service", firstFailed[commit.Number], "commit", commit.SHA, "reason", commit.Reason())
		}
	}
}
