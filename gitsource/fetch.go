package gitsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// Fetch brings the branch up to date, and returns its tip. Errors that match [ErrEmpty],
// [ErrNoBranch], [ErrNotFound] or [ErrDenied] need a person; any other may pass by itself.
func (s *Source) Fetch(ctx context.Context) (tip string, err error) {
	err = s.fetching(ctx, func(ctx context.Context) error {
		h, err := s.fetchBranch(ctx)
		if err == nil {
			tip = h.String()
		}
		return err
	})
	return tip, err
}

// FetchRef fetches a ref by its full name, such as refs/pull/7/head, and returns its commit.
// It has a connection and files of its own, so it never delays Fetch or a read. Its content
// is not trusted: to what the branch has it may add 200,000 objects and 512 MiB, of which
// 32 MiB may be commits and trees, and 100 MiB one file. That stays readable until [Source.DropRef] or [Source.Close].
func (s *Source) FetchRef(ctx context.Context, ref string) (sha string, err error) {
	if ref == s.ref {
		return s.Fetch(ctx)
	} else if !validRef(ref) {
		return "", fmt.Errorf("%q is not the full name of a ref", ref)
	}
	h, err := s.fetchOther(ctx, ref, plumbing.ZeroHash)
	if err != nil {
		return "", err
	}
	return s.Resolve(h.String()) // it may be an annotated tag
}

// FetchCommit is [Source.FetchRef] for a ref that may be stale or missing: it asks for a SHA, and keeps what that
// brings under the ref's name. If the server answers but does not give it, the error matches [ErrUnknownCommit].
func (s *Source) FetchCommit(ctx context.Context, ref, sha string) error {
	if !validRef(ref) || !plumbing.IsHash(sha) {
		return fmt.Errorf("%q and %q are not the full name of a ref and a SHA", ref, sha)
	}
	_, err := s.fetchOther(ctx, ref, plumbing.NewHash(sha))
	return err
}

// ListRefs returns the SHA of each ref whose full name starts with prefix. It fetches no commit.
func (s *Source) ListRefs(ctx context.Context, prefix string) (map[string]string, error) {
	listed := map[string]string{}
	return listed, s.apart(ctx, func(_ *conversation, refs map[string]plumbing.Hash) error {
		for name, h := range refs {
			if strings.HasPrefix(name, prefix) {
				listed[name] = h.String()
			}
		}
		return nil
	})
}

// DropRef frees what FetchRef or FetchCommit brought for a ref.
func (s *Source) DropRef(ref string) { s.setOther(ref, nil) }

// fetching runs work that Close interrupts and waits for.
func (s *Source) fetching(ctx context.Context, work func(context.Context) error) error {
	s.open.RLock()
	defer s.open.RUnlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	err := cmp.Or(context.Cause(s.ctx), ctx.Err())
	if err == nil {
		err = work(ctx)
	}
	if err != nil {
		return fmt.Errorf("fetch %s: %w", s.name, err)
	}
	return nil
}

// apart hands work every ref, on a connection of its own. For a local repository there is no server.
func (s *Source) apart(ctx context.Context, work func(server *conversation, refs map[string]plumbing.Hash) error) error {
	return s.fetching(ctx, func(ctx context.Context) error {
		if s.remote == nil {
			refs, err := s.main.refs()
			if err != nil {
				return err
			}
			return work(nil, refs)
		}
		r := s.remote.another()
		defer r.close()
		return r.talk(ctx, func(server *conversation) error { return work(server, server.refs.References) })
	})
}

func missingRef(ref string, refs map[string]plumbing.Hash) error {
	const shown = 5
	var names []string
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		if branch, isBranch := strings.CutPrefix(name, branchPrefix); isBranch {
			names = append(names, fmt.Sprintf("%.100q", branch))
		}
	}
	branch, isBranch := strings.CutPrefix(ref, branchPrefix)
	switch {
	case !isBranch && ref != "HEAD":
		return fmt.Errorf("%w or ref: %s", ErrNoBranch, ref)
	case len(names) == 0:
		return ErrEmpty
	case len(names) > shown:
		names = append(names[:shown], "and more")
	}
	return fmt.Errorf("%w %q; the repository has %s", ErrNoBranch, branch, strings.Join(names, ", "))
}

func (s *Source) fetchBranch(ctx context.Context) (tip plumbing.Hash, err error) {
	if s.remote == nil {
		if tip, err = s.lookUp(s.ref); err == nil && tip.IsZero() {
			refs, err := s.main.refs()
			return tip, cmp.Or(err, missingRef(s.ref, refs))
		}
		return tip, err
	}
	if err := s.writer.Acquire(ctx, 1); err != nil {
		return tip, err
	}
	defer s.writer.Release(1)
	usable := !s.main.tip(s.ref).IsZero()
	if usable {
		tip, err = s.update(ctx, s.remote, s.main)
	}
	// A damaged clone serves what it can until its replacement is whole. A thin pack, which was not
	// asked for and which go-git cannot store, also takes a new clone: the pack of one is never thin.
	if !usable || errors.Is(err, packfile.ErrReferenceDeltaNotFound) {
		var c *clone
		c, tip, err = s.cloneBranch(ctx, s.remote)
		return tip, s.replaceMain(c, err)
	}
	s.renewIfOvergrown()
	return tip, err
}

func (s *Source) update(ctx context.Context, r *remote, c *clone) (tip plumbing.Hash, err error) {
	before := c.tip(s.ref)
	err = r.talk(ctx, func(server *conversation) error {
		if tip = server.refs.References[s.ref]; tip.IsZero() {
			return missingRef(s.ref, server.refs.References)
		} else if tip == before {
			return nil
		} else if !c.has(tip) {
			if err := s.download(server, c, tip, s.recentCommits(before), nil); err != nil {
				return err
			}
		}
		return c.own().SetReference(plumbing.NewHashReference(plumbing.ReferenceName(s.ref), tip))
	})
	return tip, err
}

// cloneBranch returns a clone even if it fails, for the caller to remove.
func (s *Source) cloneBranch(ctx context.Context, r *remote) (c *clone, tip plumbing.Hash, err error) {
	if c, err = createClone(s.options.Dir, branchFolder, s.ref); err == nil {
		tip, err = s.update(ctx, r, c)
	}
	return c, tip, err
}

// replaceMain moves a clone of the branch into place, or removes it if there was an error in filling it.
func (s *Source) replaceMain(c *clone, err error) error {
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.main.closeFiles()
		s.main = &clone{}
		if err = c.moveTo(s.options.Dir); err == nil {
			s.main = c
		}
	}
	if err != nil && c.dir != s.options.Dir {
		c.remove()
	}
	return err
}

// A clone grows faster than the repository: it keeps what force-pushes dropped, and each fetch adds a pack,
// which go-git searches one by one. So it is renewed once it has doubled and grown by spareBytes too. A pack
// counts as packCost more than its size: a small repository is cloned afresh after about 250 fetches.
const (
	spareBytes     = 64 << 20
	packCost       = 256 << 10
	renewalBackoff = time.Hour
)

// renewIfOvergrown clones the branch again in the background. The caller holds writer.
func (s *Source) renewIfOvergrown() {
	size := s.main.inventory
	overgrown := size.Bytes+int64(size.Packs-1)*packCost > 2*size.FirstBytes+s.spareBytes
	if !overgrown {
		s.renewAfter = time.Time{}
	} else if time.Now().After(s.renewAfter) {
		s.renewAfter = time.Now().Add(renewalBackoff)
		go s.fetching(s.ctx, func(ctx context.Context) error { //nolint:errcheck // it is tried again after the back-off
			r := s.remote.another()
			defer r.close()
			c, _, err := s.cloneBranch(ctx, r)
			if err != nil || s.writer.Acquire(ctx, 1) != nil {
				c.remove()
				return err
			}
			defer s.writer.Release(1)
			_, err = s.update(ctx, r, c) // the branch may have moved meanwhile
			return s.replaceMain(c, err)
		})
	}
}

// fetchOther fetches what a commit, or else the ref, adds to the branch. It has a clone of its own, so that the branch never depends on it.
func (s *Source) fetchOther(ctx context.Context, ref string, commit plumbing.Hash) (tip plumbing.Hash, err error) {
	c := &clone{}
	err = s.apart(ctx, func(server *conversation, refs map[string]plumbing.Hash) (err error) {
		if tip = cmp.Or(commit, refs[ref]); tip.IsZero() {
			return missingRef(ref, refs)
		}
		s.mu.RLock()
		base, known := s.main.tip(s.ref), s.main.has(tip)
		s.mu.RUnlock()
		if known {
			return nil
		} else if server == nil {
			return fmt.Errorf("%w %s", ErrUnknownCommit, tip)
		}
		c.remove() // of a first attempt, if this is the second
		if c, err = createClone(s.options.Dir, otherFolder, ref); err != nil {
			return err
		}
		return s.download(server, c, tip, s.recentCommits(base), &pullRequestLimits)
	})
	if err != nil {
		c.remove()
	} else {
		c.target = tip
		s.setOther(ref, c)
	}
	return tip, err
}

// setOther replaces what is kept for a ref, with nothing if next is nil.
func (s *Source) setOther(ref string, next *clone) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.others[ref]; old != nil {
		old.remove()
	}
	if s.others[ref] = next; next == nil {
		delete(s.others, ref)
	}
}

// download adds to a clone what want needs beyond the commits in haves.
func (s *Source) download(server *conversation, c *clone, want plumbing.Hash, haves []plumbing.Hash, limits *packLimits) error {
	return server.fetch(want, haves, func(pack io.Reader, omitsOver int64) error {
		if limits != nil {
			// go-git applies a pack's deltas as soon as it has them all, so it may only see a pack that has passed.
			held, err := os.Create(filepath.Join(c.dir, "unchecked.pack"))
			if err != nil {
				return err
			}
			defer os.Remove(held.Name())
			defer held.Close()
			if err := limits.check(io.TeeReader(io.LimitReader(pack, 2*limits.bytes), held)); err != nil {
				return err
			}
			pack = io.NewSectionReader(held, 0, 2*limits.bytes)
		}
		s.filtered.CompareAndSwap(false, omitsOver > 0)
		err := c.addPack(server.ctx, pack, omitsOver)
		if err == nil && !c.has(want) {
			return errors.New("the pack lacks the commit that was asked for")
		}
		return err
	})
}

// recentCommits returns the commits to offer the server as already here. The tip alone
// would do, except after a force-push, when the server may no longer have it.
func (s *Source) recentCommits(tip plumbing.Hash) (hashes []plumbing.Hash) {
	const most = 16
	for ; !tip.IsZero() && len(hashes) < most; tip, _ = s.firstParent(tip) { // an error only ends the list
		hashes = append(hashes, tip)
	}
	return hashes
}
