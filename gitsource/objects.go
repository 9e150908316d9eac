package gitsource

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
)

// maxObjectSize is the size of the largest object that can be read. Any can be stored.
const maxObjectSize = 64 << 20

var (
	errMissing  = errors.New("no such object")
	errTooLarge = fmt.Errorf("larger than %d MiB", maxObjectSize>>20)
	errClosed   = errors.New("the source is closed")
)

type gitObject struct {
	kind plumbing.ObjectType
	data []byte
}

// object reads an object, and checks it against its hash.
func (s *Source) object(h plumbing.Hash) (o gitObject, err error) {
	s.reads.Add(1)
	err = s.visit(h, func(found plumbing.EncodedObject) (err error) {
		o, err = load(found, h)
		return err
	})
	if err != nil {
		return gitObject{}, fmt.Errorf("object %s: %w", h, err)
	}
	return o, nil
}

func load(found plumbing.EncodedObject, want plumbing.Hash) (gitObject, error) {
	if found.Size() > maxObjectSize {
		return gitObject{}, errTooLarge
	}
	content, err := found.Reader()
	if err != nil {
		return gitObject{}, err
	}
	defer content.Close()
	o, got := gitObject{found.Type(), make([]byte, found.Size())}, found.Hash()
	_, err = io.ReadFull(content, o.data)
	// An object in memory has hashed itself already. One that is read on demand only repeats the index.
	if _, inMemory := found.(*plumbing.MemoryObject); !inMemory {
		got = plumbing.ComputeHash(o.kind, o.data)
	}
	if err == nil && got != want {
		err = errors.New("its content does not match its hash")
	}
	return o, err
}

// visit finds an object in the local repository, or in the branch's clone and then the others.
func (s *Source) visit(h plumbing.Hash, use func(plumbing.EncodedObject) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.ctx.Err() != nil {
		return errClosed
	}
	if s.local != nil {
		if s.local.visit(h, use) == nil {
			return nil
		} else if err := s.local.refresh(); err != nil { // a repack may have moved the object
			return err
		}
		return s.local.visit(h, use)
	}
	for _, c := range s.clones() {
		if err := c.visit(h, use); err == nil || errors.Is(err, errTooLarge) {
			return err
		} else if !errors.Is(err, errMissing) || c.damaged.Load() {
			c.damaged.Store(true)
			return fmt.Errorf("the clone is damaged, and the next fetch replaces it: %s", err.Error()) // it must not match errMissing
		}
	}
	return errMissing
}

// omitted reports whether the error from looking up a file says that the server left it out for its size.
func (s *Source) omitted(err error) bool {
	return errors.Is(err, errMissing) && s.filtered.Load()
}

// referred passes on the error from reading an object that another refers to. If that one is missing, something is damaged.
func (s *Source) referred(err error) error {
	if !errors.Is(err, errMissing) {
		return err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, c := range s.clones() {
		c.damaged.Store(true)
	}
	return fmt.Errorf("%w; the repository is damaged or a partial clone", err)
}
