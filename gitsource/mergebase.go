package gitsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

// These bound the work that someone's pull request can cause. Each step costs as much as the queue is long.
const (
	maxMergeBaseSteps = 200_000
	maxMergeBaseQueue = 2000
)

// MergeBase returns the best common ancestor of two commits, or an error that matches
// [ErrUnrelated]. It gives up, with another error, after 200,000 commits, or 2,000 side by side.
func (s *Source) MergeBase(a, b string) (string, error) {
	p := painter{source: s, nodes: map[plumbing.Hash]*node{}}
	for i, sha := range []string{a, b} {
		c, err := s.commitNamed(sha)
		if err != nil {
			return "", err
		}
		if err := p.paint(c.Hash, fromA<<i); err != nil {
			return "", err
		}
	}
	bases, err := p.commonAncestors()
	if err != nil {
		return "", err
	}
	if len(bases) == 0 {
		return "", fmt.Errorf("%w of %.12s and %.12s; if this is a shallow clone, fetch more history", ErrUnrelated, a, b)
	}
	// With clocks out of order, one candidate can be an ancestor of another.
	best := bases[0]
	for _, other := range bases[1:] {
		if better, err := s.reaches(context.Background(), other.hash, best.hash, p.below(best)); err != nil {
			return "", err
		} else if better {
			best = other
		}
	}
	return best.hash.String(), nil
}

// painter marks commits, newest first, with the sides that they can be reached from.
type painter struct {
	source *Source
	nodes  map[plumbing.Hash]*node
	queue  []*node // oldest first
}

type node struct {
	hash    plumbing.Hash
	parents []plumbing.Hash
	time    int64
	marks   int
	absent  bool
}

const (
	fromA = 1 << iota
	fromB
	belowBase // an ancestor of a common ancestor
)

func (p *painter) paint(h plumbing.Hash, marks int) error {
	n := p.nodes[h]
	if n == nil {
		n = &node{hash: h}
		if c, err := p.source.commit(h); err == nil {
			n.parents, n.time = c.ParentHashes, c.Committer.When.Unix()
		} else if n.absent = errors.Is(err, ErrUnknownCommit); !n.absent {
			return err
		}
		p.nodes[h] = n
	}
	if n.absent || n.marks&marks == marks {
		return nil
	}
	if len(p.queue) >= maxMergeBaseQueue {
		return fmt.Errorf("the history has more than %d lines side by side", maxMergeBaseQueue)
	}
	n.marks |= marks
	at, _ := slices.BinarySearchFunc(p.queue, n.time, func(n *node, time int64) int { return cmp.Compare(n.time, time) })
	p.queue = slices.Insert(p.queue, at, n)
	return nil
}

func (p *painter) commonAncestors() (bases []*node, err error) {
	open := func(n *node) bool { return n.marks&belowBase == 0 }
	for steps := 0; slices.ContainsFunc(p.queue, open); steps++ {
		if steps > maxMergeBaseSteps || len(p.nodes) > maxMergeBaseSteps {
			return nil, fmt.Errorf("no common ancestor was found within %d commits", maxMergeBaseSteps)
		}
		n := p.queue[len(p.queue)-1]
		p.queue = p.queue[:len(p.queue)-1]
		marks := n.marks
		if marks == fromA|fromB {
			if marks |= belowBase; !slices.Contains(bases, n) {
				bases = append(bases, n)
			}
		}
		for _, parent := range n.parents {
			if err := p.paint(parent, marks); err != nil {
				return nil, err
			}
		}
	}
	return slices.DeleteFunc(bases, func(n *node) bool { return !open(n) }), nil
}

// below returns the ancestors of a commit that have been painted.
func (p *painter) below(top *node) hashSet {
	seen := hashSet{}
	for queue := slices.Clone(top.parents); len(queue) > 0; queue = queue[1:] {
		if n := p.nodes[queue[0]]; n != nil && !seen[n.hash] {
			seen[n.hash] = true
			queue = append(queue, n.parents...)
		}
	}
	return seen
}
