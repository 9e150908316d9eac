package gitsource

import (
	"context"
	"fmt"
	"strings"

	"github.com/sorsa-gitops/sorsa/gitsource/internal/store"
)

// Fetch brings the branch up to date, and returns its tip. Errors that match [ErrEmpty],
// [ErrNoBranch], [ErrNotFound] or [ErrDenied] need a person; any other may pass by itself.
func (s *Source) Fetch(ctx context.Context) (tip string, err error) {
	return s.FetchRef(ctx, s.ref)
}

// FetchRef fetches a ref by its full name, such as refs/pull/7/head, and returns its commit.
// It has a connection and files of its own, so it never delays Fetch or a read. Its content
// is not trusted: to what the branch has it may add 200,000 objects and 512 MiB, of which
// 32 MiB may be commits and trees. That stays readable until [Source.DropRef] or [Source.Close].
func (s *Source) FetchRef(ctx context.Context, ref string) (sha string, err error) {
	if ref != s.ref && !store.ValidRef(ref) {
		return "", fmt.Errorf("%q is not the full name of a ref", ref)
	}
	listing, err := s.backend.fetch(ctx, ref)
	if err == nil && listing.Hash.IsZero() {
		err = missingRef(ref, listing.Branches)
	}
	if err == nil && ref != s.ref {
		listing.Hash, err = s.peel(listing.Hash)
	}
	if err != nil {
		return "", fmt.Errorf("fetch %s: %w", s.name, err)
	}
	return listing.Hash.String(), nil
}

// DropRef frees what FetchRef brought for a ref.
func (s *Source) DropRef(ref string) { s.backend.drop(ref) }

func missingRef(ref string, branches []string) error {
	const shown = 5
	branch, isBranch := strings.CutPrefix(ref, branchPrefix)
	switch {
	case !isBranch && ref != "HEAD":
		return fmt.Errorf("%w or ref: %s", ErrNoBranch, ref)
	case len(branches) == 0:
		return ErrEmpty
	}
	var names []string
	for _, name := range branches[:min(len(branches), shown)] {
		names = append(names, fmt.Sprintf("%.100q", name))
	}
	if len(branches) > shown {
		names = append(names, "and more")
	}
	return fmt.Errorf("%w %q; the repository has %s", ErrNoBranch, branch, strings.Join(names, ", "))
}
