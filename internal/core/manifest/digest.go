package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"reflect"
	"slices"

	"github.com/gowebpki/jcs"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
)

// Digest names a service's content: it changes when the meaning does, and only then.
func Digest(key Key, service Service) string { return Sum(Canonical(key, service)) }

// Sum returns the SHA-256 of data as every digest is written.
func Sum(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

type content struct {
	Project string  `json:"project"`
	Name    string  `json:"name"`
	Service rawJSON `json:"service"`
}

// rawJSON is an object that is written already. Which defaults a service leaves out depends on its hosting.
type rawJSON string

func (r rawJSON) MarshalJSON() ([]byte, error) { return []byte(r), nil }

var contentShape = shape.For[content]()

// Canonical returns the bytes that Digest hashes: the RFC 8785 form of
// {project, name, service}, without defaults, and with env in the order of SortEnv.
func Canonical(key Key, service Service) []byte {
	service.Env = slices.Clone(service.Env)
	// With a cycle, which the resolver refuses, the order by name is as good as any.
	_ = SortEnv(service.Env)

	// The default of autoRollback depends on init, so no tag holds it. Keep the field only if it differs.
	rollsBack := service.AutoRollback()
	service.Rollout.AutoRollback = nil
	if rollsBack != service.AutoRollback() {
		service.Rollout.AutoRollback = &rollsBack
	}
	written := content{Project: key.Project, Name: key.Name, Service: rawJSON(service.AppendJSON(make([]byte, 0, 512)))}
	if written.Service == "{}" {
		written.Service = ""
	}
	return CanonicalOf(contentShape, written)
}

// CanonicalOf returns the RFC 8785 form of a value that s describes, without its defaults.
func CanonicalOf[T any](s *shape.Shape, value T) []byte {
	canonical, err := jcs.Transform(s.AppendJSON(make([]byte, 0, 512), reflect.ValueOf(value)))
	if err != nil {
		panic("manifest: wrote JSON that cannot be read: " + err.Error())
	}
	return canonical
}
