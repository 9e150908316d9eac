package main

import (
	"bytes"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// binDir is where the operator expects itself when it runs init steps.
const binDir = "usr/local/bin"

// image writes the image to a tarball, and pushes it if asked.
func (r release) image(reference, output string, push bool) error {
	// Strict, so that nothing is pushed to a registry that the user did not name.
	tag, err := name.NewTag(reference, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("image name %q: want registry/repository:tag: %w", reference, err)
	}
	index, err := r.index()
	if err != nil {
		return err
	}
	archive, err := archiveImage(index, reference, tag.TagStr())
	if err != nil {
		return err
	}
	if err := writeFile(output, archive); err != nil {
		return err
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	fmt.Printf("%s holds %s@%s\n", output, reference, digest)
	if !push {
		return nil
	}
	if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("push %s: %w", reference, err)
	}
	fmt.Println("pushed", reference)
	return nil
}

// index builds one image for each platform.
func (r release) index() (v1.ImageIndex, error) {
	for _, p := range r.platforms {
		if p.os != "linux" {
			return nil, fmt.Errorf("platform %s: images are for linux", p)
		}
	}
	base, err := r.baseFiles()
	if err != nil {
		return nil, err
	}
	var index v1.ImageIndex = empty.Index
	for _, p := range r.platforms {
		binaries, err := r.build(p, binDir)
		if err != nil {
			return nil, err
		}
		image, err := r.assemble(p, base, binaries)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: p.os, Architecture: p.arch}},
		})
	}
	return index, nil
}

func (r release) assemble(p platform, layers ...tree) (v1.Image, error) {
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(image, &v1.ConfigFile{
		OS: p.os, Architecture: p.arch, Created: v1.Time{Time: epoch}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/" + binDir + "/sorsa"},
			Env:        []string{"PATH=/" + binDir},
			User:       fmt.Sprintf("%d:%[1]d", user), // Numeric, or runAsNonRoot cannot check it.
			WorkingDir: "/home/nonroot",
			Labels: map[string]string{
				"org.opencontainers.image.title":    "sorsa",
				"org.opencontainers.image.version":  r.version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	for _, files := range layers {
		layer, err := layerOf(files)
		if err != nil {
			return nil, err
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return nil, err
		}
	}
	return image, nil
}

func layerOf(files tree) (v1.Layer, error) {
	archive, err := files.tar()
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
