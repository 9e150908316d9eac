package gitsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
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
	} else if !found {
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
		} else if err := ctx.Err(); err != nil {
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
	return append(parents, plumbing.ZeroHash)[0], err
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
		} else if skip[h] {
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

// These bound the work that someone's pull request can cause. Each step costs as much as the queue is long.
const (
	maxMergeBaseSteps = 200_000
	maxMergeBaseQueue = 2000
)

// MergeBase returns the best common ancestor of two commits, or an error that matches
// [ErrUnrelated]. It gives up, with another error, after 200,000 commits, or 2,000 side by side.
func (s *Source) MergeBase(a, b string) (string, error) {
	first, firstErr := s.commitNamed(a)
	second, err := s.commitNamed(b)
	if err := cmp.Or(firstErr, err); err != nil {
		return "", err
	}
	visited, sides, err := s.walkSides(first, second)
	if err != nil {
		return "", err
	}
	var best plumbing.Hash
	for _, c := range visited {
		if isCommon := sides[c.Hash] == fromA|fromB; isCommon && best.IsZero() {
			best = c.Hash
		} else if isCommon { // with clocks out of order, the first can be an ancestor of a later one
			if better, err := s.reaches(context.Background(), c.Hash, best, hashSet{}); err != nil {
				return "", err
			} else if better {
				best = c.Hash
			}
		}
	}
	if best.IsZero() {
		return "", fmt.Errorf("%w of %.12s and %.12s; if this is a shallow clone, fetch more history", ErrUnrelated, a, b)
	}
	return best.String(), nil
}

// The sides from which a commit can be reached.
const (
	fromA = 1 << iota
	fromB
	belowBase // it is an ancestor of a common ancestor
)

// walkSides visits the ancestors of a and b, newest first, until only those below a common ancestor are left.
// go-git's search has no limit, and always reads one side's whole history.
func (s *Source) walkSides(a, b *object.Commit) (visited []*object.Commit, sides map[plumbing.Hash]int, _ error) {
	var queue []*object.Commit // oldest first
	sides = map[plumbing.Hash]int{}
	add := func(c *object.Commit, side int) {
		sides[c.Hash] |= side
		at, _ := slices.BinarySearchFunc(queue, c, func(x, y *object.Commit) int { return x.Committer.When.Compare(y.Committer.When) })
		queue = slices.Insert(queue, at, c)
	}
	add(a, fromA)
	add(b, fromB)
	for slices.ContainsFunc(queue, func(c *object.Commit) bool { return sides[c.Hash]&belowBase == 0 }) {
		next := queue[len(queue)-1]
		if queue, visited = queue[:len(queue)-1], append(visited, next); len(visited) > maxMergeBaseSteps {
			return nil, nil, fmt.Errorf("no common ancestor was found within %d commits", maxMergeBaseSteps)
		}
		side := sides[next.Hash]
		if side == fromA|fromB {
			side |= belowBase
		}
		for _, h := range next.ParentHashes {
			if sides[h]&side == side {
				continue
			} else if len(queue) >= maxMergeBaseQueue {
				return nil, nil, fmt.Errorf("the history has more than %d lines side by side", maxMergeBaseQueue)
			}
			if parent, err := s.commit(h); err == nil {
				add(parent, side)
			} else if !errors.Is(err, ErrUnknownCommit) { // which is where a shallow clone ends
				return nil, nil, err
			}
		}
	}
	return visited, sides, nil
}
