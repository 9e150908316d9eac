package gitsource

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/sorsa-gitops/sorsa/gitsource/internal/remote"
	"github.com/sorsa-gitops/sorsa/gitsource/internal/store"
)

// turn is a lock that a context can stop waiting for.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) release() { <-t }

func (m *mirror) fetch(ctx context.Context, ref string) (remote.Listing, error) {
	m.mu.RLock()
	if m.ctx.Err() != nil {
		m.mu.RUnlock()
		return remote.Listing{}, errClosed
	}
	m.work.Add(1)
	m.mu.RUnlock()
	defer m.work.Done()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.ctx, cancel)()
	if ref == m.branch {
		return m.fetchBranch(ctx)
	}
	return m.fetchExtra(ctx, ref)
}

func (m *mirror) fetchBranch(ctx context.Context) (remote.Listing, error) {
	if err := m.turn.take(ctx); err != nil {
		return remote.Listing{}, err
	}
	// A damaged clone serves what it can until its replacement is whole.
	clone, before := m.main, store.Hash{}
	if clone != nil && clone.Sound() {
		before = clone.Tip()
	} else {
		clone = nil
	}
	listing, clone, err := m.update(ctx, m.client, clone)
	if clone != nil && clone != m.main {
		m.replaceMain(clone)
	}
	if err != nil || listing.Hash.IsZero() {
		m.turn.release()
		return listing, err
	}
	if listing.Hash == before {
		m.considerRenewal()
	}
	if !m.main.Untidy() {
		m.turn.release()
		return listing, nil
	}
	m.work.Go(func() {
		defer m.turn.release()
		_ = m.main.Tidy() // it is tried again after the next fetch
	})
	return listing, nil
}

// update brings a clone of the branch up to date. It returns that clone, or a new one if
// it was given none, or found it damaged, and could fill another.
func (m *mirror) update(ctx context.Context, client *remote.Client, clone *store.Clone) (listing remote.Listing, _ *store.Clone, err error) {
	err = client.Talk(ctx, func(c *remote.Conversation) (err error) {
		if listing, err = c.Find(m.branch); err != nil || listing.Hash.IsZero() {
			return err
		}
		if clone != nil {
			if listing.Hash == clone.Tip() {
				return nil
			}
			if _, err := clone.Size(listing.Hash); err == nil {
				return clone.SetTip(listing.Hash)
			}
			if haves := recentCommits(clone); clone.Sound() {
				return c.Fetch(listing.Hash, haves, func(pack io.Reader) error {
					return clone.Receive(ctx, pack, listing.Hash, store.Limits{})
				})
			}
		}
		fresh, err := m.download(ctx, c, mainPrefix, listing.Hash, nil, store.Limits{})
		if err == nil {
			clone = fresh
		}
		return err
	})
	if clone != nil && errors.Is(err, store.ErrThin) { // none was asked for, and the pack of a new clone cannot be one
		return m.update(ctx, client, nil)
	}
	return listing, clone, err
}

// download fetches into a new clone.
func (m *mirror) download(ctx context.Context, c *remote.Conversation, prefix string, want store.Hash, haves []store.Hash, limits store.Limits) (*store.Clone, error) {
	clone, err := store.CreateClone(m.dir, prefix, &m.cache)
	if err != nil {
		return nil, err
	}
	if err := c.Fetch(want, haves, func(pack io.Reader) error { return clone.Receive(ctx, pack, want, limits) }); err != nil {
		clone.Remove()
		return nil, err
	}
	return clone, nil
}

// recentCommits are what the server is told that we have. The tip alone would do, but
// for a force-push after which the server has forgotten it.
func recentCommits(clone *store.Clone) (hashes []store.Hash) {
	const most = 16
	for next := []store.Hash{clone.Tip()}; len(next) > 0 && len(hashes) < most; {
		o, err := clone.Read(next[0])
		if err != nil {
			break
		}
		commit, err := decodeCommit(next[0], o)
		if err != nil {
			break
		}
		hashes, next = append(hashes, next[0]), commit.ParentHashes
	}
	return hashes
}

// replaceMain needs the turn.
func (m *mirror) replaceMain(clone *store.Clone) {
	m.mu.Lock()
	old := m.main
	m.main = clone
	m.mu.Unlock()
	remove(old)
}

// A clone grows faster than the repository: it keeps what force-pushes dropped, and its
// objects are not packed against those of earlier fetches. So once it has doubled, and
// grown by spareBytes too, it is cloned afresh in the background.
const (
	spareBytes     = 64 << 20
	renewalBackoff = time.Hour
)

// upkeep is the state of that renewal.
type upkeep struct {
	running   bool
	successor *store.Clone // whole, but the branch moved while it was made
	notBefore time.Time
}

// considerRenewal needs the turn. It is called when a poll finds nothing new, by when
// the caller has had its chance to read the commits that a force-push dropped.
func (m *mirror) considerRenewal() {
	first, now := m.main.Growth()
	if m.upkeep.running || now <= 2*first+m.spareBytes || time.Now().Before(m.upkeep.notBefore) {
		return
	}
	successor := m.upkeep.successor
	m.upkeep = upkeep{running: true}
	m.work.Go(func() { m.renew(successor) })
}

func (m *mirror) renew(successor *store.Clone) {
	client, err := remote.New(m.config)
	if err == nil {
		defer client.Close()
		previous := successor
		if _, successor, err = m.update(m.ctx, client, previous); successor != previous {
			remove(previous)
		}
	}
	if m.turn.take(m.ctx) != nil {
		remove(successor)
		return
	}
	defer m.turn.release()
	m.upkeep = upkeep{}
	switch {
	case err != nil || successor == nil:
		remove(successor)
		m.upkeep.notBefore = time.Now().Add(renewalBackoff)
	case successor.Tip() == m.main.Tip():
		m.replaceMain(successor)
	default:
		m.upkeep.successor = successor
	}
}

var extraLimits = store.Limits{Bytes: 512 << 20, Structure: 32 << 20, Bases: 8 << 30, Objects: 200_000}

func (m *mirror) fetchExtra(ctx context.Context, ref string) (listing remote.Listing, err error) {
	m.mu.Lock()
	extra := m.extra[ref]
	if extra == nil {
		extra = &extraRef{turn: newTurn()}
		m.extra[ref] = extra
	}
	m.mu.Unlock()
	if err := extra.turn.take(ctx); err != nil {
		return listing, err
	}
	defer extra.turn.release()
	client, err := remote.New(m.config)
	if err != nil {
		return listing, err
	}
	defer client.Close()

	err = client.Talk(ctx, func(c *remote.Conversation) (err error) {
		if listing, err = c.Find(ref); err != nil || listing.Hash.IsZero() {
			return err
		}
		next, haves, needed := m.planExtra(extra, listing.Hash)
		if needed {
			if next.clone, err = m.download(ctx, c, extraPrefix, listing.Hash, haves, extraLimits); err != nil {
				return err
			}
		}
		return m.installExtra(ref, extra, next)
	})
	return listing, err
}

// planExtra returns what a ref should become, and whether that takes a download.
func (m *mirror) planExtra(extra *extraRef, tip store.Hash) (next extraRef, haves []store.Hash, needed bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	next = extraRef{tip: tip, basis: m.main}
	if extra.tip == tip && extra.basis == m.main && extra.clone != nil && extra.clone.Sound() {
		next.clone = extra.clone
		return next, nil, false
	}
	if m.main == nil {
		return next, nil, true
	}
	_, err := m.main.Size(tip)
	return next, recentCommits(m.main), err != nil
}

func (m *mirror) installExtra(ref string, extra *extraRef, next extraRef) (err error) {
	m.mu.Lock()
	unused := extra.clone
	if m.extra[ref] == extra {
		extra.tip, extra.clone, extra.basis = next.tip, next.clone, next.basis
	} else {
		unused, err = next.clone, errors.New("the ref was dropped meanwhile")
	}
	kept := extra.clone
	m.mu.Unlock()
	if unused != kept {
		remove(unused)
	}
	return err
}
