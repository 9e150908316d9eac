package gitsource

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

// Between returns the first-parent commits after from, up to and including tip, oldest first.
//
// Where there is no such line of commits it returns only the tip. That is a rewrite if from is
// unknown or no ancestor of the tip, and none if from is empty, or is reached through a merge.
func (s *Source) Between(ctx context.Context, from, tip string) (shas []string, rewritten bool, err error) {
	last, err := s.commitNamed(tip)
	if err != nil {
		return nil, false, err
	}
	onlyTip := []string{last.Hash.String()}
	first, err := s.commitNamed(from)
	if errors.Is(err, ErrUnknownCommit) {
		return onlyTip, from != "", nil
	} else if err != nil {
		return nil, false, err
	}
	line, older, found, err := s.firstParents(ctx, first.Hash, last.Hash)
	if err != nil {
		return nil, false, err
	}
	if !found {
		merged, err := s.reaches(ctx, last.Hash, first.Hash, older)
		if err != nil {
			return nil, false, err
		}
		return onlyTip, !merged, nil
	}
	for _, h := range slices.Backward(line) {
		shas = append(shas, h.String())
	}
	return shas, false, nil
}

type hashSet map[plumbing.Hash]bool

// firstParents walks back from tip until it finds from. It walks back from that too, in step:
// if the two lines meet below it, it is not on the tip's line, and the rest of history
// need not be read. The commits seen below from are returned as older.
func (s *Source) firstParents(ctx context.Context, from, tip plumbing.Hash) (line []plumbing.Hash, older hashSet, found bool, err error) {
	older, onLine := hashSet{}, hashSet{}
	for behind := from; tip != from; {
		if tip.IsZero() || older[tip] || onLine[behind] {
			return nil, older, false, nil
		}
		if err := ctx.Err(); err != nil {
			return nil, nil, false, err
		}
		line, onLine[tip] = append(line, tip), true
		if tip, err = s.firstParent(tip); err == nil && tip != from && !behind.IsZero() {
			behind, err = s.firstParent(behind)
			older[behind] = true
		}
		if err != nil {
			return nil, nil, false, err
		}
	}
	return line, older, true, nil
}

// firstParent returns the zero hash where history ends.
func (s *Source) firstParent(h plumbing.Hash) (plumbing.Hash, error) {
	parents, err := s.parents(h)
	if len(parents) == 0 {
		return plumbing.ZeroHash, err
	}
	return parents[0], nil
}

// parents returns a commit's parents. A commit beyond the edge of a shallow clone has none.
func (s *Source) parents(h plumbing.Hash) ([]plumbing.Hash, error) {
	c, err := s.commit(h)
	if errors.Is(err, ErrUnknownCommit) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return c.ParentHashes, nil
}

// reaches reports whether target is start or an ancestor of it. It does not look below
// the commits in skip, to which it adds. It trusts no commit's time.
func (s *Source) reaches(ctx context.Context, start, target plumbing.Hash, skip hashSet) (bool, error) {
	for queue := []plumbing.Hash{start}; len(queue) > 0; queue = queue[1:] {
		h := queue[0]
		if h == target {
			return true, nil
		}
		if skip[h] {
			continue
		}
		skip[h] = true
		parents, err := s.parents(h)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return false, err
		}
		queue = append(queue, parents...)
	}
	return false, nil
}
