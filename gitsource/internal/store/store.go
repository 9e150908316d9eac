// Package store reads Git objects from disk: from a [Clone], which it also fills, or
// in place from a [Repository] that Git keeps.
//
// It stands in for go-git's storage, which cannot be read by two goroutines, holds each
// blob of a fetched pack in memory whole, and adds a pack with every fetch. Here memory
// is bounded whatever an object's size, and every object read is checked against its hash.
package store

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"hash"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing"
)

// Hash names an object.
type Hash = plumbing.Hash

// MaxObjectSize is the size of the largest object that can be read. Any can be stored.
const MaxObjectSize = 64 << 20

var (
	// ErrMissing means that the store is sound, and lacks the object.
	ErrMissing = errors.New("no such object")
	// ErrTooLarge means that the object is larger than MaxObjectSize.
	ErrTooLarge = fmt.Errorf("larger than %d MiB", MaxObjectSize>>20)
)

// Object is a Git object. Data may be shared with a cache, and must not be changed.
type Object struct {
	Type plumbing.ObjectType
	Data []byte
}

// Objects is a place to find objects. Its methods are safe for concurrent use.
type Objects interface {
	Read(Hash) (Object, error)
	// Size returns an object's size without loading it.
	Size(Hash) (int64, error)
	// Expand returns the hashes that start with a prefix of at least four lower-case hex digits.
	Expand(prefix string) ([]Hash, error)
}

// startHash readies h for the content of an object.
func startHash(h hash.Hash, kind plumbing.ObjectType, size int64) {
	h.Reset()
	header := append(append(make([]byte, 0, 32), kind.String()...), ' ')
	h.Write(append(strconv.AppendInt(header, size, 10), 0))
}

// check guards against damage. Crafted collisions are looked for once, on arrival.
func (o Object) check(want Hash) error {
	h := sha1.New()
	startHash(h, o.Type, int64(len(o.Data)))
	h.Write(o.Data)
	if Hash(h.Sum(nil)) != want {
		return errors.New("its content does not match its hash")
	}
	return nil
}
