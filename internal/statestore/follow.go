package statestore

import (
	"fmt"

	"github.com/sorsa-gitops/sorsa/internal/core/state"
)

// Follow records what the journal follows. A journal that has services refuses
// another source unless move is set: a mistyped flag would read as their deletion.
func (s *Store) Follow(source state.Source, move bool) error {
	followed := s.Summary().Source
	if followed == source {
		return nil
	}
	if !move && len(s.Services((*state.Service).Listed)) > 0 {
		for _, part := range []struct{ name, was, now string }{
			{"repository", followed.Repository, source.Repository},
			{"branch", followed.Branch, source.Branch},
			{"path", followed.Path, source.Path},
			{"environment", followed.Environment, source.Environment},
			{"namespace prefix", followed.NamespacePrefix, source.NamespacePrefix},
		} {
			if part.was != part.now {
				return fmt.Errorf("the journal follows %s %q, not %q", part.name, part.was, part.now)
			}
		}
	}
	return s.Record(state.Followed{Source: source})
}
