package manifest

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
)

type hash = [sha256.Size]byte

// Root is the digest of one environment's whole desired state. A change rehashes
// one of its 256 buckets. The zero value is empty and ready; it is not safe for
// concurrent use.
type Root struct {
	buckets [256]bucket
	// digest is empty when a bucket has changed since it was computed.
	digest string
}

type bucket struct {
	leaves map[Key]hash
	sum    hash
	clean  bool
}

type leaf struct {
	Project string `json:"project"`
	Name    string `json:"name"`
	Digest  string `json:"digest"`
	State   State  `json:"state"`
}

var leafShape = shape.For[leaf]()

// Set adds or replaces a service.
func (r *Root) Set(key Key, digest string, state State) {
	b := r.open(key)
	if b.leaves == nil {
		b.leaves = map[Key]hash{}
	}
	b.leaves[key] = sha256.Sum256(CanonicalOf(leafShape, leaf{Project: key.Project, Name: key.Name, Digest: digest, State: state}))
}

// Delete removes a service, if it is there.
func (r *Root) Delete(key Key) { delete(r.open(key).leaves, key) }

// open returns the key's bucket, marked as changed.
func (r *Root) open(key Key) *bucket {
	b := &r.buckets[sha256.Sum256([]byte(key.String()))[0]]
	b.clean, r.digest = false, ""
	return b
}

// Digest returns the root digest.
func (r *Root) Digest() string {
	if r.digest == "" {
		sums := make([]byte, 0, len(r.buckets)*sha256.Size)
		for i := range r.buckets {
			sums = append(sums, r.buckets[i].hash()...)
		}
		r.digest = Sum(sums)
	}
	return r.digest
}

func (b *bucket) hash() []byte {
	if !b.clean {
		joined := make([]byte, 0, len(b.leaves)*sha256.Size)
		for _, leaf := range slices.SortedFunc(maps.Values(b.leaves), func(x, y hash) int { return bytes.Compare(x[:], y[:]) }) {
			joined = append(joined, leaf[:]...)
		}
		b.sum, b.clean = sha256.Sum256(joined), true
	}
	return b.sum[:]
}
