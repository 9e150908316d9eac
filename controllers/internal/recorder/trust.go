package recorder

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sorsa-gitops/sorsa/gitsource"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/statestore"
)

// vet cuts a span short of its first untrusted commit, and says why it did.
func (r *Recorder) vet(ctx context.Context, s *span, head, tip string) error {
	all := s.commits
	s.commits = nil
	accept, err := r.unusedAcceptance()
	if err != nil {
		return err
	}
	// A rewrite or a new journal starts at the tip, but the branch may have moved on since the accepted commit.
	startsAtTip := len(all) == 1 && (s.rewritten || head == "")
	if startsAtTip && accept != "" && accept != tip {
		later, rewritten, err := r.Git.Between(ctx, accept, tip)
		if err != nil {
			return err
		}
		if !rewritten {
			s.add(accept)
			s.add(later...)
			all, s.commits = s.commits, nil
		}
	}
	// Accepting a commit accepts those before it too: all that they changed is in the files that were reviewed.
	accepted := slices.IndexFunc(all, func(c pending) bool { return c.sha == accept })
	if s.rewritten && accepted < 0 {
		return fmt.Errorf("the branch was rewritten from %s: review commit %s, then restart with --accept-commit %s", state.Short(head), state.Short(tip), tip)
	}
	for i, commit := range all {
		commit.signer, err = r.Git.Verify(commit.sha)
		switch commit.accepted = i <= accepted; {
		case err == nil, commit.accepted && errors.Is(err, gitsource.ErrUnverified):
			s.commits = append(s.commits, commit)
		case errors.Is(err, gitsource.ErrUnverified):
			return fmt.Errorf("%w: review it, then restart with --accept-commit %s", err, commit.sha)
		default:
			return err
		}
	}
	return nil
}

// unusedAcceptance returns the accepted SHA, unless it has been used. A flag that
// is left in place must not let someone rewind the branch to that commit later.
func (r *Recorder) unusedAcceptance() (string, error) {
	if r.Accept == "" {
		return "", nil
	}
	commit, err := r.Store.Commit(r.Accept)
	switch {
	case errors.Is(err, statestore.ErrNotFound), err == nil && !commit.Accepted:
		return r.Accept, nil
	default:
		return "", err
	}
}
