package gitsource

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sorsa-gitops/sorsa/gitsource/internal/remote"
	"github.com/sorsa-gitops/sorsa/gitsource/internal/store"
)

// mirror is the local copy of a remote repository: one clone of the branch, and for
// each other ref a clone of only what that adds.
type mirror struct {
	dir    string
	branch string
	config remote.Config
	cache  store.Cache

	// ctx ends at close, which then waits for work: all fetches, and the upkeep.
	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup

	// turn is held by whoever may write to main or replace it. It guards the next three.
	turn       turn
	client     *remote.Client
	upkeep     upkeep
	spareBytes int64

	// mu is held for reading while a clone is read, and is never held across the network.
	mu    sync.RWMutex
	main  *store.Clone // nil before the first fetch
	extra map[string]*extraRef
}

// extraRef is a ref other than the branch.
type extraRef struct {
	turn  turn
	tip   store.Hash
	clone *store.Clone // nil if the branch had it all
	basis *store.Clone // what main was when it was fetched
}

// The folders under the mirror's own start with these.
const (
	mainPrefix  = "branch-"
	extraPrefix = "ref-"
)

func openMirror(dir, branch string, config remote.Config) (*mirror, error) {
	client, err := remote.New(config)
	if err != nil {
		return nil, err
	}
	if dir == "" {
		return nil, errors.New("a remote repository needs a folder for its clone")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	m := &mirror{dir: dir, branch: branch, config: config, client: client, turn: newTurn(), spareBytes: spareBytes, extra: map[string]*extraRef{}}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	for _, entry := range entries {
		path, isMain := filepath.Join(dir, entry.Name()), strings.HasPrefix(entry.Name(), mainPrefix)
		if isMain && m.adopt(path) {
			continue
		}
		if isMain || strings.HasPrefix(entry.Name(), extraPrefix) {
			_ = os.RemoveAll(path) // what stays only wastes space
		}
	}
	return m, nil
}

// adopt makes the clone at path the main one, if there is none yet and it is usable.
func (m *mirror) adopt(path string) bool {
	if m.main != nil {
		return false
	}
	clone, err := store.OpenClone(path, &m.cache)
	if err != nil {
		return false
	}
	if clone.Tip().IsZero() {
		clone.Close()
		return false
	}
	m.main = clone
	return true
}

// search asks the main clone for an object, and then the others.
func search[T any](m *mirror, method func(*store.Clone, store.Hash) (T, error), h store.Hash) (found T, err error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.ctx.Err() != nil {
		return found, errClosed
	}
	for clone := range m.clones {
		if found, err = method(clone, h); err == nil || errors.Is(err, store.ErrTooLarge) {
			return found, err
		} else if !errors.Is(err, store.ErrMissing) {
			return found, fmt.Errorf("the clone is damaged, and the next fetch replaces it: %w", err)
		}
	}
	return found, store.ErrMissing
}

// clones yields every clone, the main one first. The caller holds mu.
func (m *mirror) clones(yield func(*store.Clone) bool) {
	if m.main != nil && !yield(m.main) {
		return
	}
	for _, ref := range m.extra {
		if ref.clone != nil && !yield(ref.clone) {
			return
		}
	}
}

func (m *mirror) Read(h store.Hash) (store.Object, error) { return search(m, (*store.Clone).Read, h) }
func (m *mirror) Size(h store.Hash) (int64, error)        { return search(m, (*store.Clone).Size, h) }

func (m *mirror) Expand(prefix string) (hashes []store.Hash, err error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for clone := range m.clones {
		more, err := clone.Expand(prefix)
		if err != nil {
			return nil, err
		}
		hashes = append(hashes, more...)
	}
	return hashes, nil
}

func (m *mirror) lookUp(ref string) (store.Hash, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	isBranch := ref == m.branch || ref == "HEAD" || ref == "refs/remotes/origin/"+strings.TrimPrefix(m.branch, branchPrefix)
	if isBranch && m.main != nil {
		return m.main.Tip(), nil
	} else if extra := m.extra[ref]; extra != nil {
		return extra.tip, nil
	}
	return store.Hash{}, nil
}

func (m *mirror) suspect() {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for clone := range m.clones {
		clone.Condemn()
	}
}

func (m *mirror) drop(ref string) {
	m.mu.Lock()
	extra := m.extra[ref]
	delete(m.extra, ref)
	m.mu.Unlock()
	if extra != nil {
		remove(extra.clone)
	}
}

// remove deletes a clone, if there is one. No reader may be able to reach it.
func remove(clone *store.Clone) {
	if clone != nil {
		clone.Remove()
	}
}

func (m *mirror) close() {
	m.mu.Lock()
	m.cancel() // under mu, so that no work starts after the wait has
	m.mu.Unlock()
	m.work.Wait()

	m.mu.Lock()
	defer m.mu.Unlock()
	m.client.Close()
	remove(m.upkeep.successor)
	for _, ref := range m.extra {
		remove(ref.clone)
	}
	if m.main != nil {
		m.main.Close()
	}
	m.main, m.upkeep.successor = nil, nil
	clear(m.extra)
}
