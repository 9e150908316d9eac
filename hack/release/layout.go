package main

import (
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// archiveImage returns a tarball in the OCI image layout.
func archiveImage(index v1.ImageIndex, reference, tag string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "sorsa-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	written, err := layout.Write(dir, empty.Index)
	if err != nil {
		return nil, err
	}
	names := map[string]string{"io.containerd.image.name": reference, "org.opencontainers.image.ref.name": tag}
	if err := written.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
		return nil, err
	}

	manifest, err := dockerManifest(index, reference)
	if err != nil {
		return nil, err
	}
	files := tree{"manifest.json": plain(manifest)}
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		return files.copy(name, filepath.Join(dir, name), 0o644)
	})
	if err != nil {
		return nil, err
	}
	return files.tar()
}

// dockerManifest describes the first platform's image to readers of Docker's
// older format, which has no notion of an index.
func dockerManifest(index v1.ImageIndex, reference string) ([]byte, error) {
	images, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	image, err := index.Image(images.Manifests[0].Digest)
	if err != nil {
		return nil, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	blob := func(d v1.Descriptor) string { return path.Join("blobs", d.Digest.Algorithm, d.Digest.Hex) }
	described := tarball.Descriptor{Config: blob(manifest.Config), RepoTags: []string{reference}}
	for _, layer := range manifest.Layers {
		described.Layers = append(described.Layers, blob(layer))
	}
	return json.Marshal(tarball.Manifest{described})
}
