package state

import (
	"iter"
	"maps"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
)

// tombstone is all that is kept of a service that was deleted and is gone, so that memory
// follows the live fleet. It lets the counts go on if the service comes back.
type tombstone struct {
	generation, restarts        int64
	revision                    uint64
	commit, restartedAt, urgent string
	// needs are the services whose own deletion may have waited for this one.
	needs []manifest.Key
}

// tombstone reports whether nothing else about the service still matters.
func (s *Service) tombstone() (tombstone, bool) {
	inUse := s.Fault != nil || s.BlockedChange != nil || s.FailedInFetch != nil || s.Handover != nil || s.Wanted != nil || s.Override != "" ||
		len(s.Awaited)+len(s.Replaces) > 0
	return tombstone{s.Generation, s.Restarts, s.Revision, s.Commit, s.RestartedAt, s.Urgent, s.Release.Needs}, s.Presence == Deleted && s.Gone && !inUse
}

func (t tombstone) service(key manifest.Key) *Service {
	return &Service{
		Key: key, Gone: true, Revision: t.revision, Commit: t.commit,
		Desired: Desired{
			Presence: Deleted, Generation: t.generation, Restarts: t.restarts, RestartedAt: t.restartedAt,
			Urgent: t.urgent, Release: manifest.Release{Needs: t.needs},
		},
	}
}

// Gone yields, in no order, the deleted services that Services leaves out.
func (s *State) Gone() iter.Seq[manifest.Key] { return maps.Keys(s.gone) }
