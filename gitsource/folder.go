package gitsource

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sorsa-gitops/sorsa/gitsource/internal/remote"
	"github.com/sorsa-gitops/sorsa/gitsource/internal/store"
)

var errClosed = errors.New("the source is closed")

// folder is a repository on this machine, read in place. It need not exist yet.
type folder struct {
	dir   string
	cache store.Cache

	mu         sync.Mutex
	repository *store.Repository
	closed     bool
}

func (f *folder) open() (*store.Repository, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, errClosed
	}
	if f.repository == nil {
		repository, err := store.OpenRepository(f.dir, &f.cache)
		if err != nil {
			return nil, explainFolder(err)
		}
		f.repository = repository
	}
	return f.repository, nil
}

func explainFolder(err error) error {
	if errors.Is(err, store.ErrNotRepository) {
		return fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	return err
}

func (f *folder) fetch(ctx context.Context, ref string) (listing remote.Listing, err error) {
	if err := ctx.Err(); err != nil {
		return listing, err
	}
	repository, err := f.open()
	if err != nil {
		return listing, err
	}
	if err := repository.Refresh(); err != nil {
		return listing, explainFolder(err)
	}
	if listing.Hash, err = repository.Ref(ref); err == nil && listing.Hash.IsZero() {
		listing.Branches, err = repository.Branches()
	}
	return listing, err
}

// inFolder calls a method of the folder's repository.
func inFolder[In, Out any](f *folder, method func(*store.Repository, In) (Out, error), in In) (out Out, err error) {
	repository, err := f.open()
	if err != nil {
		return out, err
	}
	return method(repository, in)
}

func (f *folder) Read(h store.Hash) (store.Object, error) {
	return inFolder(f, (*store.Repository).Read, h)
}

func (f *folder) Size(h store.Hash) (int64, error) {
	return inFolder(f, (*store.Repository).Size, h)
}

func (f *folder) Expand(prefix string) ([]store.Hash, error) {
	return inFolder(f, (*store.Repository).Expand, prefix)
}

func (f *folder) lookUp(ref string) (store.Hash, error) {
	return inFolder(f, (*store.Repository).Ref, ref)
}

// Nothing is copied, so there is nothing to free or to mend.
func (f *folder) drop(string) {}
func (f *folder) suspect()    {}

func (f *folder) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed = true; f.repository != nil {
		f.repository.Close()
	}
}
